"""The digit head's examples and loss. The keypoint network is fixed, so it reads each crop only once."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from handfit.core.compiled import Array
from handfit.hand.pose import THUMB_TIP
from handfit.training.depth.depth_networks import DigitHead, KeypointNetwork
from handfit.training.depth.keypoint_task import RIGHT, keypoint_batch, keypoint_input
from handfit.training.trainer import Batch

_CROPS, _CHUNK, _BATCH_SIZE = 2, 128, 128  # of each render, renders that are read together, and examples in a step


@torch.no_grad()
def digit_examples(rng: np.random.Generator, renders: Array, network: KeypointNetwork) -> Batch:
    """The head's two inputs for some crops of each render, and which digits are there."""
    parts = []
    for start in [*range(0, len(renders), _CHUNK)] * _CROPS:
        own = np.array(renders[start : start + _CHUNK])
        # A tracker centres its crop on a whole skeleton, so the centre must not give a missing digit away.
        own["aim"][own["shows_hand"]] = own["center"][own["shows_hand"]]
        _, joints, _, kind = batch = keypoint_batch(rng, own, np.arange(len(own)))
        inputs = DigitHead.inputs(network.votes(keypoint_input(batch)))
        parts.append([part[kind == RIGHT] for part in (*inputs, joints[:, THUMB_TIP::4, 0].isfinite().float())])
    return tuple(map(torch.cat, zip(*parts, strict=True)))


def digit_batch(examples: Batch, rng: np.random.Generator) -> Batch:
    chosen = rng.integers(len(examples[0]), size=_BATCH_SIZE)
    return tuple(part[chosen] for part in examples)


def digit_losses(head: DigitHead, batch: Batch) -> dict[str, Tensor]:
    *inputs, has_digits = batch
    return {"digits": functional.binary_cross_entropy_with_logits(head(*inputs), has_digits)}
