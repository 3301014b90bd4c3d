"""How a hand is framed for the two networks. Training and tracking share these definitions."""

import numpy as np

from handfit.compiled import Array
from handfit.hand.joints import DIGIT_JOINTS, JOINT_COUNT, WRIST

FINDER_SIZE = 48  # pixels
FINDER_HALF_SIZE = 0.2  # metres, for a hand of unknown size
PROPOSER_SIZE = 96
PROPOSER_HALF_SIZE = 0.7  # hand lengths
MASK_STRIDE = 2

_HEADING = np.zeros(JOINT_COUNT)
_HEADING[DIGIT_JOINTS[1:, 0]], _HEADING[WRIST] = 0.25, -1.0


def centre_of(joints: Array) -> Array:
    return np.asarray(joints.sum(axis=0) / JOINT_COUNT)


def heading_of(joints: Array) -> Array:
    """The unit vector from the wrist to the knuckles, which points to the top of a crop."""
    heading = _HEADING @ joints
    return np.asarray(heading / np.sqrt(heading @ heading))
