"""A right-hand controller's geometry in metres, in the form that kernels take."""

import math
from typing import NamedTuple

import numpy as np

from handfit.compiled import Array, helper, kernel
from handfit.controller.layout import Controller
from handfit.vectors import Vector, clamped

_ROUNDING = 0.002  # of a block's edges


class Body(NamedTuple):
    half_length: float
    bottom_radius: float
    top_radius: float
    top_height: float
    blocks: Array  # (block, centre | half size, 3); the top comes first
    shielded_blocks: int  # how many of them the driven sheet covers, as it covers the grip


def body_of(controller: Controller) -> Body:
    grip, tops = controller.grip, [] if controller.top is None else [controller.top]
    blocks = np.array([(block.centre_mm, np.divide(block.size_mm, 2)) for block in (*tops, *controller.blocks)])
    radii = grip.bottom_diameter_mm / 2000, grip.top_diameter_mm / 2000
    return Body(grip.length_mm / 2000, *radii, controller.top_height_mm / 1000, blocks.reshape(-1, 2, 3) / 1000, len(tops))


def surface_points(controller: Controller, is_on_top: bool, first: Array, second: Array) -> Array:
    """(..., 3) points of the cover, from coordinates like those of `Electrode.place`."""
    first, second = np.broadcast_arrays(first, second)
    if is_on_top:
        return np.stack([first, np.full(first.shape, controller.top_height_mm), second], axis=-1) / 1000
    radius, angle = controller.grip.radius_mm(second), np.radians(first)
    return np.stack([radius * np.cos(angle), second, -radius * np.sin(angle)], axis=-1) / 1000


def electrode_points(controller: Controller, per_side: int = 1) -> Array:
    """(electrode, per_side ** 2, 3): the middles of equal parts of the cover over each electrode."""
    steps = (np.arange(per_side) + 0.5) / per_side - 0.5
    points = []
    for electrode in controller.electrodes:
        (first, second), (width, height) = electrode.place, controller.size_of(electrode)
        if not electrode.is_on_top:
            width = math.degrees(width / controller.grip.radius_mm(second))
        points.append(surface_points(controller, electrode.is_on_top, first + width * steps[:, None], second + height * steps))
    return np.reshape(points, (len(points), -1, 3))


def electrode_areas(controller: Controller) -> Array:
    return np.array([math.prod(controller.size_of(electrode)) for electrode in controller.electrodes]) / 1e6


@helper
def _beyond(x: float, y: float, z: float) -> float:
    """The signed distance to a box, from the signed distances to its pairs of faces."""
    outside = math.sqrt(max(x, 0.0) ** 2 + max(y, 0.0) ** 2 + max(z, 0.0) ** 2)
    return outside + min(max(x, y, z), 0.0)


@helper
def distance_to(body: Body, point: Vector, blocks: int) -> float:
    """The signed distance to the grip and the first `blocks` blocks."""
    share = clamped(0.5 + point[1] / (2 * body.half_length), 0.0, 1.0)
    radius = body.bottom_radius + share * (body.top_radius - body.bottom_radius)
    distance = _beyond(math.sqrt(point[0] ** 2 + point[2] ** 2) - radius, abs(point[1]) - body.half_length, -1.0)
    for block in range(blocks):
        x = abs(point[0] - body.blocks[block, 0, 0]) - body.blocks[block, 1, 0] + _ROUNDING
        y = abs(point[1] - body.blocks[block, 0, 1]) - body.blocks[block, 1, 1] + _ROUNDING
        z = abs(point[2] - body.blocks[block, 0, 2]) - body.blocks[block, 1, 2] + _ROUNDING
        if max(x, y, z) - _ROUNDING < distance:
            distance = min(distance, _beyond(x, y, z) - _ROUNDING)
    return distance


@kernel
def distances_to(body: Body, points: Array, blocks: int) -> Array:
    """`distance_to` for points (x y z, n)."""
    distances = np.empty(points.shape[1])
    for index in range(len(distances)):
        distances[index] = distance_to(body, (points[0, index], points[1, index], points[2, index]), blocks)
    return distances
