"""The 2015 paper's noise: disks that wander over the image, and either erase it or pose as foreground."""

import math

import numpy as np

from handfit.compiled import Array, kernel

_RADII = 0.005, 0.015  # metres, at the hand's distance
_WALK = 0.002  # metres in a frame
_DEPTH_SD = 0.03


@kernel
def _paint(depth: Array, centres: Array, radii: Array, values: Array) -> None:
    """Disks wrap round the image's edges, so its coverage stays even."""
    height, width = depth.shape
    for disk in range(len(radii)):
        (u, v), radius = centres[disk], radii[disk]
        for i in range(math.ceil(v - radius), math.floor(v + radius) + 1):
            reach = math.sqrt(max(radius * radius - (i - v) ** 2, 0.0))
            for j in range(math.ceil(u - reach), math.floor(u + reach) + 1):
                depth[i % height, j % width] = values[disk]


class NoiseDisks:
    def __init__(self, rng: np.random.Generator, ratio: float, size: tuple[int, int], pixels_per_metre: float) -> None:
        """`ratio` is the share of an image of `size` (width, height) that the disks cover."""
        low, high = (pixels_per_metre * radius for radius in _RADII)
        count = round(-math.log1p(-ratio) * math.prod(size) / (math.pi * (low * low + low * high + high * high) / 3))
        self._rng, self._walk = rng, pixels_per_metre * _WALK
        self._centres, self._radii = rng.uniform(0, size, (count, 2)), rng.uniform(low, high, count)
        self._is_foreground, self._offsets = np.arange(count) % 2, rng.normal(0, _DEPTH_SD, count)

    def spoil(self, depth: Array, hand_depth: float) -> None:
        """Take one step, and draw into `depth`. False foreground lies about `hand_depth`."""
        self._centres += self._rng.normal(0, self._walk, self._centres.shape)
        _paint(depth, self._centres, self._radii, self._is_foreground * (hand_depth + self._offsets))
