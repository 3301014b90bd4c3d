"""A training loop that resumes after a kill."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handfit.io.atomic import replacing

Batch = tuple[Tensor, ...]
_log = logging.getLogger(__name__)
_WARM_UP_STEPS = 100
_COOLING_SHARE = 0.5
_CHECKPOINT_STEPS = 500


class Course(NamedTuple):
    draw: Callable[[np.random.Generator], Batch]
    losses: Callable[[Any, Batch], dict[str, Tensor]]
    steps: int
    seed: int


class _Muon(torch.optim.Optimizer):
    """Momentum with each layer's update orthogonalised (Jordan and others, 2024).

    PyTorch's own takes no convolutions and computes in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: list[Tensor], rate: float, decay: float) -> None:
        super().__init__(weights, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.05)
            update = weight.grad.lerp(momentum, 0.95).reshape(len(weight), -1)
            is_tall = update.shape[0] > update.shape[1]
            update = (update.T if is_tall else update) / (update.norm() + 1e-9)
            for _ in range(5):
                gram = update @ update.T
                update = 3.4445 * update + (-4.775 * gram + 2.0315 * gram @ gram) @ update
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_((update.T if is_tall else update).reshape(weight.shape), alpha=group["lr"])


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    hidden: list[Tensor] = [
        layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.bias is None
    ]
    rest = [weight for weight in network.parameters() if all(weight is not other for other in hidden)]
    return [_Muon(hidden, 0.012, 0.02), torch.optim.AdamW(rest, 0.002, (0.9, 0.98), weight_decay=0.03, fused=True)]


def train(network: nn.Module, course: Course, checkpoint: Path) -> None:
    """Each step's batch follows from the seed and the step's number, so a resumed run is the same run."""
    optimisers = _optimisers(network)
    rates = [optimiser.defaults["lr"] for optimiser in optimisers]
    parts: list[Any] = [network, *optimisers]
    done = 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    network.train()
    recent: list[list[float]] = []
    for step in range(done + 1, course.steps + 1):
        pace = min(step / _WARM_UP_STEPS, 1.0, (course.steps + 1 - step) / (_COOLING_SHARE * course.steps))
        losses = course.losses(network, course.draw(np.random.default_rng([course.seed, step])))
        network.zero_grad()
        torch.autograd.backward(torch.stack([*losses.values()]).sum())
        for optimiser, rate in zip(optimisers, rates, strict=True):
            optimiser.param_groups[0]["lr"] = pace * rate
            optimiser.step()
        recent.append([loss.item() for loss in losses.values()])
        if step % _CHECKPOINT_STEPS == 0 or step == course.steps:
            with replacing(checkpoint) as draft:
                torch.save([step, *(part.state_dict() for part in parts)], draft)
            means = ", ".join(f"{name} {mean:.3f}" for name, mean in zip(losses, np.mean(recent, 0), strict=True))
            _log.info("%s, step %d of %d: %s", checkpoint.stem, step, course.steps, means)
            recent.clear()
    network.eval()
