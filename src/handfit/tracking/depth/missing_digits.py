"""Which digits a hand lacks. One view seldom tells, since a digit may only be hidden, so unlike views are summed."""

from itertools import compress

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import DIGITS, SIDES, Side
from handfit.tracking.depth.settings import DigitSettings


class _Views:
    """The latest views that differ. A pose that is held counts once, however long it misleads the network."""

    def __init__(self, settings: DigitSettings, size: int) -> None:
        self._settings, self._count = settings, 0
        self._descriptors = np.full((settings.views, size), np.inf)
        self._evidence = np.zeros((settings.views, len(DIGITS)))

    def total_with(self, descriptor: Array, evidence: Array) -> Array:
        offsets = self._descriptors - descriptor
        squares = np.vecdot(offsets, offsets)
        if squares[slot := int(squares.argmin())] > self._settings.novelty**2:
            slot, self._count = self._count % len(squares), self._count + 1
            self._descriptors[slot], self._evidence[slot] = descriptor, evidence
        self._evidence[slot] += self._settings.smoothing * (evidence - self._evidence[slot])
        return np.asarray(self._evidence.sum(axis=0))


class MissingDigits:
    """One person's, for each side. Those of a profile are taken as `given` until they are seen.

    Attributes:
        latest: Those of the side of the latest frame.
    """

    def __init__(self, settings: DigitSettings, given: tuple[str, ...] = ()) -> None:
        self._settings, self._views, self.latest = settings, dict[Side, _Views](), given
        self._names = dict.fromkeys(SIDES, given if settings.is_used else ())

    def of(self, side: Side) -> tuple[str, ...]:
        return self._names[side]

    def learn(self, side: Side, descriptor: Array, log_odds: Array) -> None:
        """`descriptor` begins with the line of sight in the hand's frame. `log_odds` (5,) say that a digit is there."""
        if not (own := self._settings).is_used:
            return
        if side not in self._views:
            self._views[side] = _Views(own, len(descriptor))
        # From the back of the hand, a finger that is fixed in the palm looks like none.
        most = np.interp(descriptor[1], own.facing, (0, 1))
        totals = self._views[side].total_with(
            descriptor, np.interp(log_odds, own.log_odds, own.evidence).clip(max=most)
        )
        needed = [own.kept if digit in self._names[side] else own.needed for digit in DIGITS]
        self._names[side] = self.latest = tuple(compress(DIGITS, totals > needed))
