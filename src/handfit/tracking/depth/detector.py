"""The hand detector: a fully convolutional network on a pyramid of the depth image.

Depth gives the scale, so each level of the pyramid is resampled for one range of distances and sees a hand at one size.
Each cell of the network's output says whether its pixel lies on a hand, and votes for that hand's centre.
"""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.core.inference import Network, shipped_network
from handfit.geometry.intrinsics import DepthImage, depth_at, ray_through
from handfit.geometry.vectors import clamped, scaled
from handfit.hand.bones import hand_length_of
from handfit.hand.pose import center_of, heading_of
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.tracking.color.lifting import LiftedHand
from handfit.tracking.depth.settings import DetectorSettings

PITCH = 0.0075  # metres between a level's pixels, at its own distance
CELL = 4  # pixels
OFFSET_UNIT = 0.1  # metres
LEVEL_RATIO = 1.5
_DISTANCES = 0.165 * LEVEL_RATIO ** np.arange(8)
_BLOCK, _MARGIN = 16, 20  # pixels: a level's size is a multiple of the first, and has the second around its surfaces
_SOFT_STEP = 0.015  # metres between neighbouring pixels, at which a slope feature is half saturated


class Detection(NamedTuple):
    """A rough place for a hand of either side, in the camera's frame."""

    center: Array
    heading: Array  # from the wrist toward the knuckles
    length: float  # of the hand
    log_odds: float = math.inf  # the detector's; infinite for a hand that is already tracked
    lifted: LiftedHand | None = None  # if it was found in colour

    @classmethod
    def of(cls, joints: Array) -> Detection:
        return cls(center_of(joints), heading_of(joints), hand_length_of(joints))


class Level(NamedTuple):
    """A window on the image. Its pixel (i, j) is the image's (top + i step_v, left + j step_u)."""

    distance: float
    left: float
    top: float
    step_u: float
    step_v: float
    height: int
    width: int


@helper
def source_of(level: Level, i: int, j: int) -> tuple[int, int]:
    return math.floor(level.left + j * level.step_u + 0.5), math.floor(level.top + i * level.step_v + 0.5)


@kernel
def level_features(image: DepthImage, level: Level) -> tuple[Array, Array]:
    """The network's input, and the measured point (rows, columns, 3) in the middle of each cell.

    The input is (4, height, width): nearness, its slopes along x and y, and where data is missing.
    """
    planes, depths = np.zeros((4, level.height, level.width), np.float32), np.empty((level.height, level.width))
    nearest, farthest = level.distance / 1.5 - 0.08, 1.5 * level.distance + 0.15
    for i in range(level.height):
        for j in range(level.width):
            depth = depth_at(image, *source_of(level, i, j))
            depths[i, j] = clamped(depth, nearest, farthest) if depth > 0.0 else farthest
            planes[0, i, j] = 2 * (farthest - depths[i, j]) / (farthest - nearest)
            planes[3, i, j] = 0.0 if depth > 0.0 else 0.5
    for i in range(level.height - 1):
        for j in range(level.width - 1):
            along_x, along_y = depths[i, j] - depths[i, j + 1], depths[i, j] - depths[i + 1, j]
            planes[1, i, j] = 1.5 * along_x / (abs(along_x) + _SOFT_STEP)
            planes[2, i, j] = 1.5 * along_y / (abs(along_y) + _SOFT_STEP)
    points = np.empty((level.height // CELL, level.width // CELL, 3))
    for i, j in np.ndindex(points.shape[:2]):
        u, v = source_of(level, CELL * i + CELL // 2, CELL * j + CELL // 2)
        points[i, j] = scaled(ray_through(image.intrinsics, u, v), depth_at(image, u, v))
    return planes, points


@kernel
def _extents(image: DepthImage, stride: int, reach: float) -> Array:
    """(level, left top right bottom) of the pixels within the ratio `reach` of each level's distance."""
    extents = np.full((len(_DISTANCES), 4), -1)
    for v in range(stride // 2, image.pixels.shape[0], stride):
        for u in range(stride // 2, image.pixels.shape[1], stride):
            depth = depth_at(image, u, v)
            for index in range(len(_DISTANCES)):
                if _DISTANCES[index] / reach < depth < _DISTANCES[index] * reach:
                    if extents[index, 0] < 0:
                        extents[index, 0], extents[index, 1] = u, v
                    extents[index, 0], extents[index, 2] = min(extents[index, 0], u), max(extents[index, 2], u)
                    extents[index, 3] = v
    return extents


def _levels(image: DepthImage, settings: DetectorSettings) -> list[Level]:
    """Those that have surfaces in their range, and for which the camera has pixels enough."""
    levels, stride = [], max(int(math.sqrt(image.pixels.size / settings.grid_cells)), 1)
    extents = _extents(image, stride, settings.reach).tolist()
    for distance, (left, top, right, bottom) in zip(_DISTANCES.tolist(), extents, strict=True):
        step_u, step_v = (focal * PITCH / distance for focal in image.intrinsics[:2])
        spans = (bottom - top) / step_v, (right - left) / step_u
        height, width = (_BLOCK * math.ceil((span + 2 * _MARGIN) / _BLOCK) for span in spans)
        if left >= 0 and step_u > settings.min_step and height * width < settings.max_pixels:
            levels.append(
                Level(distance, left - _MARGIN * step_u, top - _MARGIN * step_v, step_u, step_v, height, width)
            )
    return levels


def _votes(image: DepthImage, level: Level, settings: DetectorSettings, network: Network) -> Array:
    """(vote, log-odds | centre (3) | heading (3) | log of the length over the average)."""
    planes, points = level_features(image, level)
    outputs, ratios = network(planes[None])[0][0], points[..., 2] / level.distance
    is_vote = (outputs[0] > settings.vote_log_odds) & (ratios > 1 / settings.reach) & (ratios < settings.reach)
    votes = outputs[:, is_vote].T.astype(float)
    votes[:, 1:4] = points[is_vote] + OFFSET_UNIT * votes[:, 1:4]
    return np.asarray(votes)


def detect_hands(
    image: DepthImage, frame: int, settings: DetectorSettings, network: Network | None = None
) -> list[Detection]:
    """The likeliest first. Frame 0 is searched whole. Later ones take the large levels in turn, to bound the cost."""
    levels = [
        level
        for index, level in enumerate(_levels(image, settings))
        if not frame or (frame + index) % math.ceil(level.height * level.width / settings.pixels_per_frame) == 0
    ]
    network = network or shipped_network("detector")
    votes = np.concatenate([np.zeros((0, 8)), *(_votes(image, level, settings, network) for level in levels)])
    votes, detections = votes[np.argsort(-votes[:, 0])], list[Detection]()
    while len(votes) and len(detections) < settings.max_detections:
        reach = settings.merge_distance * AVERAGE_LENGTH * math.exp(votes[0, 7])
        is_same = np.linalg.norm(votes[:, 1:4] - votes[0, 1:4], axis=1) < reach
        mean = np.average(votes[is_same], axis=0, weights=1 / (1 + np.exp(-votes[is_same, 0])))
        best = np.r_[votes[is_same, 0], [settings.vote_log_odds] * settings.scored_votes][: settings.scored_votes]
        detections.append(Detection(mean[1:4], mean[4:7], AVERAGE_LENGTH * math.exp(mean[7]), float(best.mean())))
        votes = votes[~is_same]
    return sorted(detections, key=lambda each: -each.log_odds)
