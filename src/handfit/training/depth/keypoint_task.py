"""The keypoint network's examples and losses."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from handfit.core.compiled import Array, kernel
from handfit.geometry.transform import view_axes
from handfit.geometry.vectors import length, row, scaled, transformed
from handfit.hand.pose import THUMB_TIP, heading_of
from handfit.tracking.depth.crop import (
    FEATURE_COUNT,
    KEYPOINT_CROP_SIZE,
    KEYPOINT_HALF_SIZE,
    MASK_STRIDE,
    OUTSIDE,
    Crop,
    cut,
    features,
)
from handfit.training.depth.depth_networks import KeypointNetwork
from handfit.training.depth.renders import LABEL_MASK, Label, cut_off
from handfit.training.trainer import Batch, empty_part

RIGHT, _LEFT, _NOTHING = range(3)
_VOTE_RADIUS = 1.5 / 12  # the reach, in half sizes, of the cells that should vote for a joint
_LEVELS = 85  # for each unit of a feature, from -1 to 2: a batch is in bytes, as the 8-bit network's input is
_MASK_SIZE = KEYPOINT_CROP_SIZE // MASK_STRIDE
# The SDs of a crop's centre (hand lengths), heading and log size: from a tracked hand, a detection, and a poor one.
_LOOSENESS = np.array([[0.045, 0.17, 0.055], [0.1, 0.4, 0.13], [0.12, 0.9, 0.15]])[:, [0, 0, 0, 1, 1, 1, 2]]


@kernel
def _fill(rng: np.random.Generator, renders: Array, chosen: Array, views: Array, batch: tuple[Array, ...]) -> None:
    """`views` is (crop, centre (3) up (3) half size, mirror). The joints of `batch` turn into the network's form."""
    planes, joints, masks = batch
    for index in range(len(chosen)):
        image, view = cut_off(rng, renders[chosen[index]]), views[index]
        crop = Crop(view_axes(view[:3], view[3:6], view[7]), length(row(views, index)), view[6])
        for joint in range(joints.shape[1]):
            x, y, z = transformed(crop.crop_from_camera, row(joints[index], joint))
            joints[index, joint] = scaled(
                (x * crop.distance / z, y * crop.distance / z, z - crop.distance), 1 / view[6]
            )
        patch, pixels = cut(image, crop, KEYPOINT_CROP_SIZE), image.pixels.reshape(-1)
        values, levels = features(patch.depth, crop).reshape(-1), planes[index].reshape(-1)
        for at in range(len(values)):
            levels[at] = np.int32(values[at] * np.float32(_LEVELS) + np.float32(_LEVELS + 0.5))
        for i, j in np.ndindex(_MASK_SIZE, _MASK_SIZE):
            source = patch.source[MASK_STRIDE * i, MASK_STRIDE * j]
            label = 0 if source == OUTSIDE else pixels[source] & LABEL_MASK
            masks[index, 0, i, j], masks[index, 1, i, j] = label == Label.HAND.value, label > Label.HAND.value


def keypoint_batch(rng: np.random.Generator, renders: Array, chosen: Array) -> Batch:
    """One crop of each chosen render, about as far off as a tracker's are. Some are mirrored, to show a left hand."""
    count, own, shows_hand = len(chosen), renders["joints"][chosen, 0], renders["shows_hand"][chosen]
    errors = _LOOSENESS[rng.choice(3, count, p=[0.74, 0.21, 0.05])] * rng.standard_normal((count, 7)).clip(-2.5, 2.5)
    lengths, is_mirrored = renders["hand_length"][chosen], rng.random(count) < 0.1
    headings = rng.standard_normal((count, 3))
    headings[shows_hand] = heading_of(np.nan_to_num(own[shows_hand]))
    centers = renders["aim"][chosen] + lengths[:, None] * errors[:, :3]
    half_sizes = KEYPOINT_HALF_SIZE * lengths * np.exp(errors[:, 6])
    views = np.c_[centers, headings + errors[:, 3:6], half_sizes, np.where(is_mirrored, -1, 1)]
    planes = empty_part(torch.uint8, count, FEATURE_COUNT, KEYPOINT_CROP_SIZE, KEYPOINT_CROP_SIZE)
    masks = empty_part(torch.uint8, count, 2, _MASK_SIZE, _MASK_SIZE)
    _fill(rng, renders, chosen, views, (planes.numpy(), own, masks.numpy()))
    kinds = np.where(shows_hand, np.where(is_mirrored, _LEFT, RIGHT), _NOTHING)
    return planes, torch.from_numpy(own), masks, torch.from_numpy(kinds)


def keypoint_input(batch: Batch) -> Tensor:
    return batch[0].contiguous(memory_format=torch.channels_last) / _LEVELS - 1


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    return (values * chosen).sum() / chosen.sum().clamp(min=1)


def keypoint_losses(network: KeypointNetwork, batch: Batch) -> dict[str, Tensor]:
    _, joints, masks, kind = batch
    votes, exists, is_right = network.votes(keypoint_input(batch)), joints[..., 0].isfinite(), kind == RIGHT
    known, joints = exists & is_right[:, None], joints.nan_to_num().clamp(-2, 2)
    misses = votes.joints - joints
    errors = torch.stack([misses[..., :2].abs().mean(-1), misses[..., 2].abs()], -1).detach()
    squared_reach = ((network.cells[:2] - joints[:, :, :2, None]) ** 2).sum(2)
    nearby = functional.softmax(-squared_reach.clamp(max=0.6) / (2 * _VOTE_RADIUS**2), -1)
    local_misses = (nearby * (votes.positions - joints[..., None]).abs().mean(2)).sum(-1)
    heat_misses = (nearby * ((nearby + 1e-9).log() - votes.log_weights)).sum(-1)
    mask_misses = functional.binary_cross_entropy_with_logits(votes.masks, masks.float(), reduction="none").mean((2, 3))
    has_digits = exists[:, THUMB_TIP::4].float()
    digit_misses = functional.binary_cross_entropy_with_logits(votes.digits, has_digits, reduction="none")
    return {
        "joints": 10 * _mean_where(misses.norm(dim=-1), known),
        "votes": _mean_where(3 * local_misses + 0.15 * heat_misses, known),
        "uncertainty": 0.1 * _mean_where((errors * (-votes.log_errors).exp() + votes.log_errors + 3).mean(-1), known),
        "masks": _mean_where(2.5 * mask_misses[:, 0] + 0.7 * mask_misses[:, 1], kind != _LEFT),
        "kind": 0.35 * functional.cross_entropy(votes.kind, kind),
        "digits": 0.5 * _mean_where(digit_misses.mean(-1), is_right),
    }
