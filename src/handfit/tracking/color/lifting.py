"""Landmarks have no size or distance. The depth image gives both, and tells a hand from a picture of one."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.intrinsics import DepthImage, depth_at, pixel_of
from handfit.geometry.vectors import row
from handfit.hand.bones import PARENTS, hand_length_of
from handfit.hand.pose import JOINT_COUNT, WRIST
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.tracking.color.landmarks import Landmarks
from handfit.tracking.color.settings import LiftSettings

_JOINTS = np.eye(JOINT_COUNT)
_SAMPLES = np.vstack([_JOINTS, (_JOINTS[1:] + _JOINTS[PARENTS[1:]]) / 2])  # the joints, and the middle of each bone
_GRID = np.mgrid[-0.14:0.14:40j, -0.14:0.14:40j].reshape(2, -1).T


class LiftedHand(NamedTuple):
    landmarks: Landmarks
    joints: Array  # (21, 3) in the depth camera's frame


@kernel
def clearances(image: DepthImage, points: Array) -> Array:
    """(n,) metres by which the measured surface lies behind each of `points` (n, 3). NaN where there is no data."""
    result = np.empty(len(points))
    for index in range(len(points)):
        u, v = pixel_of(image.intrinsics, row(points, index))
        depth = depth_at(image, round(u), round(v))
        result[index] = depth - points[index, 2] if depth > 0.0 else np.nan
    return result


def lifted(image: DepthImage, rough: Array, origin: Array, settings: LiftSettings) -> Array | None:
    """Joints (21, 3) at the distance from `origin` at which most of the hand `rough` meets a measured surface.

    None if it meets none.
    """
    rough, lengths = rough - origin, np.geomspace(*settings.hand_lengths, settings.steps)
    zooms = lengths / max(hand_length_of(rough), 1e-6)
    samples = origin + zooms[:, None, None] * (_SAMPLES @ rough)
    gaps = clearances(image, samples.reshape(-1, 3)).reshape(len(lengths), -1) + settings.skin_depth
    support = np.nansum(np.exp(-((gaps / settings.tolerance) ** 2) / 2), axis=1) / len(_SAMPLES)
    best = np.argmax(support * np.exp(-((np.log(lengths / AVERAGE_LENGTH) / settings.length_sd) ** 2) / 2))
    return origin + zooms[best] * rough if support[best] > settings.min_support else None


def stands_out(image: DepthImage, joints: Array, settings: LiftSettings) -> bool:
    """False if the hand at `joints` (21, 3) and its surroundings are one smooth surface, as a poster or a screen is."""
    center, scale = joints.mean(axis=0), hand_length_of(joints) / AVERAGE_LENGTH
    bones = (_SAMPLES @ (joints[:, :2] * center[2] / joints[:, 2:]) - center[:2]) / scale
    distances = np.linalg.norm(_GRID[:, None] - bones, axis=2)
    inner, near, far = settings.relief_radii
    nearest = distances.min(axis=1)
    is_hand = nearest < inner
    is_used = is_hand | ((near < nearest) & (nearest < far) & (distances.argmin(axis=1) != WRIST))
    places, is_hand = _GRID[is_used], is_hand[is_used]
    depths = clearances(image, center + np.c_[scale * places, np.zeros(len(places))])
    is_known = np.isfinite(depths) | ~is_hand  # no data beside a hand is a shadow, or a background that is too far
    depths = np.nan_to_num(depths, nan=np.inf).clip(-settings.relief_range, settings.relief_range)[is_known]
    x, y = places[is_known].T
    terms = np.c_[-1.0 * is_hand[is_known], np.ones_like(x), x, y, x * x, x * y, y * y]
    weights = np.linalg.lstsq(terms, depths)[0]
    return bool(max(weights[0], np.median(np.abs(terms @ weights - depths))) > settings.min_relief)
