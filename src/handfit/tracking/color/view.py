"""A square view of a colour image through a virtual pinhole camera.

It takes out the lens's distortion, a mirror and the skew at the image's edge, so a network sees an ordinary picture.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.core.errors import HandfitError
from handfit.core.validation import number_array
from handfit.geometry.camera import Camera, ColorCamera
from handfit.geometry.intrinsics import distorted
from handfit.geometry.transform import RigidTransform, view_axes
from handfit.hand.pose import MIRROR

_CELLS = 16  # along each side. Only their corners are projected exactly.
SQUARE = np.stack(np.meshgrid(*[np.linspace(-1, 1, _CELLS + 1)] * 2), axis=-1).reshape(-1, 2)


class ColorImage(NamedTuple):
    pixels: Array  # (height, width, 3) uint8
    camera: ColorCamera
    color_from_world: RigidTransform  # the world is the frame that hands are tracked in


@lru_cache(4)
def _geometry(camera: Camera, width: int, height: int, mirrored: bool) -> tuple[ColorCamera, RigidTransform]:
    own = camera.color_camera(width, height)
    return own, own.color_from_depth @ RigidTransform.from_rotation(MIRROR if mirrored else np.eye(3))


def color_image(pixels: Array, camera: Camera, mirrored: bool) -> ColorImage:
    """Check `pixels` against the depth camera `camera`. An alpha channel is dropped."""
    pixels = number_array("color", pixels)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise HandfitError(
            f"`color=` must be uint8 RGB of shape (height, width, 3), not {pixels.dtype} {pixels.shape}."
        )
    geometry = _geometry(camera, pixels.shape[1], pixels.shape[0], mirrored)
    pixels = np.ascontiguousarray(pixels[..., :3]).view()
    pixels.flags.writeable = False  # so that one compiled kernel serves every caller's arrays
    return ColorImage(pixels, *geometry)


class View(NamedTuple):
    """Its centre of projection is the colour camera's."""

    view_from_world: RigidTransform
    half_size: float  # of the picture, at a depth of 1

    def project(self, points: Array) -> Array:
        """(n, 2) at a depth of 1, from `points` (n, 3) in the world."""
        own = self.view_from_world.apply(points)
        return own[:, :2] / own[:, 2:]

    def points(self, places: Array, depths: Array | float) -> Array:
        """The inverse of `project`."""
        rays = np.concatenate([places, np.ones((len(places), 1))], axis=1)
        return self.view_from_world.inverse.apply(rays * np.reshape(depths, (-1, 1)))


def view_toward(image: ColorImage, center: Array, up: Array, half_size: float) -> View:
    """`center` is a point of the world and `up` a direction. The picture is never mirrored against the world."""
    origin = image.color_from_world.inverse.translation
    rotation = view_axes(center - origin, up, 1.0)
    return View(RigidTransform(rotation, -rotation @ origin), half_size)


def pixels_of(camera: ColorCamera, points: Array) -> Array:
    """(..., 2) from `points` (..., 3) in the colour camera's frame."""
    x, y = np.moveaxis(points[..., :2] / np.maximum(points[..., 2:], 1e-3), -1, 0)
    x, y = distorted(x, y, camera.distortion) if camera.distortion else (x, y)
    return np.stack([camera.fx * x + camera.cx, camera.fy * y + camera.cy], axis=-1)


def colors_at(image: ColorImage, points: Array) -> Array:
    """(n, 3) uint8 of the pixels nearest to `points` (n, 3) in the world, and black outside the image."""
    u, v = np.rint(pixels_of(image.camera, image.color_from_world.apply(points))).T
    is_inside = (u >= 0) & (u < image.camera.width) & (v >= 0) & (v < image.camera.height)
    return image.pixels[(v * is_inside).astype(int), (u * is_inside).astype(int)] * is_inside[:, None]


@kernel
def _resampled(pixels: Array, corners: Array, size: int) -> Array:
    picture, (height, width, _) = np.zeros((size, size, 3), np.float32), pixels.shape
    flat, line, one = pixels.reshape(-1), np.empty((_CELLS + 1, 2), np.float32), np.float32(1)
    for i in range(size):
        cell, rest = divmod((i + 0.5) * _CELLS / size, 1.0)
        for k, axis in np.ndindex(line.shape):
            line[k, axis] = (1 - rest) * corners[int(cell), k, axis] + rest * corners[int(cell) + 1, k, axis]
        for j in range(size):
            place = np.float32((j + 0.5) * _CELLS / size)
            k = np.uint32(place)
            along = place - np.float32(k)
            u = line[k, 0] + along * (line[k + 1, 0] - line[k, 0])
            v = line[k, 1] + along * (line[k + 1, 1] - line[k, 1])
            if not (0 <= u < width - 1 and 0 <= v < height - 1):
                continue
            right, down = u - np.float32(np.uint32(u)), v - np.float32(np.uint32(v))
            above = np.uint64(3 * (np.uint32(v) * width + np.uint32(u)))
            for channel in range(3):
                at, below = above + np.uint64(channel), above + np.uint64(3 * width + channel)
                top = (one - right) * np.float32(flat[at]) + right * np.float32(flat[at + np.uint64(3)])
                bottom = (one - right) * np.float32(flat[below]) + right * np.float32(flat[below + np.uint64(3)])
                picture[i, j, channel] = (top + down * (bottom - top)) * np.float32(1 / 255)
    return picture


def picture_of(image: ColorImage, view: View, size: int) -> Array:
    """(size, size, 3) float32 in 0..1, and black outside the image."""
    return picture_on(image, view.points(view.half_size * SQUARE, 1.0), size)


def picture_on(image: ColorImage, square: Array, size: int) -> Array:
    """As `picture_of`, on any plane. `square` (n, 3) is where the points of `SQUARE` lie in the world."""
    corners = pixels_of(image.camera, image.color_from_world.apply(square))
    return _resampled(image.pixels, corners.reshape(_CELLS + 1, -1, 2), size)
