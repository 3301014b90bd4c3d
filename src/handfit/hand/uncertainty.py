"""How sure a tracker is of one pose."""

from typing import NamedTuple

from handfit.core.compiled import Array
from handfit.hand.pose import JOINT_COUNT
from handfit.hand.shape import AVERAGE_LENGTH

_HALF_CONFIDENCE_SD = 0.01  # on a hand of average length


class Information(NamedTuple):
    """What one frame measured by itself, with no help from other frames. The offline smoother weighs frames by it.

    The unknowns are a translation, a rotation about the middle knuckle, and the 20 angles.

    Attributes:
        gradient: (26,) of the frame's cost at the tracked pose.
        hessian: (26, 26) of that cost: the inverse covariance of the part of the error that differs between frames.
        basis: (3, 3), the pose's basis in the frame of reference of those two.
    """

    gradient: Array
    hessian: Array
    basis: Array


class Uncertainty(NamedTuple):
    """The expected errors of one pose.

    Attributes:
        joints: (21,) metres, the RMS distance of each joint from the truth.
        angles: (20,) radians, the RMS error of each angle.
        information: None for a pose that was not just tracked.
    """

    joints: Array
    angles: Array
    information: Information | None = None

    def confidence(self, hand_length: float = AVERAGE_LENGTH) -> float:
        """From 0 to 1. It is a half where the joints' mean SD is 10 mm for each 187 mm of `hand_length`, in metres."""
        mean = sum(self.joints[1:].tolist()) / (JOINT_COUNT - 1) * AVERAGE_LENGTH / hand_length
        return float(1 / (1 + (mean / _HALF_CONFIDENCE_SD) ** 2))
