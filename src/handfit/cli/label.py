"""`handfit label` and `handfit calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handfit.cli.options import CameraFile, ControllerFile, DepthScale, Mirrored, ModelFile, NewFolder, Seed

if TYPE_CHECKING:
    from handfit.pipeline.labelling import Labelled

Signals = Annotated[Path | None, typer.Option("--with", help="The signals, if they are not signals.csv in the folder.")]


def _report(name: Path, labelled: "Labelled") -> None:
    from handfit.cli.console import say

    take = labelled.take
    say(f"{name}: labelled {len(take.times)} samples, with {(take.weights > 0.5).mean():.0%} of the joints well seen.")
    say(f"Its clock is {-1000 * labelled.clock_offset:.1f} ms ahead of the controller's.")


def label(
    recordings: Annotated[list[Path], typer.Argument(help="Folders with depth/ and signals.csv, or marker files.")],
    output: NewFolder,
    signals: Signals = None,
    markers: Annotated[Path | None, typer.Option(help="A marker map (.toml), for a Motive .csv or a .c3d.")] = None,
    controller: ControllerFile = None,
    camera: CameraFile = None,
    depth_scale: DepthScale = None,
    mirrored: Mirrored = False,
) -> None:
    """Turn recordings of a hand on a controller into a data set for `handfit train`."""
    import handfit
    from handfit.cli.console import progress_bar, say

    with progress_bar() as show:
        results = handfit.label(
            recordings,
            output,
            signals=signals,
            markers=markers,
            controller=controller,
            camera=camera,
            depth_scale=depth_scale,
            mirrored=mirrored,
            progress=show,
        )
    for name, result in zip(recordings, results, strict=False):
        _report(name, result)
    say(f"Wrote {output}." if results else f"Wrote {output / 'labels.csv'}. Add --with SIGNALS to make a data set.")


def calibrate(
    recording: Annotated[Path, typer.Argument(help="A folder with depth/ and signals.csv. Its first minute is used.")],
    output: NewFolder,
    signals: Signals = None,
    controller: ControllerFile = None,
    model: ModelFile = None,
    camera: CameraFile = None,
    depth_scale: DepthScale = None,
    mirrored: Mirrored = False,
    seed: Seed = 0,
) -> None:
    """Make one person's profile.json and model.onnx."""
    import handfit
    from handfit.cli.console import progress_bar, say

    with progress_bar() as show:
        labelled, result = handfit.calibrate(
            recording,
            output,
            model=model,
            seed=seed,
            signals=signals,
            controller=controller,
            camera=camera,
            depth_scale=depth_scale,
            mirrored=mirrored,
            progress=show,
        )
    _report(recording, labelled)
    verdict = "The new model is kept" if result.is_better else "The new model is no better, so the old one is kept"
    say(f"Error on the part kept aside: {result.old_error_mm:.2f} mm, then {result.new_error_mm:.2f}. {verdict}.")
    say(f"Track with: --profile {output / 'profile.json'} --model {output / 'model.onnx'}")
