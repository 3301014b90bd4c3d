"""A square view of the depth image through a virtual camera that looks straight at the hand.

Turning the camera removes the skew at the image's edge, stands the hand upright and mirrors a left hand, so the
networks and the fit always see the same thing: an upright right hand of one size.
"""

import math
from typing import NamedTuple

import numpy as np

from handfit.compiled import Array, kernel
from handfit.depth.lens import DepthImage, depth_at, ray_through
from handfit.hand.joints import Side
from handfit.vectors import clamped, cross, dot, length, row, scaled

OUTSIDE = -1  # the source of a crop's pixel that lies beyond the image
_EDGE_STEP = 0.08  # the change of depth between pixels, in half sizes, at which the slope features saturate


class Crop(NamedTuple):
    crop_from_camera: Array  # (3, 3); it includes a mirror for a left hand
    distance: float  # from the camera to the centre
    half_size: float  # metres from the centre to each face of the cropped cube

    def normalised(self, points: Array) -> Array:
        """Camera-frame points (n, 3) as the networks give them: the image's x and y and the depth, each in -1..1."""
        local = points @ self.crop_from_camera.T
        local[:, :2] *= self.distance / local[:, 2:]
        local[:, 2] -= self.distance
        return np.asarray(local / self.half_size)

    def local(self, normalised: Array) -> Array:
        """Points (n, 3) in the crop's own frame, from the networks' form."""
        points = normalised * self.half_size
        points[:, 2] += self.distance
        points[:, :2] *= points[:, 2:] / self.distance
        return np.asarray(points)


class Patch(NamedTuple):
    depth: Array  # (size, size) metres along the crop's axis; zero for no data
    source: Array  # (size, size) flat index of the image's pixel, or OUTSIDE


@kernel
def _axes(centre: Array, up: Array, mirror: float) -> Array:
    forward = (centre[0], centre[1], centre[2])
    forward = scaled(forward, 1.0 / length(forward))
    right = cross(forward, (up[0] + 1e-9, up[1] + 2e-9, up[2]))
    right = scaled(right, 1.0 / length(right))
    down = cross(forward, right)
    axes = np.empty((3, 3))
    for i in range(3):
        axes[0, i], axes[1, i], axes[2, i] = mirror * right[i], down[i], forward[i]
    return axes


def crop_around(centre: Array, up: Array, half_size: float, side: Side = "right") -> Crop:
    """The crop whose top is toward `up`."""
    return Crop(_axes(centre, up, 1.0 if side == "right" else -1.0), math.hypot(*centre), float(half_size))


@kernel
def cut(image: DepthImage, crop: Crop, size: int) -> Patch:
    """Take the nearest pixel: blending depths would invent surfaces across edges."""
    patch = Patch(np.empty((size, size), np.float32), np.empty((size, size), np.int32))
    height, width = image.pixels.shape
    lens, axes = image.lens, crop.crop_from_camera
    right, down, forward = row(axes, 0), row(axes, 1), row(axes, 2)
    pitch = 2.0 * crop.half_size / (crop.distance * size)
    for i in range(size):
        y = (i - (size - 1) / 2) * pitch
        for j in range(size):
            x = (j - (size - 1) / 2) * pitch
            inverse = 1.0 / max(x * right[2] + y * down[2] + forward[2], 1e-3)
            u = math.floor((x * right[0] + y * down[0] + forward[0]) * inverse * lens.fx + lens.cx + 0.5)
            v = math.floor((x * right[1] + y * down[1] + forward[1]) * inverse * lens.fy + lens.cy + 0.5)
            patch.source[i, j] = v * width + u if 0 <= u < width and 0 <= v < height else OUTSIDE
            patch.depth[i, j] = depth_at(image, u, v) * dot(ray_through(lens, u, v), forward)
    return patch


@kernel
def features(depth: Array, crop: Crop) -> Array:
    """(3, size, size) network input: nearness within the cube, and its slopes along x and y."""
    size = len(depth)
    planes = np.zeros((3, size, size), np.float32)
    for i in range(size):
        for j in range(size):
            nearness = clamped(1.0 - (depth[i, j] - crop.distance) / crop.half_size, 0.0, 2.0)
            planes[0, i, j] = nearness if depth[i, j] > 0.0 else 0.0
    for i in range(size - 1):
        for j in range(size - 1):
            planes[1, i, j] = clamped((planes[0, i, j + 1] - planes[0, i, j]) / _EDGE_STEP, -1.0, 1.0)
            planes[2, i, j] = clamped((planes[0, i + 1, j] - planes[0, i, j]) / _EDGE_STEP, -1.0, 1.0)
    return planes
