"""Many poses and shapes at once, and the paper's 11 shape parameters as a mapping into the one hand model."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen, kernel
from handfit.geometry.vectors import row, transformed
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.pose import DIGITS, LIMITS, MIDDLE_MCP, Pose
from handfit.hand.shape import BONES, MEASUREMENTS, RADII, SHAPE_NAMES, SHAPE_SIZE, THUMB_ROLL, Shape, parameter
from handfit.hand.surface import SPHERE_BASIS, SPHERE_COUNT, Rig
from handfit.optim.solver import apply_step

PARAMETER_NAMES = (
    *(f"{digit}_length" for digit in DIGITS),
    *(f"{joint}_radius" for joint in ("base", "middle", "end", "tip")),
    *("palm_width", "palm_height"),
)
_BASE_RADIUS, _WIDTH, _HEIGHT = 5, 9, 10


def _scaled_by() -> Array:
    """(value, parameter): the one that scales each of a shape's values. The palm's flesh follows the knuckles'."""
    owner = np.full(SHAPE_SIZE, _BASE_RADIUS)
    owner[BONES], owner[RADII] = np.arange(15) // 3, _BASE_RADIUS + np.arange(20) % 4
    owner[[name.endswith(("_x", "span")) for name in SHAPE_NAMES]] = _WIDTH
    owner[[name.endswith("_z") for name in SHAPE_NAMES]] = _HEIGHT
    return frozen((owner[:, None] == np.arange(len(PARAMETER_NAMES))) & (np.arange(SHAPE_SIZE) != THUMB_ROLL)[:, None])


_SCALED_BY = _scaled_by()
_MEASURES = frozen(
    [
        *_SCALED_BY.T[:_BASE_RADIUS],
        *(parameter(f"middle_{joint}_radius") for joint in ("mcp", "pip", "dip", "tip")),
        parameter("little_base_x") - parameter("index_base_x"),
        -parameter("middle_base_z"),
    ]
)


def parameters_of(shape: Shape) -> Array:
    """(11,) metres, in the order of `PARAMETER_NAMES`."""
    return np.asarray(_MEASURES @ shape.values)


class ShapeSpace:
    """The shapes that differ from one base shape only by the 11 parameters."""

    def __init__(self, base: Shape) -> None:
        self.base = parameters_of(base)
        self._values = base.values[:, None] * _SCALED_BY / self.base
        self._spheres = (SPHERE_BASIS @ self._values).reshape(-1, len(self.base)).T.copy()
        self.thumb_roll = float(base.values[THUMB_ROLL])
        self.lengths = MEASUREMENTS["hand_length"] @ self._values  # times the parameters, the hand's length

    def shape(self, parameters: Array) -> Shape:
        return Shape(self._values @ parameters + self.thumb_roll * parameter("thumb_roll"))

    def rigs(self, parameters: Array) -> Array:
        """(n, sphere, 4) from (n, 11)."""
        return np.asarray(parameters @ self._spheres).reshape(-1, SPHERE_COUNT, 4)


class PoseBatch(NamedTuple):
    """Stacked right hands. They are held by the middle knuckle, so a change of shape does not move the fingers."""

    bases: Array  # (n, 3, 3)
    knuckles: Array  # (n, 3)
    angles: Array  # (n, 20)

    @classmethod
    def of(cls, pose: Pose, rig: Rig) -> PoseBatch:
        return cls(
            pose.basis[None], (pose.position + pose.basis @ rig.spheres[MIDDLE_MCP, :3])[None], pose.angles[None]
        )

    def first(self, rig: Rig) -> Pose:
        return Pose(self.bases[0], self.knuckles[0] - self.bases[0] @ rig.spheres[MIDDLE_MCP, :3], self.angles[0])

    def take(self, chosen: Array) -> PoseBatch:
        return PoseBatch(self.bases[chosen], self.knuckles[chosen], self.angles[chosen])

    def rotated(self, new_from_old: Array) -> PoseBatch:
        return PoseBatch(new_from_old @ self.bases, self.knuckles @ new_from_old.T, self.angles)

    def mean(self, weights: Array) -> PoseBatch:
        left, _, right = np.linalg.svd(np.tensordot(weights, self.bases, 1))
        return PoseBatch((left @ right)[None], (weights @ self.knuckles)[None], (weights @ self.angles)[None])


@kernel
def perturb(bases: Array, knuckles: Array, angles: Array, steps: Array) -> None:
    """Move each pose by its step (n, 26), within the joints' limits."""
    about_the_knuckle = Rig(np.zeros((SPHERE_COUNT, 4)), 0.0, LIMITS)
    for each in range(len(steps)):
        pose = apply_step(about_the_knuckle, Pose(bases[each], knuckles[each], angles[each]), steps[each])
        for i in range(3):
            knuckles[each, i] = pose.position[i]
            for j in range(3):
                bases[each, i, j] = pose.basis[i, j]
        for angle in range(angles.shape[1]):
            angles[each, angle] = pose.angles[angle]


@kernel
def spheres_of(bases: Array, knuckles: Array, angles: Array, rigs: Array, thumb_roll: float) -> Array:
    """(n, sphere, 4) float32. `rigs` has one for each pose, or one for all."""
    spheres, wrist = np.empty((len(bases), SPHERE_COUNT, 4), np.float32), np.empty(3)
    for each in range(len(bases)):
        rig = Rig(rigs[each % len(rigs)], thumb_roll, LIMITS)
        lever = transformed(bases[each], row(rig.spheres, MIDDLE_MCP))
        for i in range(3):
            wrist[i] = knuckles[each, i] - lever[i]
        posed = forward_kinematics(rig, Pose(bases[each], wrist, angles[each])).spheres
        for sphere in range(SPHERE_COUNT):
            for i in range(4):
                spheres[each, sphere, i] = posed[sphere, i]
    return spheres
