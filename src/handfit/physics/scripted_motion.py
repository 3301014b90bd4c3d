"""Scripted hands, for a playground without a sensor."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.geometry.transform import RigidTransform
from handfit.hand.kinematics import joints_of
from handfit.hand.pose import ANGLE_COUNT, HANDEDNESS, JOINT_COUNT, MIDDLE_MCP, PALM_JOINTS, TIPS, Pose, Side
from handfit.hand.shape import Shape
from handfit.hand.state import HandState
from handfit.hand.surface import rig_of
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.pose_prior import PosePriorCost
from handfit.optim.inverse_kinematics import fit_keypoints

_SHAPE = Shape.average()
_PINCHING = np.radians([(22, 22, 12, 15), (45, 4, 35, 20), (8, 0, 22, 10), (2, -5, 16, 8), (-4, -14, 10, 6)]).ravel()
_SEEN = np.ones(JOINT_COUNT, bool)
ScriptedMotion = Callable[[float], list[HandState]]


@cache
def _pinch_frame(shape: Shape) -> RigidTransform:
    """In the wrist's frame: the pinch's middle, with x from the thumb to the index finger and y toward the hand."""
    joints = joints_of(shape, Pose.of(angles=_PINCHING))
    middle, across = joints[TIPS[:2]].mean(axis=0), joints[TIPS[1]] - joints[TIPS[0]]
    across /= np.linalg.norm(across)
    up = joints[TIPS[:2] - 2].mean(axis=0) - middle
    up -= across * (up @ across)
    up /= np.linalg.norm(up)
    return RigidTransform(np.transpose([across, up, np.cross(across, up)]), middle)


def pinching(center: Array, gap: float, shape: Shape = _SHAPE) -> HandState:
    """A right hand from above, with `gap` metres between its thumb and index finger along z."""
    frame, start = _pinch_frame(shape), Pose.of(angles=_PINCHING)
    targets = KeypointCost(joints_of(shape, start), np.zeros((JOINT_COUNT, 3)))
    reaches = np.array([-1, 1]) * (gap / 2 + shape.radii[:2, 3])
    targets.joints[TIPS[:2]] = frame.translation + np.outer(reaches, frame.rotation[:, 0])
    targets.weights[PALM_JOINTS], targets.weights[TIPS[:2]] = 1e8, 3e5
    pose = fit_keypoints(rig_of(shape), start, targets, PosePriorCost(_PINCHING, 5 * np.eye(ANGLE_COUNT)), 20)
    in_world = RigidTransform(Rotation.from_euler("y", 90, degrees=True).as_matrix(), np.array(center, float))
    return HandState(pose.transformed(in_world @ frame.inverse), shape, _SEEN, 1.0)


def flat(side: Side, palm: Array, shape: Shape = _SHAPE) -> HandState:
    """Upright and pointing along -z, with the palm at `palm` for a right hand and at its mirror image for a left."""
    basis = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    angles = np.radians([-25, -25, 0, 0, *[12, 0, 8, 4] * 4])
    pose = Pose(basis, palm + np.array([0.018, 0, 0]) - basis @ rig_of(shape).spheres[MIDDLE_MCP, :3], angles)
    return HandState(pose.rotated(HANDEDNESS[side]), shape, _SEEN, 1.0)


def _path(keys: Sequence[tuple[float, ...]]) -> Callable[[float], Array]:
    """Each key is a time and then values."""
    table = np.array(keys, float)
    curve = PchipInterpolator(table[:, 0], table[:, 1:])
    return lambda time_s: curve(min(time_s, table[-1, 0]))


def _pick(source: tuple[float, float], target: tuple[float, float], width: float) -> list[tuple[float, ...]]:
    """Time, x, y and gap: from above one place to above another."""
    (x, y), (to_x, to_y), wide, firm = source, target, width + 0.02, width - 0.012
    lifting = (x, 0.14, wide), (x, y, wide), (x, y, firm), (x, 0.14, firm)
    placing = (to_x, 0.14, firm), (to_x, to_y, firm), (to_x, to_y, wide), (to_x, 0.16, wide)
    return [(0.8 * number, *key) for number, key in enumerate(lifting + placing)]


def _picking(keys: Sequence[tuple[float, ...]]) -> ScriptedMotion:
    path = _path(keys)

    def script(time_s: float) -> list[HandState]:
        x, y, gap = path(time_s)
        return [pinching(np.array([x, y, 0]), gap)]

    return script


def _carrying() -> ScriptedMotion:
    apart, gripped, raised = (0.14, 0.07), (0.066, 0.07), (0.066, 0.2)
    keys = {0: apart, 1.2: gripped, 1.6: gripped, 3: raised, 4: raised, 5.4: gripped, 6.4: apart}
    path = _path([(time_s, *place) for time_s, place in keys.items()])
    return lambda time_s: [flat(side, np.array([*path(time_s), -0.025])) for side in ("left", "right")]


def _stacking() -> ScriptedMotion:
    stack = _picking(_pick((0.08, 0.016), (0, 0.078), 0.03))
    sweep = _path([(0, 0.34), (5.6, 0.34), (7, 0.17), (8.5, 0.34)])
    return lambda time_s: [flat("left", np.array([*sweep(time_s), 0.11, 0.04])), *stack(time_s)]


@cache
def motion_for(scene: str) -> tuple[ScriptedMotion, float]:
    """The hands at any time, and the seconds after which the scene may start again."""
    if scene == "pinch":
        return _picking(_pick((0, 0.0105), (0.08, 0.012), 0.015)), 6.5
    return (_carrying(), 7.0) if scene == "carry" else (_stacking(), 9.5)
