"""From a data set to a controller's model."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import check_writable
from handfit.core.progress import Progress, no_progress
from handfit.hand.shape import SHAPE_SIZE
from handfit.io.storage.dataset import Dataset, Take
from handfit.tracking.capacitive.conditioning import MOST_PLANES, Conditioner
from handfit.tracking.capacitive.estimators import total_signal
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.capacitive.model import CARD_KEY, Architecture, ControllerModel, ModelCard
from handfit.tracking.capacitive.representation import baseline_of
from handfit.training.capacitive.controller_tasks import DefaultTask, PaperTask, Task, mean_joints, reference_weights
from handfit.training.capacitive.default_network import SHAPE_UNITS
from handfit.training.onnx_export import export, load_weights
from handfit.training.results import TrainingResult
from handfit.training.trainer import TrainingConfig, stored_shape, train

_CHECKS = 21
_SHORTEST_UNCHECKED, _LONGEST_UNCHECKED = 50, 2000  # steps
_VALIDATION_TAKES, _VALIDATION_SAMPLES = 200, 48
_SURVEYED_TAKES = 2000


@dataclass(frozen=True)
class Plan:
    architecture: Architecture = "default"
    width: float = 1.0
    samples: int | None = None  # to show the network in all; by default the architecture's usual number
    seed: int = 0
    device: str = "cpu"
    start: Path | None = None  # an earlier model to take the weights from


class Fitted(NamedTuple):
    task: Task
    network: nn.Module
    history: list[tuple[int, float]]  # the step and the validation error of each check


def _split(takes: Sequence[Take], needs_open: bool) -> tuple[list[Take], list[Take]]:
    training = [take for take in takes if not take.is_held_out]
    validation = [take for take in takes if take.is_held_out and (take.starts_open or not needs_open)]
    if not training or not validation:
        raise HandfitError(f"The data set has no takes for {'validation' if training else 'training'}. Add more.")
    return training, validation[:: len(validation) // _VALIDATION_TAKES + 1]


def spread_samples(take: Take, most: int = _VALIDATION_SAMPLES) -> Array:
    return np.unique(np.linspace(0, len(take.times) - 1, most).astype(int))


def weighted_error_mm(
    takes: Sequence[Take], predict: Callable[[Take, Array], Array], most: int = _VALIDATION_SAMPLES
) -> float:
    total = weight = 0.0
    for take in takes:
        samples = spread_samples(take, most)
        weights = take.weights[samples, 1:].astype(float)
        total += (np.linalg.norm(predict(take, samples) - take.joints[samples, 1:], axis=-1) * weights).sum()
        weight += weights.sum()
    return float(1000 * total / weight)


def _card(dataset: Dataset, plan: Plan, task: Task, errors_mm: tuple[float, float], shape_errors: Array) -> ModelCard:
    takes = dataset.takes[:: len(dataset.takes) // _SURVEYED_TAKES + 1]
    conditioner = Conditioner(dataset.controller)
    samples = (counts for take in takes for counts in take.counts[spread_samples(take)[::4]])
    levels = [conditioner.level(counts.astype(float)) for counts in samples]
    baselines = (baseline_of(take.times, take.counts) for take in takes if take.starts_open)
    return ModelCard(
        architecture=plan.architecture,
        width=plan.width,
        controller=dataset.controller,
        is_simulated=dataset.is_simulated,
        least_level=0.5 * np.percentile(levels, 1),
        most_open_total=1.3 * np.percentile([total_signal(dataset.controller, b) for b in baselines] or [0], 95),
        error_mm=errors_mm[0],
        constant_error_mm=errors_mm[1],
        reference=task.reference if isinstance(task, DefaultTask) else None,
        shape_errors=shape_errors.tolist(),
    )


def _checked_device(plan: Plan) -> torch.device:
    if plan.device == "cuda" and not torch.cuda.is_available():
        raise HandfitError("PyTorch finds no CUDA GPU. Install its CUDA build and a driver, or use `backend='cpu'`.")
    return torch.device(plan.device)


def _fingerprint(dataset: Dataset, plan: Plan) -> str:
    digest = hashlib.sha256(repr((plan, dataset.controller.identity)).encode())
    for take in dataset.takes:
        digest.update(take.counts[::16].tobytes() + take.joints[::16].tobytes())
    return digest.hexdigest()


def _start_from(network: nn.Module, plan: Plan, path: Path) -> None:
    card = ControllerModel.load(path).card
    if (card.architecture, card.width) != (plan.architecture, plan.width):
        raise HandfitError(f"{path} is the {card.architecture} network at width {card.width:g}. Train one like it.")
    load_weights(network, path)


def _reference(controller: Controller, takes: Sequence[Take], plan: Plan, checkpoint: Path) -> list[float] | None:
    """Earlier weights keep the inputs that they were trained on."""
    if (
        plan.start is not None
        and (card := ControllerModel.load(plan.start).card).controller.identity == controller.identity
    ):
        return card.reference
    width = stored_shape(checkpoint, "entry.weight")[1:]
    if width == ((MOST_PLANES - 1) * len(controller.electrodes) + 1 + SHAPE_SIZE,):
        return None
    return reference_weights(controller, takes)


def fit_network(
    dataset: Dataset,
    plan: Plan,
    checkpoint: Path,
    progress: Progress = no_progress,
    weights: dict[str, Tensor] | None = None,
) -> Fitted:
    """The network that does best on the held-out takes. It starts from `weights`, the plan's model, or nothing."""
    device, is_default = _checked_device(plan), plan.architecture == "default"
    training, validation = _split(dataset.takes, needs_open=not is_default)
    layout = dataset.controller
    task: Task = (
        DefaultTask(layout, training, _reference(layout, training, plan, checkpoint))
        if is_default
        else PaperTask(layout, training, plan.architecture, device)
    )
    torch.manual_seed(plan.seed)
    network = task.network(plan.width)
    if weights is not None:
        network.load_state_dict(weights)
    elif plan.start is not None:
        _start_from(network, plan, plan.start)
    steps = max((plan.samples or task.usual_samples) // task.batch_size, 1)
    config = TrainingConfig(task.draw, task.losses, steps, plan.seed, task.optimizer_config(), use_bf16=True)._replace(
        validate=lambda: weighted_error_mm(validation, lambda take, at: task.predict(network, take, at).joints),
        check_steps=min(max(-(-steps // _CHECKS), min(steps // 2 + 1, _SHORTEST_UNCHECKED)), _LONGEST_UNCHECKED),
        fingerprint=_fingerprint(dataset, plan),
        is_static=is_default,
    )
    return Fitted(task, network, train(network.to(device), config, checkpoint, progress))


def train_controller(dataset: Dataset, output: Path, plan: Plan, progress: Progress = no_progress) -> TrainingResult:
    """Write a model. A killed run resumes from a checkpoint beside `output`."""
    check_writable(output)
    checkpoint = output.with_name(f"{output.name}.checkpoint.npz")
    task, network, history = fit_network(dataset, plan, checkpoint, progress)
    training, validation = _split(dataset.takes, needs_open=plan.architecture != "default")
    with torch.no_grad():
        shapes = [task.predict(network, take, spread_samples(take)).shape for take in validation]
    pairs = zip(shapes, validation, strict=True)
    misses = [SHAPE_UNITS if shape is None else shape - take.shape for shape, take in pairs]
    shape_errors = np.maximum(np.sqrt(np.mean(np.square(misses), axis=0)), 0.1 * SHAPE_UNITS)
    constant = mean_joints(training)[1:]
    errors_mm = min(error for _, error in history), weighted_error_mm(validation, lambda *_: constant)
    card = _card(dataset, plan, task, errors_mm, shape_errors)
    export(network.cpu(), task.example(), output, metadata={CARD_KEY: card.model_dump_json(exclude_none=True)})
    checkpoint.unlink()
    shown = [(step * task.batch_size, error) for step, error in history]
    return TrainingResult(card, errors_mm[1], shown)
