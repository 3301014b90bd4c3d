"""Make the depth tracker's networks: `python -m handfit.training.depth.make_models WORK_FOLDER OUTPUT_FOLDER`."""

import logging
import os
from collections.abc import Callable
from functools import partial
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
import torch
import typer
from torch import Tensor, nn

from handfit.core.compiled import Array
from handfit.training.depth.body_components import store_body_model
from handfit.training.depth.depth_networks import Detector, DigitHead, KeypointNetwork, KeypointsWithDigits
from handfit.training.depth.detector_task import detector_batch, detector_losses
from handfit.training.depth.digit_task import digit_batch, digit_examples, digit_losses
from handfit.training.depth.keypoint_task import keypoint_batch, keypoint_input, keypoint_losses
from handfit.training.depth.render_store import RenderStore
from handfit.training.onnx_export import export, quantize
from handfit.training.trainer import Batch, OptimizerConfig, TrainingConfig, muon_config, train

Stage = Literal["bodies", "renders", "detector", "mining", "keypoints", "digits"]
_RENDERS = {"close": 320_000, "wide": 48_000, "mined": 8_000, "digits": 48_000}
_DETECTOR_STEPS, _KEYPOINT_STEPS, _DIGIT_STEPS = 7_000, 44_000, 4_000
_BATCH_SIZE = 1024
_MINED_FRACTION = 0.04  # of a batch
_CALIBRATION_SIZE = 256  # examples from which the 8-bit network takes its ranges


def _keypoint_batch(store: RenderStore, close: Array, size: int, rng: np.random.Generator) -> Batch:
    mined = round(_MINED_FRACTION * size)
    chosen = np.r_[rng.integers(store.close, size=size - mined), store.close + rng.integers(store.mined, size=mined)]
    return keypoint_batch(rng, close, chosen)


def _detector_batch(store: RenderStore, views: list[Array], size: int, rng: np.random.Generator) -> Batch:
    """Close renders add the sensors' finer faults."""
    chosen = rng.integers(store.close, size=size // 10), rng.integers(store.wide, size=size // 2 - size // 10)
    return detector_batch(rng, *zip(views, chosen, strict=True))


def _hidden_weights(network: nn.Module) -> list[Tensor]:
    layers = (layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear))
    return [layer.weight for layer in layers if layer.bias is None]


class _Task(NamedTuple):
    name: str
    build: Callable[[], nn.Module]
    draw: Callable[[np.random.Generator], Batch]
    losses: Any
    steps: int


def _trained(task: _Task, work: Path, seed: int) -> Any:
    """A network whose checkpoint is complete is only loaded."""
    torch.manual_seed(seed)
    device, cores = "cuda" if torch.cuda.is_available() else "cpu", os.process_cpu_count() or 1
    torch.backends.cudnn.benchmark = True
    network = task.build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    muon = muon_config(_hidden_weights, 0.011, decay=0.01, cooldown=0.8)
    config = TrainingConfig(task.draw, task.losses, task.steps, seed, muon, check_steps=2000, use_bf16=True)
    train(network, config._replace(loaders=max(cores - 1, 1), is_static=True), work / f"{task.name}.npz")
    return network.cpu()


def _ship(network: nn.Module, examples: Tensor, path: Path) -> None:
    export(network, examples[:1].contiguous(), path, any_size=isinstance(network, Detector))
    quantize(path, examples[:_CALIBRATION_SIZE])


def _with_digits(network: KeypointNetwork, renders: Array, steps: int, work: Path, seed: int) -> nn.Module:
    """It is small, so it trains on the CPU."""

    def optimizers(head: nn.Module) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(head.parameters(), 0.002, weight_decay=0.2, fused=True)]

    torch.manual_seed(seed)
    head, draw = DigitHead(), partial(digit_batch, digit_examples(np.random.default_rng(seed), renders, network))
    adam = OptimizerConfig(optimizers, lambda step, steps: min(step / 50, 1 - (step - 1) / steps))
    train(head, TrainingConfig(draw, digit_losses, steps, seed, adam, check_steps=steps), work / "digits.npz")
    return KeypointsWithDigits(network, head)


def main(
    work: Annotated[Path, typer.Argument(help="Keeps 16 GB of renders and the checkpoints, so a run can resume.")],
    output: Annotated[Path, typer.Argument(help="Gets bodies.npz, detector.onnx and keypoints.onnx.")],
    only: Annotated[list[str] | None, typer.Option(help=f"Stages, of {', '.join(get_args(Stage))}.")] = None,
    seed: int = 0,
    fraction: Annotated[float, typer.Option(min=0, max=1, help="The fraction of the full budget to spend.")] = 1.0,
) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("handfit").setLevel(logging.INFO)
    stages, work = only or get_args(Stage), work / f"seed{seed}-fraction{fraction:g}"
    if unknown := set(stages) - set(get_args(Stage)):
        raise typer.BadParameter(f"There is no stage {unknown.pop()}.")
    for folder in (work, output):
        folder.mkdir(parents=True, exist_ok=True)
    scale = fraction**0.5  # of the batches, the steps and the renders alike
    store = RenderStore(work, seed, **{kind: max(round(scale * count), 2) for kind, count in _RENDERS.items()})
    size = max(round(scale * _BATCH_SIZE), 20)
    if "bodies" in stages:
        store_body_model(output / "bodies.npz", seed)
    if "renders" in stages:
        store.render()
    if "detector" in stages:
        draw = partial(_detector_batch, store, [store.open("close"), store.open("wide")], size)
        task = _Task("detector", Detector, draw, detector_losses, ceil(scale * _DETECTOR_STEPS))
        _ship(_trained(task, work, seed), draw(np.random.default_rng(seed))[0], output / "detector.onnx")
    if "mining" in stages:
        store.mine(output / "detector.onnx")
    if {"keypoints", "digits"} & set(stages):
        draw = partial(_keypoint_batch, store, store.open("close"), size)
        task = _Task("keypoints", KeypointNetwork, draw, keypoint_losses, ceil(scale * _KEYPOINT_STEPS))
        network = _trained(task, work, seed)
    if "digits" in stages:
        store.render_digits()
        renders = store.open("close")[store.for_digits.start :]
        network = _with_digits(network, renders, ceil(scale * _DIGIT_STEPS), work, seed)
        examples = keypoint_batch(np.random.default_rng(seed), renders, np.arange(_CALIBRATION_SIZE) % len(renders))
        _ship(network, keypoint_input(examples), output / "keypoints.onnx")


if __name__ == "__main__":
    typer.run(main)
