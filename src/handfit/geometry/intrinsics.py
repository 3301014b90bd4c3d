"""A pinhole camera and its image in the form that kernels take, and undistortion."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper
from handfit.geometry.vectors import Vector

NEAREST, FARTHEST = 0.05, 8.0  # metres; a value outside is a sensor's mark for no data


class Intrinsics(NamedTuple):
    """A pinhole camera: the focal lengths `fx` and `fy` and the principal point `cx`, `cy`, all in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    def project(self, points: Array) -> Array:
        """Pixels (..., 2) of `points` (..., 3) in the camera's frame."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


class DepthImage(NamedTuple):
    """An undistorted depth image.

    Attributes:
        pixels: (height, width), uint16 or float32.
        unit: Metres for each step of a pixel's value.
        intrinsics: Of this image.
    """

    pixels: Array
    unit: float
    intrinsics: Intrinsics

    def window(self, left: int, top: int, side: int | None, step: int) -> DepthImage:
        """A copy of every `step`-th pixel from (`left`, `top`) on, over `side` pixels each way or else to the edges."""
        pixels = self.pixels[top:, left:][:side:step, :side:step].copy()
        moved = Intrinsics(*((np.array(self.intrinsics) - [0, 0, left, top]) / step).tolist())
        return DepthImage(pixels, self.unit, moved)


def points_of(image: DepthImage) -> Array:
    """(n, 3) of the pixels that have data."""
    meters = image.pixels * np.float32(image.unit)
    v, u = np.nonzero((meters > NEAREST) & (meters < FARTHEST))
    fx, fy, cx, cy = image.intrinsics
    return np.c_[(u - cx) / fx, (v - cy) / fy, np.ones(len(u))] * meters[v, u, None]


@helper
def ray_through(intrinsics: Intrinsics, u: float, v: float) -> Vector:
    """The point of a pixel's ray at depth 1."""
    return (u - intrinsics.cx) / intrinsics.fx, (v - intrinsics.cy) / intrinsics.fy, 1.0


@helper
def pixel_of(intrinsics: Intrinsics, point: Vector) -> tuple[float, float]:
    inverse = 1.0 / (point[2] if point[2] > 1e-3 else 1e-3)  # not max(), which would keep a loop from vectorising
    return point[0] * inverse * intrinsics.fx + intrinsics.cx, point[1] * inverse * intrinsics.fy + intrinsics.cy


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


_MOST_PADDING = 0.4  # of the image's size, on each side: a wide lens sees more than a pinhole image of its size holds


class UndistortionMap(NamedTuple):
    intrinsics: Intrinsics  # of the straight image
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
def undistortion_map(
    intrinsics: Intrinsics, width: int, height: int, coefficients: tuple[float, ...]
) -> UndistortionMap:
    columns, rows = (np.arange(-int(_MOST_PADDING * size), int((1 + _MOST_PADDING) * size)) for size in (width, height))
    x = ((columns - intrinsics.cx) / intrinsics.fx).astype(np.float32)
    y = ((rows[:, None] - intrinsics.cy) / intrinsics.fy).astype(np.float32)
    bent_x, bent_y = distorted(x, y, coefficients)
    u, v = np.rint(bent_x * intrinsics.fx + intrinsics.cx), np.rint(bent_y * intrinsics.fy + intrinsics.cy)
    # Past the radius at which the polynomial turns back, it would show the image a second time.
    radii = np.linspace(0, 4, 400)
    turning_radius = radii[np.argmax(np.diff(distorted(radii, 0 * radii, coefficients)[0], append=-np.inf) <= 0)]
    is_valid = (u >= 0) & (u < width) & (v >= 0) & (v < height) & (np.hypot(x, y) <= turning_radius)
    (top, *_, bottom), (left, *_, right) = (np.flatnonzero(is_valid.any(axis=axis)).repeat(2) for axis in (1, 0))
    box = np.s_[top : bottom + 1, left : right + 1]
    sources = np.where(is_valid, v.astype(float) * width + u, 0)[box].astype(np.intp)
    moved = intrinsics._replace(cx=intrinsics.cx - float(columns[left]), cy=intrinsics.cy - float(rows[top]))
    return UndistortionMap(moved, sources, is_valid[box].copy())
