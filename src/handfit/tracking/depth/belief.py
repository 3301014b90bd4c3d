"""The belief that a new track is a hand, which grows or fades over its first frames."""

import math

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import DepthImage
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.keypoint_network import augmented_presence
from handfit.tracking.depth.method import Hypothesis
from handfit.tracking.depth.settings import BeliefSettings


class Belief:
    """A still object fools the networks alike in every frame. So frames are averaged, and only a new view adds.

    Attributes:
        log_odds: That the track is a hand.
        signs: The last frame's, in the order of `BeliefSettings.weights`.
    """

    def __init__(self, detection: Detection, known_length: float | None, settings: BeliefSettings) -> None:
        """`known_length` is given if the hand has about the size of the one that is known."""
        self._settings, self._detection, self._length = settings, detection, known_length or AVERAGE_LENGTH
        self._mean, self._frames, self.log_odds = 0.0, 0, -math.inf
        self._is_seen_in_color = False
        self._views: list[Array] = []

    def _score(self, image: DepthImage, hypothesis: Hypothesis) -> float:
        own, keypoints = self._settings, hypothesis.keypoints
        length, detector = keypoints.detection.length, min(self._detection.log_odds, own.max_detector)
        others = detector, hypothesis.confidence, abs(math.log(length / self._length))
        self.signs = keypoints.presence_log_odds, *others
        if own.offset + math.sumprod(own.weights, self.signs) > own.hopeless or keypoints.has_landmarks:
            self.signs = augmented_presence(image, keypoints, math.sqrt(length * self._detection.length)), *others
        return math.sumprod(own.weights, self.signs)

    def add(self, image: DepthImage, hypothesis: Hypothesis) -> None:
        own, keypoints, score = self._settings, hypothesis.keypoints, self._score(image, hypothesis)
        self._frames += 1
        self._is_seen_in_color |= keypoints.has_landmarks and hypothesis.confidence > own.color_confidence
        self._mean += (score - self._mean) / min(self._frames, own.max_views)
        if (
            len(self._views) <= own.max_views
            and hypothesis.fit
            and (points := hypothesis.fit.measurements.points.points).size
        ):
            place = np.median(points[:3], axis=1) @ keypoints.crop.crop_from_camera
            if all(math.dist(place, view) > own.view_distance for view in self._views):
                self._views.append(place)
        self.log_odds = own.offset + self._mean + own.view_gain * max(len(self._views) - 1, 0)
        self.log_odds += own.color * self._is_seen_in_color
