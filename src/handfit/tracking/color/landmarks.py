"""MediaPipe's landmark network on one hand. The sizes of its crop are those that it was trained with."""

from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.bones import PARENTS
from handfit.hand.pose import MIDDLE_MCP, WRIST
from handfit.tracking.color.networks import color_network
from handfit.tracking.color.view import ColorImage, View, picture_of, view_toward

_FRAMED = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # the joints whose bounding box the crop is twice the size of
_SHIFT = 0.1  # of that box's height, toward the fingers
_DEPTH_UNIT = 0.4  # the network's depths are so much smaller than its pixels
# MediaPipe marks the skin's creases. Each joint is so much farther from its anchor; see benchmarks/color.py.
ANCHORS = [MIDDLE_MCP, *PARENTS[1:]]
_CONVENTION = np.array([0.03, -0.26, -0.04, 0.16, 0.0, *[-0.05, 0.0, 0.17, 0.05] * 4])


class Landmarks(NamedTuple):
    """The network's output, moved to where handfit's joints lie."""

    view: View
    places: Array  # (21, 2) in the view, at a depth of 1
    relief: Array  # (21,) depths from the wrist's, in the same unit
    presence: float  # the probability of a hand
    rightness: float  # that it is a right one

    @property
    def rough_joints(self) -> Array:
        """(21, 3) in the world, as if the hand were a metre away."""
        return self.view.points(self.places, 1 + self.relief - self.relief.mean())


def view_around(image: ColorImage, joints: Array) -> View:
    """For a hand that is expected at `joints` (21, 3), in the world."""
    up = joints[MIDDLE_MCP] - joints[WRIST]
    rough = view_toward(image, joints[MIDDLE_MCP], up, 1.0)
    places = rough.project(joints[_FRAMED])
    low, high = places.min(axis=0), places.max(axis=0)
    center = rough.points(((low + high) / 2 - [0, _SHIFT * (high[1] - low[1])])[None], 1.0)[0]
    return view_toward(image, center, -rough.view_from_world.rotation[1], float(np.max(high - low)))


def estimate_landmarks(image: ColorImage, view: View) -> Landmarks:
    network = color_network("hand_landmark_full")
    pixels, presence, rightness, _ = network(picture_of(image, view, network.size))
    points = 2 * view.half_size / network.size * pixels.reshape(-1, 3).astype(float)
    points += _CONVENTION[:, None] * (points - points[ANCHORS])
    return Landmarks(
        view, points[:, :2] - view.half_size, points[:, 2] / _DEPTH_UNIT, float(presence[0]), float(rightness[0])
    )
