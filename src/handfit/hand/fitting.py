"""Fitting the hand to joint positions, under a prior on its angles."""

from typing import NamedTuple

import numpy as np

from handfit.compiled import Array, helper, kernel
from handfit.hand.collisions import add_collisions
from handfit.hand.equations import ConeSums, Equations, add_residual, cauchy, chain, cone_sums
from handfit.hand.joints import ANGLE_COUNT, JOINT_COUNT
from handfit.hand.kinematics import Placed, place, sphere_jacobian
from handfit.hand.pose import Placement, Pose
from handfit.hand.priors import AnglePrior
from handfit.hand.solver import minimise
from handfit.hand.surface import JOINT_ENDS, Rig

_TARGET_KNEE = 3.0  # standard deviations
_COLLISION_WEIGHT = 1 / 0.0015**2


class Targets(NamedTuple):
    joints: Array  # (21, 3)
    weights: Array  # (21, 3) inverse variances; zero leaves a joint free


@helper
def _add_targets(sums: ConeSums, spheres: Array, targets: Targets) -> float:
    energy = 0.0
    for joint in range(JOINT_COUNT):
        squared = 0.0
        for i in range(3):
            squared += targets.weights[joint, i] * (spheres[joint, i] - targets.joints[joint, i]) ** 2
        cost, trust = cauchy(squared, _TARGET_KNEE)
        energy += cost
        for i in range(3):
            slope = (1.0 * (i == 0), 1.0 * (i == 1), 1.0 * (i == 2), 0.0)
            residual = spheres[joint, i] - targets.joints[joint, i]
            cone, along = JOINT_ENDS[joint, 0], float(JOINT_ENDS[joint, 1])
            add_residual(sums, cone, along, slope, residual, trust * targets.weights[joint, i])
    return energy


@helper
def _add_prior(angles: Array, prior: AnglePrior, gradient: Array, hessian: Array) -> float:
    energy = 0.0
    for i in range(ANGLE_COUNT):
        pull = 0.0
        for j in range(ANGLE_COUNT):
            pull += prior.precision[i, j] * (angles[j] - prior.mean[j])
            hessian[6 + i, 6 + j] += prior.precision[i, j]
        gradient[6 + i] += pull
        energy += pull * (angles[i] - prior.mean[i])
    return energy


@kernel
def hand_equations(
    placed: Placed, angles: Array, sums: ConeSums, targets: Targets, prior: AnglePrior, with_shape: bool
) -> Equations:
    """A sensor's residuals in `sums`, plus the terms of every fit. The energy is that of the added terms alone."""
    energy = _add_targets(sums, placed.spheres, targets)
    jacobian = sphere_jacobian(placed, with_shape)
    gradient, hessian = chain(sums, jacobian)
    energy += add_collisions(placed.spheres, jacobian, _COLLISION_WEIGHT, gradient, hessian)
    energy += _add_prior(angles, prior, gradient, hessian)
    return Equations(energy, gradient, hessian)


@kernel
def target_equations(rig: Rig, pose: Pose, targets: Targets, prior: AnglePrior, with_shape: bool) -> Equations:
    return hand_equations(place(rig, pose), pose.angles, cone_sums(), targets, prior, with_shape)


def fit_to_targets(rig: Rig, start: Pose, targets: Targets, prior: AnglePrior, steps: int = 10) -> Pose:
    """The pose of a right hand that best meets `targets`, near `start`."""
    return minimise(lambda pose: target_equations(rig, pose, targets, prior, False), rig, start, steps)[0]


def rigid_fit(own: Array, seen: Array, weights: Array) -> Placement:
    """The move that brings points (n, 3) closest to where they are `seen`."""
    shares = weights / weights.sum()
    own_centre, centre = shares @ own, shares @ seen
    left, _, right = np.linalg.svd((shares[:, None] * (seen - centre)).T @ (own - own_centre))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return Placement(rotation, centre - rotation @ own_centre)
