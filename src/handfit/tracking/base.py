"""What every tracker shares."""

import copy
from abc import ABC, abstractmethod
from typing import Self

from handfit.core.clock import Clock
from handfit.hand.profile import Profile


class Tracker(ABC):
    """The base of the three trackers. Their `update` touches no file, socket or terminal.

    Attributes:
        status: What the tracker is doing, or what it is waiting for, in words.
    """

    def __init__(self, rate_hz: float) -> None:
        self._clock, self.status = Clock(rate_hz), "waiting for a frame"

    @property
    @abstractmethod
    def profile(self) -> Profile | None:
        """The latest hand's shape so far, with its uncertainty. None until a hand has been measured."""

    @property
    def profiles(self) -> list[Profile]:
        """One for each hand that has been told from the others. The one that was followed longest comes first."""
        return [*filter(None, [self.profile])]

    @property
    def is_measured(self) -> bool:
        """The latest hand has been seen in so many frames and poses that more would hardly change its shape."""
        return False

    def restarted(self) -> Self:
        """A new tracker for the same recording from its start, locked to what this one has learned.

        This tracker is not changed, and the two can be used side by side.
        """
        again = copy.copy(self)
        Tracker.__init__(again, self._clock.rate_hz)
        again._rewind()
        return again

    @abstractmethod
    def _rewind(self) -> None:
        """Called on a shallow copy, which must replace every member that `update` changes in place."""
