"""Learning one hand's own ranges and couplings from the frames that are tracked.

The population's prior pulls every hand toward a healthy one. So each frame's pose is solved again with most of the
prior taken out. Those poses are noisy but hardly biased, and give the mean and the limits. The tracked poses give the
couplings. A digit that moves as most do keeps the population's prior, which is then the better guess.
"""

from copy import deepcopy

import numpy as np

from handfit.core.compiled import Array, frozen
from handfit.core.linalg import solve_in_place
from handfit.hand.pose import ANGLE_COUNT, LIMITS, MOVED_JOINTS, WIDEST_LIMITS
from handfit.optim.costs.pose_prior import PosePriorCost, free_hand_prior
from handfit.tracking.depth.fit import Fit
from handfit.tracking.depth.settings import DepthSettings


class PersonalPrior:
    """It keeps the latest poses that differ, so that a long rest does not crowd out the others.

    Attributes:
        cost: The Gaussian prior on the angles.
        limits: (lower | upper, 20) radians. They are never narrower than a healthy hand's.
    """

    def __init__(self, settings: DepthSettings) -> None:
        self._settings, self._weight = settings.prior, settings.costs.prior_weight
        self.cost, self.limits = free_hand_prior(self._weight), LIMITS
        self._population = free_hand_prior().mean, np.linalg.inv(free_hand_prior().precision)
        self._by_digit = np.linalg.inv(
            [self._population[1][at : at + 4, at : at + 4] for at in range(0, ANGLE_COUNT, 4)]
        )
        self._angles = np.zeros((self._settings.poses, ANGLE_COUNT))
        self._unbiased = np.zeros_like(self._angles)
        self._is_seen = np.zeros(self._angles.shape, bool)
        self._count = self._skipped = 0

    def copy(self) -> PersonalPrior:
        other = deepcopy(self)
        other.limits = self.limits  # a copy would be writable, for which Numba compiles the solver a second time
        return other

    def learn(self, fit: Fit, seen: Array) -> None:
        """`seen` is (21,)."""
        own, angles, self._skipped = self._settings, fit.pose.angles, self._skipped + 1
        is_new = np.abs(angles - self._angles[(self._count - 1) % own.poses]).max() > own.novelty
        if self._count and not is_new and self._skipped < own.most_skipped:
            return
        slot, self._count, self._skipped = self._count % own.poses, self._count + 1, 0
        self._angles[slot], self._is_seen[slot] = angles, seen[MOVED_JOINTS]
        gradient, hessian = fit.under(PosePriorCost(self.cost.mean, own.kept_prior * self.cost.precision))
        solve_in_place(hessian, gradient[None])
        self._unbiased[slot] = (angles - gradient[6:]).clip(*WIDEST_LIMITS)
        if self._count % own.stride == 0:
            self._fit(*(each[: self._count] for each in (self._angles, self._unbiased, self._is_seen)))

    def _fit(self, angles: Array, unbiased: Array, is_seen: Array) -> None:
        own, (typical, spread) = self._settings, self._population
        offset, deviations = unbiased.mean(axis=0) - typical, angles - angles.mean(axis=0)
        distances = np.sqrt(np.einsum("di,dij,dj->d", offset.reshape(5, 4), self._by_digit, offset.reshape(5, 4)))
        unusual = np.interp(distances, own.unusual_sds, [0, 1]).repeat(4)
        personal = unusual * min(len(angles) / (len(angles) + own.population_poses), own.most_personal)
        mean, rest = typical + personal * offset, np.sqrt(1 - personal)
        shift, deviations = rest * np.sqrt(personal) * offset, np.sqrt(personal / len(angles)) * deviations
        covariance = np.outer(rest, rest) * spread + np.outer(shift, shift) + deviations.T @ deviations
        covariance += np.diag(personal * own.least_sd**2)
        self.cost = PosePriorCost(mean, self._weight * np.linalg.inv(covariance))

        # A limit gives way where many of the seen angles lie near it.
        counts = is_seen.sum(axis=0)
        ranks = (own.limit_fraction * counts).astype(int) + own.limit_poses, np.arange(ANGLE_COUNT)
        limits = np.array(LIMITS)
        for end, sign in enumerate((1, -1)):
            ordered = np.sort(np.where(is_seen & (unusual > 0), sign * unbiased, np.inf), axis=0)
            extreme = ordered[np.minimum(ranks[0], len(angles) - 1), ranks[1]] - own.limit_margin
            limits[end] = sign * extreme.clip(sign * WIDEST_LIMITS[end], sign * LIMITS[end])
        self.limits = frozen(limits)
