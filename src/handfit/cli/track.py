"""`handfit track`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handfit.cli.options import Backend, ControllerFile, Seed

if TYPE_CHECKING:
    from handfit.pipeline.tracking import Tracking


class Hand(StrEnum):
    auto = "auto"
    left = "left"
    right = "right"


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


def run_and_report(run: "Tracking", outputs: Sequence[Path], profile_path: Path | None = None) -> None:
    from handfit.cli.console import progress_bar, say, stopping_on_interrupt
    from handfit.pipeline.outputs import write_outputs

    with stopping_on_interrupt(run.stop):
        with progress_bar() as run.progress:
            write_outputs(run, outputs, profile_path)
        say("\n".join([run.summary.outcome(), *_measurements(run), *run.summary.remarks()]))
        if profile_path is not None:
            say(f"Wrote {profile_path}." if run.summary.tracked else "No profile was saved: no hand was measured.")
        say(f"Wrote {', '.join(map(str, outputs))}." if outputs else "Add -o poses.csv to keep the poses.")


def track(
    source: Annotated[str, typer.Argument(help="A folder of 16-bit depth images, or a table of a controller's signals.")],
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="A pose table (.csv) or an overlay (.gif). Repeatable.")
    ] = None,
    hand: Annotated[Hand, typer.Option(case_sensitive=False, help="Which hand to follow.")] = Hand.auto,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The images are flipped left to right.")] = False,
    camera: Annotated[Path | None, typer.Option(help="Intrinsics to use in place of camera.json.")] = None,
    depth_scale: Annotated[float | None, typer.Option(metavar="METRES", help="Metres per unit of depth.")] = None,
    method: Annotated[Method, typer.Option(case_sensitive=False, help="The depth tracker.")] = Method.fit,
    backend: Annotated[Backend, typer.Option(case_sensitive=False, help="For hmf, sop and sft.")] = Backend.cpu,
    seed: Seed = 0,
    swarm_per_pose: Annotated[bool, typer.Option("--swarm-per-pose", help="For sop and sft: five times the search.")] = False,
    controller: ControllerFile = None,
    model: Annotated[Path | None, typer.Option(help="A controller's model, from `handfit train`.")] = None,
    profile: Annotated[Path | None, typer.Option(help="Start from a saved hand shape.")] = None,
    save_profile: Annotated[Path | None, typer.Option(help="Save the hand's shape as JSON.")] = None,
    lock_shape: Annotated[bool, typer.Option("--lock-shape", help="Keep the profile's shape, or the average.")] = False,
    single_pass: Annotated[bool, typer.Option("--single-pass", help="Give what a live run would give.")] = False,
) -> None:
    """Track a hand through a depth recording or a controller's signals."""
    import handfit
    from handfit.cli import console  # noqa: F401  (it announces compiling)
    from handfit.pipeline.outputs import check_outputs

    beside = [Path(source, name) for name in ("camera.json", "times.csv", "labels.csv")]
    check_outputs(output or [], save_profile, [Path(source), *beside, *filter(None, [camera, controller, model])])
    run = handfit.track(
        source,
        hand=hand.value,
        profile=profile,
        lock_shape=lock_shape,
        single_pass=single_pass,
        camera=camera,
        depth_scale=depth_scale,
        mirrored=mirrored,
        method=method.value,
        particles=handfit.ParticleSettings(backend.value, seed, swarm_for_each_pose=swarm_per_pose),
        controller=controller,
        model=model,
    )
    run_and_report(run, output or [], save_profile)
