"""Colour in the tracking of one hand: when its networks run, and what has been learned from them."""

import copy
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen
from handfit.geometry.intrinsics import DepthImage
from handfit.hand.bones import hand_length_of
from handfit.hand.pose import center_of, heading_of
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.hand.state import HandState
from handfit.tracking.color.frame import ColorFrame
from handfit.tracking.color.landmarks import Landmarks, estimate_landmarks, view_around
from handfit.tracking.color.lifting import LiftedHand, lifted, stands_out
from handfit.tracking.color.palms import detect_palms
from handfit.tracking.color.registration import Registration, aligned
from handfit.tracking.color.settings import ColorSettings
from handfit.tracking.color.view import ColorImage, View
from handfit.tracking.depth.color_cue import lifted_if_unsure, with_landmarks
from handfit.tracking.depth.color_mask import NO_COLORS, with_color_mask
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.keypoint_network import Keypoints


@cache
def _worker(process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork does not inherit threads."""
    return ThreadPoolExecutor(1, "handfit-color")


@dataclass(frozen=True)
class ColorUse:
    """What a tracker has made of colour.

    Attributes:
        frames: The number of frames that came with colour.
        looks: Of those, the number in which the colour network looked for the tracked hand.
        matches: Of those, the number in which it agreed with the depth.
        damaged: The number of images that were needed and could not be decoded.
        fault: A sentence, if the colour image is out of line with the depth. Otherwise None.
    """

    frames: int = 0
    looks: int = 0
    matches: int = 0
    damaged: int = 0
    fault: str | None = None


def _landmarks_in(image: ColorImage, view: View, wider: float | None) -> Landmarks:
    """With `wider`, on the likeliest palm in so many times the view."""
    palms = detect_palms(image, view._replace(half_size=wider * view.half_size), 0.0, 1) if wider else []
    return estimate_landmarks(image, palms[0] if palms else view)


class _Look(NamedTuple):
    """A run of the landmark network on the tracked hand."""

    time_s: float
    image: ColorImage
    landmarks: Callable[[], Landmarks]  # waits for the other thread
    is_awaited: bool  # by its own frame's fit
    keypoints: Keypoints | None = None  # of that frame, to compare it with


class ColorGuide:
    """Each result is taken up in a fixed frame, so a run does not depend on the machine's speed."""

    def __init__(self, settings: ColorSettings) -> None:
        self._settings, self._registration = settings, Registration(settings.registration)
        self._kept: dict[float, Landmarks] = {}  # by time, for a second pass
        self._reset()

    def _reset(self) -> None:
        self._frame: ColorFrame | None = None
        self._frames = self._looks = self._matches = self._searches = self._damaged = 0
        self._last_search = self._last_look = -math.inf
        self.begin(None)

    def begin(self, center: Array | None) -> None:
        """A new track, which may be of another hand, starts at `center`."""
        self._look: _Look | None = None
        self._colors, self._misses, self._is_confirmed = NO_COLORS, 0, False
        self._doubted_at = center  # None once it has moved, or colour has seen it

    def copied(self, is_reset: bool = False) -> ColorGuide:
        again = copy.copy(self)
        again._kept = self._kept.copy()
        if is_reset:
            again._reset()
        return again

    @property
    def use(self) -> ColorUse:
        damaged = self._damaged + (self._frame is not None and self._frame.is_damaged)
        return ColorUse(self._frames, self._looks, self._matches, damaged, self._registration.fault)

    @property
    def _image(self) -> ColorImage | None:
        return self._frame.image if self._frame else None

    def advance(self, frame: ColorFrame | None) -> None:
        self._damaged += self._frame is not None and self._frame.is_damaged
        self._frame, self._frames = frame, self._frames + (frame is not None)

    def detections(self, depth: DepthImage, is_free: Callable[[Array, float], bool]) -> Iterator[Detection]:
        """The hands that colour finds and that the depth shows to be solid, if a search is due in this frame."""
        own = self._settings
        if not self._frame or self._frames - self._last_search < own.schedule.search_interval:
            return
        self._last_search, self._searches = self._frames, self._searches + 1
        if (image := self._image) is None:
            return
        origin = image.color_from_world.inverse.translation
        for landmarks in self._frame.hands(self._searches - 1, own):
            joints = lifted(depth, self._registration.moved(image, landmarks.rough_joints, -1), origin, own.lift)
            if (
                joints is not None
                and is_free(center_of(joints), AVERAGE_LENGTH)
                and stands_out(depth, joints, own.lift)
            ):
                # The network's relief is rough, and a crop that is too small does more harm than one that is too large.
                length = math.sqrt(AVERAGE_LENGTH * hand_length_of(joints) / own.lift.length_ratio)
                yield Detection(center_of(joints), heading_of(joints), length, 0.0, LiftedHand(landmarks, joints))

    def at_start(self, depth: DepthImage, detection: Detection, sides: list[Keypoints]) -> list[Keypoints]:
        """The keypoints of each side for a new track, with what colour adds to them."""
        own, landmarks = self._settings, detection.lifted and detection.lifted.landmarks
        # Colour may know a hand that depth has detected, and yet have missed its palm.
        if landmarks is None and self._last_search == self._frames and (image := self._image):
            joints = max(sides, key=lambda each: each.side_log_odds).in_camera
            if stands_out(depth, joints, own.lift):
                landmarks = estimate_landmarks(image, view_around(image, self._registration.moved(image, joints, 1)))
        return [
            with_landmarks(each, landmarks, own.match) for each in lifted_if_unsure(depth, detection, sides, own.match)
        ]

    def start_look(self, hand: HandState, translation: Array, time_s: float) -> None:
        """If a look is due, start the network on another thread, where `hand` is expected after `translation`."""
        if self._frame is None:
            return
        own, since = self._settings.schedule, self._frames - self._last_look
        is_unsure = np.nanmean(hand.joints_sd) > own.needed_sd * hand.shape.hand_length / AVERAGE_LENGTH
        is_awaited = (is_unsure or not self._is_confirmed) and self._misses <= own.patience
        interval = own.check_interval if self._misses <= own.patience else own.max_interval
        if since < (interval if not is_awaited else own.needed_interval if self._is_confirmed else 1):
            return
        self._finish_look()
        if (image := self._image) is None:
            return
        view = view_around(image, joints := self._registration.moved(image, hand.joints + translation, 1))
        self._last_look, kept = self._frames, self._kept.get(time_s)
        if kept and np.abs(kept.view.project(joints) - view.project(joints)).max() < own.kept_shift * view.half_size:
            self._look = _Look(time_s, image, lambda: kept, is_awaited)
            return
        if not is_awaited:  # the caller may reuse its array meanwhile
            image = image._replace(pixels=frozen(image.pixels, np.uint8))
        wider = own.wide_view if self._misses >= own.patience and (self._misses - own.patience) % 2 == 0 else None
        future = _worker(os.getpid()).submit(_landmarks_in, image, view, wider)
        self._look = _Look(time_s, image, lambda: future.result(), is_awaited)  # a bound method cannot be deep-copied

    def landmarks(self, keypoints: Keypoints) -> Landmarks | None:
        """For the fit of this frame, whose `keypoints` are ready."""
        if self._look is None or self._look.keypoints is not None:
            return None
        self._look = self._look._replace(keypoints=keypoints)
        return self._finish_look() if self._look.is_awaited else None

    def _finish_look(self) -> Landmarks | None:
        look, self._look, own = self._look, None, self._settings
        if look is None or look.keypoints is None:
            return None
        landmarks = look.landmarks()
        if len(self._kept) < own.schedule.kept:
            self._kept[look.time_s] = landmarks
        self._is_confirmed = with_landmarks(look.keypoints, landmarks, own.match).has_landmarks
        self._looks, self._matches = self._looks + 1, self._matches + self._is_confirmed
        self._misses, self._doubted_at = (0, None) if self._is_confirmed else (self._misses + 1, self._doubted_at)
        alignment = aligned(landmarks, look.keypoints.in_camera)
        is_alike = alignment.scaled_residual < own.match.gate and alignment.gap < own.match.max_shift
        if is_alike and landmarks.presence > own.match.min_presence:
            self._registration = self._registration.after(look.image, landmarks, alignment)
        return landmarks

    def segmented(self, keypoints: Keypoints) -> Keypoints:
        """With the masks refined by the hand's colour, as long as the colour network goes on confirming the hand."""
        if not self._is_confirmed or (image := self._image) is None:
            return keypoints
        own, learns = self._settings.skin, self._frames % self._settings.schedule.color_interval == 0
        keypoints, self._colors = with_color_mask(keypoints, image, self._registration, self._colors, learns, own)
        return keypoints

    def doubts(self, center: Array) -> bool:
        """Furniture can fool the depth networks. It stays where it is, and colour does not take it for a hand."""
        own = self._settings.schedule
        if self._doubted_at is not None and math.dist(center, self._doubted_at) > own.still_distance:
            self._doubted_at = None
        return self._doubted_at is not None and self._misses > own.patience and self._last_look == self._frames
