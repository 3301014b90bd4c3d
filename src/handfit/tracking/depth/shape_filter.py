"""Learning a hand's shape from the frames that are tracked.

A bounded set of varied keyframes stands for the whole recording. Each gives a Gaussian over the shape, with its own
pose marginalised out, so a straight finger adds nothing about where its joints are. Keyframes are fitted again in turn
as the shape improves, and one that fits worse than the others gets less weight. So no frame's error is permanent.
"""

import statistics
from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_COUNT
from handfit.hand.profile import Profile
from handfit.hand.shape import AVERAGE_LENGTH, BASES, BONES, LENGTHS, SHAPE_SIZE, Shape
from handfit.hand.surface import Rig, rig_of, with_stumps
from handfit.optim.equations import marginalized
from handfit.optim.solver import Schedule, linearize, minimize
from handfit.tracking.depth.fit import Fit, assess
from handfit.tracking.depth.missing_digits import MissingDigits
from handfit.tracking.depth.personal_prior import PersonalPrior
from handfit.tracking.depth.settings import DepthSettings

_POPULATION = Profile.average()
_POPULATION_SD = np.sqrt(np.diag(_POPULATION.covariance))


@cache
def _population_precision(skeleton_sd: float) -> Array:
    is_skeleton = np.isin(np.arange(SHAPE_SIZE), np.r_[BONES, BASES])
    return np.linalg.inv(_POPULATION.covariance + np.diag(skeleton_sd**2 * is_skeleton))


class ShapeFilter:
    """The default method's `ShapeEstimator`."""

    def __init__(self, start: Profile, is_known: bool, is_locked: bool, settings: DepthSettings) -> None:
        self._start, self.is_known, self.is_locked, self._settings = start, is_known, is_locked, settings
        self._start_precision = np.linalg.inv(start.covariance) if is_known else None
        self._precision: Array | None = None
        self._keyframes: list[Fit] = []
        count = settings.shape.keyframes
        self._descriptors = np.zeros((count, 3 + ANGLE_COUNT))
        self._information = np.zeros((count, SHAPE_SIZE, SHAPE_SIZE))
        self._information_vectors = np.zeros((count, SHAPE_SIZE))  # the information times the shape that each favours
        self.frames = self._refits = 0
        self.shape, self.prior, self._rig = start.shape, PersonalPrior(settings), rig_of(start.shape)
        self.missing = MissingDigits(settings.digits, start.missing_digits)

    @property
    def rig(self) -> Rig:
        return self._rig._replace(limits=self.prior.limits)

    @property
    def is_converged(self) -> bool:
        own = self._settings.shape
        return len(self._keyframes) == own.keyframes and self.frames >= own.converged_frames

    def locked(self) -> ShapeFilter:
        again = ShapeFilter(self.profile, True, True, self._settings)
        again.prior, again.missing = self.prior.copy(), deepcopy(self.missing)
        return again

    @property
    def profile(self) -> Profile:
        missing, start = self.missing.latest, self._start
        if self._precision is None:
            return start if missing == start.missing_digits else replace(start, missing_digits=missing)
        covariance = np.linalg.inv(self._precision)
        return Profile(self.shape, (covariance + covariance.T) / 2, missing_digits=missing)

    def learn(self, fit: Fit, digits: Array) -> None:
        """Keep the frame as a keyframe, or else fit an old keyframe again. `digits` are as in `Keypoints`."""
        own = self._settings.shape
        self.frames += 1
        if self.frames > own.early_frames and self.frames % own.stride:
            return
        # Frames with a like viewpoint and like angles hold the same information, and make the same errors.
        viewpoint = fit.measurements.points.camera_from_world.rotation[2] @ fit.pose.basis
        descriptor = np.concatenate([viewpoint, (fit.pose.angles.reshape(5, 4) * own.angle_novelty).ravel()])
        self.missing.learn(fit.pose.side, descriptor, digits)
        if self.is_locked:
            return
        slot = self._slot_for(descriptor, fit)
        if slot is None:
            self._refits += 1
            slot = self._refits % len(self._keyframes)
            old = self._keyframes[slot]
            rig = with_stumps(self.rig, old.measurements.missing)
            solution = minimize(rig, old.pose, old.measurements.terms, Schedule(own.refit_steps))
            fit = assess(rig, solution, old.measurements, self._settings)
        else:
            self._descriptors[slot] = descriptor
        self._keyframes[slot : slot + 1] = [fit]
        firmer = fit.measurements._replace(keypoints=fit.measurements.keypoints.reweighted(own.keypoint_weight))
        rig = with_stumps(self.rig, firmer.missing)
        gradient, self._information[slot] = marginalized(linearize(rig, fit.pose, firmer.terms, True))
        self._information_vectors[slot] = self._information[slot] @ self.shape.values - gradient
        self._solve()

    def _slot_for(self, descriptor: Array, fit: Fit) -> int | None:
        """Where to keep this frame, if it is new or fits better than the keyframe that is most like it."""
        own, count = self._settings.shape, len(self._keyframes)
        if not count:
            return 0
        known = self._descriptors[:count]
        distances = np.linalg.norm(known - descriptor, axis=1)
        nearest = int(distances.argmin())
        if distances[nearest] < np.interp(count, [0, own.keyframes], own.novelty):
            return nearest if fit.residual < own.replace_ratio * self._keyframes[nearest].residual else None
        if count < own.keyframes:
            return count
        gaps = np.linalg.norm(known[:, None] - known, axis=-1)
        np.fill_diagonal(gaps, np.inf)
        return int(gaps.min(axis=1).argmin()) if distances[nearest] > gaps.min() else None

    def _solve(self) -> None:
        own, sizes = self._settings.shape, np.ones(SHAPE_SIZE)
        sizes[LENGTHS] = self.shape.hand_length / AVERAGE_LENGTH
        typical = sizes * _POPULATION.shape.values
        if self._start_precision is None:
            precision, mean = _population_precision(own.skeleton_sd) / np.outer(sizes, sizes), typical
        else:
            precision, mean = self._start_precision, self._start.shape.values
        residuals = [keyframe.residual for keyframe in self._keyframes]
        ratios = np.minimum(np.divide(statistics.median(residuals), residuals), 1)
        weights = own.frame_weight * ratios**own.outlier_power
        vector = precision @ mean + weights @ self._information_vectors[: len(weights)]
        information = np.tensordot(weights, self._information[: len(weights)], 1)
        reach = own.max_deviations * sizes * _POPULATION_SD
        self.shape = Shape(np.linalg.solve(precision + information, vector).clip(typical - reach, typical + reach))
        self._rig, self._precision = rig_of(self.shape), precision + own.stated_fraction * information
