"""A personal model: an earlier one, trained a little more on one person's labelled recording."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file
from handfit.core.progress import Progress, no_progress
from handfit.hand.shape import Shape
from handfit.io.storage.dataset import Take
from handfit.optim.inverse_kinematics import poses_from_joints
from handfit.simulate.population import crowd_take
from handfit.simulate.take import Motion
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import CARD_KEY, ControllerModel
from handfit.training.capacitive.controller_tasks import DefaultTask
from handfit.training.capacitive.controller_training import spread_samples, weighted_error_mm
from handfit.training.capacitive.default_network import DefaultNetwork
from handfit.training.onnx_export import load_weights, with_weights
from handfit.training.results import CalibrationResult, LabelingResult
from handfit.training.trainer import TrainingConfig, muon_config, train

_BLOCK_SECONDS, _HELD_OUT_EVERY = 1.5, 4
_WINDOWS, _RATE = 16, 0.002
_STEPS_PER_SECOND, _MOST_STEPS = 7, 420  # a longer recording shows more habits, and repays more training
_GRIPS_PER_STEP = 4  # with fewer, the network learns them by heart
_PLAYED_POSES = 700  # at most, of the recording's
_OWN_FRACTION = 0.15  # of the samples that come from the recording
_LEAST_SECONDS = 10.0


def check_can_be_calibrated(model: ControllerModel) -> None:
    if model.card.architecture != "default":
        raise HandfitError(f"Only the default network can be calibrated. {model.path} is a {model.card.architecture}.")


def with_combined_shape(model: ControllerModel, controller: Controller, labeled: LabelingResult) -> LabelingResult:
    """The camera's measurement of the hand, improved by the controller's. Each senses what the other misses."""
    tracker, take = ControllerTracker(controller, model=model), labeled.take
    if labeled.profile is not None:
        tracker.combine_with(labeled.profile)
    for time_s, counts in zip(take.times, take.counts, strict=True):
        tracker.update(counts, time_s)
    if (profile := tracker.profile) is None:
        return labeled
    return labeled._replace(take=take._replace(shape=profile.shape.values), profile=profile)


def _other_grips(controller: Controller, take: Take, count: int, seed: int, progress: Progress) -> Iterator[Take]:
    """One recording is one grip. Simulated grips of the same hand keep the network from learning that one by heart.

    Half of them play the recording's own motion, which teaches this person's habits on any grip.
    """
    shape, samples = Shape(take.shape), spread_samples(take, _PLAYED_POSES)
    poses = poses_from_joints(shape, take.joints[samples].astype(float))
    motion = Motion(take.times[samples], np.array([pose.angles for pose in poses if pose]))
    for index in range(count):
        yield crowd_take(controller, seed, index, shape, motion if index % 2 else None)
        progress("Simulating other grips", index + 1, count, "")


def calibrate(
    model: ControllerModel,
    controller: Controller,
    take: Take,
    output: Path,
    seed: int = 0,
    progress: Progress = no_progress,
) -> CalibrationResult:
    """Write the new model, or the old one if the new is no better on the part of `take` that it never saw."""
    check_can_be_calibrated(model)
    if (seconds := take.times[-1] - take.times[0]) < _LEAST_SECONDS:
        raise HandfitError(f"Under {_LEAST_SECONDS:g} s of the recording could be labelled. Record for up to a minute.")
    is_aside = (take.times - take.times[0]) // _BLOCK_SECONDS % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    steps = min(round(_STEPS_PER_SECOND * seconds), _MOST_STEPS)
    others = [*_other_grips(controller, take.part(~is_aside), _GRIPS_PER_STEP * steps, seed, progress)]
    fractions = [_OWN_FRACTION, *[(1 - _OWN_FRACTION) / len(others)] * len(others)]
    task = DefaultTask(
        controller, [take.part(~is_aside), *others], model.card.reference, fractions, _WINDOWS, known_fraction=0.85
    )
    network = task.network(model.card.width)
    load_weights(network, model.path)

    def error_aside() -> float:
        with torch.no_grad():
            parts = [take.part(is_aside)]
            return weighted_error_mm(parts, lambda part, at: task.predict(network, part, at, True).joints, 1000)

    old = error_aside()
    optimizer_config = muon_config(DefaultNetwork.hidden_weights, _RATE, decay=0.0, cooldown=0.8, plain_rate=_RATE / 10)
    with TemporaryDirectory() as scratch:
        config = TrainingConfig(task.draw, task.losses, steps, seed, optimizer_config, use_bf16=True)
        train(network, config, Path(scratch, "checkpoint.npz"), progress)
    result = CalibrationResult(old, error_aside())
    if result.is_better:
        card = model.card.model_copy(update={"is_simulated": False, "error_mm": result.new_error_mm})
        with_weights(model.path, network, output, {CARD_KEY: card.model_dump_json(exclude_none=True)})
    else:
        with atomic_file(output) as draft:
            shutil.copyfile(model.path, draft)
    return result
