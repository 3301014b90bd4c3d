"""Straightening a distorted depth image."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handfit.compiled import Array
from handfit.depth.lens import Lens

_MOST_PADDING = 0.4  # of the image's size, on each side: a wide lens sees more than a pinhole image of its size holds


class Straightening(NamedTuple):
    lens: Lens  # of the straight image
    sources: Array  # (height, width) flat index of the nearest distorted pixel: blending would invent surfaces
    is_valid: Array

    def __call__(self, pixels: Array) -> Array:
        return np.where(self.is_valid, pixels.take(self.sources), 0)


def distorted(x: Array, y: Array, coefficients: tuple[float, ...]) -> tuple[Array, Array]:
    """OpenCV's rational model, on coordinates at a depth of 1."""
    k1, k2, p1, p2, k3, k4, k5, k6 = coefficients
    q = x * x + y * y
    radial = (1 + q * (k1 + q * (k2 + q * k3))) / (1 + q * (k4 + q * (k5 + q * k6)))
    return x * radial + 2 * p1 * x * y + p2 * (q + 2 * x * x), y * radial + 2 * p2 * x * y + p1 * (q + 2 * y * y)


@lru_cache(4)
def straightening(lens: Lens, width: int, height: int, coefficients: tuple[float, ...]) -> Straightening:
    columns, rows = (np.arange(-int(_MOST_PADDING * size), int((1 + _MOST_PADDING) * size)) for size in (width, height))
    x = ((columns - lens.cx) / lens.fx).astype(np.float32)
    y = ((rows[:, None] - lens.cy) / lens.fy).astype(np.float32)
    bent_x, bent_y = distorted(x, y, coefficients)
    u, v = np.rint(bent_x * lens.fx + lens.cx), np.rint(bent_y * lens.fy + lens.cy)
    # Past the radius at which the polynomial turns back, it would show the image a second time.
    radii = np.linspace(0, 4, 400)
    turning_radius = radii[np.argmax(np.diff(distorted(radii, 0 * radii, coefficients)[0], append=-np.inf) <= 0)]
    is_valid = (u >= 0) & (u < width) & (v >= 0) & (v < height) & (np.hypot(x, y) <= turning_radius)
    (top, *_, bottom), (left, *_, right) = (np.flatnonzero(is_valid.any(axis=axis)).repeat(2) for axis in (1, 0))
    box = np.s_[top : bottom + 1, left : right + 1]
    sources = np.where(is_valid, v.astype(float) * width + u, 0)[box].astype(np.intp)
    moved = lens._replace(cx=lens.cx - float(columns[left]), cy=lens.cy - float(rows[top]))
    return Straightening(moved, sources, is_valid[box].copy())
