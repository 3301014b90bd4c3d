"""A square view of the depth image through a virtual camera that looks straight at the hand.

Turning the camera removes the skew at the image's edge, stands the hand upright and mirrors a left hand, so the
networks always see an upright right hand of one size. Training and tracking share these definitions.
"""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.geometry.cones import f32
from handfit.geometry.intrinsics import DepthImage, Intrinsics, in_range, pixel_of, ray_through
from handfit.geometry.transform import view_axes
from handfit.geometry.vectors import advanced, clamped, dot, row
from handfit.hand.pose import Side

KEYPOINT_CROP_SIZE = 96  # pixels
KEYPOINT_HALF_SIZE = 0.7  # hand lengths
MASK_STRIDE = 2
OUTSIDE = -1  # the source of a crop's pixel that lies beyond the image
FEATURE_COUNT = 4
_FIELD_RADIUS = 1.1  # half sizes; the corners beyond it are blank, so a training render need not reach them
_EDGE_STEP = 0.08  # the change of depth between pixels, in half sizes, at which the slope features saturate


class Crop(NamedTuple):
    crop_from_camera: Array  # (3, 3); it includes a mirror for a left hand
    distance: float  # from the camera to the centre
    half_size: float  # metres from the centre to each face of the cropped cube

    def intrinsics(self, size: int) -> Intrinsics:
        """Of the virtual camera, for a patch of `size` pixels."""
        focal, middle = self.distance * size / (2 * self.half_size), (size - 1) / 2
        return Intrinsics(focal, focal, middle, middle)

    def local(self, normalized: Array) -> Array:
        """Points (n, 3) in the crop's own frame, from the network's: the image's x and y and the depth, in -1..1."""
        points = normalized * self.half_size
        points[:, 2] += self.distance
        points[:, :2] *= points[:, 2:] / self.distance
        return np.asarray(points)


class Patch(NamedTuple):
    depth: Array  # (size, size) metres along the crop's axis; zero for no data
    source: Array  # (size, size) flat index of the image's pixel, or OUTSIDE


def crop_around(center: Array, up: Array, half_size: float, side: Side = "right") -> Crop:
    """The crop whose top is toward `up`."""
    return Crop(view_axes(center, up, 1.0 if side == "right" else -1.0), math.hypot(*center), float(half_size))


@helper
def _aim_row(image: DepthImage, crop: Crop, y: float, pitch: float, sources: Array, gains: Array) -> None:
    """Each pixel's source, and the factor from its depth to that along the crop's axis. No branch slows the loop."""
    height, width = image.pixels.shape
    intrinsics, axes, middle = image.intrinsics, crop.crop_from_camera, (len(sources) - 1) / 2
    right, forward = row(axes, 0), row(axes, 2)
    start = advanced(forward, row(axes, 1), y)
    for j in range(len(sources)):
        u, v = pixel_of(intrinsics, advanced(start, right, (j - middle) * pitch))
        u, v = np.floor(u + 0.5), np.floor(v + 0.5)
        sources[j] = v * width + u if (u >= 0) & (u < width) & (v >= 0) & (v < height) else OUTSIDE
        gains[j] = dot(ray_through(intrinsics, u, v), forward)


@kernel
def cut(image: DepthImage, crop: Crop, size: int) -> Patch:
    """Take the nearest pixel: blending depths would invent surfaces across edges."""
    patch = Patch(np.empty((size, size), np.float32), np.empty((size, size), np.int32))
    pitch, pixels = 2.0 * crop.half_size / (crop.distance * size), image.pixels.reshape(-1)
    for i in range(size):
        sources, depths = patch.source[i], patch.depth[i]
        _aim_row(image, crop, (i - (size - 1) / 2) * pitch, pitch, sources, depths)
        for j in range(size):
            depths[j] *= 0.0 if sources[j] == OUTSIDE else in_range(pixels[np.uint32(sources[j])] * image.unit)
    return patch


@kernel
def features(depth: Array, crop: Crop) -> Array:
    """(4, size, size) network input: nearness within the cube, its slopes along x and y, and where data is missing."""
    size = len(depth)
    planes, middle = np.zeros((FEATURE_COUNT, size, size), np.float32), (size - 1) / 2
    distance, inverse, zero, one = f32(crop.distance), f32(1 / crop.half_size), f32(0), f32(1)
    for i in range(size):
        for j in range(size):
            nearness = clamped(one - (depth[i, j] - distance) * inverse, zero, f32(2))
            planes[0, i, j] = nearness if depth[i, j] > zero else zero
            planes[3, i, j] = zero if depth[i, j] > zero else f32(0.5)
    for i in range(size - 1):
        for j in range(size - 1):
            planes[1, i, j] = clamped((planes[0, i, j + 1] - planes[0, i, j]) * f32(1 / _EDGE_STEP), -one, one)
            planes[2, i, j] = clamped((planes[0, i + 1, j] - planes[0, i, j]) * f32(1 / _EDGE_STEP), -one, one)
    for i in range(size):
        blank = max(int(middle - math.sqrt((_FIELD_RADIUS * middle) ** 2 - (i - middle) ** 2)), 0)
        for plane in range(FEATURE_COUNT):
            for j in range(blank):
                planes[plane, i, j] = planes[plane, i, size - 1 - j] = 0.0
    return planes
