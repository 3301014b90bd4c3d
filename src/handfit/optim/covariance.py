"""The standard deviations that a fit's Hessian implies."""

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.core.linalg import solve_in_place
from handfit.hand.kinematics import PosedHand, sphere_jacobian
from handfit.hand.pose import JOINT_COUNT, POSE_SIZE


@kernel
def covariance_of(hessian: Array) -> Array:
    covariance = np.eye(POSE_SIZE)
    solve_in_place(hessian.copy(), covariance)
    return covariance


@kernel
def joint_variances(posed: PosedHand, covariance: Array) -> Array:
    """(21,) expected squared distances."""
    # A literal False would compile `sphere_jacobian` a second time.
    slopes, variances = sphere_jacobian(posed, bool(np.bool_(False))), np.zeros(JOINT_COUNT)
    for joint, axis, i in np.ndindex(JOINT_COUNT, 3, POSE_SIZE):
        if slopes[joint, axis, i] != 0.0:
            total = 0.0
            for j in range(POSE_SIZE):
                total += covariance[i, j] * slopes[joint, axis, j]
            variances[joint] += slopes[joint, axis, i] * total
    return variances
