"""The hand as engines want it: a frame for every joint, rotations from a rest pose, and OpenXR's 26 joints."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen, helper, kernel
from handfit.geometry.transform import quaternion_rows
from handfit.geometry.vectors import advanced, cross, length, minus, row, scaled, transformed
from handfit.hand.kinematics import PosedHand, forward_kinematics
from handfit.hand.pose import DIGIT_JOINTS, FINGERS, JOINT_COUNT, MIDDLE_MCP, MIRROR, WRIST, Pose
from handfit.hand.shape import AVERAGE_LENGTH, BASES, BONES, Shape
from handfit.hand.surface import SPHERE_NAMES, Rig

PARENTS = frozen([-1, *np.c_[[WRIST] * 5, DIGIT_JOINTS[:, :3]].ravel()], np.int64)
# The bone that starts at each joint. A tip takes the bone that ends there.
_BONE_OF_JOINT = frozen([0, *(1 + 3 * digit + min(step, 2) for digit in range(5) for step in range(4))], np.int64)

OPENXR_NAMES = (
    *("palm", "wrist", "thumb_metacarpal", "thumb_proximal", "thumb_distal", "thumb_tip"),
    *(f"{finger}_{part}" for finger in FINGERS for part in ("metacarpal", "proximal", "intermediate", "distal", "tip")),
)
_MIDDLE_METACARPAL = OPENXR_NAMES.index("middle_metacarpal")
_FINGER_JOINTS = np.c_[DIGIT_JOINTS[1:, 0], DIGIT_JOINTS[1:]].ravel()
_JOINT_OF_OPENXR = frozen([MIDDLE_MCP, WRIST, *DIGIT_JOINTS[0], *_FINGER_JOINTS], np.int64)
_CARPAL_SPHERES = frozen([SPHERE_NAMES.index(f"{finger}_carpal") for finger in FINGERS], np.int64)
_METACARPAL_START = 0.45, 0.25, 0.25  # of the way from the wrist to the knuckle, along each of the wrist's axes


class OpenXRJoints(NamedTuple):
    """In the order of `OPENXR_NAMES`. -Z runs along each bone toward the fingertip, and +Y leaves through the nail.

    Attributes:
        positions: (26, 3) metres.
        orientations: (26, 4) as x, y, z, w, in the hand's space and not relative to a parent.
        radii: (26,) metres.
        seen: (26,) false where a joint is inferred.
    """

    positions: Array
    orientations: Array
    radii: Array
    seen: Array


def joint_frames(rig: Rig, pose: Pose) -> tuple[Array, Array]:
    """Each joint's centre (21, 3) and right-handed frame (21, 3, 3)."""
    posed = forward_kinematics(rig, pose)
    frames = posed.frames[_BONE_OF_JOINT]
    return posed.spheres[:JOINT_COUNT, :3], frames @ MIRROR if pose.side == "left" else frames


def rest_offsets(rest_joints: Array) -> Array:
    """(21, 3) from each joint's parent. The wrist's is its own place."""
    return np.vstack([rest_joints[:1], rest_joints[1:] - rest_joints[PARENTS[1:]]])


def local_rotations(frames: Array, rest_frames: Array) -> Array:
    """(21, 3, 3) relative to each parent, for a rig whose rotations are all the identity in its rest pose."""
    turns = frames @ rest_frames.mT
    return np.concatenate([turns[:1], turns[PARENTS[1:]].mT @ turns[1:]])


@helper
def _add_metacarpal(posed: PosedHand, rig: Rig, finger: int, spheres: Array, frames: Array) -> None:
    """OpenXR's joint at the start of a finger's metacarpal, which the hand model lacks."""
    joint, knuckle, palm = 6 + 5 * finger, DIGIT_JOINTS[1 + finger, 0], posed.frames[0]
    x, y, z = row(rig.spheres, knuckle)
    fractions = _METACARPAL_START
    offset = transformed(palm, (fractions[0] * x, fractions[1] * y, fractions[2] * z))
    start = advanced(row(posed.spheres, WRIST), offset, 1.0)
    back = minus(start, row(posed.spheres, knuckle))
    back = scaled(back, 1 / length(back))
    across = cross((palm[0, 1], palm[1, 1], palm[2, 1]), back)
    across = scaled(across, 1 / length(across))
    up = cross(back, across)
    for i in range(3):
        spheres[joint, i] = start[i]
        frames[joint, i, 0], frames[joint, i, 1], frames[joint, i, 2] = across[i], up[i], back[i]
    spheres[joint, 3] = rig.spheres[_CARPAL_SPHERES[finger], 3]


@kernel
def _openxr_spheres(rig: Rig, pose: Pose, mirror: float) -> tuple[Array, Array]:
    posed, spheres, frames = forward_kinematics(rig, pose), np.empty((26, 4)), np.empty((26, 3, 3))
    for joint, own in enumerate(_JOINT_OF_OPENXR):
        for i in range(4):
            spheres[joint, i] = posed.spheres[own, i]
        for i, j in np.ndindex(3, 3):
            frames[joint, i, j] = posed.frames[_BONE_OF_JOINT[own], i, j] * (mirror if j == 0 else 1.0)
    for finger in range(4):
        _add_metacarpal(posed, rig, finger, spheres, frames)
    for i in range(4):
        spheres[0, i] = (spheres[_MIDDLE_METACARPAL, i] + spheres[_MIDDLE_METACARPAL + 1, i]) / 2
    for i, j in np.ndindex(3, 3):
        frames[0, i, j] = frames[_MIDDLE_METACARPAL, i, j]
    return spheres, quaternion_rows(frames)


def openxr_joints(rig: Rig, pose: Pose, seen: Array) -> OpenXRJoints:
    spheres, orientations = _openxr_spheres(rig, pose, 1.0 if pose.side == "right" else -1.0)
    return OpenXRJoints(spheres[:, :3], orientations, spheres[:, 3], seen[_JOINT_OF_OPENXR])


_LINKS = np.eye(JOINT_COUNT)[1:] - np.eye(JOINT_COUNT)[PARENTS[1:]]  # from each joint's parent to it
_AVERAGE = Shape.average().values
_AVERAGE_LINKS = float(_AVERAGE[BONES].sum() + np.linalg.norm(_AVERAGE[BASES].reshape(5, 3), axis=1).sum())


def hand_length_of(joints: Array) -> float:
    """The length of a hand of average proportions whose bones add up to those of `joints` (21, 3)."""
    offsets = _LINKS @ joints
    return float(AVERAGE_LENGTH * np.sqrt(np.vecdot(offsets, offsets)).sum() / _AVERAGE_LINKS)
