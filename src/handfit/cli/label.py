"""`handfit label` and `handfit calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from handfit.cli.options import CameraFile, ControllerFile, DepthScale, Mirrored, ModelFile, NewFolder, Seed
from handfit.errors import HandfitError

if TYPE_CHECKING:
    from handfit.pipeline.paired_folder import PairedRecording

Signals = Annotated[Path | None, typer.Option("--with", help="The signals, if they are not signals.csv in the folder.")]


def _paired(
    source: Path, signals: Path | None, controller: Path | None, camera: Path | None, scale: float | None
) -> "PairedRecording":
    from handfit.depth.camera import Camera
    from handfit.io.recording import Overrides
    from handfit.pipeline.paired_folder import open_paired

    return open_paired(source, signals, controller, Overrides(Camera.load(camera) if camera else None, scale))


def _report(name: object, labelled: Any) -> None:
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
    from handfit.cli.console import progress_bar, say
    from handfit.io.atomic import check_empty, filling
    from handfit.io.marker_map import MarkerMap
    from handfit.io.signals_table import SignalsTable
    from handfit.pipeline import labelling
    from handfit.pipeline.paired_folder import controller_beside

    check_empty(output)
    if len(recordings) > 1 and (signals or markers):
        raise HandfitError("--with and --markers go with one recording. `handfit train` takes several data sets.")
    if markers is None:
        pairs, results = [_paired(each, signals, controller, camera, depth_scale) for each in recordings], []
        if len({(pair.controller.identity, pair.controller.side) for pair in pairs}) > 1:
            raise HandfitError("These recordings are of different controllers or sides. Label them apart.")
        layout, side = pairs[0].controller, pairs[0].controller.side
        for pair in pairs:
            with progress_bar() as show:
                results.append(labelling.label_with_camera(*pair, show, mirrored=mirrored))
    elif signals is None:
        marker_map = MarkerMap.load(markers)
        frames, space = (
            labelling.marker_frames(recordings[0], marker_map),
            "controller" if marker_map.has_controller else "world",
        )
        with filling(output) as draft:
            labelling.write_labels(draft / "labels.csv", frames, marker_map.side == "left", space)
        return say(f"Wrote {output / 'labels.csv'}. Add --with SIGNALS to make a data set.")
    else:
        marker_map, layout = MarkerMap.load(markers), controller_beside(signals, controller)
        results, side = (
            [labelling.label_with_markers(recordings[0], marker_map, SignalsTable(signals, layout), layout)],
            marker_map.side,
        )
    for name, result in zip(recordings, results, strict=True):
        _report(name, result)
    labelling.write_labelled(output, layout, results, side == "left")
    return say(f"Wrote {output}.")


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
    from handfit.cli.console import progress_bar, say
    from handfit.controller.model import Model, shipped_model
    from handfit.extras import require
    from handfit.io.atomic import check_empty, filling
    from handfit.io.profile_file import save_profile
    from handfit.pipeline.labelling import label_with_camera

    check_empty(output)
    pair, old = (
        _paired(recording, signals, controller, camera, depth_scale),
        Model.load(model) if model else shipped_model(),
    )
    old.check_made_for(pair.controller)
    require("train", "torch", "onnx")
    from handfit.learning import calibration

    calibration.check_can_be_calibrated(old)
    with progress_bar() as show, filling(output) as draft:
        labelled = label_with_camera(*pair, show, seconds=60, mirrored=mirrored)
        assert labelled.profile is not None
        save_profile(labelled.profile, draft / "profile.json")
        result = calibration.calibrate(old, pair.controller, labelled.take, draft / "model.onnx", seed, show)
    _report(recording, labelled)
    verdict = "The new model is kept" if result.is_better else "The new model is no better, so the old one is kept"
    say(f"Error on the part kept aside: {result.old_error_mm:.2f} mm, then {result.new_error_mm:.2f}. {verdict}.")
    say(f"Track with: --profile {output / 'profile.json'} --model {output / 'model.onnx'}")
