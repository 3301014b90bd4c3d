"""The joints, their angles and limits, and a hand's 26 degrees of freedom."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen
from handfit.geometry.transform import RigidTransform

Side = Literal["left", "right"]
HandChoice = Literal["auto", "left", "right"]
SIDES: tuple[Side, Side] = ("right", "left")

Digit = Literal["thumb", "index", "middle", "ring", "little"]
DIGITS = ("thumb", "index", "middle", "ring", "little")
FINGERS = DIGITS[1:]


def _joints_of(digit: str) -> tuple[str, ...]:
    parts = ("cmc", "mcp", "ip", "tip") if digit == "thumb" else ("mcp", "pip", "dip", "tip")
    return tuple(f"{digit}_{part}" for part in parts)


def _angles_of(digit: str) -> tuple[str, ...]:
    base, middle, end, _ = _joints_of(digit)
    return f"{base}_flexion", f"{base}_abduction", f"{middle}_flexion", f"{end}_flexion"


JOINT_NAMES = ("wrist", *(name for digit in DIGITS for name in _joints_of(digit)))
ANGLE_NAMES = tuple(name for digit in DIGITS for name in _angles_of(digit))
JOINT_COUNT = len(JOINT_NAMES)
ANGLE_COUNT = len(ANGLE_NAMES)
POSE_SIZE = 6 + ANGLE_COUNT  # a translation, a rotation, then the angles

WRIST = 0
THUMB_TIP = JOINT_NAMES.index("thumb_tip")
INDEX_MCP = JOINT_NAMES.index("index_mcp")
MIDDLE_MCP = JOINT_NAMES.index("middle_mcp")
DIGIT_JOINTS = frozen(np.arange(1, JOINT_COUNT).reshape(5, 4), np.int64)  # (digit, base to tip)
PALM_JOINTS = frozen([WRIST, *DIGIT_JOINTS[:, 0]], np.int64)  # these move as one rigid body
TIPS = DIGIT_JOINTS[:, 3]
KNUCKLES = frozen([WRIST, *np.repeat([JOINT_NAMES.index(f"{digit}_mcp") for digit in DIGITS], 4)], np.int64)  # (joint,)
MOVED_JOINTS = frozen(DIGIT_JOINTS[:, [1, 1, 2, 3]].ravel(), np.int64)  # (angle,) the first joint that each moves

_LIMITS_DEG = [
    [(-35, 65), (-30, 50), (-20, 75), (-30, 90)],
    [(-30, 95), (-20, 30), (-8, 115), (-12, 85)],
    [(-30, 95), (-20, 20), (-8, 115), (-12, 85)],
    [(-30, 100), (-25, 18), (-8, 115), (-12, 85)],
    [(-35, 100), (-45, 18), (-8, 110), (-12, 90)],
]
LIMITS = frozen(np.radians(_LIMITS_DEG).reshape(ANGLE_COUNT, 2).T)  # (lower | upper, angle), of a healthy hand
LOWER_LIMITS, UPPER_LIMITS = LIMITS
# Hyperextension and drift, as far as disease or lax joints take them.
_WIDEST_DEG = [(-35, 65), (-30, 50), (-45, 85), (-60, 95), *[(-50, 100), (-55, 30), (-35, 120), (-40, 90)] * 4]
WIDEST_LIMITS = frozen(np.radians(_WIDEST_DEG).T)


@cache
def joints_beyond_knuckles(digits: tuple[str, ...]) -> Array:
    """(21,) true for the joints that a hand without `digits` lacks: those beyond their MCP joints."""
    names = [name.partition("_") for name in JOINT_NAMES]
    return frozen([digit in digits and part not in ("cmc", "mcp") for digit, _, part in names], bool)


def within_limits(angles: Array) -> Array:
    return np.asarray(angles.clip(LOWER_LIMITS, UPPER_LIMITS))


def other_side(side: Side) -> Side:
    return "left" if side == "right" else "right"


MIRROR = frozen(np.diag([-1.0, 1.0, 1.0]))
HANDEDNESS = {"right": frozen(np.eye(3)), "left": MIRROR}  # from a right hand to that side, and back
UPRIGHT_FROM_CAMERA = frozen(np.diag([1.0, -1.0, -1.0]))  # to y up


class Pose(NamedTuple):
    """A hand's 26 degrees of freedom. The model is a right hand, so a left hand's `basis` includes a mirror.

    Attributes:
        basis: (3, 3), from the model's frame into space.
        position: (3,) metres of the wrist.
        angles: (20,) radians, in the order of `ANGLE_NAMES`.
    """

    basis: Array
    position: Array
    angles: Array

    @classmethod
    def of(
        cls,
        side: Side = "right",
        rotation: Array | None = None,
        position: Array | None = None,
        angles: Array | None = None,
    ) -> Pose:
        """A pose of `side` from the wrist's proper `rotation` (3, 3), `position` (3,) in metres, and `angles` (20,).

        The default is a flat right hand at the origin.
        """
        return cls(
            (np.eye(3) if rotation is None else rotation) @ HANDEDNESS[side],
            np.zeros(3) if position is None else np.array(position, dtype=float),
            np.zeros(ANGLE_COUNT) if angles is None else np.array(angles, dtype=float),
        )

    def at(self, index: int) -> Pose:
        """The pose at `index`, of several whose parts are stacked."""
        return Pose(self.basis[index], self.position[index], self.angles[index])

    @property
    def side(self) -> Side:
        """`left` or `right`."""
        (a, b, c), (d, e, f), (g, h, i) = self.basis.tolist()  # NumPy's determinant costs five times as much
        return "right" if a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g) > 0 else "left"

    @property
    def rotation(self) -> Array:
        """(3, 3): the wrist's frame, right-handed on both sides."""
        return np.asarray(self.basis @ HANDEDNESS[self.side])

    def rotated(self, new_from_old: Array) -> Pose:
        """The same hand after the rotation `new_from_old` (3, 3), which may include a mirror."""
        return Pose(new_from_old @ self.basis, new_from_old @ self.position, self.angles)

    def transformed(self, new_from_old: RigidTransform) -> Pose:
        """The same hand in the frame that `new_from_old` leads to."""
        rotation, translation = new_from_old
        return Pose(rotation @ self.basis, rotation @ self.position + translation, self.angles)

    @property
    def space_from_wrist(self) -> RigidTransform:
        """From the model's frame into the space that the pose is in."""
        return RigidTransform(self.basis, self.position)


_HEADING = np.zeros(JOINT_COUNT)
_HEADING[DIGIT_JOINTS[1:, 0]], _HEADING[WRIST] = 0.25, -1.0


def center_of(joints: Array) -> Array:
    return np.asarray(joints.sum(axis=0) / JOINT_COUNT)


def heading_of(joints: Array) -> Array:
    """The unit vector from the wrist to the knuckles."""
    heading = _HEADING @ joints
    return np.asarray(heading / np.sqrt(np.vecdot(heading, heading))[..., None])
