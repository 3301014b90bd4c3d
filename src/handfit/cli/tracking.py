"""`handfit track`, `handfit evaluate` and `handfit demo`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import handfit
from handfit.cli import options
from handfit.cli.running import Page, run_and_report, tracked
from handfit.cli.simulation import simulate_depth

MethodName = Literal["fit", "hmf", "sop", "sft"]


def track(
    source: Annotated[
        str,
        typer.Argument(
            help="A depth folder or recording, a table of signals, realsense:, serial:PORT or udp://HOST:PORT."
        ),
    ],
    right_controller: options.RightController = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="Poses (.csv, .mcap), animation (.glb, .bvh), markers (.c3d, .trc) or overlay (.gif, .mp4).",
        ),
    ] = None,
    send: options.Send = None,
    hand: options.HandOption = "auto",
    mirrored: options.Mirrored = False,
    color: options.Color = None,
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    topic: options.Topic = None,
    method: Annotated[MethodName, typer.Option(case_sensitive=False, help="The depth tracker.")] = "fit",
    backend: Annotated[options.BackendName, typer.Option(case_sensitive=False, help="For hmf, sop and sft.")] = "cpu",
    seed: options.Seed = 0,
    swarm_per_pose: Annotated[
        bool, typer.Option("--swarm-per-pose", help="For sop and sft: five times the search.")
    ] = False,
    controller: options.ControllerFile = None,
    signals: options.WithSignals = None,
    clock_offset_ms: options.ClockOffset = None,
    model: options.ModelFile = None,
    profile: options.ProfileFile = None,
    save_profile: Annotated[Path | None, typer.Option(help="Save the hand's shape as JSON.")] = None,
    lock_shape: Annotated[bool, typer.Option("--lock-shape", help="Keep the profile's shape, or the average.")] = False,
    single_pass: Annotated[bool, typer.Option("--single-pass", help="Give what a live run would give.")] = False,
    smooth: Annotated[bool, typer.Option("--smooth", help="Smooth the poses; a recording's with no lag.")] = False,
    world: options.WorldFile = None,
    view: options.View = False,
    host: options.Host = "127.0.0.1",
    port: options.Port = 8080,
) -> None:
    """Track a hand from a depth camera or a controller, live or recorded."""
    from handfit.cli import console  # noqa: F401  (it announces compiling)

    particles = handfit.ParticleSettings(backend, seed, swarm_for_each_pose=swarm_per_pose)
    run = tracked(locals() | {"particles": particles})
    run_and_report(run, output or [], save_profile, send or [], Page(source, host, port) if view else None)


def evaluate(
    poses: Annotated[Path, typer.Argument(help="A pose table.")],
    labels: Annotated[Path, typer.Argument(help="The true joints, in the same columns.")],
    hand: Annotated[
        options.SideName | None, typer.Option(case_sensitive=False, help="For tables of both hands.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a pose table against labels: joint, tip and angle error, PCK and frame PCK."""

    figures = handfit.evaluate(poses, labels, hand)
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:<18}{'unknown' if value is None else round(value, 3):>9}")


_DEMO_SEED, _DEMO_FRAMES = 1, 180


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("handfit-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Picks the simulated hand and its motion.")] = _DEMO_SEED,
    frames: Annotated[int, typer.Option(min=1, help="The recording's length.")] = _DEMO_FRAMES,
    view: options.View = False,
    port: options.Port = 8080,
) -> None:
    """Track a simulated recording, and leave an overlay to look at."""
    from tempfile import TemporaryDirectory

    from handfit.core.files import writing
    from handfit.simulate.recording import Staging

    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as recording:
        true_length = simulate_depth(Path(recording), Staging(seed=seed, frames=frames)).hand_length

        def report_error() -> None:
            figures = handfit.evaluate(output / "poses.csv", Path(recording, "labels.csv"))
            print(f"Mean joint error against the simulated truth: {figures['error_mm']:.1f} mm")
            print(f"True length of the simulated hand: {1000 * true_length:.1f} mm", flush=True)

        page = Page("a simulated recording", "127.0.0.1", port) if view else None
        outputs = [output / "poses.csv", output / "overlay.gif"]
        run_and_report(handfit.track(recording), outputs, page=page, afterward=report_error)
