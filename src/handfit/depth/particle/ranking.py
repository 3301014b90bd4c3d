"""Robust shape fitting: the shape with the best average rank over recent frames wins (algorithm 3)."""

import numpy as np

from handfit.compiled import Array
from handfit.depth.particle.hypotheses import Poses
from handfit.depth.particle.judge import Judge
from handfit.hand.joints import ANGLE_COUNT


def average_ranks(distances: Array) -> Array:
    """(shape,) from (frame, shape). Zero is the best, and equal distances share a rank."""
    gaps = distances[:, :, None] - distances[:, None, :]
    return np.asarray(((gaps > 0) + 0.5 * (gaps == 0)).sum(axis=2).mean(axis=0) - 0.5)


class Ranking:
    """Every pair of a frame and a shape is scored once: a new frame costs a row, and a new shape a column."""

    def __init__(self, frames: int, shapes: int, first_shape: Array) -> None:
        self._poses = Poses(np.zeros((frames, 3, 3)), np.zeros((frames, 3)), np.zeros((frames, ANGLE_COUNT)))
        self._shapes, self._distances = np.tile(first_shape, (shapes, 1)), np.zeros((frames, shapes))
        self._added = 0

    @property
    def next_slot(self) -> int:
        """Where the judge must keep the tile of the frame that is added next."""
        return self._added % len(self._distances)

    def add(self, judge: Judge, pose: Poses, shape: Array) -> Array:
        """Take in a frame with its pose and its own best shape, and return the best shape so far."""
        slot, earlier = self.next_slot, min(self._added, len(self._distances))
        worst = int(average_ranks(self._distances[:earlier]).argmax()) if earlier else 0
        self._added += 1
        frames = np.arange(min(self._added, len(self._distances)))
        kept = np.delete(np.arange(len(self._shapes)), worst)
        self._shapes[worst] = shape
        for stored, new in zip(self._poses, pose, strict=True):
            stored[slot] = new[0]
        slots, columns = np.r_[frames, [slot] * len(kept)], np.r_[[worst] * len(frames), kept]
        self._distances[slots, columns] = judge(self._poses.picked(slots), self._shapes[columns], slots)
        return np.array(self._shapes[average_ranks(self._distances[frames]).argmin()])
