"""Tracking a recording backward from each detection, into the frames in which the hand had not yet been found."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

import numpy as np

from handfit.hand.pose import center_of
from handfit.hand.state import Frame, HandState
from handfit.tracking.depth.depth_tracker import DepthTracker
from handfit.tracking.depth.settings import BARE_HAND

MOST_FRAMES, MOST_BYTES = 150, 300_000_000  # of images that wait for a detection

Tracked = tuple[Frame, list[HandState | None]]  # a frame as it was first tracked, and each tracker's hand


def _fill(waiting: Sequence[Tracked], index: int, tracker: DepthTracker) -> None:
    empty = list(takewhile(lambda tracked: tracked[1][index] is None, reversed(waiting)))
    found = tracker.track_backward((frame.time_s, np.asarray(frame.depth), frame.picture) for frame, _ in empty)
    for (_, hands), hand in zip(empty, found, strict=False):
        gaps = (math.dist(center_of(hand.joints), center_of(other.joints)) for other in hands if other)
        if min(gaps, default=math.inf) < BARE_HAND.recovery.same_hand_distance:
            return
        hands[index] = hand


def tracked_backward(frames: Iterable[Tracked], trackers: Sequence[DepthTracker]) -> Iterator[Tracked]:
    """Hold frames back while a tracker has no hand, and fill in their lists of hands when it finds one.

    Each of `frames` must be the one that the trackers have just seen.
    """
    waiting = deque[Tracked]()
    try:
        for frame, hands in frames:
            for index, tracker in enumerate(trackers):
                if hands[index] and waiting:
                    _fill(waiting, index, tracker)
            most = 0 if all(hands) else min(MOST_FRAMES, MOST_BYTES // frame.nbytes)
            waiting.append((frame.detached() if most else frame, hands))
            while len(waiting) > most:
                yield waiting.popleft()
    except Exception:
        yield from waiting  # they were tracked, and belong in the outputs
        raise
    yield from waiting
