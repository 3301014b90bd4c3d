"""Levenberg-Marquardt over a hand's pose, for any tuple of cost terms and within the joints' limits."""

from typing import NamedTuple

import numpy as np
from numba import literal_unroll

from handfit.core.compiled import Array, frozen, kernel
from handfit.core.linalg import solve_in_place
from handfit.geometry.vectors import clamped, rotated, row, transformed
from handfit.hand.kinematics import forward_kinematics, sphere_jacobian
from handfit.hand.pose import ANGLE_COUNT, MIDDLE_MCP, POSE_SIZE, Pose
from handfit.hand.surface import CONE_COUNT, Rig
from handfit.optim.equations import ConeSums, CostTerm, Equations, Linearization, apply_chain_rule

# The inverse square of a step that is about as far as the linearisation holds: in metres, then radians.
_DAMPING = frozen([1 / 0.02**2] * 3 + [1 / 0.2**2] * 3 + [1 / 0.3**2] * ANGLE_COUNT)
_AT_LIMIT = 1e12  # the stiffness that holds an angle at its limit


class Schedule(NamedTuple):
    steps: int  # at most
    tolerance: float = 0.05  # it stops before a step that predicts a smaller fall in cost
    unchecked: float = 0.0  # a step that predicts a smaller fall is taken as the last, without being evaluated
    damping: float = 1.0  # of the first step


class Solution(NamedTuple):
    pose: Pose
    cost: float  # at the last pose that was evaluated, like the Hessian
    hessian: Array  # (26, 26) over the unknowns of `sphere_jacobian`: the pose's inverse covariance


@kernel
def linearize(rig: Rig, pose: Pose, terms: tuple[CostTerm, ...], with_shape: bool) -> Equations:
    """The normal equations of all `terms` at `pose`: over the pose and, if asked for, the shape."""
    posed = forward_kinematics(rig, pose)
    jacobian = sphere_jacobian(posed, with_shape)
    size, sums = jacobian.shape[2], ConeSums(np.zeros((CONE_COUNT, 3, 4, 4)), np.zeros((CONE_COUNT, 2, 4)))
    system = Linearization(posed.spheres, pose.angles, jacobian, sums, np.zeros(size), np.zeros((size, size)))
    cost = 0.0
    for term in literal_unroll(terms):
        cost += term.evaluate(system)
    apply_chain_rule(system)
    return Equations(cost, system.gradient, system.hessian)


@kernel
def apply_step(rig: Rig, pose: Pose, step: Array) -> Pose:
    """Apply a step in the unknowns of `sphere_jacobian`."""
    result = Pose(np.empty((3, 3)), np.empty(3), np.empty(ANGLE_COUNT))
    turn = (step[3], step[4], step[5])
    pivot = transformed(pose.basis, row(rig.spheres, MIDDLE_MCP))
    turned_pivot = rotated(pivot, turn)
    for i in range(3):
        result.position[i] = pose.position[i] + step[i] + pivot[i] - turned_pivot[i]
        axis = rotated((pose.basis[0, i], pose.basis[1, i], pose.basis[2, i]), turn)
        for j in range(3):
            result.basis[j, i] = axis[j]
    for angle in range(ANGLE_COUNT):
        result.angles[angle] = clamped(pose.angles[angle] + step[6 + angle], rig.limits[0, angle], rig.limits[1, angle])
    return result


@kernel
def _damped_step(angles: Array, limits: Array, equations: Equations, damping: float) -> tuple[Array, float]:
    """The step, and the fall in cost that it predicts."""
    matrix, step = equations.hessian.copy(), np.empty((1, POSE_SIZE))
    for unknown in range(POSE_SIZE):
        matrix[unknown, unknown] += damping * _DAMPING[unknown]
        step[0, unknown] = -equations.gradient[unknown]
    for angle in range(ANGLE_COUNT):
        rising = step[0, 6 + angle] > 0
        if (angles[angle] >= limits[1, angle]) if rising else (angles[angle] <= limits[0, angle]):
            matrix[6 + angle, 6 + angle] += _AT_LIMIT
    solve_in_place(matrix, step)
    predicted = 0.0
    for unknown in range(POSE_SIZE):
        predicted -= step[0, unknown] * equations.gradient[unknown]
    return step[0], predicted


@kernel
def minimize(rig: Rig, start: Pose, terms: tuple[CostTerm, ...], schedule: Schedule) -> Solution:
    """The pose near `start`, of the same side, with the lowest sum of `terms`."""
    # A literal False would compile `linearize` a second time.
    with_shape, pose, trial, damping = bool(np.bool_(False)), start, start, schedule.damping
    for done in range(schedule.steps + 1):
        tried = linearize(rig, trial, terms, with_shape)  # called in this one place, because it is inlined
        if done == 0:
            equations = tried
        elif tried.cost < equations.cost:
            pose, equations, damping = trial, tried, damping / 3
        else:
            damping = 8 * max(damping, 1.0)
        if done == schedule.steps:
            break
        step, predicted = _damped_step(pose.angles, rig.limits, equations, damping)
        if predicted < schedule.tolerance:
            break
        trial = apply_step(rig, pose, step)
        if predicted < schedule.unchecked:
            return Solution(trial, equations.cost, equations.hessian)
    return Solution(pose, equations.cost, equations.hessian)
