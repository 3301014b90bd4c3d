"""One hand's state from frame to frame, and the prediction of its next pose."""

import copy

import numpy as np

from handfit.geometry.intrinsics import DepthImage
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.pose import ANGLE_COUNT, JOINT_COUNT, center_of, heading_of, joints_beyond_knuckles
from handfit.hand.state import HandState
from handfit.tracking.depth.belief import Belief
from handfit.tracking.depth.error_model import uncertainty_of
from handfit.tracking.depth.method import Hypothesis, Prediction, ShapeEstimator
from handfit.tracking.depth.occlusion import visible_joints
from handfit.tracking.depth.settings import DepthSettings

_FRAME_RATE = 30  # the motion prior is stated for frames at this rate


class Track:
    """One hand, from the frame in which it is found until it is lost."""

    def __init__(
        self, shapes: ShapeEstimator, belief: Belief, side_log_odds: float, since: float, settings: DepthSettings
    ) -> None:
        self.shapes, self.side_log_odds, self._settings, self._errors = (
            shapes,
            side_log_odds,
            settings.motion,
            settings.errors,
        )
        self.belief = belief
        self.since = since  # the start of this appearance
        self.measured: ShapeEstimator | None = None  # from this appearance alone, until it is identified
        self.is_foreign = False  # it is not the hand of the locked profile
        self.jump = 0.0  # the joints' mean distance in the last frame from where they were expected
        self.shortfall = 0.0  # of confidence, summed over frames
        self._velocity = np.zeros(3)
        self._angle_speeds = np.zeros(ANGLE_COUNT)  # a signed running mean, in which jitter cancels
        self._digit_speeds = np.full(5, settings.motion.moving_sd / settings.motion.speed_gain)

    def accept(self, image: DepthImage, hypothesis: Hypothesis, time_s: float) -> None:
        posed, shape = forward_kinematics(self.shapes.rig, hypothesis.pose), self.shapes.shape
        joints = posed.spheres[:JOINT_COUNT, :3].copy()
        missing = hypothesis.fit.measurements.missing if hypothesis.fit else ()
        seen = visible_joints(image, hypothesis.keypoints, posed.spheres) & ~joints_beyond_knuckles(missing)
        uncertainty = uncertainty_of(hypothesis, posed, seen, self._errors)
        confidence = uncertainty.confidence(shape.hand_length)
        hand = HandState(hypothesis.pose, shape, seen, confidence, {}, uncertainty, missing)
        self.hypothesis, self.time_s, self.hand = hypothesis, time_s, hand.with_joints(joints)
        self.center, self.heading = center_of(joints), heading_of(joints)

    def reversed(self) -> Track:
        """A copy that is to be followed back in time."""
        again = copy.copy(self)
        again._velocity, again._angle_speeds = -self._velocity, -self._angle_speeds
        again._digit_speeds = self._digit_speeds.copy()
        return again

    def predict(self, time_s: float) -> Prediction:
        """The adaptive motion prior: a digit that has been still is expected to stay still."""
        own, elapsed = self._settings, max(abs(time_s - self.time_s), self._settings.min_interval)
        translation = own.velocity_fraction * self._velocity * min(elapsed, own.max_extrapolation)
        sds = np.minimum(own.still_sd + own.speed_gain * self._digit_speeds, own.moving_sd).repeat(4)
        return Prediction(self.hypothesis, elapsed, translation, 1 / (sds**2 * _FRAME_RATE * elapsed))

    def advance(self, image: DepthImage, hypothesis: Hypothesis, time_s: float, prediction: Prediction) -> None:
        before, smoothing = self.center, self._settings.speed_smoothing
        expected = self.hand.joints + prediction.translation
        self.accept(image, hypothesis, time_s)
        misses = self.hand.joints - expected
        self.jump = np.sqrt(np.vecdot(misses, misses)).sum() / JOINT_COUNT
        self._velocity = (self.center - before) / prediction.elapsed
        speeds = (hypothesis.pose.angles - prediction.previous.pose.angles) / (_FRAME_RATE * prediction.elapsed)
        self._angle_speeds += smoothing * (speeds - self._angle_speeds)
        digits = self._angle_speeds.reshape(5, 4)
        self._digit_speeds += smoothing * (np.sqrt(np.vecdot(digits, digits)) - self._digit_speeds)
