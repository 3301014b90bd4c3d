"""A personal model: an earlier one, trained a little more on one person's labelled recording."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from handfit.controller.layout import Controller
from handfit.controller.model import CARD_KEY, Model
from handfit.controller.takes import Take
from handfit.errors import HandfitError
from handfit.hand.shape import Shape
from handfit.io.atomic import replacing
from handfit.learning.controller_lessons import DefaultLesson
from handfit.learning.controller_network import DefaultNetwork
from handfit.learning.controller_training import weighted_error_mm
from handfit.learning.export import load_weights, with_weights
from handfit.learning.optimiser import Course, muon_recipe, train
from handfit.progress import Progress, no_progress
from handfit.simulate.population import crowd_take

_BLOCK_SECONDS, _HELD_OUT_EVERY = 1.5, 4
_STEPS, _WINDOWS, _RATE = 150, 16, 0.002
_OTHER_GRIPS = 400
_OWN_SHARE = 0.3  # of the samples that come from the recording
_LEAST_SECONDS = 10.0


class Calibrated(NamedTuple):
    old_error_mm: float  # against the recording's own labels, on the part that was kept aside
    new_error_mm: float

    @property
    def is_better(self) -> bool:
        return self.new_error_mm < self.old_error_mm


def check_can_be_calibrated(model: Model) -> None:
    if model.card.architecture != "default":
        raise HandfitError(
            f"Only the default network can be calibrated, and {model.path} is the {model.card.architecture}."
        )


def calibrate(
    model: Model,
    controller: Controller,
    take: Take,
    output: Path,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Calibrated:
    """Write the new model, or the old one if the new is no better on the part of `take` that it never saw."""
    check_can_be_calibrated(model)
    if take.times[-1] - take.times[0] < _LEAST_SECONDS:
        raise HandfitError(f"Under {_LEAST_SECONDS:g} s of the recording could be labelled. Record for up to a minute.")
    is_aside = (take.times - take.times[0]) // _BLOCK_SECONDS % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    # One recording is one grip. Simulated grips of the same hand keep the network from learning that one by heart.
    others = [crowd_take(controller, seed, index, Shape(take.shape)) for index in range(_OTHER_GRIPS)]
    shares = [_OWN_SHARE, *[(1 - _OWN_SHARE) / len(others)] * len(others)]
    lesson = DefaultLesson(controller, [take.part(~is_aside), *others], shares, _WINDOWS, known_share=0.85)
    network = lesson.network(model.card.width)
    load_weights(network, model.path)

    def error_aside() -> float:
        with torch.no_grad():
            return weighted_error_mm(
                [take.part(is_aside)], lambda part, at: lesson.predict(network, part, at, True).joints, 1000
            )

    old = error_aside()
    recipe = muon_recipe(DefaultNetwork.hidden_weights, _RATE, decay=0.0, cooling_share=0.8, plain_rate=_RATE / 10)
    with TemporaryDirectory() as scratch:
        course = Course(lesson.draw, lesson.losses, _STEPS, seed, recipe, may_round=True)
        train(network, course, Path(scratch, "checkpoint.npz"), progress)
    result = Calibrated(old, error_aside())
    if result.is_better:
        card = model.card.model_copy(update={"is_simulated": False, "error_mm": result.new_error_mm})
        with_weights(model.path, network, output, {CARD_KEY: card.model_dump_json(exclude_none=True)})
    else:
        with replacing(output) as draft:
            shutil.copyfile(model.path, draft)
    return result
