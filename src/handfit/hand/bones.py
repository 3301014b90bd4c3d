"""The hand as engines want it: a frame for every joint, rotations from a rest pose, and OpenXR's 26 joints."""

import math
from typing import NamedTuple

import numpy as np

from handfit.compiled import Array, frozen, kernel
from handfit.hand.joints import DIGIT_JOINTS, FINGERS, JOINT_COUNT, MIDDLE_MCP, WRIST
from handfit.hand.kinematics import place
from handfit.hand.pose import MIRROR, Pose
from handfit.hand.surface import SPHERE_NAMES, Rig

PARENTS = frozen([-1, *np.c_[[WRIST] * 5, DIGIT_JOINTS[:, :3]].ravel()], np.int64)
# The bone that starts at each joint. A tip takes the bone that ends there.
_BONE_OF_JOINT = frozen([0, *(1 + 3 * digit + min(step, 2) for digit in range(5) for step in range(4))], np.int64)

OPENXR_NAMES = (
    *("palm", "wrist", "thumb_metacarpal", "thumb_proximal", "thumb_distal", "thumb_tip"),
    *(f"{finger}_{part}" for finger in FINGERS for part in ("metacarpal", "proximal", "intermediate", "distal", "tip")),
)
_METACARPALS, _MIDDLE_METACARPAL = np.arange(6, 26, 5), 11
_JOINT_OF_OPENXR = frozen(
    [WRIST, WRIST, *DIGIT_JOINTS[0], *np.c_[DIGIT_JOINTS[1:, 0], DIGIT_JOINTS[1:]].ravel()], np.int64
)
_CARPAL_SPHERES = [SPHERE_NAMES.index(f"{finger}_carpal") for finger in FINGERS]
_METACARPAL_START = 0.45, 0.25, 0.25  # of the way from the wrist to the knuckle, along each of the wrist's axes


class OpenXRJoints(NamedTuple):
    """In the order of `OPENXR_NAMES`. -Z runs along each bone toward the fingertip, and +Y leaves through the nail."""

    positions: Array  # (26, 3)
    orientations: Array  # (26, x y z w), in the hand's space and not relative to a parent
    radii: Array  # (26,)
    seen: Array  # (26,)


@kernel
def _quaternions(rotations: Array) -> Array:
    """Shepperd's method. SciPy's takes a hundred times as long for one hand, which a live output would wait for."""
    result, products = np.empty((len(rotations), 4)), np.empty((4, 4))
    for each in range(len(rotations)):
        matrix, largest = rotations[each], 3
        products[3, 3] = 1 + matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            products[i, i] = 2 + 2 * matrix[i, i] - products[3, 3]
            products[i, j] = products[j, i] = matrix[i, j] + matrix[j, i]
            products[i, 3] = products[3, i] = matrix[k, j] - matrix[j, k]
            largest = i if products[i, i] > products[largest, largest] else largest
        divisor = math.copysign(2 * math.sqrt(products[largest, largest]), products[largest, 3])
        for i in range(4):
            result[each, i] = products[largest, i] / divisor
    return result


def quaternions(rotations: Array) -> Array:
    """(..., x y z w) with w >= 0, from matrices (..., 3, 3)."""
    return _quaternions(np.array(rotations, float, order="C").reshape(-1, 3, 3)).reshape(*rotations.shape[:-2], 4)


def joint_frames(rig: Rig, pose: Pose) -> tuple[Array, Array]:
    """Each joint's centre (21, 3) and right-handed frame (21, 3, 3)."""
    placed = place(rig, pose)
    frames = placed.frames[_BONE_OF_JOINT]
    return placed.spheres[:JOINT_COUNT, :3], frames @ MIRROR if pose.side == "left" else frames


def rest_offsets(rest_joints: Array) -> Array:
    """(21, 3) from each joint's parent. The wrist's is its own place."""
    return np.vstack([rest_joints[:1], rest_joints[1:] - rest_joints[PARENTS[1:]]])


def local_turns(frames: Array, rest_frames: Array) -> Array:
    """(21, 3, 3) relative to each parent, for a rig whose rotations are all the identity in its rest pose."""
    turns = frames @ rest_frames.mT
    return np.concatenate([turns[:1], turns[PARENTS[1:]].mT @ turns[1:]])


def openxr_joints(rig: Rig, pose: Pose, seen: Array) -> OpenXRJoints:
    positions, frames = (values[_JOINT_OF_OPENXR] for values in joint_frames(rig, pose))
    radii = rig.spheres[_JOINT_OF_OPENXR, 3]
    knuckles = rig.spheres[DIGIT_JOINTS[1:, 0], :3]
    positions[_METACARPALS] = pose.position + (knuckles * _METACARPAL_START) @ pose.basis.T
    back = positions[_METACARPALS] - positions[_METACARPALS + 1]
    back /= np.linalg.norm(back, axis=1, keepdims=True)
    up = pose.basis[:, 1] - back * (back @ pose.basis[:, 1])[:, None]
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    frames[_METACARPALS] = np.stack([np.cross(up, back), up, back], axis=-1)
    radii[_METACARPALS] = rig.spheres[_CARPAL_SPHERES, 3]
    middle = [_MIDDLE_METACARPAL, _MIDDLE_METACARPAL + 1]
    positions[0] = positions[middle].mean(axis=0)
    frames[0] = frames[_MIDDLE_METACARPAL]
    radii[0] = radii[middle].mean()
    return OpenXRJoints(positions, quaternions(frames), radii, np.r_[seen[MIDDLE_MCP], seen[_JOINT_OF_OPENXR[1:]]])
