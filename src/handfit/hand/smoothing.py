"""A filter that is firm on a still hand and light on a moving one: the 1-euro filter (Casiez and others, 2012)."""

import math
from dataclasses import replace

import numpy as np

from handfit.compiled import Array
from handfit.hand.joints import ANGLE_COUNT, Side
from handfit.hand.pose import Pose
from handfit.hand.state import HandState

_STILL_CUTOFF, _SPEED_CUTOFF = 1.2, 2.0  # Hz
_GAINS = np.array([6.0, 80.0, *[5.0] * 5])  # Hz for each unit of speed: of the turn, of the wrist, and of each digit
_GROUPS = np.repeat(np.arange(7), [9, 3, *[ANGLE_COUNT // 5] * 5])
_LONGEST_GAP = 0.25  # seconds


def _share(cutoff: Array | float, elapsed: float) -> Array:
    return np.asarray(1 / (1 + 1 / (2 * math.pi * cutoff * elapsed)))


class Smoother:
    """It filters the pose and not the joints, so bones keep their lengths."""

    def __init__(self) -> None:
        self._last: dict[Side, tuple[float, Array, Array]] = {}  # the time, the values and their rates

    def __call__(self, hands: tuple[HandState, ...], time_s: float) -> tuple[HandState, ...]:
        before, self._last = self._last, {}
        return tuple(self._smoothed(hand, time_s, before.get(hand.side)) for hand in hands)

    def _smoothed(self, hand: HandState, time_s: float, before: tuple[float, Array, Array] | None) -> HandState:
        values = np.concatenate([part.ravel() for part in hand.pose])
        if before is None or time_s - before[0] > _LONGEST_GAP or hand.is_placed == math.isnan(before[1][9]):
            self._last[hand.side] = time_s, values, np.zeros_like(values)
            return hand
        elapsed, (_, old, rates) = max(time_s - before[0], 1e-3), before
        rates = rates + _share(_SPEED_CUTOFF, elapsed) * ((values - old) / elapsed - rates)
        speeds = np.sqrt(np.bincount(_GROUPS, rates**2))
        values = old + _share(_STILL_CUTOFF + _GAINS * speeds, elapsed)[_GROUPS] * (values - old)
        left, _, right = np.linalg.svd(values[:9].reshape(3, 3))
        left[:, 2] *= np.sign(np.linalg.det(left @ right @ hand.pose.basis))
        values[:9] = (left @ right).ravel()
        self._last[hand.side] = time_s, values, rates
        return replace(hand, pose=Pose(left @ right, values[9:12], values[12:]))
