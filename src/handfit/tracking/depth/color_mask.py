"""The keypoint network's masks, refined by the hand's colour.

Depth blurs a hand into what it holds or lies on, and a stereo matcher fattens it. Colour has the true edge.
"""

import math
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, kernel
from handfit.geometry.cones import f32
from handfit.geometry.vectors import clamped
from handfit.hand.pose import JOINT_COUNT, WRIST
from handfit.tracking.color.registration import Registration
from handfit.tracking.color.settings import SkinSettings
from handfit.tracking.color.skin import BIN_COUNT, UNKNOWN, color_bins, learned, skin_log_odds
from handfit.tracking.color.view import SQUARE, ColorImage, picture_on
from handfit.tracking.depth.crop import MASK_STRIDE
from handfit.tracking.depth.keypoint_network import Keypoints

NO_COLORS = np.zeros((2, BIN_COUNT), np.float32)


class _Crop(NamedTuple):
    """Each is (size, size) over the keypoint network's patch."""

    depth: Array
    hand: Array  # the network's log-odds
    obstacle: Array
    joint_depth: Array  # of the nearest keypoint, or zero beyond its reach and along the arm


@kernel
def _upsampled(mask: Array) -> Array:
    size, last = MASK_STRIDE * len(mask), len(mask) - 1
    result = np.empty((size, size), np.float32)
    for i in range(size):
        top, bottom = mask[i // 2], mask[min((i + 1) // 2, last)]
        for j in range(size):
            left, right = j // 2, min((j + 1) // 2, last)
            result[i, j] = f32(0.25) * (top[left] + top[right] + bottom[left] + bottom[right])
    return result


@kernel
def _joint_depths(pixels: Array, depths: Array, size: int, reach: float) -> Array:
    result, nearest = np.zeros((size, size), np.float32), np.full((size, size), reach * reach, np.float32)
    for joint in range(JOINT_COUNT):
        u, v, depth = f32(pixels[joint, 0]), f32(pixels[joint, 1]), f32(depths[joint])
        for i in range(max(int(v - reach), 0), min(int(v + reach) + 1, size, int(pixels[WRIST, 1]) - 2)):
            for j in range(size):
                squared = (f32(i) - v) ** 2 + (f32(j) - u) ** 2
                result[i, j] = depth if squared < nearest[i, j] else result[i, j]
                nearest[i, j] = squared if squared < nearest[i, j] else nearest[i, j]
    return result


@kernel
def _without_parallax(bins: Array, crop: _Crop, baseline: Array, distance: float, shift: tuple[int, int]) -> Array:
    """The colour of what each pixel shows or, if that lies behind the hand, of where the hand would be.

    `bins` lie on the plane at `distance`. `baseline` (2,) is the colour camera's place times the focal length.
    """
    result, size = np.full(bins.shape, UNKNOWN, np.int32), len(bins)
    for i, j in np.ndindex(bins.shape):
        own, farthest = float(crop.depth[i, j]), crop.joint_depth[i, j] + 0.01
        if crop.joint_depth[i, j] > 0.0:
            parallax = 1 / distance - 1 / (own if 0.0 < own < farthest else farthest)
            v = math.floor(i + shift[0] + parallax * baseline[1] + 0.5)
            u = math.floor(j + shift[1] + parallax * baseline[0] + 0.5)
            result[i, j] = bins[v, u] if 0 <= v < size and 0 <= u < size else UNKNOWN
    return result


@kernel
def _labels(crop: _Crop, sure: float) -> Array:
    """0 for the hand and 1 for its surroundings, away from the edge between them."""
    labels, mask = np.full(crop.hand.shape, UNKNOWN, np.int8), crop.hand
    for i in range(1, len(mask) - 1):
        for j in range(1, len(mask) - 1):
            around = mask[i - 1, j], mask[i + 1, j], mask[i, j - 1], mask[i, j + 1]
            if crop.joint_depth[i, j] > 0.0:
                labels[i, j] = 0 if min(around) > sure else 1 if max(around) < -sure else UNKNOWN
    return labels


@kernel
def _best_shift(skin: Array, crop: _Crop, settings: SkinSettings) -> tuple[tuple[int, int], float]:
    """The shift (down, across) at which the colours agree best with the mask, and that agreement, from 0.5 to 1."""
    size, most = len(skin), settings.max_shift
    inside = ((crop.hand > 0.0) & (crop.joint_depth > 0.0)).astype(np.float32)
    outside = (crop.joint_depth > 0.0).astype(np.float32) - inside
    weights = (inside / (inside.sum() + f32(1)) - outside / (outside.sum() + f32(1))).ravel()
    margin, is_skin = most * (size + 1), (skin > 0.0).astype(np.float32).ravel()
    best, shift, agreement, middle = -1.0, (0, 0), 0.0, weights[margin : size * size - margin]
    for down, across in np.ndindex(2 * most + 1, 2 * most + 1):
        total, moved = f32(0), is_skin[down * size + across :]
        for k in range(len(middle)):
            total += middle[k] * moved[k]
        score = total / 2 - settings.shift_cost * math.hypot(down - most, across - most)
        if score > best:
            best, shift, agreement = score, (down - most, across - most), 0.5 + total / 2
    return shift, agreement


@kernel
def _refined(skin: Array, crop: _Crop, settings: SkinSettings) -> tuple[Array, Array, Array]:
    """The two masks, and where colour shows the background."""
    hand, obstacle, is_background = crop.hand.copy(), crop.obstacle.copy(), np.zeros(skin.shape, np.bool_)
    least, most = settings.mask_log_odds
    for i, j in np.ndindex(skin.shape):
        if crop.joint_depth[i, j] > 0.0 and skin[i, j] != 0.0:
            hand[i, j] = clamped(float(hand[i, j]), least, most) + settings.gain * skin[i, j]
            could_hide = 0.0 < crop.depth[i, j] < crop.joint_depth[i, j]
            is_background[i, j] = hand[i, j] < 0.0 and skin[i, j] < 0.0 and not could_hide
            obstacle[i, j] = min(obstacle[i, j], -hand[i, j])
    return hand[::MASK_STRIDE, ::MASK_STRIDE].copy(), obstacle[::MASK_STRIDE, ::MASK_STRIDE].copy(), is_background


def with_color_mask(
    keypoints: Keypoints,
    image: ColorImage,
    registration: Registration,
    colors: Array,
    learns: bool,
    settings: SkinSettings,
) -> tuple[Keypoints, Array]:
    """`colors` holds the histograms of the hand and of its surroundings. They are returned too."""
    view, depth = keypoints.crop, keypoints.patch.depth
    lens = view.intrinsics(size := len(depth))
    reach = keypoints.scale * settings.reach * lens.fx / view.distance
    joint_depth = _joint_depths(lens.project(keypoints.joints), keypoints.joints[:, 2].copy(), size, reach)
    crop = _Crop(depth, _upsampled(keypoints.mask), _upsampled(keypoints.obstacle_mask), joint_depth)
    square = view.half_size * SQUARE @ view.crop_from_camera[:2] + view.distance * view.crop_from_camera[2]
    plane = color_bins(picture_on(image, registration.moved(image, square, 1), size))
    baseline = lens.fx * view.crop_from_camera[:2] @ image.color_from_world.inverse.translation
    bins, is_first = _without_parallax(plane, crop, baseline, view.distance, (0, 0)), colors is NO_COLORS
    known = learned(colors, bins, _labels(crop, settings.sure_log_odds), settings) if is_first else colors
    shift, agreement = _best_shift(skin_log_odds(known, bins, settings), crop, settings)
    if shift != (0, 0):
        bins = _without_parallax(plane, crop, baseline, view.distance, shift)
    if learns or is_first:
        colors = learned(colors, bins, _labels(crop, settings.sure_log_odds), settings)
    if agreement < settings.min_agreement:
        return keypoints, colors
    hand, obstacle, is_background = _refined(skin_log_odds(colors, bins, settings), crop, settings)
    return keypoints._replace(mask=hand, obstacle_mask=obstacle, background=is_background), colors
