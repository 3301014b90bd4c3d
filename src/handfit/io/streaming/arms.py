"""An avatar's arm that brings its wrist to a given place. Axes are Unity's, and the T-pose has no rotations."""

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import Side

SHOULDER, UPPER_ARM, FOREARM = 0.08, 0.25, 0.23  # metres, of a usual avatar
AT_EASE = np.array([0, -0.12, 0.3])  # of a wrist from its shoulder
OUTWARD: dict[Side, float] = {"right": 1.0, "left": -1.0}  # along x


def arm_rotations(side: Side, wrist: Array) -> tuple[Array, Array]:
    """The upper arm's and the forearm's (3, 3), in the avatar's space. `wrist` (3,) is from the shoulder.

    The elbow hangs down and a little out. A wrist that is out of reach is pointed at.
    """
    distance = float(np.linalg.norm(wrist))
    toward = wrist / distance if distance > 1e-6 else AT_EASE / np.linalg.norm(AT_EASE)
    distance = min(max(distance, 0.1), UPPER_ARM + FOREARM - 1e-4)
    hinge = np.cross([0.4 * OUTWARD[side], -1, -0.3], toward) + 1e-9
    hinge /= np.linalg.norm(hinge)
    along = (distance**2 + UPPER_ARM**2 - FOREARM**2) / (2 * distance)
    elbow = along * toward + np.sqrt(UPPER_ARM**2 - along**2) * np.cross(toward, hinge)
    # In the T-pose an arm lies along x, and its elbow bends about y.
    up = -OUTWARD[side] * hinge
    upper, lower = (OUTWARD[side] * bone / np.linalg.norm(bone) for bone in (elbow, distance * toward - elbow))
    return np.transpose([upper, up, np.cross(upper, up)]), np.transpose([lower, up, np.cross(lower, up)])
