"""What the tracking loop asks of a depth method, and the default method: the fit over cost terms."""

from typing import NamedTuple, Protocol

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import DepthImage
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import Pose, Side
from handfit.hand.profile import Profile
from handfit.hand.shape import Shape
from handfit.hand.surface import Rig
from handfit.tracking.depth.fit import Fit, initialize_pose, track_pose
from handfit.tracking.depth.keypoint_network import Keypoints
from handfit.tracking.depth.measurements import Measurements, measure_frame
from handfit.tracking.depth.settings import DepthSettings
from handfit.tracking.depth.shape_filter import ShapeFilter


class ObjectPose(NamedTuple):
    """Where a held controller is.

    Attributes:
        camera_from_object: From the right-hand controller's frame. It includes a mirror for a left hand.
        is_rotation_seen: The image shows the controller's rotation about its grip's axis.
    """

    camera_from_object: RigidTransform
    is_rotation_seen: bool


class Hypothesis(NamedTuple):
    """One reading of one frame as a hand of a given side and shape."""

    keypoints: Keypoints
    pose: Pose  # in the camera's frame
    confidence: float
    fit: Fit | None = None  # None for a pose that a particle filter gave
    held: ObjectPose | None = None
    reference: Fit | None = None  # for such a pose, a fit to the same frame by which to judge its error


class Prediction(NamedTuple):
    previous: Hypothesis
    elapsed: float  # seconds since then
    translation: Array  # (3,) that the hand is expected to have made
    precisions: Array  # (20,) the inverse variances of the angles about their previous values


class ShapeEstimator(Protocol):
    """A method's estimate of the hand's shape. It outlives the tracks that it learns from."""

    shape: Shape
    frames: int  # that it has been given
    is_known: bool  # it began from a profile, and not from a guess at the size
    is_locked: bool

    @property
    def rig(self) -> Rig: ...

    @property
    def profile(self) -> Profile: ...

    def locked(self) -> ShapeEstimator:
        """A new one that keeps what this has learned."""


def _personal(measurements: Measurements, shapes: ShapeEstimator, side: Side) -> Measurements:
    if not isinstance(shapes, ShapeFilter):
        return measurements
    return measurements._replace(prior=shapes.prior.cost).without(shapes.missing.of(side))


class FitMethod:
    """The other methods override what they do differently. None has a loop of its own."""

    measures_shape = True  # a new appearance can be measured apart from the shape that it is tracked on
    is_reversible = True  # `track` needs nothing but its arguments, so it can go back in time

    def __init__(self, settings: DepthSettings) -> None:
        self.settings = settings

    def shape_estimator(self, start: Profile, is_known: bool, is_locked: bool) -> ShapeEstimator:
        return ShapeFilter(start, is_known, is_locked, self.settings)

    def measure(
        self, image: DepthImage, keypoints: Keypoints, rig: Rig, prediction: Prediction | None
    ) -> tuple[Measurements, ObjectPose | None]:
        return measure_frame(image, keypoints, self.settings.costs), None

    def initialize(self, image: DepthImage, keypoints: Keypoints, shapes: ShapeEstimator) -> Hypothesis:
        measurements, held = self.measure(image, keypoints, shapes.rig, None)
        measurements = _personal(measurements, shapes, keypoints.side)
        return self._hypothesis(keypoints, initialize_pose(shapes.rig, measurements, self.settings), held)

    def track(
        self, image: DepthImage, keypoints: Keypoints, shapes: ShapeEstimator, prediction: Prediction
    ) -> Hypothesis:
        measurements, held = self.measure(image, keypoints, shapes.rig, prediction)
        measurements = _personal(measurements, shapes, keypoints.side)
        previous = prediction.previous.pose
        predicted = previous._replace(position=previous.position + prediction.translation)
        fit = track_pose(shapes.rig, measurements, predicted, prediction.precisions, self.settings)
        return self._hypothesis(keypoints, fit, held)

    def learn(self, hypothesis: Hypothesis, seen: Array, shapes: ShapeEstimator) -> None:
        """Take in a frame that is believed to be well fitted."""
        if isinstance(shapes, ShapeFilter) and hypothesis.fit is not None:
            shapes.learn(hypothesis.fit, hypothesis.keypoints.digits)
            shapes.prior.learn(hypothesis.fit, seen)

    def _hypothesis(self, keypoints: Keypoints, fit: Fit, held: ObjectPose | None) -> Hypothesis:
        return Hypothesis(keypoints, fit.pose, fit.confidence(keypoints.presence, self.settings.confidence), fit, held)
