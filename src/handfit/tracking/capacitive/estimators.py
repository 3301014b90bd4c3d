"""From one sample to the joints of a right hand, by the default network or by one of the paper's."""

from collections import deque
from typing import NamedTuple, Protocol

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.hand.pose import JOINT_COUNT
from handfit.hand.shape import SHAPE_SIZE, Shape
from handfit.optim.inverse_kinematics import shape_from_joints
from handfit.tracking.capacitive.conditioning import HEALTHY, Conditioner, planes_for
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import ControllerModel
from handfit.tracking.capacitive.representation import (
    BASELINE_SECONDS,
    LAGS,
    Sheet,
    baseline_of,
    capacitive_images,
    recent_counts,
)

# The default network's input is the features, whether a shape is known, that shape, and the mean latent vector.
# Its output is the joints, their expected errors, the estimated shape, and this sample's latent vector.
LATENT_SIZE = 192
_JOINTS, _ERRORS = slice(3 * JOINT_COUNT), slice(3 * JOINT_COUNT, 4 * JOINT_COUNT)
_SHAPE = slice(_ERRORS.stop, _ERRORS.stop + SHAPE_SIZE)
_MEMORY_SECONDS = 20.0
_FIRST_SECONDS, _STILL_WEIGHT = 2.0, 0.01  # after which one held pose must not crowd out the others


class Estimate(NamedTuple):
    """A controller network's joints, for a right hand in the controller's frame.

    Attributes:
        joints: (63,) float32 metres: x, y and z of each joint in turn.
        errors: (21,) float32 expected distances from the truth in metres. Infinite for a joint that is not estimated.
    """

    joints: Array
    errors: Array


class Estimator(Protocol):
    @property
    def features(self) -> Array:
        """Where the tracker writes each conditioned sample."""

    def estimate(self, counts: Array, time_s: float, is_moving: bool) -> Estimate | None:
        """None while it waits for an open hand."""

    def estimated_shape(self) -> Shape: ...

    def set_shape(self, shape: Shape) -> None:
        """The hand has been measured."""

    def reset(self) -> None:
        """The hand has let go."""

    def rewind(self) -> None:
        """The same grip is about to be played again from its start."""


@kernel
def _remember(inputs: Array, output: Array, fraction: float) -> None:
    for i in range(-LATENT_SIZE, 0):
        inputs[0, i] += fraction * (output[i] - inputs[0, i])


class DefaultEstimator:
    def __init__(self, model: ControllerModel) -> None:
        self._model, planes = model, planes_for(model.card.reference)
        self._size = planes * len(model.card.controller.electrodes)
        self._input = np.zeros((1, self._size + 1 + SHAPE_SIZE + LATENT_SIZE), np.float32)
        self._output = np.zeros(_SHAPE.stop + LATENT_SIZE, np.float32)
        self._run = model.network.bound(self._input, self._output[None])
        self.features = self._input[0, : self._size].reshape(planes, -1)
        self._last_time: float | None = None
        self._seconds = 0.0

    def __deepcopy__(self, _: object) -> DefaultEstimator:
        """The network is bound to this one's arrays."""
        other = DefaultEstimator(self._model)
        other._input[:], other._output[:] = self._input, self._output
        other._last_time, other._seconds = self._last_time, self._seconds
        return other

    def estimate(self, counts: Array, time_s: float, is_moving: bool) -> Estimate:
        self._run()
        span = 0.001 + (0.0 if self._last_time is None else min(time_s - self._last_time, 0.25))
        span *= 1.0 if is_moving or self._seconds < _FIRST_SECONDS else _STILL_WEIGHT
        self._last_time, self._seconds = time_s, min(self._seconds + span, _MEMORY_SECONDS)
        _remember(self._input, output := self._output.copy(), span / self._seconds)
        return Estimate(output[_JOINTS], output[_ERRORS])

    def estimated_shape(self) -> Shape:
        return Shape(self._output[_SHAPE])

    def set_shape(self, shape: Shape) -> None:
        self._input[0, self._size : -LATENT_SIZE] = 1, *shape.values

    def reset(self) -> None:
        self._input[0, -LATENT_SIZE:], self._seconds = 0, 0.0

    def rewind(self) -> None:
        self._last_time = None


class PaperEstimator:
    def __init__(self, model: ControllerModel, controller: Controller, conditioner: Conditioner) -> None:
        self._model = model
        self._controller = controller
        self._conditioner = conditioner
        self._sheet = Sheet(controller)
        self.features = np.zeros((conditioner.planes, len(controller.electrodes)), np.float32)
        self._errors = np.array([np.inf, *[model.card.error_mm / 1000] * (JOINT_COUNT - 1)], np.float32)
        self._recent: deque[tuple[float, Array]] = deque()
        self._baseline: Array | None = None
        self._is_settled = False
        self._joints = np.full((JOINT_COUNT, 3), np.nan)

    def estimate(self, counts: Array, time_s: float, is_moving: bool) -> Estimate | None:
        controller, recent = self._controller, self._recent
        counts = np.where(self._conditioner.health == HEALTHY, counts, np.nan)
        if not self._is_settled and total_signal(controller, counts) > self._model.card.most_open_total:
            self.reset()
            return None
        recent.append((time_s, counts))
        times, history = (np.array(column) for column in zip(*recent, strict=True))
        if self._baseline is None or not self._is_settled:
            self._baseline = baseline_of(times, history)
            self._is_settled = time_s - times[0] >= BASELINE_SECONDS
        while self._is_settled and len(recent) > 1 and recent[1][0] < time_s - LAGS[0]:
            recent.popleft()
        images = capacitive_images(controller, recent_counts(times, history, np.array([time_s])), self._baseline)
        self._joints[1:] = self._sheet.restored(self._model.network(images)[0][0])
        return Estimate(np.nan_to_num(self._joints).astype(np.float32).ravel(), self._errors)

    def estimated_shape(self) -> Shape:
        return shape_from_joints(self._joints[None], self._model.card.error_mm / 1000)

    def set_shape(self, shape: Shape) -> None:
        """The paper's networks take no shape."""

    def reset(self) -> None:
        self._recent.clear()
        self._baseline, self._is_settled = None, False

    def rewind(self) -> None:
        self._recent.clear()


def total_signal(controller: Controller, counts: Array) -> float:
    """In fF, over all electrodes. A closed hand gives several times as much as an open one."""
    return float(np.nansum(controller.femtofarads(counts)))
