"""Whose hand it is: each appearance is measured on its own, and compared with the shapes that are known."""

import bisect
import copy
import math
from collections import deque
from collections.abc import Callable

from handfit.hand.pose import Side
from handfit.hand.profile import Profile
from handfit.tracking.depth.method import ShapeEstimator
from handfit.tracking.depth.settings import IdentitySettings

NewEstimator = Callable[[Profile, bool, bool], ShapeEstimator]  # from a start, whether it is known, and whether locked


def _log_size(profile: Profile) -> float:
    """Breadth counts as much as length, because a fist hides the length."""
    measurements = profile.shape.measurements
    return math.log(measurements["hand_length"] * measurements["hand_breadth"]) / 2


class Identities:
    """The shapes of the hands that one loop has followed, and since when each applied.

    Attributes:
        current: The shape that the next appearance starts on.
        mismatch: The length of a hand that was refused for not being the locked profile's.
    """

    def __init__(
        self, given: Profile | None, is_locked: bool, new_estimator: NewEstimator, settings: IdentitySettings
    ) -> None:
        self._settings, self.is_locked, self.given = settings, is_locked, given
        sides: list[Side] = [] if given is None else ["right"] if given.left is None else ["right", "left"]
        self._given = {side: new_estimator(given.of(side), True, is_locked) for side in sides if given}
        self.current = self._given.get("right")
        self._starts: list[float] = [-math.inf] if self.current else []
        self._shapes: list[ShapeEstimator] = [self.current] if self.current else []
        self._frames: dict[ShapeEstimator, int] = {}
        self._settled_until, self._now = -math.inf, -math.inf
        self._is_given_confirmed = False
        self.mismatch: float | None = None

    @property
    def profiles(self) -> list[Profile]:
        """The hand that was followed longest comes first."""
        return [each.profile for each in sorted(dict.fromkeys(self._shapes), key=lambda s: -self._frames.get(s, 0))]

    @property
    def is_given_refuted(self) -> bool:
        """Another hand has been seen, and that of the given profile never has."""
        has_other = self.mismatch is not None or any(each not in self._given.values() for each in self._shapes)
        return bool(self._given) and has_other and not self._is_given_confirmed

    @property
    def is_settled(self) -> bool:
        """An earlier pass has decided whose hand this frame shows."""
        return self._now <= self._settled_until

    def replayed(self) -> Identities:
        """For another pass over the same frames, with every shape locked from the start of its appearance."""
        again = copy.copy(self)
        locked = {each: each.locked() for each in {*self._shapes, *self._given.values()}}
        again._given = {side: locked[each] for side, each in self._given.items()}
        again._starts, again._shapes = [*self._starts], [locked[each] for each in self._shapes]
        again._frames = {locked[each]: frames for each, frames in self._frames.items() if each in locked}
        again.current = again._shapes[0] if self._shapes else None
        again._settled_until, again._now = self._now if self._shapes else -math.inf, -math.inf
        return again

    def advance(self, time_s: float) -> ShapeEstimator | None:
        """Move on to a frame. Returns the shape, if an earlier pass found that another applies from here on."""
        self._now, before = time_s, self.current
        if self.is_settled:
            self.current = self._shapes[max(bisect.bisect(self._starts, time_s) - 1, 0)]
        return None if self.current is before else self.current

    @property
    def alternatives(self) -> list[ShapeEstimator]:
        """For a later pass to start on if the current shape fails, since an occluded hand can be taken for another."""
        return [each for each in dict.fromkeys(self._shapes) if each is not self.current and self.is_settled]

    def for_side(self, shapes: ShapeEstimator | None, side: Side, since: float) -> ShapeEstimator | None:
        """In place of either hand of a profile that has two, the one for this side. Otherwise None."""
        if self.is_settled or len(self._given) < 2 or shapes not in self._given.values():
            return None
        if (own := self._given[side]) is not self.current:
            self._shapes = [
                own if each in self._given.values() and each not in self._frames else each for each in self._shapes
            ]
            self._switch(own, since)
        return own

    @property
    def can_compare(self) -> bool:
        """The current shape is known well enough to tell another hand from it."""
        known = self.current
        return known is not None and not self.is_settled and (known.is_known or known.frames >= self._settings.frames)

    def count(self, shapes: ShapeEstimator, since: float) -> None:
        """One more frame of a track on `shapes`. It replaces a current shape that is only a first guess."""
        self._frames[shapes] = self._frames.get(shapes, 0) + (not self.is_settled)
        if self.current is None or (not (self.can_compare or self.is_settled) and shapes.frames > self.current.frames):
            self._starts, self._shapes = self._starts[:-1], self._shapes[:-1]
            self._switch(shapes, since)

    def _switch(self, shapes: ShapeEstimator, since: float) -> None:
        if not self.is_settled:
            kept = bisect.bisect_left(self._starts, since)
            self._starts, self._shapes = [*self._starts[:kept], since], [*self._shapes[:kept], shapes]
        self.current = shapes

    def _difference(self, measured: Profile, known: ShapeEstimator) -> float:
        """In size, less what a rough profile leaves open."""
        profile = known.profile
        spread = profile.length_sd / profile.shape.hand_length
        return abs(_log_size(measured) - _log_size(profile)) - 2 * max(spread - self._settings.usual_sd, 0)

    def identify(self, measured: ShapeEstimator, since: float) -> ShapeEstimator | None:
        """The shape for an appearance that began at `since` and was measured alone, or None while that is undecided.

        It is `measured` itself for a new hand.
        """
        own, is_early = self._settings, measured.frames < self._settings.frames
        if measured.frames < own.early_frames or self.current is None:
            return None
        differences = {each: self._difference(measured.profile, each) for each in (self.current, *self._shapes)}
        if is_early and differences[self.current] < own.early_tolerance:
            return None
        tolerance = own.locked_tolerance if self.is_locked else own.tolerance
        known = self.current if differences[self.current] < tolerance else min(differences, key=differences.__getitem__)
        shapes = known if differences[known] < tolerance else measured
        self._is_given_confirmed |= shapes in self._given.values()
        if shapes is measured and self.is_locked:
            self.mismatch = measured.shape.hand_length
        elif shapes is not self.current:
            if self.current in self._given.values() and not self._is_given_confirmed:
                self._starts, self._shapes = [], []
            self._switch(shapes, since)
        return shapes


class SizeMonitor:
    """Notices when a track passes from one hand to another with no loss between, as at a cut in a recording."""

    def __init__(self, settings: IdentitySettings) -> None:
        self._settings, self._sizes = settings, deque[float](maxlen=settings.early_frames)
        self._unusual: list[float] = []  # the times of the latest frames, if their size was unusual

    def step_time(self, length: float, jump: float, time_s: float) -> float | None:
        """Take in a frame's hand length by the keypoints. Returns when it stepped, once the step has lasted.

        The step must begin with a `jump` of the joints. Without one it is the same hand, and partly occluded.
        """
        size, sizes = math.log(length), self._sizes
        is_suspect = len(sizes) == sizes.maxlen and (self._unusual or jump > self._settings.jump)
        if is_suspect and abs(size - sum(sizes) / len(sizes)) > self._settings.size_step:
            self._unusual.append(time_s)
        else:
            sizes.append(size)
            self._unusual = []
        if len(self._unusual) < self._settings.step_frames:
            return None
        sizes.clear()
        return self._unusual[0]
