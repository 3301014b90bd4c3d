"""A training loop that resumes after a kill."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handfit.errors import HandfitError
from handfit.learning.checkpoint import Run, restore, save
from handfit.progress import Progress, no_progress

Batch = tuple[Tensor, ...]
_log = logging.getLogger(__name__)
_WARM_UP_STEPS = 100


class Recipe(NamedTuple):
    optimisers: Callable[[Any], list[torch.optim.Optimizer]]
    pace: Callable[[int, int], float]  # the share of the full learning rate, at a step out of so many


class Course(NamedTuple):
    draw: Callable[[np.random.Generator], Batch]
    losses: Callable[[Any, Batch], dict[str, Tensor]]
    steps: int
    seed: int
    recipe: Recipe
    validate: Callable[[], float] | None = None  # the network's error; without it, the last weights are kept
    check_steps: int = 500
    may_round: bool = False  # to bfloat16, on hardware that has it
    fingerprint: str = ""  # of all else that the result depends on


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


def muon_recipe(
    hidden_weights: Callable[[Any], list[Tensor]],
    rate: float,
    decay: float,
    cooling_share: float,
    plain_rate: float = 0.002,
) -> Recipe:
    def optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
        hidden = hidden_weights(network)
        rest = [weight for weight in network.parameters() if all(weight is not other for other in hidden)]
        return [
            _Muon(hidden, rate, decay),
            torch.optim.AdamW(rest, plain_rate, (0.9, 0.98), weight_decay=0.03, fused=True),
        ]

    def pace(step: int, steps: int) -> float:
        return min(step / min(_WARM_UP_STEPS, steps / 5), 1.0, (steps + 1 - step) / (cooling_share * steps))

    return Recipe(optimisers, pace)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)


def _check(run: Run, course: Course, step: int) -> float:
    run.network.eval()
    with torch.no_grad():
        error = -step if course.validate is None else course.validate()
    run.network.train()
    if not math.isfinite(error):
        raise HandfitError("Training diverged. Check that the labels are in metres, and try another --seed.")
    if all(error < earlier for _, earlier in run.history):
        run.best.update({name: value.clone() for name, value in run.network.state_dict().items()})
    run.history.append((step, error))
    return error


def train(
    network: nn.Module, course: Course, checkpoint: Path, progress: Progress = no_progress
) -> list[tuple[int, float]]:
    """Leave the best weights in `network`, and return each check's step and error.

    Each step's batch follows from the seed and the step's number, so a resumed run is the same run.
    """
    run = Run(network.train(), course.recipe.optimisers(network), {}, [])
    device = next(network.parameters()).device
    if checkpoint.exists():
        restore(run, checkpoint, course.fingerprint)
    rounding = torch.autocast(device.type, torch.bfloat16, course.may_round and _has_bfloat16(device))
    remark = "resumed" if run.history else ""
    for step in range(run.history[-1][0] + 1 if run.history else 1, course.steps + 1):
        batch = tuple(part.to(device) for part in course.draw(np.random.default_rng([course.seed, step])))
        with rounding:
            losses = course.losses(network, batch)
        network.zero_grad()
        torch.autograd.backward(torch.stack([*losses.values()]).sum())
        for optimiser in run.optimisers:
            optimiser.param_groups[0]["lr"] = course.recipe.pace(step, course.steps) * optimiser.defaults["lr"]
            with rounding:
                optimiser.step()
        if step % course.check_steps == 0 or step == course.steps:
            error = _check(run, course, step)
            save(run, checkpoint, course.fingerprint)
            remark = "" if course.validate is None else f"validation error {error:.2f} mm"
            last = ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            _log.info("%s, step %d of %d: %s %s", checkpoint.stem, step, course.steps, last, remark)
        progress("Training", step, course.steps, remark)
    network.load_state_dict(run.best)
    network.eval()
    return run.history
