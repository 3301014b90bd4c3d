"""`handfit.label`, `handfit.train` and `handfit.calibrate`: from files to a data set or a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from handfit.controller.layout import Controller
from handfit.controller.model import Architecture, Model, shipped_model
from handfit.depth.camera import Camera
from handfit.errors import HandfitError
from handfit.extras import require
from handfit.io.atomic import check_empty, filling
from handfit.io.controller_file import controller_beside
from handfit.io.dataset import read_datasets
from handfit.io.marker_map import MarkerMap
from handfit.io.profile_file import save_profile
from handfit.io.recording import Overrides
from handfit.io.signals_table import SignalsTable
from handfit.pipeline import labelling
from handfit.pipeline.labelling import Labelled
from handfit.pipeline.paired_folder import open_paired
from handfit.progress import Progress, no_progress
from handfit.validation import Name

if TYPE_CHECKING:
    from handfit.learning.calibration import Calibrated
    from handfit.learning.controller_training import Trained

_CALIBRATION_SECONDS = 60


def _paths(names: Name | Sequence[Name]) -> list[Path]:
    if not names:
        raise HandfitError("Name at least one recording or data set.")
    return [Path(names)] if isinstance(names, Name) else [*map(Path, names)]


def _label_markers(
    capture: Path, output: Path, markers: MarkerMap, signals: Name | None, controller: Name | None
) -> list[Labelled]:
    if signals is None:
        frames = labelling.marker_frames(capture, markers)
        with filling(output) as draft:
            space = "controller" if markers.has_controller else "world"
            labelling.write_labels(draft / "labels.csv", frames, markers.side, space)
        return []
    layout = Controller.load(controller or controller_beside(signals))
    results = [labelling.label_with_markers(capture, markers, SignalsTable(Path(signals), layout), layout)]
    labelling.write_labelled(output, layout, results, markers.side)
    return results


def label(
    recordings: Name | Sequence[Name],
    output: Name,
    *,
    signals: Name | None = None,
    markers: Name | None = None,
    controller: Name | None = None,
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    mirrored: bool = False,
    progress: Progress = no_progress,
) -> list[Labelled]:
    """Write a data set into a new folder. Markers without signals give a pose table alone, and an empty list."""
    sources, output = _paths(recordings), Path(output)
    check_empty(output)
    if len(sources) > 1 and (signals or markers):
        raise HandfitError("--with and --markers go with one recording. `handfit train` takes several data sets.")
    if markers is not None:
        return _label_markers(sources[0], output, MarkerMap.load(Path(markers)), signals, controller)
    pairs = [open_paired(source, signals, controller, Overrides.of(camera, depth_scale)) for source in sources]
    if len({(pair.controller.identity, pair.controller.side) for pair in pairs}) > 1:
        raise HandfitError("These recordings are of different controllers or sides. Label them apart.")
    results = [labelling.label_with_camera(*pair, progress, mirrored=mirrored) for pair in pairs]
    labelling.write_labelled(output, pairs[0].controller, results, pairs[0].controller.side)
    return results


def train(
    data: Name | Sequence[Name],
    output: Name,
    *,
    network: Architecture = "default",
    width: float = 1.0,
    samples: int | None = None,
    start: Name | None = None,
    backend: str = "cpu",
    seed: int = 0,
    progress: Progress = no_progress,
) -> "Trained":
    """Write a controller's model. The same call resumes a run that was stopped."""
    if Path(output).suffix.lower() != ".onnx":
        raise HandfitError(f"A model's name ends in .onnx, and {output} does not.")
    dataset = read_datasets(_paths(data))
    require("train", "torch", "onnx", "onnxscript")
    from handfit.learning.controller_training import Plan, train_controller

    plan = Plan(network, width, samples, seed, backend, Path(start) if start else None)
    return train_controller(dataset, Path(output), plan, progress)


def calibrate(
    recording: Name,
    output: Name,
    *,
    model: Name | None = None,
    seed: int = 0,
    signals: Name | None = None,
    controller: Name | None = None,
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    mirrored: bool = False,
    progress: Progress = no_progress,
) -> tuple[Labelled, "Calibrated"]:
    """Write one person's `profile.json` and `model.onnx` into a new folder."""
    check_empty(Path(output))
    pair = open_paired(Path(recording), signals, controller, Overrides.of(camera, depth_scale))
    old = Model.load(model) if model else shipped_model()
    old.check_made_for(pair.controller)
    require("train", "torch", "onnx")
    from handfit.learning import calibration

    calibration.check_can_be_calibrated(old)
    with filling(Path(output)) as draft:
        labelled = labelling.label_with_camera(*pair, progress, seconds=_CALIBRATION_SECONDS, mirrored=mirrored)
        assert labelled.profile is not None
        save_profile(labelled.profile, draft / "profile.json")
        result = calibration.calibrate(old, pair.controller, labelled.take, draft / "model.onnx", seed, progress)
    return labelled, result
