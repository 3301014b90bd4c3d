"""What one frame's landmarks add to the keypoints from depth.

Depth has the last word: landmarks count only if they match the keypoints, and never shift the whole hand.
"""

import math

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.intrinsics import DepthImage
from handfit.optim.costs.landmarks import LandmarkCost
from handfit.tracking.color.landmarks import Landmarks
from handfit.tracking.color.registration import aligned
from handfit.tracking.color.settings import MatchSettings
from handfit.tracking.depth.crop import MASK_STRIDE
from handfit.tracking.depth.detector import Detection
from handfit.tracking.depth.keypoint_network import Keypoints, estimate_keypoints


def _is_seen(keypoints: Keypoints, flesh: float) -> Array:
    """(21,) true where nothing lies before a joint but `flesh` metres of the hand."""
    size = len(keypoints.patch.depth)
    j, i = np.rint(keypoints.crop.intrinsics(size).project(keypoints.joints)).astype(int).clip(0, size - 1).T
    depths, is_free = keypoints.patch.depth[i, j], keypoints.obstacle_mask[i // MASK_STRIDE, j // MASK_STRIDE] < 0
    return np.asarray(is_free & ((depths == 0) | (keypoints.joints[:, 2] - depths < flesh)))


def with_landmarks(keypoints: Keypoints, landmarks: Landmarks | None, settings: MatchSettings) -> Keypoints:
    """`keypoints` with the landmarks' cost term and their evidence for a hand and its side, if they match."""
    if landmarks is None or landmarks.presence < settings.min_presence:
        return keypoints
    alignment, scale = aligned(landmarks, keypoints.in_camera), keypoints.scale
    gate = scale * settings.gate + settings.gate_per_error * keypoints.errors[:, 0].mean()
    if not (alignment.residual < gate and alignment.gap < settings.max_shift):
        return keypoints
    weights = _is_seen(keypoints, scale * settings.flesh) * (alignment.distance / (scale * settings.sd)) ** 2
    term = LandmarkCost(
        landmarks.view.view_from_world, landmarks.places - alignment.shift, weights, settings.loss_scale
    )
    rightness = math.log((landmarks.rightness + 1e-6) / (1 - landmarks.rightness + 1e-6))
    rightness = min(max(rightness, -settings.max_side_log_odds), settings.max_side_log_odds)
    return keypoints._replace(
        landmarks=term,
        presence_log_odds=keypoints.presence_log_odds + settings.presence_log_odds,
        side_log_odds=keypoints.side_log_odds + (rightness if keypoints.side == "right" else -rightness),
    )


def lifted_if_unsure(
    image: DepthImage, detection: Detection, sides: list[Keypoints], settings: MatchSettings
) -> list[Keypoints]:
    """For each side, its keypoints, or else the joints of a detection in colour if the keypoint network is unsure."""
    likelier = max(sides, key=lambda each: each.side_log_odds)
    is_sure = likelier.errors.mean() < settings.unsure_error and likelier.side_log_odds > settings.unsure_side_log_odds
    if is_sure or detection.lifted is None:
        return sides
    joints, again = detection.lifted.joints, [estimate_keypoints(image, detection, each.side) for each in sides]
    errors = np.tile(settings.lifted_errors, (len(joints), 1))
    return [each._replace(joints=joints @ each.crop.crop_from_camera.T, errors=errors) for each in again]
