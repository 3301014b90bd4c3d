"""The detector, which tells a hand from its surroundings, and the keypoint network, which places its joints."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from handfit.hand.pose import JOINT_COUNT
from handfit.tracking.depth.crop import FEATURE_COUNT, KEYPOINT_CROP_SIZE, MASK_STRIDE

_GRID = KEYPOINT_CROP_SIZE // 8
_MASK_BLOCK = KEYPOINT_CROP_SIZE // MASK_STRIDE // _GRID
_MAPS = [JOINT_COUNT, 3 * JOINT_COUNT, 2 * _MASK_BLOCK**2]
_HEADS = [3, 5, JOINT_COUNT, 2 * JOINT_COUNT]


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, planes: Tensor) -> Tensor:
        change: Tensor = super().forward(planes)  # type: ignore[no-untyped-call]
        return planes + change


def _stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(_convolution(inputs, outputs, 2), _Residual(_convolution(outputs, outputs)))


def _bottleneck(first: nn.Module, last: nn.Module, norm: nn.BatchNorm1d | nn.BatchNorm2d) -> nn.Module:
    nn.init.zeros_(norm.weight)  # it starts as the identity, so depth does not slow the first steps
    return _Residual(first, last, norm)


def _block(channels: int, inner: int) -> nn.Module:
    last = nn.Conv2d(inner, channels, 1, bias=False)
    return _bottleneck(_convolution(channels, inner), last, nn.BatchNorm2d(channels))


class Detector(nn.Module):
    """To (batch, 8, rows, columns) for each cell of 4 pixels.

    The log-odds of a hand, the offset to its centre (3), its heading (3), and the log of its length over the average.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_convolution(4, 32, 4, 4), _Residual(_convolution(32, 32)))
        self.middle = _stage(32, 64)
        self.coarse = nn.Sequential(_stage(64, 96), _convolution(96, 4 * 64, size=1), nn.PixelShuffle(2))
        self.middle_up = nn.Sequential(
            _Residual(_convolution(64, 64)), _convolution(64, 4 * 32, size=1), nn.PixelShuffle(2)
        )
        last = nn.Conv2d(48, 8, 1)
        self.head = nn.Sequential(_convolution(32, 48, size=1), last)
        assert last.bias is not None
        nn.init.constant_(last.bias[:1], -4.0)  # few cells lie on a hand

    def forward(self, planes: Tensor) -> Tensor:
        fine = self.fine(planes)
        middle = self.middle(fine)
        outputs: Tensor = self.head(fine + self.middle_up(middle + self.coarse(middle)))
        return outputs


class Votes(NamedTuple):
    """Each cell of a coarse grid says where every joint is; the joint is the weighted mean of these votes."""

    log_weights: Tensor  # (batch, joint, cell)
    positions: Tensor  # (batch, joint, 3, cell)
    joints: Tensor  # (batch, joint, 3)
    log_errors: Tensor  # (batch, joint, across the view | along it): the expected absolute error
    masks: Tensor  # (batch, on the hand | on anything else, size, size) log-odds of each pixel
    kind: Tensor  # (batch, 3) logits: a right hand, a left hand, no hand
    digits: Tensor  # (batch, 5) log-odds that each digit is there, hidden or not
    cell_features: Tensor  # (batch, 96, cell)
    whole_features: Tensor  # (batch, 384)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.joints, self.log_errors.exp(), self.masks, functional.log_softmax(self.kind, -1), self.digits


class KeypointNetwork(nn.Module):
    cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_convolution(FEATURE_COUNT, 32, 4, 4), _stage(32, 48), _block(48, 64))
        self.middle = nn.Sequential(_stage(48, 96), _block(96, 144))
        self.coarse = nn.Sequential(_convolution(96, 112, 2), nn.Flatten(), _dense(112 * 9, 384))
        deeper = _bottleneck(_dense(384, 512), nn.Linear(512, 384, bias=False), nn.BatchNorm1d(384))
        self.mix = nn.Sequential(_Residual(_dense(384, 384)), deeper)
        self.spread = nn.Linear(384, 32 * 36)
        joined = _convolution(96 + 32, 96, size=1)
        self.middle_up = nn.Sequential(joined, _Residual(_convolution(96, 96)), _block(96, 144))
        self.unfold = nn.Sequential(_convolution(96, 4 * 48, size=1), nn.PixelShuffle(2))
        self.fine_up = nn.Sequential(_Residual(_convolution(48, 48)), _block(48, 64))
        self.vote = nn.Sequential(_convolution(48, 96, size=1), nn.Conv2d(96, sum(_MAPS), 1))
        self.head = nn.Linear(384, sum(_HEADS))
        self.error_head = nn.Linear(3, 2)
        steps = (torch.arange(_GRID) + 0.5) * 2 / _GRID - 1
        rows, columns = torch.meshgrid(steps, steps, indexing="ij")
        self.register_buffer("cells", torch.stack([columns, rows, 0 * rows]).flatten(1))

    def votes(self, planes: Tensor) -> Votes:
        fine = self.fine(planes)
        middle = self.middle(fine)
        whole = self.mix(self.coarse(middle))
        spread = self.spread(whole).unflatten(1, (6, 6, 32)).permute(0, 3, 1, 2)
        middle = self.middle_up(torch.cat([middle, spread], 1))
        features = self.vote[0](self.fine_up(fine + self.unfold(middle)))
        maps = self.vote[1](features).contiguous().float()
        weights, offsets, masks = maps.split(_MAPS, 1)
        kind, digits, depths, log_errors = self.head(whole).float().split(_HEADS, 1)

        log_weights = functional.log_softmax(weights.flatten(2), -1)
        fractions = log_weights.exp()[:, :, None]
        positions = self.cells + 0.15 * offsets.flatten(2).unflatten(1, (JOINT_COUNT, 3))
        joints = (fractions * positions).sum(-1)
        # Cells that disagree are the best sign of an uncertain joint.
        disagreement = (fractions * (positions - joints[..., None]).abs()).sum(-1).detach()
        from_votes = self.error_head((disagreement + 0.005).log() + 3)
        log_errors = 0.3 * log_errors.unflatten(1, (JOINT_COUNT, 2)) + from_votes - 3
        joints = joints + functional.pad(0.1 * depths[..., None], (2, 0))
        masks = functional.pixel_shuffle(masks, _MASK_BLOCK)
        return Votes(log_weights, positions, joints, log_errors, masks, kind, digits, features.flatten(2), whole)

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        return self.votes(planes).outputs


class DigitHead(nn.Module):
    """The log-odds (batch, 5) that each digit is there. It sees more such hands than the keypoint network did."""

    def __init__(self) -> None:
        super().__init__()
        whole = 384 + 5 * JOINT_COUNT
        self.whole = nn.Sequential(nn.BatchNorm1d(whole), nn.Dropout(0.3), nn.Linear(whole, 128))
        self.norm = nn.BatchNorm1d(20 * 96)
        self.own = nn.Sequential(nn.Dropout(0.15), nn.Linear(4 * 96, 128))
        self.names = nn.Parameter(torch.zeros(5, 128))
        self.others = nn.Sequential(nn.Dropout(0.2), nn.Linear(5 * 128, 5 * 64), nn.ReLU())
        self.answer = nn.Linear(128 + 64, 1)

    @staticmethod
    def inputs(votes: Votes) -> tuple[Tensor, Tensor]:
        """The features under each joint of the digits, and those of the whole hand."""
        under = votes.log_weights[:, 1:].exp() @ votes.cell_features.mT
        whole = votes.whole_features, votes.joints.flatten(1), votes.log_errors.flatten(1)
        return under.flatten(1), torch.cat(whole, 1)

    def forward(self, under: Tensor, whole: Tensor) -> Tensor:
        own = self.own(self.norm(under).reshape(-1, 4 * 96)).reshape(-1, 5, 128)
        own = (own + self.whole(whole)[:, None] + self.names).relu()
        log_odds: Tensor = self.answer(torch.cat([own, self.others(own.flatten(1)).reshape(-1, 5, 64)], 2))
        return log_odds[..., 0]


class KeypointsWithDigits(nn.Module):
    """What is shipped: the keypoint network, with the head's answer on the digits in place of its own."""

    def __init__(self, keypoints: KeypointNetwork, head: DigitHead) -> None:
        super().__init__()
        self.keypoints, self.head = keypoints, head

    def forward(self, planes: Tensor) -> tuple[Tensor, ...]:
        votes = self.keypoints.votes(planes)
        return votes._replace(digits=self.head(*DigitHead.inputs(votes))).outputs
