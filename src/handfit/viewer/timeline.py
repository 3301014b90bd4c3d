"""What the viewer keeps of each frame: a recording's on disk, whatever its length, and a live run's latest."""

import math
import os
import pickle
import tempfile
import threading
import weakref
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import NEAREST, DepthImage
from handfit.hand.pose import ANGLE_COUNT, MIDDLE_MCP, MOVED_JOINTS, SIDES, Side
from handfit.hand.state import Frame, HandState

_NEAR_PIXELS, _SCENE_PIXELS = 80, 60  # across the patch around a hand, and across the whole image
UNSURE = 0.5  # confidence
# What is plotted of a frame, for each of SIDES. NaN where there is no hand.
_ROW = np.dtype(
    [
        ("index", "i8"),
        ("time_s", "f8"),
        ("confidence", "f4", 2),
        *((name, "f4", (2, ANGLE_COUNT)) for name in ("degrees", "sds")),
    ]
)


class Snapshot(NamedTuple):
    frame: Frame  # without its images
    patches: list[DepthImage]
    status: str
    colors: Array | None = None  # (point, 3) uint8, for the points of all the patches


def poses_of(frame: Frame) -> Frame:
    """Without the images, and without what only a smoother needs."""
    hands = (
        replace(hand, uncertainty=(own := hand.uncertainty) and own._replace(information=None)).with_joints(hand.joints)
        for hand in frame.hands
    )
    return replace(frame, hands=tuple(hands), depth=None, picture=None)


def patches_of(image: DepthImage, hands: list[HandState]) -> list[DepthImage]:
    """Fine around each hand, which is in the camera's frame, and coarse over the scene."""
    patches = [image.window(0, 0, None, max(round(max(image.pixels.shape) / _SCENE_PIXELS), 1))]
    for hand in hands:
        center = hand.joints[MIDDLE_MCP]
        side = math.ceil(1.5 * hand.shape.hand_length * image.intrinsics.fx / max(center[2], NEAREST))
        left, top = (image.intrinsics.project(center) - side // 2).clip(0, 1e5).astype(int).tolist()
        patches.append(image.window(left, top, side, max(round(side / _NEAR_PIXELS), 1)))
    return patches


class Timeline:
    """Any thread may read it. Frames are numbered as in `Playback`. One that is gone gives the oldest."""

    def __init__(self, limit: int | None) -> None:
        self._limit, self._lock, self._end = limit, threading.Lock(), 0
        self._rows, self._stored = np.zeros(limit or 256, _ROW), dict[int, Snapshot | int]()
        self.sides: list[Side] = []  # that have appeared
        if limit is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def append(self, snapshot: Snapshot) -> None:
        frame = snapshot.frame
        row = np.array((frame.index, frame.time_s, np.nan, np.nan, np.nan), _ROW)
        for hand in frame.hands:
            slot = SIDES.index(hand.side)
            row["confidence"][slot], row["degrees"][slot] = hand.confidence, np.degrees(hand.pose.angles)
            row["degrees"][slot][hand.is_missing[MOVED_JOINTS]] = np.nan
            row["sds"][slot] = np.degrees(hand.uncertainty.angles) if hand.uncertainty else np.nan
        with self._lock:
            if self._limit is None:
                self._rows = self._rows if self._end < len(self._rows) else np.concatenate([self._rows, self._rows])
                self._stored[self._end] = self._file.seek(0, os.SEEK_END)
                pickle.dump(snapshot, self._file)
            else:
                self._stored[self._end] = snapshot
                self._stored.pop(self._end - self._limit, None)
            self._rows[self._end % len(self._rows)], self._end = row, self._end + 1
            self.sides = [
                side for side in SIDES if side in self.sides or any(hand.side == side for hand in frame.hands)
            ]

    def __getitem__(self, number: int) -> Snapshot:
        with self._lock:
            stored = self._stored[max(number, self._end - len(self._stored))]
            if isinstance(stored, Snapshot):
                return stored
            self._file.seek(stored)
            snapshot: Snapshot = pickle.load(self._file)
            return snapshot

    def column(self, name: str, start: int, end: int) -> Array:
        """`index`, `time_s`, `confidence`, `degrees` or `sds` of the frames from `start` up to `end`."""
        with self._lock:
            return self._rows[name][np.arange(start, end).clip(min=self._end - len(self._stored)) % len(self._rows)]


def severities(confidences: Array) -> Array:
    """For each frame, 0 if the hand is tracked, 1 if it is unsure, and 2 if it is lost, which a NaN marks."""
    return np.where(np.isnan(confidences), 2, confidences < UNSURE)


def next_problem(confidences: Array, after: int, step: int) -> int | None:
    """Where the next stretch of lost or unsure frames begins, going the way of `step`, which is 1 or -1."""
    kinds = severities(confidences)
    starts = np.flatnonzero((kinds > 0) & (np.diff(kinds, prepend=0) != 0))
    return next(iter(starts[step * starts > step * after][::step].tolist()), None)
