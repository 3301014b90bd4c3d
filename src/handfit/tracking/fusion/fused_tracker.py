"""One hand from both sensors, in the camera's frame and at the controller's rate."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from handfit.core.compiled import Array
from handfit.core.pictures import Picture
from handfit.core.validation import Name, check_range, checked, loaded
from handfit.geometry.camera import Camera
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import HANDEDNESS, JOINT_COUNT, HandChoice
from handfit.hand.profile import Profile, load_profile
from handfit.hand.state import HandState
from handfit.hand.uncertainty import Uncertainty
from handfit.optim.costs.keypoints import KeypointCost
from handfit.tracking.base import Tracker
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.capacitive.estimators import Estimate
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import ControllerModel
from handfit.tracking.depth.depth_tracker import DepthTracker, give_sensed_joints
from handfit.tracking.fusion.latency import LATENCY_RANGE, JointHistory, LatencyEstimator
from handfit.tracking.fusion.views import LONGEST_GAP, View, check_is_not_round, view_of

_SEEN_FRACTION, _HIDDEN_FRACTION = 0.15, 0.25  # of a camera's SD: the part that the two sensors do not share
_USUAL_ERROR = 0.001  # that this gives for a joint in plain view
_SHARED_SD, _SHARED_ANGLE_SD = 0.0018, math.radians(2)  # the part that they do share
_LATENCY_SD = 0.03  # metres for each second over which the controller's place is extrapolated
_BIAS_FRACTION = 0.2  # of a lasting difference between the two, which is put down to the controller
_BIAS_SECONDS = 1.5
_SHAPE_SECONDS = 1.0  # between updates of the controller's shape from the camera's
_LONGEST_STEP = 0.1  # seconds that one sample counts for
_VIEW_SECONDS = 0.6  # for which views are kept
_CARRIED_SECONDS = 0.035  # for so long, a joint's velocity in view foretells its move better than the controller does
_CHANGE_ERROR = 0.3  # of the controller's measure of a joint's move since the last view, as a fraction of that move
_SENSED_FACTOR = 2.4  # times the controller's expected errors in the camera's fit, because its joints err together
_LONGEST_LEAD = 0.07  # seconds from the last sample to a frame that it still helps to fit
_NOWHERE = np.full(3, np.nan)


def _seen_at(views: list[View], time_s: float) -> tuple[View, RigidTransform, Array]:
    """The first view at `time_s` or else the last, the controller's place then, and the joints in its frame.

    Past the last view the controller keeps its velocity, and the joints keep theirs for a moment.
    """
    second = next((view for view in views if view.time_s >= time_s), views[-1])
    # A velocity from a shorter time than it is carried on for would magnify the noise.
    latest = second.time_s - max(time_s - second.time_s, 1e-6)
    first = next((view for view in reversed(views) if view.time_s <= latest), views[0])
    span = max(second.time_s - first.time_s, 1e-6)
    fraction = min(max(time_s - first.time_s, 0.0) / span, 2.0)
    joints = first.hand.joints + min(fraction, 1 + _CARRIED_SECONDS / span) * (second.hand.joints - first.hand.joints)
    return second, first.transform.interpolate(second.transform, fraction), joints


class FusedTracker(Tracker):
    """Follows one hand with both sensors, in the camera's frame and at the controller's rate.

    Give each depth frame to `see` and each sample to `update`, with times on one clock, such as those of their arrival.
    Without the camera, the angles go on and the joints are NaN. Without the controller, the camera's hand is given.

    Args:
        camera: The camera, or the path of its file.
        controller: The controller, or the path of its file. By default the one that the model was made for.
        model: The controller's model, or the path of one. The shipped one by default.
        hand: The side, if it is not the controller's own.
        mirrored: The frames are flipped left to right.
        profile: A shape to start from, or the path of one.
        lock_shape: Keep the profile's shape, or the average one, unchanged.
        latency: Seconds, from -0.1 to 0.4, by which a frame's time is later than that of the sample of the same moment.
            By default it is estimated from the fingers' motion.
    """

    @checked
    def __init__(
        self,
        camera: Camera | Name,
        controller: Controller | Name | None = None,
        *,
        model: ControllerModel | Name | None = None,
        hand: HandChoice = "auto",
        mirrored: bool = False,
        profile: Profile | Name | None = None,
        lock_shape: bool = False,
        latency: float | None = None,
    ) -> None:
        check_range("latency", latency, *LATENCY_RANGE)
        shape: dict[str, Any] = {"profile": loaded(profile, load_profile), "lock_shape": lock_shape}
        self.controller_tracker = ControllerTracker(controller, model=model, hand=hand, **shape)
        self.controller = self.controller_tracker.controller
        super().__init__(self.controller.converter.rate_hz)
        check_is_not_round(self.controller)
        self.depth_tracker = DepthTracker(camera, mirrored=mirrored, controller=self.controller, **shape)
        self._mirror = RigidTransform.from_rotation(HANDEDNESS[self.controller.side])
        self._latency, self._has_profile = latency, profile is not None
        self._latency_estimator = LatencyEstimator()
        self._reset()

    def _reset(self) -> None:
        self._history, self._sensed_errors = JointHistory(), np.full(JOINT_COUNT, np.inf)
        self._views: list[View] = []
        self._bias, self._bias_weight = np.zeros((JOINT_COUNT, 3)), np.full((JOINT_COUNT, 1), 0.05)
        self._shape_time = -np.inf

    @property
    def latency(self) -> float | None:
        """In seconds, as given or as estimated so far. None, and taken as zero, until the fingers have moved."""
        return self._latency_estimator.seconds if self._latency is None else self._latency

    @property
    def profile(self) -> Profile | None:
        own, seen = self.controller_tracker.profile, self.depth_tracker.profile
        return (seen or own) if self._has_profile else (own or seen)

    @property
    def profiles(self) -> list[Profile]:
        """The controller does not tell people apart, so of several each has the camera's measurement alone."""
        seen = self.depth_tracker.profiles
        return seen if len(seen) > 1 else super().profiles

    def _rewind(self) -> None:
        self._latency, self._has_profile = self.latency, self._has_profile or len(self.depth_tracker.profiles) > 1
        self._latency_estimator = LatencyEstimator()
        self.controller_tracker = self.controller_tracker.restarted()
        self.depth_tracker = self.depth_tracker.restarted()
        self._share_shape()
        self._reset()

    def _share_shape(self) -> None:
        """Both sensors' measurements of the hand are combined, unless they began from one profile."""
        if (profile := self.depth_tracker.profile) is not None:
            (self.controller_tracker.adopt if self._has_profile else self.controller_tracker.combine_with)(profile)

    def see(self, depth: Array, time_s: float, *, color: Picture | None = None) -> None:
        """Take in one depth frame.

        Args:
            depth: (height, width) integers in the camera's unit, or float metres.
            time_s: The frame's time in seconds, on the controller's clock.
            color: As in `DepthTracker.update`.
        """
        give_sensed_joints(self.depth_tracker, self._sensed_at(time_s))
        if (view := view_of(self.depth_tracker, depth, time_s, color)) is None:
            return
        is_joined = bool(self._views) and time_s - self._views[-1].time_s < LONGEST_GAP
        self._views = [*(old for old in self._views if is_joined and time_s - old.time_s < _VIEW_SECONDS), view]
        if time_s >= self._shape_time + _SHAPE_SECONDS and self.depth_tracker.profile:
            self._share_shape()
            self._shape_time = time_s

    def _sensed_at(self, arrival: float) -> KeypointCost | None:
        """The controller's joints at the moment of a frame. They keep the camera's fit from mixing up fingers."""
        if self.latency is None or (ahead := arrival - self.latency - self._history.end) > _LONGEST_LEAD:
            return None
        moment = min(arrival - self.latency, self._history.end)
        before, joints = self._history.at(np.array([moment - _CARRIED_SECONDS, moment]))
        move = (joints - before) * max(ahead, 0.0) / _CARRIED_SECONDS
        variances = (_SENSED_FACTOR * self._sensed_errors) ** 2 + np.vecdot(move, move)
        return KeypointCost(joints + move, np.outer(1 / variances, np.ones(3)))

    def _remember(self, estimate: Estimate) -> None:
        self._history.add(self._clock.time_s, estimate.joints)
        self._sensed_errors = estimate.errors.astype(float)

    def _is_in_view(self, time_s: float) -> bool:
        views = self._views
        return bool(views) and views[0].time_s - LONGEST_GAP / 4 <= time_s <= views[-1].time_s + LONGEST_GAP / 2

    def update(self, counts: Array, time_s: float) -> HandState | None:
        """Track one sample of the controller, together with the latest depth frames.

        Args:
            counts: (electrode,) raw values. All NaN says that the controller is silent.
            time_s: The sample's time in seconds.

        Returns:
            The hand, or None with the reason in `status`.
        """
        elapsed, time_s = min(self._clock.advance(time_s), _LONGEST_STEP), self._clock.time_s
        if not self._is_in_view(time_s):
            hand = self.controller_tracker.update(counts, time_s, lambda estimate: self._corrected(estimate, elapsed))
            self.status = f"{self.controller_tracker.status}, without the camera"
            return hand and replace(hand, pose=hand.pose._replace(position=_NOWHERE))
        arrival = time_s + (self.latency or 0.0)
        view, transform, joints = _seen_at(self._views, arrival)
        age = arrival - view.time_s - _CARRIED_SECONDS
        hand = self.controller_tracker.update(
            counts, time_s, lambda estimate: self._blended(estimate, joints, view, age, elapsed)
        )
        if hand is None:
            self.status = f"{self.depth_tracker.status}, without its signals"
            return replace(view.hand.transformed(transform), shape=self.controller_tracker.shape or view.hand.shape)
        self.status = f"{self.controller_tracker.status} with both sensors"
        assert hand.uncertainty is not None
        shared = math.hypot(_SHARED_SD, _LATENCY_SD * max(age, 0.0))
        joints_sd, angles_sd, information = hand.uncertainty
        uncertainty = Uncertainty(np.hypot(joints_sd, shared), np.hypot(angles_sd, _SHARED_ANGLE_SD), information)
        confidence = uncertainty.confidence(hand.shape.hand_length)
        pose = hand.pose.transformed(transform @ self._mirror)
        return replace(hand, pose=pose, seen=hand.seen | view.hand.seen, confidence=confidence, uncertainty=uncertainty)

    def _corrected(self, estimate: Estimate, elapsed: float) -> Estimate:
        """Much of the controller's error belongs to this grip, and so outlasts the camera's view of it."""
        self._remember(estimate)
        fading = 1 - elapsed / (10 * _BIAS_SECONDS)
        self._bias *= fading
        return estimate._replace(joints=(estimate.joints + self._bias.ravel()).astype(np.float32))

    def _blended(self, estimate: Estimate, joints: Array, view: View, age: float, elapsed: float) -> Estimate:
        """`joints` are the camera's, of `age` seconds ago."""
        time_s = self._clock.time_s
        self._remember(estimate)
        if self._latency is None:
            self._latency_estimator.update(self._views, self._history, time_s)
        errors = (np.where(view.hand.seen, _SEEN_FRACTION, _HIDDEN_FRACTION) * view.hand.joints_sd)[:, None]
        if age > 0:
            move = estimate.joints.reshape(-1, 3) - self._history.at(time_s - age)
            joints, errors = joints + move, np.hypot(errors, _CHANGE_ERROR * np.linalg.norm(move, axis=1)[:, None])
        sensed = estimate.joints.reshape(-1, 3) + self._bias
        sensed_errors = estimate.errors[:, None].clip(max=1)
        miss = joints - sensed
        # Where the two differ by far more than either should err, the camera has usually mixed up two fingers.
        surprise = np.linalg.norm(miss, axis=1, keepdims=True) / (2 * np.hypot(errors, sensed_errors))
        errors = errors * np.maximum(surprise, 1)
        gain = sensed_errors**2 / (sensed_errors**2 + errors**2)
        weight = elapsed * (_USUAL_ERROR / errors) ** 2
        self._bias_weight = np.minimum(self._bias_weight + weight, _BIAS_SECONDS)
        self._bias += weight / self._bias_weight * (_BIAS_FRACTION * (miss + self._bias) - self._bias)
        blended = sensed + gain * miss, errors * np.sqrt(gain)
        return Estimate(*(part.astype(np.float32).ravel() for part in blended))
