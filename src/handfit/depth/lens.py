"""A pinhole camera and its image, in the form that kernels take."""

from typing import NamedTuple

import numpy as np

from handfit.compiled import Array, helper
from handfit.vectors import Vector

NEAREST, FARTHEST = 0.05, 8.0  # metres; a value outside is a sensor's mark for no data


class Lens(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float

    def project(self, points: Array) -> Array:
        """Pixels (..., 2) of camera-frame points (..., 3)."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


class DepthImage(NamedTuple):
    pixels: Array  # (height, width)
    unit: float  # metres for each step of a pixel's value
    lens: Lens


@helper
def ray_through(lens: Lens, u: float, v: float) -> Vector:
    """The point of a pixel's ray at depth 1."""
    return (u - lens.cx) / lens.fx, (v - lens.cy) / lens.fy, 1.0


@helper
def pixel_of(lens: Lens, point: Vector) -> tuple[float, float]:
    depth = max(point[2], 1e-3)
    return lens.fx * point[0] / depth + lens.cx, lens.fy * point[1] / depth + lens.cy


@helper
def in_range(depth: float) -> float:
    depth = np.float64(np.float32(depth))  # so that integer and float images of one scene give the very same hand
    return depth if (depth > NEAREST) & (depth < FARTHEST) else 0.0


@helper
def depth_at(image: DepthImage, u: int, v: int) -> float:
    """In metres, or zero where there is no data."""
    if u < 0 or v < 0 or v >= image.pixels.shape[0] or u >= image.pixels.shape[1]:
        return 0.0
    return in_range(image.pixels[v, u] * image.unit)
