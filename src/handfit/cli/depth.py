"""`handfit track` and `handfit demo`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from handfit.pipeline.tracking import Tracking

_DEMO_SEED, _DEMO_FRAMES = 1, 180


class Hand(StrEnum):
    auto = "auto"
    left = "left"
    right = "right"


class Method(StrEnum):
    fit = "fit"


def _summary_lines(run: "Tracking") -> list[str]:
    summary, profile = run.summary, run.profile
    if not summary.tracked or profile is None:
        depths = summary.depth_range(run.camera)
        seen = (
            "The images hold no depth." if depths is None else f"Depths run from {depths[0]:.3g} to {depths[1]:.3g} m."
        )
        return [
            f"No hand found in {summary.frames} frames ({summary.waited_for.most_common(1)[0][0]}). {seen}",
            "If a hand is in view, the likely cause is the depth unit: check depth_scale, or give --depth-scale.",
        ]
    sides = ", ".join(f"{side} hand in {count}" for side, count in summary.sides.most_common())
    lines = [f"Tracked {summary.tracked} of {summary.frames} frames: {sides}."]
    for name, metres in profile.shape.measurements.items():
        spread = 1000 * profile.uncertainties[name]
        lines.append(f"  {name.replace('_', ' '):<14}{1000 * metres:6.1f} mm (SD {spread:.1f})")
    return lines


def _run(run: "Tracking", outputs: Sequence[Path], profile_path: Path | None = None) -> None:
    from handfit.cli.console import progress_bar, say, stopping_on_interrupt
    from handfit.pipeline.outputs import write_outputs

    with stopping_on_interrupt(run.stop):
        with progress_bar() as run.progress:
            write_outputs(run, outputs, profile_path)
        say("\n".join(_summary_lines(run)))
        if profile_path is not None:
            say(f"Wrote {profile_path}." if run.summary.tracked else "No profile was saved: no hand was measured.")
        say(
            f"Wrote {', '.join(map(str, outputs))}."
            if outputs
            else "Add -o poses.csv or -o overlay.gif to keep the poses."
        )


def track(
    source: Annotated[Path, typer.Argument(help="A folder of 16-bit depth images.")],
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="A pose table (.csv) or an overlay (.gif). Repeatable.")
    ] = None,
    hand: Annotated[Hand, typer.Option(case_sensitive=False, help="Which hand to follow.")] = Hand.auto,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The images are flipped left to right.")] = False,
    camera: Annotated[Path | None, typer.Option(help="Intrinsics to use in place of camera.json.")] = None,
    depth_scale: Annotated[float | None, typer.Option(metavar="METRES", help="Metres per unit of depth.")] = None,
    method: Annotated[Method, typer.Option(case_sensitive=False, help="The tracker.")] = Method.fit,
    profile: Annotated[Path | None, typer.Option(help="Start from a saved hand shape.")] = None,
    save_profile: Annotated[Path | None, typer.Option(help="Save the hand's shape as JSON.")] = None,
    lock_shape: Annotated[bool, typer.Option("--lock-shape", help="Keep the profile's shape, or the average.")] = False,
    single_pass: Annotated[bool, typer.Option("--single-pass", help="Give what a live run would give.")] = False,
) -> None:
    """Track a hand through a depth recording."""
    import handfit
    from handfit.pipeline.outputs import check_outputs

    inputs = [source / "camera.json", source / "times.csv", source / "labels.csv", *filter(None, [camera])]
    check_outputs(output or [], save_profile, inputs)
    run = handfit.track(
        source,
        camera=camera,
        depth_scale=depth_scale,
        hand=hand.value,
        mirrored=mirrored,
        profile=profile,
        lock_shape=lock_shape,
        single_pass=single_pass,
    )
    _run(run, output or [], save_profile)


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")] = Path("handfit-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Picks the simulated hand and its motion.")] = _DEMO_SEED,
    frames: Annotated[int, typer.Option(min=1, help="The recording's length.")] = _DEMO_FRAMES,
) -> None:
    """Track a simulated recording, and leave an overlay to look at."""
    from tempfile import TemporaryDirectory

    import handfit
    from handfit.cli.simulate import simulate_depth
    from handfit.io.atomic import writing
    from handfit.simulate.recording import Staging

    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as recording:
        true_length = simulate_depth(Path(recording), Staging(seed=seed, frames=frames)).hand_length
        _run(handfit.track(recording), [output / "poses.csv", output / "overlay.gif"])
        figures = handfit.evaluate(output / "poses.csv", Path(recording, "labels.csv"))
    print(f"Mean joint error against the simulated truth: {figures['error_mm']:.1f} mm")
    print(f"True length of the simulated hand: {1000 * true_length:.1f} mm")
