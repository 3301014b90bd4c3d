"""The keypoint network. It sees one crop and no earlier frame, so it can correct a fit that has gone wrong."""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.core.inference import shipped_network
from handfit.geometry.intrinsics import DepthImage, pixel_of
from handfit.geometry.vectors import row
from handfit.hand.pose import Side
from handfit.hand.shape import AVERAGE_LENGTH
from handfit.optim.costs.landmarks import NO_LANDMARKS, LandmarkCost
from handfit.tracking.depth.crop import (
    KEYPOINT_CROP_SIZE,
    KEYPOINT_HALF_SIZE,
    Crop,
    Patch,
    crop_around,
    cut,
    features,
)
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.settings import DepthSettings, KeypointSettings

# The shift across and down in hand lengths, the tangent of the turn, and the factor of the size.
_AUGMENTATIONS = (0.05, 0, 0.55, 1.08), (-0.05, 0, -0.55, 1.08), (0, 0.05, -0.3, 0.92), (0, -0.05, 0.3, 0.92)
_NOWHERE = np.zeros((KEYPOINT_CROP_SIZE, KEYPOINT_CROP_SIZE), bool)


@kernel
def _fraction_in_view(image: DepthImage, points: Array) -> float:
    height, width = image.pixels.shape
    count = 0
    for index in range(len(points)):
        u, v = pixel_of(image.intrinsics, row(points, index))
        count += 0 < u < width and 0 < v < height
    return count / len(points)


class Keypoints(NamedTuple):
    """The network's output for one crop."""

    side: Side
    crop: Crop
    patch: Patch
    joints: Array  # (21, 3) in the crop's frame, where the hand is a right one
    errors: Array  # (21, across the view | along it): expected absolute error in metres
    mask: Array  # log-odds that every other pixel of the patch is on the hand
    obstacle_mask: Array  # likewise, that it is on anything else: an object, the arm or the other hand
    digits: Array  # (5,) log-odds that each digit is there, hidden or not
    presence_log_odds: float  # that this is a hand
    side_log_odds: float  # that it is of `side` and not of the other
    landmarks: LandmarkCost = NO_LANDMARKS  # from colour
    background: Array = _NOWHERE  # true where colour shows that the patch has neither the hand nor what could hide it

    @property
    def has_landmarks(self) -> bool:
        return self.landmarks is not NO_LANDMARKS

    @property
    def in_camera(self) -> Array:
        """The joints (21, 3) in the depth camera's frame."""
        return self.joints @ self.crop.crop_from_camera

    @property
    def scale(self) -> float:
        """The size that the hand was cropped for, against the average."""
        return self.crop.half_size / (KEYPOINT_HALF_SIZE * AVERAGE_LENGTH)

    @property
    def presence(self) -> float:
        return 1 / (1 + math.exp(-max(self.presence_log_odds, -50)))

    def is_within(self, image: DepthImage, settings: KeypointSettings) -> bool:
        """A hand that the image's edge cuts looks smaller than it is."""
        return _fraction_in_view(image, self.in_camera) > settings.min_in_view

    @property
    def detection(self) -> Detection:
        return Detection.of(self.in_camera)


def estimate_keypoints(image: DepthImage, around: Detection, side: Side) -> Keypoints:
    crop = crop_around(around.center, around.heading, KEYPOINT_HALF_SIZE * around.length, side)
    patch = cut(image, crop, KEYPOINT_CROP_SIZE)
    joints, errors, masks, kind, digits = shipped_network("keypoints")(features(patch.depth, crop)[None])
    same_side, other_side, nothing = kind[0].tolist()
    joints, errors = crop.local(joints[0].astype(float)), errors[0].astype(float) * crop.half_size
    presence, side_log_odds = max(same_side, other_side) - nothing, same_side - other_side
    return Keypoints(side, crop, patch, joints, errors, masks[0, 0], masks[0, 1], digits[0], presence, side_log_odds)


def augmented_presence(image: DepthImage, keypoints: Keypoints, length: float) -> float:
    """The log-odds of a hand, averaged over crops that are shifted, turned and resized about one for `length`.

    Clutter that fools the network in one crop seldom does in all.
    """
    found, (right, down, forward) = keypoints.detection, keypoints.crop.crop_from_camera
    sideways, total = np.cross(forward, found.heading), 0.0
    for x, y, turn, growth in _AUGMENTATIONS:
        center, heading = found.center + found.length * (x * right + y * down), found.heading + turn * sideways
        around = Detection(center, heading, length * growth)
        total += estimate_keypoints(image, around, keypoints.side).presence_log_odds
    return total / len(_AUGMENTATIONS)


def estimate_centered(
    image: DepthImage, around: Detection, side: Side, settings: DepthSettings
) -> tuple[Detection, Keypoints]:
    """If the hand is far from `around`, crop again where it is. Also returns the place of the crop that was used."""
    keypoints = estimate_keypoints(image, around, side)
    found, own = keypoints.detection, settings.keypoints
    is_far = math.dist(found.center, around.center) > own.recrop_distance * around.length
    if is_far or found.heading @ around.heading < own.recrop_cosine:
        around = found._replace(length=around.length)
        keypoints = estimate_keypoints(image, around, side)
    return around, keypoints
