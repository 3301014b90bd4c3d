"""The controller's tracker."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from handfit.core.compiled import Array, frozen, kernel
from handfit.core.errors import HandfitError
from handfit.core.validation import Name, checked, loaded, number_array
from handfit.geometry.transform import RigidTransform
from handfit.geometry.vectors import length, minus, row
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.pose import ANGLE_COUNT, JOINT_COUNT, MIRROR, POSE_SIZE, HandChoice, Pose
from handfit.hand.profile import Profile, load_profile
from handfit.hand.shape import Shape
from handfit.hand.state import HandState
from handfit.hand.surface import Rig, rig_of
from handfit.hand.uncertainty import Information, Uncertainty
from handfit.optim.costs.collisions import CollisionCost
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.pose_prior import PosePriorCost, free_hand_prior
from handfit.optim.covariance import covariance_of
from handfit.optim.inverse_kinematics import pose_from_joints
from handfit.optim.solver import Schedule, minimize
from handfit.tracking.base import Tracker
from handfit.tracking.capacitive.conditioning import DEAD, HEALTHY, Conditioner, condition
from handfit.tracking.capacitive.electrodes import electrode_points
from handfit.tracking.capacitive.estimators import DefaultEstimator, Estimate, Estimator, PaperEstimator
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import ControllerModel, shipped_model

_PRIOR_WEIGHT = 0.05
_SD_FLOOR, _LOSS_SCALE = 0.001, 3.0  # of a keypoint: metres, and standard deviations
_SCHEDULE = Schedule(12, tolerance=0.0, unchecked=6.0, damping=0.3)  # samples are close, so one step mostly does
_COLLISIONS = CollisionCost()
_SENSING_REACH = 0.012  # from the skin to an electrode's middle
_ANGLE_SD_FACTOR = 0.56  # of the Hessian's, since a digit's joints err together
_INFORMATION = 10.0  # times the Hessian, for the smoother: only a part of the error differs between samples
_NO_GRADIENT = frozen(np.zeros(POSE_SIZE))
_SETTLING_SECONDS = 0.3  # that a hand takes to slide into place
_SHAPE_INTERVAL, _SHAPE_SECONDS = 0.2, 4.0
FALLING = "the counts fall on touch, so counts_per_pf in the controller file must be negative"
RISING = "the counts rise on touch, so counts_per_pf in the controller file must be positive"
UNLIKE = "the signals do not look like this controller's; check the channels' order with handfit probe"
_MOST_UNLIKENESS, _JUDGING_SECONDS = 0.7, 1.0  # of the expected error over a constant pose's, averaged for so long
_MEASURED_WELL = 0.009  # a profile whose length is less sure than this tells the network nothing new


@kernel
def _keypoints(joints: Array, errors: Array) -> KeypointCost:
    positions, weights = np.empty((JOINT_COUNT, 3)), np.empty((JOINT_COUNT, 3))
    for joint in range(JOINT_COUNT):
        for i in range(3):
            positions[joint, i], weights[joint, i] = joints[3 * joint + i], (_SD_FLOOR + errors[joint]) ** -2
    return KeypointCost(positions, weights, RigidTransform(np.eye(3), np.zeros(3)), _LOSS_SCALE)


@kernel
def _track(
    rig: tuple[Any, ...],
    pose: tuple[Any, ...],
    estimate: tuple[Any, ...],
    prior: tuple[Any, ...],
    electrodes: Array,
    health: Array,
) -> tuple[Array, ...]:
    """From the last pose to the next, with its joints, which of them are seen, the two SDs, and the Hessian.

    Named tuples arrive as plain ones, which Numba takes in at a tenth of the cost.
    """
    hand, keypoints = Rig(*rig), _keypoints(*estimate)
    now, _, hessian = minimize(hand, Pose(*pose), (keypoints, PosePriorCost(*prior), _COLLISIONS), _SCHEDULE)
    spheres, seen = forward_kinematics(hand, now).spheres, np.zeros(JOINT_COUNT, np.bool_)
    joints_sd, angles_sd, covariance = np.empty(JOINT_COUNT), np.empty(ANGLE_COUNT), covariance_of(hessian)
    for angle in range(ANGLE_COUNT):
        angles_sd[angle] = _ANGLE_SD_FACTOR * math.sqrt(covariance[6 + angle, 6 + angle])
    for joint in range(JOINT_COUNT):
        center = row(spheres, joint)
        miss = math.hypot(length(minus(center, row(keypoints.joints, joint))), estimate[1][joint])
        joints_sd[joint] = miss if miss < math.inf else estimate[1][-1]  # the paper's networks give no wrist
        for e in range(len(electrodes) if joint else 0):
            is_near = length(minus(center, row(electrodes, e))) < spheres[joint, 3] + _SENSING_REACH
            seen[joint] |= is_near and health[e] == HEALTHY
    return (
        now.basis,
        now.position,
        now.angles,
        spheres[:JOINT_COUNT, :3].copy(),
        seen,
        joints_sd,
        angles_sd,
        _INFORMATION * hessian,
    )


class ControllerTracker(Tracker):
    """Follows the hand on one controller, in the controller's frame.

    Args:
        controller: The controller, or the path of its file. By default the one that the model was made for.
        model: The model, or the path of one. The shipped one by default.
        hand: The side, if it is not the controller's own.
        profile: The hand's shape, or the path of one. Without it the shape is estimated.
        lock_shape: Without a profile, use the average shape.

    Attributes:
        controller: The controller, with the side that is tracked.
        model: The model.
    """

    @checked
    def __init__(
        self,
        controller: Controller | Name | None = None,
        *,
        model: ControllerModel | Name | None = None,
        hand: HandChoice = "auto",
        profile: Profile | Name | None = None,
        lock_shape: bool = False,
    ) -> None:
        self.model = loaded(model, ControllerModel.load) or shipped_model()
        controller = loaded(controller, Controller.load) or self.model.card.controller
        super().__init__(controller.converter.rate_hz)
        self.model.check_made_for(controller)
        self.controller = controller if hand == "auto" else controller.for_hand(hand)
        self._conditioner = Conditioner(controller, self.model.card.reference)
        is_default = self.model.card.architecture == "default"
        self._estimator: Estimator = (
            DefaultEstimator(self.model) if is_default else PaperEstimator(self.model, controller, self._conditioner)
        )
        self._given: Profile | None = None
        self._measured: Profile | None = None
        self._estimated: Shape | None = None
        self.shape: Shape | None = None
        self._rig = tuple(rig_of(Shape.average()))
        if profile is not None or lock_shape:
            self.adopt((loaded(profile, load_profile) or Profile.average()).of(self.controller.side))
        self._prior = tuple(free_hand_prior(_PRIOR_WEIGHT))
        self._electrodes = electrode_points(controller)[:, 0].copy()
        self._pose: tuple[Array, ...] | None = None
        self._first_grip: tuple[Conditioner, Estimator] | None = None
        self._unlikeness = self._polarity = 0.0
        self._shape_seconds, self._shape_time, self._empty_time = 0.0, -math.inf, -math.inf

    @property
    def profile(self) -> Profile | None:
        if self._given is not None or self._estimated is None:
            return self._given
        own = Profile.rough(self._estimated, np.array(self.model.card.shape_errors))
        return own if self._measured is None else own.combined_with(self._measured)

    @property
    def faults(self) -> dict[str, str]:
        """The electrodes that are "dead" or "saturated" in the last sample, by name."""
        health = self._conditioner.health
        return {self.controller.names[e]: "dead" if health[e] == DEAD else "saturated" for e in np.flatnonzero(health)}

    def signals_ff(self, counts: Array) -> Array:
        """(electrode,) femtofarads over the idle level for the last sample's `counts`, and NaN for each fault."""
        return np.where(self._conditioner.health == HEALTHY, self.controller.femtofarads(counts), np.nan)

    def adopt(self, profile: Profile) -> None:
        """Use the shape of `profile` from now on, in place of an estimate."""
        self._given, self.shape, self._rig = profile, profile.shape, tuple(rig_of(profile.shape))
        if profile.length_sd < _MEASURED_WELL:
            self._estimator.set_shape(profile.shape)

    def combine_with(self, profile: Profile) -> None:
        """Combine the estimate of the shape with `profile`, another sensor's latest measurement of the same hand."""
        self._measured = profile

    def reset_baseline(self) -> None:
        """Forget the grip and the electrodes' baseline. This happens by itself whenever the hand lets go."""
        self._conditioner.reset_baseline()
        self._estimator.reset()
        self._pose = None

    def _rewind(self) -> None:
        self._conditioner, self._estimator = copy.deepcopy(self._first_grip or (self._conditioner, self._estimator))
        self._conditioner.rewind()
        self._estimator.rewind()
        if self._measured is not None and (combined := self.profile) is not None:
            self.adopt(combined)
        self._given, self._pose, self._empty_time = self.profile, None, -math.inf

    def update(
        self, counts: Array, time_s: float | None = None, correct: Callable[[Estimate], Estimate] | None = None
    ) -> HandState | None:
        """Track one sample.

        Args:
            counts: (electrode,) raw values in the order of the controller's file. NaN marks a dead electrode.
                Those of the file's inputs may follow.
            time_s: The sample's time in seconds. Without it, samples are evenly spaced at the controller's rate.
            correct: Lets another sensor change the network's joints before the hand is fitted to them.

        Returns:
            The hand, or None with the reason in `status`.
        """
        counts, inputs = self._split(counts)
        elapsed = self._clock.advance(time_s)
        time_s = self._clock.time_s
        level, least = self._conditioner.level(counts), self.model.card.least_level
        if abs(level) >= least:  # one pose can mislead, so the polarity is judged over time
            self._polarity += min(elapsed / _JUDGING_SECONDS + 1e-6, 1.0) * (math.copysign(1, level) - self._polarity)
        if level < least or self._polarity < 0:
            fault = FALLING if self.controller.converter.counts_per_pf > 0 else RISING
            self._let_go(fault if abs(level) >= least and self._polarity < 0 else "no hand is on the controller")
            return None
        if time_s - self._empty_time < _SETTLING_SECONDS:
            self.reset_baseline()
        is_moving = condition(self._conditioner.state, elapsed, self._estimator.features)
        estimate = self._estimator.estimate(counts, time_s, is_moving)
        if estimate is None:
            self.status = "waiting for an open hand, which this model needs as its baseline"
            return None
        self.status = UNLIKE if self._is_unlike(estimate, elapsed) else f"tracking a {self.controller.side} hand"
        return self._posed(correct(estimate) if correct else estimate, self._learn_shape(time_s), inputs)

    def _is_unlike(self, estimate: Estimate, elapsed: float) -> bool:
        """The network has learned to expect, on miswired signals, about the error of a constant pose."""
        constant = self.model.card.constant_error_mm
        if constant is None or self.model.card.reference is None:
            return False
        expected = 1000 * sum(estimate.errors[1:].tolist()) / (JOINT_COUNT - 1)
        self._unlikeness += min(elapsed / _JUDGING_SECONDS, 1.0) * (expected / constant - self._unlikeness)
        return self._unlikeness > _MOST_UNLIKENESS

    def _split(self, counts: Array) -> tuple[Array, dict[str, float]]:
        counts, electrodes = number_array("counts", counts).astype(float), len(self._electrodes)
        if counts.shape not in ((electrodes,), (electrodes + len(self.controller.inputs),)):
            raise HandfitError(
                f"The sample has {counts.size} channels in shape {counts.shape}, but {self.controller.name!r} has "
                f"{electrodes} electrodes. Give one count for each, or name the right controller file."
                + " Depth images need `camera=`."
                * (counts.ndim == 2)
            )
        if len(counts) == electrodes:
            return counts, {}
        sent = zip(self.controller.inputs, counts[electrodes:].tolist(), strict=False)
        return counts[:electrodes], {each.name: each.value(count) for each, count in sent if not math.isnan(count)}

    def _let_go(self, reason: str) -> None:
        if self._first_grip is None and self._pose is not None and self._shape_seconds > _SHAPE_SECONDS / 4:
            self._first_grip = copy.deepcopy((self._conditioner, self._estimator))
        self.reset_baseline()
        self._empty_time, self.status = self._clock.time_s, reason

    def _learn_shape(self, time_s: float) -> Shape:
        if self.shape is None or (self._given is None and time_s >= self._shape_time + _SHAPE_INTERVAL):
            estimated = self._estimator.estimated_shape()
            # Later beliefs rest on more of the recording, so they count for more than an even mean would give them.
            self._shape_seconds = min(self._shape_seconds + _SHAPE_INTERVAL / 2, _SHAPE_SECONDS)
            before = (self._estimated or estimated).values
            fraction = min(_SHAPE_INTERVAL / self._shape_seconds, 1.0)
            self._estimated, self._shape_time = Shape(before + fraction * (estimated.values - before)), time_s
            combined = None if self._measured is None else self.profile
            self.shape = self._estimated if combined is None else combined.shape
            self._rig = tuple(rig_of(self.shape))
        return self.shape

    def _posed(self, estimate: Estimate, shape: Shape, inputs: dict[str, float]) -> HandState:
        if self._pose is None:
            prior = PosePriorCost(*self._prior)
            self._pose = tuple(pose_from_joints(rig_of(shape), _keypoints(*estimate), prior, prior.mean))
        health = self._conditioner.health
        *parts, joints, seen, joints_sd, angles_sd, hessian = _track(
            self._rig, self._pose, tuple(estimate), self._prior, self._electrodes, health
        )
        self._pose = tuple(parts)
        pose = Pose(*parts)
        uncertainty = Uncertainty(joints_sd, angles_sd, Information(_NO_GRADIENT, hessian, pose.basis))
        if self.controller.side == "left":
            pose, joints = pose.rotated(MIRROR), joints @ MIRROR
        return HandState(pose, shape, seen, uncertainty.confidence(shape.hand_length), inputs, uncertainty).with_joints(
            joints
        )
