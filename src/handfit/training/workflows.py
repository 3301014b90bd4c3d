"""`handfit.label`, `handfit.train` and `handfit.calibrate`: from files to a data set or a model."""

from collections.abc import Sequence
from pathlib import Path

from handfit.core.errors import HandfitError, require
from handfit.core.files import atomic_folder, check_empty
from handfit.core.progress import Progress, no_progress
from handfit.core.validation import Name, check_range, checked, loaded
from handfit.geometry.camera import Camera
from handfit.hand.profile import save_profile
from handfit.hand.state import Space
from handfit.io.depth.reader import Overrides
from handfit.io.mocap.markers import MarkerMap
from handfit.io.opening import open_paired
from handfit.io.storage.dataset import read_datasets
from handfit.io.storage.signals_table import SignalsTable, controller_beside
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import Architecture, ControllerModel, shipped_model
from handfit.tracking.depth.particle.options import Backend
from handfit.training import labeling
from handfit.training.results import CalibrationResult, LabelingResult, TrainingResult

_CALIBRATION_SECONDS = 60


def _paths(names: Name | Sequence[Name]) -> list[Path]:
    if not names:
        raise HandfitError("Name at least one recording or data set.")
    return [Path(names)] if isinstance(names, Name) else [*map(Path, names)]


def _label_markers(
    capture: Path, output: Path, markers: MarkerMap, signals: Name | None, controller: Name | None
) -> list[LabelingResult]:
    if signals is None:
        frames = labeling.marker_frames(capture, markers)
        with atomic_folder(output) as draft:
            space: Space = "controller" if markers.has_controller else "world"
            labeling.write_labels(draft / "labels.csv", frames, markers.side, space)
        return []
    layout = Controller.load(controller or controller_beside(signals))
    results = [labeling.label_with_markers(capture, markers, SignalsTable(Path(signals), layout), layout)]
    labeling.write_labeled(output, layout, results, markers.side)
    return results


@checked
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
) -> list[LabelingResult]:
    """Turn recordings of a hand on a controller into a data set for `train`.

    Args:
        recordings: One folder or several, each with `depth/` and `signals.csv`. With `markers`, one capture.
        output: A new or empty folder.
        signals: The signals table, if it is not in the recording's folder.
        markers: A marker map, for a Motive CSV or a C3D file.
        controller: The controller's file, if it is not `controller.toml` beside the signals.
        camera: The camera, or the path of its file. It overrides the recording's own.
        depth_scale: Metres for each unit of integer depth. It overrides the camera's.
        mirrored: The images are flipped left to right.
        progress: Called at each step.

    Returns:
        A result for each recording. Markers without signals give only `labels.csv`, and an empty list.
    """
    sources, output = _paths(recordings), Path(output)
    check_empty(output)
    if len(sources) > 1 and (signals or markers):
        raise HandfitError("`signals=` and `markers=` go with one recording. `handfit train` takes several data sets.")
    if markers is not None:
        return _label_markers(sources[0], output, MarkerMap.load(Path(markers)), signals, controller)
    pairs = [open_paired(source, signals, controller, Overrides(camera, depth_scale)) for source in sources]
    if len({(pair.controller.identity, pair.controller.side) for pair in pairs}) > 1:
        raise HandfitError("These recordings are of different controllers or sides. Label them apart.")
    results = [labeling.label_with_camera(*pair, progress, mirrored=mirrored) for pair in pairs]
    labeling.write_labeled(output, pairs[0].controller, results, pairs[0].controller.side)
    return results


@checked
def train(
    data: Name | Sequence[Name],
    output: Name,
    *,
    network: Architecture = "default",
    width: float = 1.0,
    samples: int | None = None,
    start: Name | None = None,
    backend: Backend = "cpu",
    seed: int = 0,
    progress: Progress = no_progress,
) -> TrainingResult:
    """Train a controller's model. The same call resumes a run that was stopped. It needs the `train` extra.

    Args:
        data: One data set's folder, or several.
        output: The model's path, ending in `.onnx`.
        network: Our own, or one of the 2020 paper's with that paper's schedule.
        width: Of every layer, as a factor of the usual.
        samples: To show the network in all. By default 3 million, or the paper's 70 epochs.
        start: An earlier model to take the weights from.
        backend: Where to train.
        seed: The same seed gives the same model.
        progress: Called at each step.

    Returns:
        The model's card, and its validation errors.
    """
    if Path(output).suffix.lower() != ".onnx":
        raise HandfitError(f"A model's name ends in .onnx, and {output} does not.")
    check_range("width", width, 0.05, 4)
    check_range("samples", samples, 1, 10**12)
    check_range("seed", seed, 0, 2**63)
    dataset = read_datasets(_paths(data))
    require("train", "torch", "onnx", "onnxscript")
    from handfit.training.capacitive.controller_training import Plan, train_controller

    plan = Plan(network, width, samples, seed, backend, Path(start) if start else None)
    return train_controller(dataset, Path(output), plan, progress)


@checked
def calibrate(
    recording: Name,
    output: Name,
    *,
    model: ControllerModel | Name | None = None,
    seed: int = 0,
    signals: Name | None = None,
    controller: Name | None = None,
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    mirrored: bool = False,
    progress: Progress = no_progress,
) -> tuple[LabelingResult, CalibrationResult]:
    """Write one person's `profile.json` and `model.onnx`. It needs the `train` extra.

    Args:
        recording: A folder with `depth/` and `signals.csv`. Its first minute is used.
        output: A new or empty folder.
        model: The model to start from, or the path of one. The shipped one by default.
        seed: The same seed gives the same model.
        signals: The signals table, if it is not in the recording's folder.
        controller: The controller's file, if it is not `controller.toml` beside the signals.
        camera: The camera, or the path of its file. It overrides the recording's own.
        depth_scale: Metres for each unit of integer depth. It overrides the camera's.
        mirrored: The images are flipped left to right.
        progress: Called at each step.

    Returns:
        The labels, and the errors before and after.
    """
    check_range("seed", seed, 0, 2**63)
    check_empty(Path(output))
    pair = open_paired(Path(recording), signals, controller, Overrides(camera, depth_scale))
    old = loaded(model, ControllerModel.load) or shipped_model()
    old.check_made_for(pair.controller)
    require("train", "torch", "onnx")
    from handfit.training.capacitive import calibration

    calibration.check_can_be_calibrated(old)
    with atomic_folder(Path(output)) as draft:
        labeled = labeling.label_with_camera(*pair, progress, seconds=_CALIBRATION_SECONDS, mirrored=mirrored)
        labeled = calibration.with_combined_shape(old, pair.controller, labeled)
        assert labeled.profile is not None
        save_profile(labeled.profile, draft / "profile.json")
        result = calibration.calibrate(old, pair.controller, labeled.take, draft / "model.onnx", seed, progress)
    return labeled, result
