"""`handfit track`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handfit.cli.options import (
    Backend,
    CameraFile,
    ControllerFile,
    DepthScale,
    Fps,
    Hand,
    HandOption,
    Host,
    Mirrored,
    ModelFile,
    Port,
    ProfileFile,
    RightController,
    Seed,
    Send,
    View,
    WithSignals,
    WorldFile,
)
from handfit.cli.view import serving, wait_for_interrupt

if TYPE_CHECKING:
    from handfit.pipeline.tracking import Tracking


class Method(StrEnum):
    fit = "fit"
    hmf = "hmf"
    sop = "sop"
    sft = "sft"


def _measurements(run: "Tracking") -> list[str]:
    if not run.summary.tracked or (profile := run.profile) is None:
        return []
    return [
        f"  {name.replace('_', ' '):<14}{1000 * metres:6.1f} mm (SD {1000 * profile.uncertainties[name]:.1f})"
        for name, metres in profile.shape.measurements.items()
    ]


def run_and_report(
    run: "Tracking",
    outputs: Sequence[Path],
    profile_path: Path | None = None,
    send: Sequence[str] = (),
    page: tuple[str, str, int] | None = None,
    afterward: Callable[[], None] = lambda: None,
) -> None:
    """`page` is a name, a host and a port. The page of a recording stays up until Ctrl-C."""
    from handfit.cli.console import progress_bar, say, stopping_on_interrupt
    from handfit.pipeline.outputs import write_outputs

    with ExitStack() as stack:
        viewer = None
        if page is not None:
            from handfit.viewer.run_page import RunPage

            viewer = stack.enter_context(
                closing(RunPage(stack.enter_context(serving(*page[1:])), page[0], run.space, run))
            )
        with stopping_on_interrupt(run.stop, is_usual=run.is_live):
            with progress_bar(run.job.source if run.is_live else None) as show:
                run.progress = viewer.watching(show) if viewer else show
                notes = write_outputs(run, outputs, profile_path, send, [viewer.add] if viewer else [])
            link = [f"Link: {run.job.source}"] if run.is_live else []
            hint = [] if notes or viewer else ["Add -o poses.csv to keep the poses."]
            say("\n".join([run.summary.outcome(), *_measurements(run), *run.summary.remarks(), *link, *notes, *hint]))
        afterward()
        if viewer is not None and not run.is_live:
            viewer.is_finished = True
            wait_for_interrupt()


def track(
    source: Annotated[
        str, typer.Argument(help="A depth folder or recording, a table of signals, realsense: or serial:PORT.")
    ],
    right_controller: RightController = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="Poses (.csv), an animation (.glb, .bvh) or an overlay (.gif). Repeatable."
        ),
    ] = None,
    send: Send = None,
    hand: HandOption = Hand.auto,
    mirrored: Mirrored = False,
    camera: CameraFile = None,
    depth_scale: DepthScale = None,
    fps: Fps = None,
    topic: Annotated[str | None, typer.Option(help="The depth topic, in a bag that has several.")] = None,
    method: Annotated[Method, typer.Option(case_sensitive=False, help="The depth tracker.")] = Method.fit,
    backend: Annotated[Backend, typer.Option(case_sensitive=False, help="For hmf, sop and sft.")] = Backend.cpu,
    seed: Seed = 0,
    swarm_per_pose: Annotated[
        bool, typer.Option("--swarm-per-pose", help="For sop and sft: five times the search.")
    ] = False,
    controller: ControllerFile = None,
    signals: WithSignals = None,
    clock_offset_ms: Annotated[
        float | None, typer.Option(help="How far the camera's clock is ahead. Found by default.")
    ] = None,
    model: ModelFile = None,
    profile: ProfileFile = None,
    save_profile: Annotated[Path | None, typer.Option(help="Save the hand's shape as JSON.")] = None,
    lock_shape: Annotated[bool, typer.Option("--lock-shape", help="Keep the profile's shape, or the average.")] = False,
    single_pass: Annotated[bool, typer.Option("--single-pass", help="Give what a live run would give.")] = False,
    smooth: Annotated[bool, typer.Option("--smooth", help="Filter files too, as --send does.")] = False,
    world: WorldFile = None,
    view: View = False,
    host: Host = "127.0.0.1",
    port: Port = 8080,
) -> None:
    """Track a hand from a depth camera or a controller, live or recorded."""
    import handfit
    from handfit.cli import console  # noqa: F401  (it announces compiling)
    from handfit.pipeline.outputs import check_outputs

    beside = [Path(source, name) for name in ("camera.json", "times.csv", "labels.csv")]
    check_outputs(
        output or [],
        save_profile,
        [
            Path(source),
            *beside,
            *filter(None, [camera, controller, model, world, Path(right_controller or signals or source)]),
        ],
    )
    run = handfit.track(
        source,
        right_controller,
        hand=hand.value,
        profile=profile,
        lock_shape=lock_shape,
        single_pass=single_pass,
        smooth=smooth,
        world=world,
        camera=camera,
        fps=fps,
        topic=topic,
        depth_scale=depth_scale,
        mirrored=mirrored,
        method=method.value,
        particles=handfit.ParticleSettings(backend.value, seed, swarm_for_each_pose=swarm_per_pose),
        controller=controller,
        model=model,
        signals=signals,
        clock_offset=None if clock_offset_ms is None else -clock_offset_ms / 1000,
    )
    run_and_report(run, output or [], save_profile, send or [], (source, host, port) if view else None)
