"""A pose and a shape from joint positions alone."""

from collections.abc import Callable, Sequence
from itertools import combinations, pairwise

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.geometry.transform import fit_rigid_transform
from handfit.hand.kinematics import forward_kinematics, sphere_jacobian
from handfit.hand.pose import DIGIT_JOINTS, JOINT_COUNT, MIRROR, PALM_JOINTS, Pose, Side
from handfit.hand.shape import AVERAGE_LENGTH, SHAPE_SIZE, Shape, shape_covariance
from handfit.hand.surface import Rig, rig_of
from handfit.optim.costs.collisions import CollisionCost
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.pose_prior import PosePriorCost, free_hand_prior
from handfit.optim.equations import CostTerm
from handfit.optim.solver import Schedule, minimize


def keypoint_terms(keypoints: KeypointCost, prior: PosePriorCost) -> tuple[CostTerm, ...]:
    return keypoints, prior, CollisionCost()


def fit_keypoints(rig: Rig, start: Pose, keypoints: KeypointCost, prior: PosePriorCost, steps: int = 10) -> Pose:
    """The pose near `start` that best meets `keypoints`."""
    return minimize(rig, start, keypoint_terms(keypoints, prior), Schedule(steps)).pose


# The pairs of joints whose distance no pose changes.
_BONES = [bone for digit in DIGIT_JOINTS for bone in pairwise(digit)]
_STARTS, _ENDS = np.array([*_BONES, *combinations(PALM_JOINTS, 2)]).T
_PALM_FIRST = np.where(np.isin(np.arange(JOINT_COUNT), PALM_JOINTS), 1.0, 0.03)
_FEWEST_JOINTS = 5
_TABLE_SD = 1e-5  # of a position in one of our own pose tables


def _spans(shape: Shape) -> tuple[Array, Array]:
    """The rigid distances of a shape, and their slopes by its values."""
    posed = forward_kinematics(rig_of(shape), Pose.of())
    offsets = posed.spheres[_ENDS, :3] - posed.spheres[_STARTS, :3]
    spans, slopes = np.linalg.norm(offsets, axis=1), sphere_jacobian(posed, True)[:, :3, -SHAPE_SIZE:]
    return spans, np.einsum("pi,pis->ps", offsets / spans[:, None], slopes[_ENDS] - slopes[_STARTS])


def _likeliest_shape(typical: Shape, residuals: Callable[[Shape], tuple[Array, Array]], sd: float) -> Shape:
    """`residuals` gives measurements less a shape's values of them, and those values' slopes by the shape."""
    shape, covariance = typical, shape_covariance(typical.hand_length, 0.1 * typical.hand_length)
    for _ in range(2):
        residual, slopes = residuals(shape)
        innovation = residual + slopes @ (shape.values - typical.values)
        spread = slopes @ covariance @ slopes.T + sd**2 * np.eye(len(residual))
        shape = Shape(typical.values + covariance @ slopes.T @ np.linalg.solve(spread, innovation))
    return shape


def shape_from_joints(joints: Array, error: float = 0.0005) -> Shape:
    """The likeliest shape for joints (frame, 21, 3), which may hold NaN. `error` is that of a measured distance."""
    distances = np.linalg.norm(joints[:, _ENDS] - joints[:, _STARTS], axis=-1)
    is_known = np.isfinite(distances).any(axis=0)
    measured = np.nanmedian(distances[:, is_known], axis=0)
    if not measured.sum() > 0:
        raise HandfitError("No frame gives both ends of any bone, so the hand cannot be measured.")

    def residuals(shape: Shape) -> tuple[Array, Array]:
        spans, slopes = _spans(shape)
        return measured - spans[is_known], slopes[is_known]

    length = AVERAGE_LENGTH * measured.sum() / _spans(Shape.average())[0][is_known].sum()
    return _likeliest_shape(Shape.average(length), residuals, error)


def shape_from_poses(poses: Sequence[Pose], joints: Array) -> Shape:
    """The shape that puts the joints of `poses` at `joints` (frame, 21, 3), which gives the thumb's roll as well."""

    def residuals(shape: Shape) -> tuple[Array, Array]:
        hands = [forward_kinematics(rig_of(shape), pose) for pose in poses]
        slopes = [sphere_jacobian(hand, True)[:JOINT_COUNT, :3, -SHAPE_SIZE:] for hand in hands]
        misses = joints - np.array([hand.spheres[:JOINT_COUNT, :3] for hand in hands])
        is_known = np.isfinite(misses.ravel())
        return misses.ravel()[is_known], np.reshape(slopes, (-1, SHAPE_SIZE))[is_known]

    return _likeliest_shape(shape_from_joints(joints), residuals, _TABLE_SD)


def palm_from_joints(rig: Rig, angles: Array, joints: Array, is_known: Array | bool = True) -> Pose:
    """The right hand with these angles, moved rigidly onto `joints`, and above all onto those of the palm."""
    own = forward_kinematics(rig, Pose.of(angles=angles)).spheres[:JOINT_COUNT, :3]
    return Pose(*fit_rigid_transform(own, joints, _PALM_FIRST * is_known), angles)


def pose_from_joints(rig: Rig, keypoints: KeypointCost, prior: PosePriorCost, angles: Array, steps: int = 30) -> Pose:
    """`fit_keypoints` with no starting place. In the keypoints' own frame the hand must be a right one."""
    start = palm_from_joints(rig, angles, keypoints.joints, keypoints.weights[:, 0] > 0)
    return fit_keypoints(rig, start.transformed(keypoints.camera_from_world.inverse), keypoints, prior, steps)


def poses_from_joints(shape: Shape, joints: Array, error: float = 0.003) -> list[Pose | None]:
    """A right hand for each frame of joints (frame, 21, 3). It is None where too few of them are known."""
    rig, prior = rig_of(shape), free_hand_prior(0.3)
    poses: list[Pose | None] = []
    angles = prior.mean
    for frame in joints:
        is_known = np.isfinite(frame).all(axis=1)
        targets = KeypointCost(np.nan_to_num(frame).astype(float), np.outer(is_known, [error**-2] * 3))
        pose = pose_from_joints(rig, targets, prior, angles) if is_known.sum() >= _FEWEST_JOINTS else None
        poses.append(pose)
        angles = angles if pose is None else pose.angles
    return poses


def side_of(shape: Shape, joints: Array) -> Side:
    """Left if joints (frame, 21, 3) fit the model better in a mirror."""
    counts = np.isfinite(joints).all(axis=2).sum(axis=1)
    whole = joints[counts == max(counts.max(), _FEWEST_JOINTS)]
    sample, rig = whole[:: len(whole) // 20 + 1], rig_of(shape)

    def residual(frames: Array) -> float:
        poses = filter(None, poses_from_joints(shape, frames))
        fits = [forward_kinematics(rig, pose).spheres[:JOINT_COUNT, :3] for pose in poses]
        return float(np.nansum(np.abs(np.reshape(fits, frames.shape) - frames)))

    return "left" if residual(sample @ MIRROR) < residual(sample) else "right"
