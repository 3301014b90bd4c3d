"""What the viewer keeps of each frame. Keeping it costs the tracker a few small copies, and nothing more."""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import FARTHEST, NEAREST, DepthImage, Intrinsics
from handfit.hand.pose import MIDDLE_MCP
from handfit.hand.state import Frame, HandState

_NEAR_PIXELS, _SCENE_PIXELS = 80, 60  # across the patch around a hand, and across the whole image


class Snapshot(NamedTuple):
    frame: Frame  # without its images
    patches: list[DepthImage]
    status: str
    colors: Array | None = None  # (point, 3) uint8, for the points of all the patches


def _patch(image: DepthImage, left: int, top: int, side: int, pixels: int) -> DepthImage:
    step, left, top, intrinsics = max(round(side / pixels), 1), max(left, 0), max(top, 0), image.intrinsics
    moved = Intrinsics(*((np.array(intrinsics) - [0, 0, left, top]) / step).tolist())
    return DepthImage(image.pixels[top : top + side : step, left : left + side : step].copy(), image.unit, moved)


def patches_of(image: DepthImage, hands: list[HandState]) -> list[DepthImage]:
    """Fine around each hand, which is in the camera's frame, and coarse over the scene."""
    patches = [_patch(image, 0, 0, max(image.pixels.shape), _SCENE_PIXELS)]
    for hand in hands:
        center = hand.joints[MIDDLE_MCP]
        side = math.ceil(1.5 * hand.shape.hand_length * image.intrinsics.fx / max(center[2], NEAREST))
        left, top = image.intrinsics.project(center).clip(-1e5, 1e5).astype(int) - side // 2
        patches.append(_patch(image, left, top, side, _NEAR_PIXELS))
    return patches


def points_of(patch: DepthImage) -> Array:
    meters = patch.pixels * np.float32(patch.unit)
    v, u = np.nonzero((meters > NEAREST) & (meters < FARTHEST))
    fx, fy, cx, cy = patch.intrinsics
    return np.c_[(u - cx) / fx, (v - cy) / fy, np.ones(len(u))] * meters[v, u, None]


class Timeline:
    """One thread appends and another reads. Past `limit` moments, the oldest are dropped."""

    def __init__(self, limit: int) -> None:
        self._snapshots: dict[int, Snapshot] = {}
        self._limit, self.end = limit, 0

    def append(self, snapshot: Snapshot) -> None:
        self._snapshots[self.end] = snapshot
        self.end += 1
        self._snapshots.pop(self.end - 2 * self._limit, None)  # a reader may still be on its way to the oldest

    @property
    def start(self) -> int:
        return max(self.end - self._limit, 0)

    def __getitem__(self, number: int) -> Snapshot:
        return self._snapshots[max(number, self.start)]
