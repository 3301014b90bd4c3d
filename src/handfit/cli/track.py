"""`handfit track`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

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
from handfit.cli.running import Page, run_and_report


class Method(StrEnum):
    fit = "fit"
    hmf = "hmf"
    sop = "sop"
    sft = "sft"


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
    run_and_report(run, output or [], save_profile, send or [], Page(source, host, port) if view else None)
