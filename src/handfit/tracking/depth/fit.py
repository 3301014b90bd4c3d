"""Fitting the hand's pose to one frame's measurements."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.vectors import dot, length, minus, row
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.pose import JOINT_COUNT, POSE_SIZE, Pose
from handfit.hand.surface import Rig, spheres_in, with_stumps
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.points import PointCost, nearest_cones
from handfit.optim.costs.pose_prior import PosePriorCost
from handfit.optim.inverse_kinematics import pose_from_joints
from handfit.optim.solver import Schedule, Solution, minimize
from handfit.tracking.depth.measurements import Measurements
from handfit.tracking.depth.settings import ConfidenceSettings, DepthSettings, FitSettings


class Fit(NamedTuple):
    """A pose, and how well it meets one frame. Distances are in metres on a hand of average size."""

    measurements: Measurements
    pose: Pose  # in the camera's frame
    inlier_fraction: float  # of the points
    residual: float  # the points' mean capped distance from the surface
    keypoint_distance: float  # the joints' mean distance from the keypoints
    hessian: Array  # (26, 26) of the cost that the pose minimises
    prior: PosePriorCost  # in that cost: the measurements' own, times any motion prior

    def under(self, prior: PosePriorCost) -> tuple[Array, Array]:
        """The cost's gradient (26,) and Hessian at the pose, if it had `prior` in place of its own."""
        angles, gradient, hessian = self.pose.angles, np.zeros(POSE_SIZE), self.hessian.copy()
        gradient[6:] = prior.precision @ (angles - prior.mean) - self.prior.precision @ (angles - self.prior.mean)
        hessian[6:, 6:] += prior.precision - self.prior.precision
        return gradient, hessian

    def confidence(self, presence: float, settings: ConfidenceSettings) -> float:
        """High when the network sees a hand, the model explains its points, and the two agree on the joints."""
        low, high = settings.inlier_fractions
        agreement = 1 / (1 + (self.keypoint_distance / settings.keypoint_distance) ** 2)
        return presence * min(max((self.inlier_fraction - low) / (high - low), 0.0), 1.0) * agreement


@kernel
def _point_statistics(rig: Rig, pose: Pose, term: PointCost, inlier_distance: float) -> tuple[float, float]:
    spheres = spheres_in(term.camera_from_world, forward_kinematics(rig, pose).spheres)
    inliers = total = 0.0
    for distance in nearest_cones(term.points, spheres)[0]:
        inliers += abs(distance) < inlier_distance
        total += min(abs(distance), 2 * inlier_distance)
    count = max(term.points.shape[1], 1)
    return inliers / count, total / count


@kernel
def _keypoint_statistics(rig: Rig, pose: Pose, term: KeypointCost) -> tuple[float, float]:
    """The joints' mean distance from their keypoints, and the largest of them in squared standard deviations."""
    spheres = spheres_in(term.camera_from_world, forward_kinematics(rig, pose).spheres)
    total = worst = 0.0
    for joint in range(JOINT_COUNT):
        x, y, z = minus(row(spheres, joint), row(term.joints, joint))
        total += length((x, y, z))
        worst = max(worst, dot(row(term.weights, joint), (x * x, y * y, z * z)))
    return total / JOINT_COUNT, worst


def assess(rig: Rig, solution: Solution, measurements: Measurements, settings: DepthSettings) -> Fit:
    pose, scale = solution.pose, measurements.scale
    inliers, residual = _point_statistics(rig, pose, measurements.points, scale * settings.confidence.inlier_distance)
    distance = _keypoint_statistics(rig, pose, measurements.keypoints)[0]
    return Fit(measurements, pose, inliers, residual / scale, distance / scale, solution.hessian, measurements.prior)


def _coarse(measurements: Measurements, settings: FitSettings) -> Measurements:
    return measurements._replace(points=measurements.points.subsampled(settings.coarse_stride))


def initialize_pose(rig: Rig, measurements: Measurements, settings: DepthSettings) -> Fit:
    """The pose in a frame that has no previous one."""
    own, prior, rig = settings.fit, measurements.prior, with_stumps(rig, measurements.missing)
    start = pose_from_joints(rig, measurements.keypoints, prior, prior.mean, own.keypoint_steps)
    solution = minimize(rig, start, _coarse(measurements, own).terms, Schedule(own.initial_steps))
    return assess(rig, solution, measurements, settings)


def track_pose(
    rig: Rig, measurements: Measurements, predicted: Pose, precisions: Array, settings: DepthSettings
) -> Fit:
    """Start from the predicted pose and from the keypoints on a few of the points, and finish the better on all.

    `precisions` (20,) holds the angles near the predicted ones. It steadies occluded fingers; the data outweighs it on
    visible ones.
    """
    own, keypoints, rig = settings.fit, measurements.keypoints, with_stumps(rig, measurements.missing)
    full = measurements._replace(prior=measurements.prior.near(predicted.angles, precisions))
    coarse, schedule = _coarse(full, own), Schedule(own.coarse_steps)
    best = minimize(rig, predicted, coarse.terms, schedule)
    if _keypoint_statistics(rig, best.pose, keypoints)[1] > own.restart_deviation:
        start = pose_from_joints(rig, keypoints, measurements.prior, best.pose.angles, own.restart_steps)
        other = minimize(rig, start, coarse.terms, schedule)
        if assess(rig, other, coarse, settings).residual > assess(rig, best, coarse, settings).residual:
            full = full._replace(keypoints=keypoints.reweighted(own.worse_keypoint_weight))
        elif other.cost < best.cost:
            best = other
    solution = minimize(rig, best.pose, full.terms, Schedule(own.final_steps))
    return assess(rig, solution, measurements, settings)._replace(prior=full.prior)
