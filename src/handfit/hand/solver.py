"""Levenberg-Marquardt over a pose, within the joints' limits."""

import math
from collections.abc import Callable

import numpy as np

from handfit.compiled import Array, frozen, helper, kernel
from handfit.hand.equations import Equations
from handfit.hand.joints import ANGLE_COUNT, LOWER_LIMITS, MIDDLE_MCP, POSE_SIZE, UPPER_LIMITS
from handfit.hand.pose import Pose
from handfit.hand.surface import Rig
from handfit.vectors import Vector, advanced, clamped, cross, length, row, scaled, transformed

# The inverse square of a step that is about as far as the linearisation holds: in metres, then radians.
_CAUTION = frozen([1 / 0.02**2] * 3 + [1 / 0.2**2] * 3 + [1 / 0.3**2] * ANGLE_COUNT)
_PINNED = 1e12


@kernel
def solve_in_place(matrix: Array, sides: Array) -> None:
    """Replace each row of `sides` by its solution under a positive definite `matrix`, which is overwritten.

    LAPACK would start threads for these small systems, and they cost more than the work.
    """
    size = len(matrix)
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = math.sqrt(max(rest, 1e-12)) if i == j else rest / matrix[j, j]
    for side in range(len(sides)):
        for i in range(size):
            rest = sides[side, i]
            for k in range(i):
                rest -= matrix[i, k] * sides[side, k]
            sides[side, i] = rest / matrix[i, i]
        for i in range(size - 1, -1, -1):
            solved = sides[side, i] / matrix[i, i]
            sides[side, i] = solved
            for k in range(i):
                sides[side, k] -= matrix[i, k] * solved


@helper
def rotated(vector: Vector, turn: Vector) -> Vector:
    angle = length(turn) + 1e-12
    axis = scaled(turn, 1.0 / angle)
    across = cross(axis, vector)
    return advanced(advanced(vector, across, math.sin(angle)), cross(axis, across), 1.0 - math.cos(angle))


@kernel
def moved(rig: Rig, pose: Pose, step: Array) -> Pose:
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
        result.angles[angle] = clamped(pose.angles[angle] + step[6 + angle], LOWER_LIMITS[angle], UPPER_LIMITS[angle])
    return result


@kernel
def damped_step(angles: Array, equations: Equations, damping: float) -> tuple[Array, float]:
    """The step, and the fall in energy that it promises."""
    matrix, step = equations.hessian.copy(), np.empty((1, POSE_SIZE))
    for unknown in range(POSE_SIZE):
        matrix[unknown, unknown] += damping * _CAUTION[unknown]
        step[0, unknown] = -equations.gradient[unknown]
    for angle in range(ANGLE_COUNT):
        rising = step[0, 6 + angle] > 0
        if (angles[angle] >= UPPER_LIMITS[angle]) if rising else (angles[angle] <= LOWER_LIMITS[angle]):
            matrix[6 + angle, 6 + angle] += _PINNED
    solve_in_place(matrix, step)
    promise = 0.0
    for unknown in range(POSE_SIZE):
        promise -= step[0, unknown] * equations.gradient[unknown]
    return step[0], promise


def minimise(
    linearise: Callable[[Pose], Equations], rig: Rig, start: Pose, steps: int, tolerance: float = 0.05
) -> tuple[Pose, float]:
    """The best pose found within `steps` steps, and its energy. It stops at a step worth less than `tolerance`."""
    pose, equations, damping = start, linearise(start), 1.0
    for _ in range(steps):
        step, promise = damped_step(pose.angles, equations, damping)
        if promise < tolerance:
            break
        trial = moved(rig, pose, step)
        trial_equations = linearise(trial)
        if trial_equations.energy < equations.energy:
            pose, equations, damping = trial, trial_equations, damping / 3
        else:
            damping = 8 * max(damping, 1.0)
    return pose, equations.energy
