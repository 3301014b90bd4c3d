"""The expected error of a fit to a depth frame.

The Hessian knows only noise. Most of the real error comes from the network, the shape and the skeleton's convention, so
each variance is a weighted sum of several signs of error. `benchmarks/error_model.py` fits the weights.
"""

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.vectors import length, minus, row, transformed
from handfit.hand.kinematics import PosedHand
from handfit.hand.pose import ANGLE_COUNT, JOINT_COUNT, KNUCKLES, MOVED_JOINTS, joints_beyond_knuckles
from handfit.hand.uncertainty import Information, Uncertainty
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.covariance import covariance_of, joint_variances
from handfit.tracking.depth.fit import Fit
from handfit.tracking.depth.method import Hypothesis
from handfit.tracking.depth.settings import ErrorSettings

_LEAST_CONFIDENCE = 0.1


@kernel
def _signs(
    posed: PosedHand, hessian: Array, keypoints: KeypointCost, errors: Array, seen: Array, frame: tuple[float, ...]
) -> tuple[Array, Array]:
    doubt, residual, scale = frame
    covariance, by_joint, by_angle = covariance_of(hessian), np.empty((JOINT_COUNT, 6)), np.zeros((ANGLE_COUNT, 9))
    variances, expected = joint_variances(posed, covariance), np.empty(JOINT_COUNT)
    for joint in range(JOINT_COUNT):
        own = transformed(keypoints.camera_from_world.rotation, row(posed.spheres, joint))
        squared = length(minus(own, row(keypoints.joints, joint))) ** 2
        expected[joint] = 2 * errors[joint, 0] ** 2 + errors[joint, 1] ** 2
        hidden = 0.0 if seen[joint] else expected[joint]
        for i, sign in enumerate(
            (variances[joint], squared, hidden, (doubt * scale) ** 2, (residual * scale) ** 2, scale**2)
        ):
            by_joint[joint, i] = sign
    for angle in range(ANGLE_COUNT):
        moved, variance = MOVED_JOINTS[angle], covariance[6 + angle, 6 + angle]
        signs = variance, by_joint[moved, 1] / scale**2, expected[moved] / scale**2, doubt**2, residual**2
        for i, sign in enumerate(signs):
            by_angle[angle, i] = sign
        by_angle[angle, 5 + angle % 4] = 1.0
    return by_joint, by_angle


def _doubt(confidence: float) -> float:
    return 1 / max(confidence, _LEAST_CONFIDENCE) - 1


def error_signs(hypothesis: Hypothesis, fit: Fit, hessian: Array, posed: PosedHand, seen: Array) -> tuple[Array, Array]:
    """(21, 6) and (20, 9) squared signs of error, in the order of `ErrorSettings`."""
    own, errors = fit.measurements, hypothesis.keypoints.errors
    frame = _doubt(hypothesis.confidence), float(fit.residual), float(own.scale)
    return _signs(posed, hessian, own.keypoints, errors, seen, frame)


def uncertainty_of(hypothesis: Hypothesis, posed: PosedHand, seen: Array, settings: ErrorSettings) -> Uncertainty:
    fit = hypothesis.fit or hypothesis.reference
    assert fit is not None
    gradient, hessian = fit.under(fit.measurements.prior)
    by_joint, by_angle = error_signs(hypothesis, fit, hessian, posed, seen)
    joints, angles = by_joint @ np.square(settings.joints), by_angle @ np.square(settings.angles)
    if hypothesis.fit is None:  # a particle filter's pose is also off by its distance from the fit
        joints += (1 - settings.joints[1] ** 2) * by_joint[:, 1]
        angles += (hypothesis.pose.angles - fit.pose.angles) ** 2
    if missing := fit.measurements.missing:  # so that they do not lower the confidence
        joints = np.where(joints_beyond_knuckles(missing), joints[KNUCKLES], joints)
    weight = settings.information / (1 + (_doubt(hypothesis.confidence) / settings.half_information_doubt) ** 2)
    information = Information(weight * gradient, weight * hessian, hypothesis.pose.basis)
    return Uncertainty(np.sqrt(joints), np.sqrt(angles), information)
