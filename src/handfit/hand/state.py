"""What a tracker reports about a hand in one frame."""

from dataclasses import dataclass
from functools import cached_property

from handfit.compiled import Array
from handfit.hand.joints import ANGLE_NAMES, Side
from handfit.hand.kinematics import joints_of
from handfit.hand.pose import Pose
from handfit.hand.shape import Shape


@dataclass(frozen=True, eq=False)
class HandState:
    pose: Pose
    shape: Shape
    seen: Array  # (21,) True where the sensor saw the joint, False where it is inferred
    confidence: float  # from 0 to 1

    @cached_property
    def joints(self) -> Array:
        """(21, 3) metres, in the order of `JOINT_NAMES`."""
        return joints_of(self.shape, self.pose)

    def with_joints(self, joints: Array) -> "HandState":
        """For a tracker that has worked them out already."""
        self.__dict__["joints"] = joints
        return self

    @cached_property
    def angles(self) -> dict[str, float]:
        """Radians by name. Zero is the flat hand."""
        return dict(zip(ANGLE_NAMES, self.pose.angles.tolist(), strict=True))

    @property
    def side(self) -> Side:
        return self.pose.side

    @property
    def wrist_quaternion(self) -> Array:
        """(x, y, z, w) of the wrist's frame: z toward the elbow, and y out of the back of the hand."""
        from scipy.spatial.transform import Rotation  # slow to import, and tracking does not need it

        return Rotation.from_matrix(self.pose.rotation).as_quat(canonical=True)  # type: ignore[no-any-return]
