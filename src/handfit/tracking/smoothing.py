"""A filter that is firm on a still hand and light on a moving one: the 1-euro filter (Casiez and others, 2012)."""

import math
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen, helper, kernel
from handfit.geometry.vectors import cross, length, row, scaled
from handfit.hand.pose import ANGLE_COUNT, Pose, Side
from handfit.hand.state import Frame, HandState

_STILL_CUTOFF, _SPEED_CUTOFF = 1.2, 2.0  # Hz
_GAINS = frozen([6.0, 80.0, *[5.0] * 5])  # Hz for each unit of speed: of the turn, of the wrist, and of each digit
_GROUP_ENDS = frozen(np.cumsum([0, 9, 3, *[ANGLE_COUNT // 5] * 5]), np.int64)
_LONGEST_GAP = 0.25  # seconds


@helper
def _fraction(cutoff: float, elapsed: float) -> float:
    return 1 / (1 + 1 / (2 * math.pi * cutoff * elapsed))


@helper
def _orthonormalize(basis: Array, mirror: float) -> None:
    """A blend of two bases is not quite one."""
    first = scaled(row(basis, 0), 1 / length(row(basis, 0)))
    third = cross(first, row(basis, 1))
    third = scaled(third, 1 / length(third))
    second = cross(third, first)
    for i in range(3):
        basis[0, i], basis[1, i], basis[2, i] = first[i], second[i], mirror * third[i]


@kernel
def _filter(values: Array, old: Array, rates: Array, elapsed: float, mirror: float) -> None:
    """Change `values` and `rates`. A live output waits for this, and NumPy's many small calls would take far longer."""
    for group in range(len(_GAINS)):
        members, squared_speed = range(_GROUP_ENDS[group], _GROUP_ENDS[group + 1]), 0.0
        for i in members:
            rates[i] += _fraction(_SPEED_CUTOFF, elapsed) * ((values[i] - old[i]) / elapsed - rates[i])
            squared_speed += rates[i] ** 2
        fraction = _fraction(_STILL_CUTOFF + _GAINS[group] * math.sqrt(squared_speed), elapsed)
        for i in members:
            values[i] = old[i] + fraction * (values[i] - old[i])
    _orthonormalize(values[:9].reshape(3, 3), mirror)


class _Memory(NamedTuple):
    time_s: float
    is_placed: bool
    values: Array
    rates: Array


class Smoother:
    """It filters the pose and not the joints, so bones keep their lengths."""

    def __init__(self) -> None:
        self._last: dict[Side, _Memory] = {}

    def __call__(self, hands: tuple[HandState, ...], time_s: float) -> tuple[HandState, ...]:
        before, self._last = self._last, {}
        return tuple(self._smoothed(hand, time_s, before.get(hand.side)) for hand in hands)

    def _smoothed(self, hand: HandState, time_s: float, before: _Memory | None) -> HandState:
        values, side = np.concatenate(hand.pose, axis=None), hand.side
        if before is None or time_s - before.time_s > _LONGEST_GAP or hand.is_placed != before.is_placed:
            self._last[side] = _Memory(time_s, hand.is_placed, values, np.zeros_like(values))
            return hand
        _filter(
            values, before.values, before.rates, max(time_s - before.time_s, 1e-3), 1.0 if side == "right" else -1.0
        )
        self._last[side] = before._replace(time_s=time_s, values=values)
        return replace(hand, pose=Pose(values[:9].reshape(3, 3), values[9:12], values[12:]))


def filtered(frames: Iterable[Frame]) -> Generator[Frame]:
    smoother = Smoother()
    for frame in frames:
        yield replace(frame, hands=smoother(frame.hands, frame.time_s))
