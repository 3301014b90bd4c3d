"""A shape and poses from joint positions alone, such as those of another tool's table."""

from itertools import combinations, pairwise

import numpy as np

from handfit.compiled import Array
from handfit.errors import HandfitError
from handfit.hand.fitting import Targets, fit_to_targets, rigid_fit
from handfit.hand.joints import DIGIT_JOINTS, JOINT_COUNT, PALM_JOINTS, Side
from handfit.hand.kinematics import place, sphere_jacobian
from handfit.hand.pose import MIRROR, Pose
from handfit.hand.priors import AnglePrior, free_hand_prior
from handfit.hand.shape import AVERAGE_LENGTH, SHAPE_SIZE, Shape, shape_covariance
from handfit.hand.surface import Rig, rig_of

# The pairs of joints whose distance no pose changes.
_STARTS, _ENDS = np.array(
    [*(bone for digit in DIGIT_JOINTS for bone in pairwise(digit)), *combinations(PALM_JOINTS, 2)]
).T
_PALM_FIRST = np.where(np.isin(np.arange(JOINT_COUNT), PALM_JOINTS), 1.0, 0.03)
_FEWEST_JOINTS = 5


def _spans(shape: Shape) -> tuple[Array, Array]:
    """The rigid distances of a shape, and their slopes by its values."""
    placed = place(rig_of(shape), Pose.of())
    offsets = placed.spheres[_ENDS, :3] - placed.spheres[_STARTS, :3]
    spans, slopes = np.linalg.norm(offsets, axis=1), sphere_jacobian(placed, True)[:, :3, -SHAPE_SIZE:]
    return spans, np.einsum("pi,pis->ps", offsets / spans[:, None], slopes[_ENDS] - slopes[_STARTS])


def shape_from_joints(joints: Array, error: float = 0.0005) -> Shape:
    """The likeliest shape for joints (frame, 21, 3), which may hold NaN. `error` is that of a measured distance."""
    distances = np.linalg.norm(joints[:, _ENDS] - joints[:, _STARTS], axis=-1)
    is_known = np.isfinite(distances).any(axis=0)
    measured = np.nanmedian(distances[:, is_known], axis=0)
    if not measured.sum() > 0:
        raise HandfitError("No frame gives both ends of any bone, so the hand cannot be measured.")
    length = AVERAGE_LENGTH * measured.sum() / _spans(Shape.average())[0][is_known].sum()
    shape = typical = Shape.average(length)
    covariance = shape_covariance(length, 0.1 * length)
    for _ in range(2):
        spans, slopes = (values[is_known] for values in _spans(shape))
        surprise = measured - spans + slopes @ (shape.values - typical.values)
        spread = slopes @ covariance @ slopes.T + error**2 * np.eye(len(spans))
        shape = Shape(typical.values + covariance @ slopes.T @ np.linalg.solve(spread, surprise))
    return shape


def palm_from_joints(rig: Rig, angles: Array, joints: Array, is_known: Array | bool = True) -> Pose:
    """The right hand with these angles, moved rigidly onto `joints`, and above all onto those of the palm."""
    own = place(rig, Pose.of(angles=angles)).spheres[:JOINT_COUNT, :3]
    return Pose(*rigid_fit(own, joints, _PALM_FIRST * is_known), angles)


def pose_from_joints(rig: Rig, targets: Targets, prior: AnglePrior, angles: Array, steps: int = 30) -> Pose:
    """The right hand that best meets `targets`, searched for from `angles` and from no particular place."""
    start = palm_from_joints(rig, angles, targets.joints, targets.weights[:, 0] > 0)
    return fit_to_targets(rig, start, targets, prior, steps)


def poses_from_joints(shape: Shape, joints: Array, error: float = 0.003) -> list[Pose | None]:
    """A right hand for each frame of joints (frame, 21, 3). It is None where too few of them are known."""
    rig, prior = rig_of(shape), free_hand_prior(0.3)
    poses: list[Pose | None] = []
    angles = prior.mean
    for frame in joints:
        is_known = np.isfinite(frame).all(axis=1)
        targets = Targets(np.nan_to_num(frame).astype(float), np.outer(is_known, [error**-2] * 3))
        poses.append(
            pose := pose_from_joints(rig, targets, prior, angles) if is_known.sum() >= _FEWEST_JOINTS else None
        )
        angles = angles if pose is None else pose.angles
    return poses


def side_of(shape: Shape, joints: Array) -> Side:
    """Left if joints (frame, 21, 3) fit the model better in a mirror."""
    whole = joints[np.isfinite(joints).all(axis=(1, 2))]
    sample, rig = whole[:: len(whole) // 20 + 1], rig_of(shape)

    def misfit(frames: Array) -> float:
        fits = [place(rig, pose).spheres[:JOINT_COUNT, :3] for pose in poses_from_joints(shape, frames) if pose]
        return float(np.abs(np.reshape(fits, frames.shape) - frames).sum())

    return "left" if misfit(sample @ MIRROR) < misfit(sample) else "right"
