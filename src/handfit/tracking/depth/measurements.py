"""From one depth frame and its keypoints to the cost terms of the fit."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.geometry.cones import f32
from handfit.geometry.intrinsics import DepthImage, depth_at, ray_through
from handfit.geometry.transform import RigidTransform
from handfit.geometry.vectors import dot, length, minus, scaled, transformed
from handfit.hand.pose import KNUCKLES, joints_beyond_knuckles
from handfit.optim.costs.collisions import CollisionCost
from handfit.optim.costs.free_space import FreeSpaceCost
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.obstacles import ObstacleCost
from handfit.optim.costs.points import PointCost
from handfit.optim.costs.pose_prior import PosePriorCost, free_hand_prior
from handfit.optim.costs.silhouette import SilhouetteCost
from handfit.optim.equations import CostTerm
from handfit.tracking.depth.crop import MASK_STRIDE, OUTSIDE, Crop, Patch
from handfit.tracking.depth.keypoint_network import Keypoints
from handfit.tracking.depth.settings import CostSettings


class Measurements(NamedTuple):
    """One frame's cost terms. The fit changes the weights of the first three, so they have names."""

    points: PointCost
    keypoints: KeypointCost
    prior: PosePriorCost
    others: tuple[CostTerm, ...]
    scale: float  # the hand's size against the average, which scales every tolerance
    missing: tuple[str, ...] = ()  # the digits that the hand lacks

    def without(self, digits: tuple[str, ...]) -> Measurements:
        """For a hand that lacks `digits`, which is to be fitted `with_stumps`."""
        if not digits:
            return self
        is_gone, own = joints_beyond_knuckles(digits)[:, None], self.keypoints
        keypoints = own._replace(
            joints=np.where(is_gone, own.joints[KNUCKLES], own.joints), weights=own.weights * ~is_gone
        )
        return self._replace(keypoints=keypoints, missing=digits)

    @property
    def terms(self) -> tuple[CostTerm, ...]:
        return self.points, self.keypoints, self.prior, *self.others


@helper
def _mask_at(mask: Array, i: int, j: int) -> float:
    last = len(mask) - 1
    top, left = i // MASK_STRIDE, j // MASK_STRIDE
    bottom, right = min((i + 1) // MASK_STRIDE, last), min((j + 1) // MASK_STRIDE, last)
    log_odds: float = 0.25 * (mask[top, left] + mask[top, right] + mask[bottom, left] + mask[bottom, right])
    return log_odds


@helper
def _is_flying(depth: Array, i: int, j: int, step: float) -> bool:
    nearest = depth[i, j]
    for other in (depth[i - 1, j], depth[i + 1, j], depth[i, j - 1], depth[i, j + 1]):
        nearest = min(nearest, other) if other > 0.0 else nearest
    return bool(depth[i, j] - nearest > step)


@kernel
def masked_points(image: DepthImage, crop: Crop, patch: Patch, mask: Array, flying_step: float) -> Array:
    """(x y z 1/range, point) in the crop's frame, from every other pixel at which `mask` is not negative."""
    size = len(patch.depth)
    points = np.empty((4, size * size // 4), np.float32)
    count = 0
    for i in range(1, size - 1):
        for j in range(2 - i % 2, size - 1, 2):
            if _mask_at(mask, i, j) < 0.0 or abs(patch.depth[i, j] - crop.distance) > crop.half_size:
                continue
            if count == points.shape[1] or _is_flying(patch.depth, i, j, flying_step * 2 * crop.half_size / size):
                continue
            v, u = divmod(patch.source[i, j], image.pixels.shape[1])
            ray = ray_through(image.intrinsics, u, v)
            point = transformed(crop.crop_from_camera, scaled(ray, depth_at(image, u, v)))
            points[0, count], points[1, count], points[2, count] = point
            points[3, count] = 1.0 / length(point)
            count += 1
    return points[:, :count].copy()


@helper
def _sweep(distances: Array) -> None:
    """Carry chamfer distances down and up the rows. No step runs along a row, so a row is one vector operation."""
    size = len(distances)
    for direction in (1, -1):
        for step in range(1, size):
            line = distances[step if direction > 0 else size - 1 - step]
            before = distances[step - 1 if direction > 0 else size - step]
            for j in range(size - 2):
                diagonal = (before[j] if before[j] < before[j + 2] else before[j + 2]) + np.float32(1.4)
                straight = before[j + 1] + np.float32(1.0)
                nearest = diagonal if diagonal < straight else straight
                line[j + 1] = nearest if nearest < line[j + 1] else line[j + 1]


@helper
def _distance_transform(distances: Array, result: Array) -> None:
    """The distance transform of `distances`, transposed."""
    _sweep(distances)
    for i in range(len(result)):
        for j in range(len(result)):
            result[i, j] = distances[j, i]
    _sweep(result)


@kernel
def _points_near(points: Array, joints: Array, reach: float, most: int) -> Array:
    """At most `most` of `points` (4, n), evenly chosen from those within `reach` of a joint of the digits."""
    squares = np.full(points.shape[1], np.inf, np.float32)
    for joint in range(2, len(joints)):
        center = f32(joints[joint, 0]), f32(joints[joint, 1]), f32(joints[joint, 2])
        for index in range(len(squares)):
            offset = minus((points[0, index], points[1, index], points[2, index]), center)
            squares[index] = dot(offset, offset) if dot(offset, offset) < squares[index] else squares[index]
    near = np.flatnonzero(squares < reach * reach)
    chosen = np.empty((4, min(len(near), most)), np.float32)
    for i, index in np.ndindex(chosen.shape):
        chosen[i, index] = points[i, near[index * len(near) // chosen.shape[1]]]
    return chosen


@kernel
def _silhouette_distances(crop: Crop, patch: Patch, mask: Array, background: Array, farthest: float) -> Array:
    """Signed pixels to the background: where the hand is neither seen, nor occluded, nor missed by the sensor."""
    size = len(patch.depth)
    seeds, distances = np.zeros((2, size, size), np.float32), np.empty((2, size, size), np.float32)
    for i in range(size):
        for j in range(size):
            depth, log_odds = patch.depth[i, j], _mask_at(mask, i, j)
            if depth == 0.0:
                is_background = patch.source[i, j] != OUTSIDE and log_odds < 0.0
            else:
                is_background = depth > crop.distance + crop.half_size or (depth > farthest and log_odds < 0.0)
            seeds[1 if is_background or background[i, j] else 0, j, i] = size
    _distance_transform(seeds[0], distances[0])
    _distance_transform(seeds[1], distances[1])
    signed = distances[0]
    for i in range(size):
        for j in range(size):
            signed[i, j] += -0.5 if signed[i, j] > 0.0 else 0.5 - distances[1, i, j]
    return signed


def measure_frame(image: DepthImage, keypoints: Keypoints, settings: CostSettings) -> Measurements:
    """The terms are measured in the crop's virtual camera. Their world is the depth camera's frame."""
    crop, patch, mask = keypoints.crop, keypoints.patch, keypoints.mask
    extrinsics, intrinsics = RigidTransform.from_rotation(crop.crop_from_camera), crop.intrinsics(len(patch.depth))
    scale = keypoints.scale
    points = masked_points(image, crop, patch, mask, settings.flying_step)
    distances = _silhouette_distances(crop, patch, mask, keypoints.background, float(keypoints.joints[:, 2].max()))
    keypoint_sds = settings.keypoint_sd_factor * keypoints.errors[:, [0, 0, 1]] + scale * settings.keypoint_sd_floor
    repeats = max(intrinsics.fx / image.intrinsics.fx, 1.0)  # of a coarse sensor's pixel along the crop
    loss_scale = scale * settings.silhouette_loss_scale
    others = masked_points(image, crop, patch, keypoints.obstacle_mask, settings.flying_step)
    obstacles = _points_near(others, keypoints.joints, scale * settings.obstacle_reach, settings.max_obstacle_points)
    return Measurements(
        PointCost(extrinsics, points, scale * settings.point_sd * repeats, scale * settings.point_loss_scale),
        KeypointCost(keypoints.joints, np.ascontiguousarray(keypoint_sds**-2), extrinsics),
        free_hand_prior(settings.prior_weight),
        (
            SilhouetteCost(extrinsics, intrinsics, distances, scale * settings.silhouette_sd, loss_scale),
            FreeSpaceCost(extrinsics, intrinsics, patch.depth, distances, scale * settings.free_space_sd, loss_scale),
            ObstacleCost(extrinsics, obstacles, scale * settings.obstacle_sd, settings.obstacle_margin, loss_scale),
            CollisionCost(),
            keypoints.landmarks,
        ),
        scale,
    )
