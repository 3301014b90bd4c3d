"""Places in a scene that are worth showing to the finder: solid patches that stand out from their surroundings."""

import math

import numpy as np

from handfit.compiled import Array, frozen, helper, kernel
from handfit.depth.lens import DepthImage, depth_at, ray_through
from handfit.vectors import length, minus, row, scaled

_GRID_CELLS = 4000
_RING = frozen([(math.cos(turn), math.sin(turn)) for turn in np.arange(12) * math.pi / 6])
_SOLID_RADIUS, _SOLID_DEPTH = 0.009, 0.02  # speckle has no neighbours at its own depth
_RELIEF_RADIUS, _FULL_RELIEF = 0.085, 0.06
_LEAST_RELIEF = 0.08
_SPACING = 0.075
_FEWEST_PIXELS_PER_METRE = 90.0  # any farther, and a hand is under 17 pixels long


@helper
def _ring_depth(image: DepthImage, u: int, v: int, spoke: int, radius: float) -> float:
    du, dv = _RING[spoke, 0] * radius * image.lens.fx, _RING[spoke, 1] * radius * image.lens.fy
    return depth_at(image, math.floor(u + du + 0.5), math.floor(v + dv + 0.5))


@helper
def _relief(image: DepthImage, u: int, v: int, depth: float) -> float:
    """Up to 1 for a solid patch with nothing around it. Opposite spokes cancel on a plane of any tilt."""
    solid = 0
    for spoke in range(0, 12, 2):
        solid += abs(_ring_depth(image, u, v, spoke, _SOLID_RADIUS / depth) - depth) < _SOLID_DEPTH
    if solid < 5:
        return 0.0
    total = 0.0
    for spoke in range(12):
        around = _ring_depth(image, u, v, spoke, _RELIEF_RADIUS / depth)
        total += 1.0 if around == 0.0 else max(min((around - depth) / _FULL_RELIEF, 1.0), -1.0)
    return total / 12


@kernel
def candidates(image: DepthImage, most: int) -> Array:
    """Up to `most` surface points (n, 3), spaced apart, with the nearest and most prominent first."""
    height, width = image.pixels.shape
    stride = max(int(math.sqrt(height * width / _GRID_CELLS)), 1)
    points = np.empty(((height // stride + 1) * (width // stride + 1), 3))
    merits = np.empty(len(points))
    count = 0
    for v in range(stride // 2, height, stride):
        for u in range(stride // 2, width, stride):
            depth = depth_at(image, u, v)
            if 0.0 < depth < image.lens.fx / _FEWEST_PIXELS_PER_METRE:
                relief = _relief(image, u, v, depth)
                if relief > _LEAST_RELIEF:
                    points[count, 0], points[count, 1], points[count, 2] = scaled(ray_through(image.lens, u, v), depth)
                    merits[count] = (relief + 0.3) / (depth + 0.3)
                    count += 1
    chosen = np.empty((most, 3))
    for taken in range(most):
        best = 0
        for index in range(count):
            best = index if merits[index] > merits[best] else best
        if count == 0 or merits[best] == 0.0:
            return chosen[:taken]
        chosen[taken, 0], chosen[taken, 1], chosen[taken, 2] = row(points, best)
        for index in range(count):
            if length(minus(row(points, index), row(chosen, taken))) < _SPACING:
                merits[index] = 0.0
    return chosen
