"""What a tracker reports: a hand, and a frame with its hands."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from handfit.core.compiled import Array
from handfit.core.pictures import Picture, decoded
from handfit.geometry.transform import RigidTransform, quaternions
from handfit.hand.bones import OpenXRJoints, openxr_joints
from handfit.hand.kinematics import joints_of
from handfit.hand.pose import ANGLE_NAMES, INDEX_MCP, MIDDLE_MCP, MOVED_JOINTS, Pose, Side, joints_beyond_knuckles
from handfit.hand.shape import Shape
from handfit.hand.surface import rig_of
from handfit.hand.uncertainty import Uncertainty

Space = Literal["camera", "controller", "world"]


@dataclass(frozen=True, eq=False)
class HandState:
    """One hand in one frame.

    Attributes:
        pose: The wrist's pose and the joint angles.
        shape: The hand's shape.
        seen: (21,) true where the sensor saw the joint, and false where it is inferred.
        confidence: From 0 to 1. A tracker's is that of its `uncertainty`.
        inputs: The buttons and sticks of the hand's controller by name, each from -1 to 1 and 0 at rest.
        uncertainty: The expected errors. None for a hand that no tracker gave.
        missing_digits: The names of the digits that this hand lacks. `pose`, `joints` and `angles` keep a placeholder
            for each, so that an avatar has a whole skeleton. Its SDs are NaN, and tables leave its cells empty.
    """

    pose: Pose
    shape: Shape
    seen: Array
    confidence: float
    inputs: Mapping[str, float] = field(default_factory=dict)
    uncertainty: Uncertainty | None = field(default=None, repr=False)
    missing_digits: tuple[str, ...] = ()

    @property
    def is_missing(self) -> Array:
        """(21,) true for the joints of `missing_digits` that lie beyond their MCP joints."""
        return joints_beyond_knuckles(self.missing_digits)

    @cached_property
    def joints(self) -> Array:
        """(21, 3) joint centres in metres, in the order of `JOINT_NAMES`."""
        return joints_of(self.shape, self.pose)

    def with_joints(self, joints: Array) -> HandState:
        """This hand, after storing `joints` (21, 3), for a tracker that has computed them already."""
        self.__dict__["joints"] = joints
        return self

    @cached_property
    def angles(self) -> dict[str, float]:
        """The 20 angles in radians, by the names in `ANGLE_NAMES`. Zero is the flat hand."""
        return dict(zip(ANGLE_NAMES, self.pose.angles.tolist(), strict=True))

    @property
    def joints_sd(self) -> Array:
        """(21,) metres: each joint's expected RMS distance from the truth. NaN if it is unknown or not placed."""
        return np.where(
            self.is_missing, np.nan, self.uncertainty.joints if self.uncertainty and self.is_placed else np.nan
        )

    @property
    def angles_sd(self) -> dict[str, float]:
        """The expected RMS error of each of `angles`, in radians. NaN if it is unknown."""
        sds = np.where(self.is_missing[MOVED_JOINTS], np.nan, self.uncertainty.angles if self.uncertainty else np.nan)
        return dict(zip(ANGLE_NAMES, sds.tolist(), strict=True))

    @property
    def side(self) -> Side:
        """`left` or `right`."""
        return self.pose.side

    @property
    def is_placed(self) -> bool:
        """False, with joints of NaN, for a fused hand that the camera does not see. Its angles are still known."""
        return not math.isnan(self.pose.position[0])

    @property
    def at_origin(self) -> HandState:
        """The same angles, with the wrist unrotated at the origin."""
        return replace(self, pose=Pose.of(self.side, angles=self.pose.angles))

    @property
    def wrist_quaternion(self) -> Array:
        """(x, y, z, w) of the wrist's frame: z toward the elbow, and y out of the back of the hand."""
        return quaternions(self.pose.rotation) if self.is_placed else np.full(4, np.nan)

    @property
    def joints_from_wrist(self) -> Array:
        """(21, 3) metres in the wrist's frame, which do not depend on where the hand is or how it is turned."""
        return self.at_origin.joints

    @property
    def retargeting_joints(self) -> Array:
        """(21, 3) metres from the wrist, in the axes that `dex_retargeting` takes.

        z points to the middle knuckle, x out of the palm, and y to a right hand's thumb or a left hand's little finger.
        """
        joints = self.joints_from_wrist
        z = joints[MIDDLE_MCP] / np.linalg.norm(joints[MIDDLE_MCP])
        x = np.cross(joints[INDEX_MCP], z) * (1 if self.side == "right" else -1)
        x /= np.linalg.norm(x)
        return np.asarray(joints @ np.transpose([x, np.cross(z, x), z]))

    @property
    def openxr_joints(self) -> OpenXRJoints:
        """The 26 joints of OpenXR's hand."""
        return openxr_joints(rig_of(self.shape), self.pose, self.seen)

    def transformed(self, new_from_old: RigidTransform) -> HandState:
        """The same hand in the frame that `new_from_old` leads to."""
        return replace(self, pose=self.pose.transformed(new_from_old))


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a run.

    Attributes:
        index: Its number, from 0.
        time_s: Seconds on the source's clock.
        hands: Empty when there is no hand. Of two, the left comes first.
        depth: (height, width), the image as the source gave it. None for a controller.
        counts: (electrode,), a controller's raw sample, or (2, electrode) for two. None for depth alone.
        picture: What `color` is decoded from.
    """

    index: int
    time_s: float
    hands: tuple[HandState, ...]
    depth: Array | None = field(default=None, repr=False)
    counts: Array | None = field(default=None, repr=False)
    picture: Picture | None = field(default=None, repr=False)

    @property
    def color(self) -> Array | None:
        """(height, width, 3) uint8 RGB, if the run uses colour and this frame has any. It is decoded when asked for."""
        return decoded(self.picture)

    @property
    def nbytes(self) -> int:
        """Of its images."""
        return sum(getattr(image, "nbytes", 0) for image in (self.depth, self.picture))

    def detached(self) -> Frame:
        """The same frame with its own copy of the images, since a source may reuse its arrays."""
        picture = self.picture.copy() if isinstance(self.picture, np.ndarray) else self.picture
        return self if self.depth is None else replace(self, depth=np.array(self.depth), picture=picture)

    def transformed(self, new_from_old: RigidTransform) -> Frame:
        """The same frame with its hands moved by `new_from_old`."""
        return replace(self, hands=tuple(hand.transformed(new_from_old) for hand in self.hands))
