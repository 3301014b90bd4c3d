"""Make the depth tracker's networks: `python -m handfit.training.depth.make_models WORK_FOLDER OUTPUT_FOLDER`."""

import logging
import os
from collections.abc import Callable
from functools import partial
from math import ceil
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
import torch
import typer
from torch import Tensor, nn

from handfit.core.compiled import Array
from handfit.training.depth.body_components import store_body_model
from handfit.training.depth.depth_networks import Detector, KeypointNetwork
from handfit.training.depth.detector_task import detector_batch, detector_losses
from handfit.training.depth.keypoint_task import keypoint_batch, keypoint_input, keypoint_losses
from handfit.training.depth.render_store import RenderStore
from handfit.training.onnx_export import export, quantize
from handfit.training.trainer import Batch, TrainingConfig, muon_config, train

Stage = Literal["bodies", "renders", "detector", "mining", "keypoints"]
_RENDERS = {"close": 320_000, "wide": 48_000, "mined": 8_000}
_DETECTOR_STEPS, _KEYPOINT_STEPS = 7_000, 44_000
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
    input_of: Callable[[Batch], Tensor]
    losses: Any
    steps: int


def _make(task: _Task, work: Path, output: Path, seed: int) -> None:
    torch.manual_seed(seed)
    device, cores = "cuda" if torch.cuda.is_available() else "cpu", os.process_cpu_count() or 1
    torch.backends.cudnn.benchmark = True
    network = task.build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    muon = muon_config(_hidden_weights, 0.011, decay=0.01, cooldown=0.8)
    config = TrainingConfig(task.draw, task.losses, task.steps, seed, muon, check_steps=2000, use_bf16=True)
    train(network, config._replace(loaders=max(cores - 1, 1), is_static=True), work / f"{task.name}.npz")
    examples, path = task.input_of(task.draw(np.random.default_rng(seed))), output / f"{task.name}.onnx"
    export(network.cpu(), examples[:1].contiguous(), path, any_size=task.name == "detector")
    quantize(path, examples[:_CALIBRATION_SIZE])


def main(
    work: Annotated[Path, typer.Argument(help="Keeps 15 GB of renders and the checkpoints, so a run can resume.")],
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
        task = _Task("detector", Detector, draw, itemgetter(0), detector_losses, ceil(scale * _DETECTOR_STEPS))
        _make(task, work, output, seed)
    if "mining" in stages:
        store.mine(output / "detector.onnx")
    if "keypoints" in stages:
        draw = partial(_keypoint_batch, store, store.open("close"), size)
        task = _Task("keypoints", KeypointNetwork, draw, keypoint_input, keypoint_losses, ceil(scale * _KEYPOINT_STEPS))
        _make(task, work, output, seed)


if __name__ == "__main__":
    typer.run(main)
