"""Which joints a depth image shows, and which are occluded."""

import math

import numpy as np

from handfit.core.compiled import Array, frozen, kernel
from handfit.geometry.intrinsics import DepthImage, depth_at, pixel_of
from handfit.geometry.vectors import row, transformed
from handfit.hand.pose import JOINT_COUNT, PALM_JOINTS
from handfit.tracking.depth.crop import Crop
from handfit.tracking.depth.keypoint_network import Keypoints

# How deep under the skin a joint's centre can lie, in its own radii. The palm pads the joints that sit in it.
_FLESH = frozen(np.where(np.isin(np.arange(JOINT_COUNT), PALM_JOINTS), 2.2, 1.8))


@kernel
def seen_joints(image: DepthImage, spheres: Array) -> Array:
    """A joint is seen when the sensor measured its own skin in the pixels around its line of sight."""
    seen = np.zeros(JOINT_COUNT, np.bool_)
    for joint in range(JOINT_COUNT):
        depth, radius = spheres[joint, 2], spheres[joint, 3]
        exact_u, exact_v = pixel_of(image.intrinsics, row(spheres, joint))
        u, v = math.floor(exact_u + 0.5), math.floor(exact_v + 0.5)
        votes = 0
        for dv in range(-1, 2):
            for du in range(-1, 2):
                votes += -0.3 * radius < depth - depth_at(image, u + du, v + dv) < _FLESH[joint] * radius
        seen[joint] = votes >= 4
    return seen


@kernel
def on_mask(crop: Crop, mask: Array, spheres: Array) -> Array:
    """For each joint, whether `mask` marks its line of sight as the hand's. Depth alone cannot tell a thin object."""
    marked, focal = np.zeros(JOINT_COUNT, np.bool_), crop.distance * len(mask) / (2 * crop.half_size)
    for joint in range(JOINT_COUNT):
        x, y, z = transformed(crop.crop_from_camera, row(spheres, joint))
        j, i = round(focal * x / z + len(mask) / 2 - 0.25), round(focal * y / z + len(mask) / 2 - 0.25)
        marked[joint] = 0 <= i < len(mask) and 0 <= j < len(mask) and mask[i, j] > 0.0
    return marked


def visible_joints(image: DepthImage, keypoints: Keypoints, spheres: Array) -> Array:
    """(21,) true where the image shows a joint's own skin."""
    return np.asarray(seen_joints(image, spheres) & on_mask(keypoints.crop, keypoints.mask, spheres))
