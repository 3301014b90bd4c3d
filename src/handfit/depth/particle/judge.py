"""From poses and shapes to their distances from stored tiles, on either backend."""

import numpy as np

from handfit.compiled import Array, frozen
from handfit.depth.particle.cpu import CpuScorer
from handfit.depth.particle.hypotheses import Poses, ShapeSpace, place_all
from handfit.depth.particle.likelihood import Batch, Scorer, Tile, distances
from handfit.depth.particle.settings import ParticleSettings
from handfit.hand.surface import CONE_COUNT

WHOLE_HAND = frozen(np.ones(CONE_COUNT), bool)


def new_scorer(settings: ParticleSettings) -> Scorer:
    if settings.backend == "cpu":
        return CpuScorer(settings.history_frames + 1, settings.threads)
    from handfit.depth.particle.cuda import CudaScorer

    return CudaScorer(settings.history_frames + 1)


class Judge:
    def __init__(self, scorer: Scorer, space: ShapeSpace) -> None:
        self._scorer, self.space = scorer, space
        self.slot = 0  # of the tile that is being tracked
        self.evaluations = 0

    def look_at(self, tile: Tile, slot: int) -> None:
        self._scorer.store(slot, tile)
        self.slot = slot

    def __call__(
        self,
        poses: Poses,
        shapes: Array,
        slots: Array | None = None,
        families: Array | None = None,
        moving: Array = WHOLE_HAND,
    ) -> Array:
        """`shapes` is (n, 11) or one for all. The last three arguments are those of `Batch`."""
        count = len(poses.angles)
        spheres = place_all(*poses, self.space.rigs(shapes), self.space.thumb_roll)
        slots = np.full(count, self.slot) if slots is None else slots
        self.evaluations += count
        return distances(self._scorer.sums(Batch(spheres, slots, slots if families is None else families, moving)))
