"""Rigid transforms and rotations."""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.vectors import cross, length, scaled


class RigidTransform(NamedTuple):
    """A rotation and then a translation. Named `b_from_a`, it takes points from frame a to frame b.

    Attributes:
        rotation: (3, 3) orthonormal. It includes a reflection where it turns a right hand into a left one.
        translation: (3,) in metres.
    """

    rotation: Array
    translation: Array

    @classmethod
    def from_rotation(cls, rotation: Array) -> RigidTransform:
        """The transform that only applies `rotation` (3, 3)."""
        return cls(np.array(rotation, order="C"), np.zeros(3))

    @property
    def inverse(self) -> RigidTransform:
        """The transform that undoes this one."""
        return RigidTransform(self.rotation.T.copy(), -self.rotation.T @ self.translation)

    def apply(self, points: Array) -> Array:
        """Transform `points` (..., 3), in metres."""
        return points @ self.rotation.T + self.translation

    def __matmul__(self, first: RigidTransform) -> RigidTransform:
        return RigidTransform(self.rotation @ first.rotation, self.rotation @ first.translation + self.translation)

    def interpolate(self, other: RigidTransform, fraction: float) -> RigidTransform:
        """The transform a `fraction` of the way to `other`, which must be close. Above 1 it extrapolates."""
        left, _, right = np.linalg.svd(self.rotation + fraction * (other.rotation - self.rotation))
        return RigidTransform(left @ right, self.translation + fraction * (other.translation - self.translation))


IDENTITY = RigidTransform.from_rotation(np.eye(3))


def fit_rigid_transform(own: Array, seen: Array, weights: Array) -> RigidTransform:
    """The move that brings points (n, 3) closest to where they are `seen`."""
    fractions = weights / weights.sum()
    own_center, center = fractions @ own, fractions @ seen
    left, _, right = np.linalg.svd((fractions[:, None] * (seen - center)).T @ (own - own_center))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return RigidTransform(rotation, center - rotation @ own_center)


@kernel
def quaternion_rows(rotations: Array) -> Array:
    """Shepperd's method. SciPy's takes a hundred times as long for one hand, which a live output would wait for."""
    result, products = np.empty((len(rotations), 4)), np.empty((4, 4))
    for each in range(len(rotations)):
        matrix, largest = rotations[each], 3
        products[3, 3] = 1 + matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            products[i, i] = 2 + 2 * matrix[i, i] - products[3, 3]
            products[i, j] = products[j, i] = matrix[i, j] + matrix[j, i]
            products[i, 3] = products[3, i] = matrix[k, j] - matrix[j, k]
            largest = i if products[i, i] > products[largest, largest] else largest
        divisor = math.copysign(2 * math.sqrt(products[largest, largest]), products[largest, 3])
        for i in range(4):
            result[each, i] = products[largest, i] / divisor
    return result


def quaternions(rotations: Array) -> Array:
    """(..., x y z w) with w >= 0, from matrices (..., 3, 3)."""
    return quaternion_rows(np.array(rotations, float, order="C").reshape(-1, 3, 3)).reshape(*rotations.shape[:-2], 4)


@kernel
def view_axes(center: Array, up: Array, mirror: float) -> Array:
    """The rotation into a camera that looks at `center`, with its top toward `up`. A `mirror` of -1 flips its x."""
    forward = (center[0], center[1], center[2])
    forward = scaled(forward, 1.0 / length(forward))
    right = cross(forward, (up[0] + 1e-9, up[1] + 2e-9, up[2]))
    right = scaled(right, 1.0 / length(right))
    down = cross(forward, right)
    axes = np.empty((3, 3))
    for i in range(3):
        axes[0, i], axes[1, i], axes[2, i] = mirror * right[i], down[i], forward[i]
    return axes
