"""The joints project onto landmarks in a camera's image. It says nothing of their distance."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.transform import IDENTITY, RigidTransform
from handfit.geometry.vectors import row
from handfit.hand.surface import JOINT_ENDS
from handfit.optim.equations import Linearization, add_residual, cauchy, view_from


class LandmarkCost(NamedTuple):
    camera_from_world: RigidTransform
    places: Array  # (21, 2) undistorted, at a depth of 1
    weights: Array  # (21,) inverse variances, in the same unit
    loss_scale: float  # standard deviations

    def evaluate(self, system: Linearization) -> float:
        if not len(self.places):
            return 0.0
        view, cost = view_from(self.camera_from_world, system), 0.0
        for joint in range(len(self.places)):
            x, y, z = row(view.spheres, joint)
            inverse = 1 / max(z, 1e-3)
            across, down = x * inverse - self.places[joint, 0], y * inverse - self.places[joint, 1]
            loss, weight = cauchy((across**2 + down**2) * self.weights[joint], self.loss_scale)
            cone, along = JOINT_ENDS[joint, 0], float(JOINT_ENDS[joint, 1])
            add_residual(view, cone, along, (inverse, 0.0, -x * inverse**2, 0.0), across, weight * self.weights[joint])
            add_residual(view, cone, along, (0.0, inverse, -y * inverse**2, 0.0), down, weight * self.weights[joint])
            cost += loss
        return cost


# A frame without colour has this term, so that one compiled solver serves both kinds of frame.
NO_LANDMARKS = LandmarkCost(IDENTITY, np.zeros((0, 2)), np.zeros(0), 1.0)
