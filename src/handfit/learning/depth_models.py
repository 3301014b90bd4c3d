"""Make the depth tracker's networks: `python -m handfit.learning.depth_models WORK_FOLDER OUTPUT_FOLDER`."""

import logging
import math
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np
import torch
import typer
from torch import nn

from handfit.compiled import Array
from handfit.learning.checkpoint import Run, restore
from handfit.learning.depth_lessons import batch_of, finder_examples, finder_losses, proposer_examples, proposer_losses
from handfit.learning.depth_networks import Finder, Proposer
from handfit.learning.export import export, quantise
from handfit.learning.optimiser import Course, muon_recipe, train
from handfit.learning.shots import Theme, store_shots

_SHARD_SIZE = 2000
_BATCH_SIZE = 96


class _Role(NamedTuple):
    network: Callable[[], nn.Module]
    examples: Callable[..., Any]
    losses: Callable[..., Any]


class _Stage(NamedTuple):
    role: _Role
    theme: Theme
    shots: int
    steps: int
    rate: float
    start: str | None = None  # the stage whose weights it begins with


_FINDER = _Role(Finder, finder_examples, finder_losses)
_PROPOSER = _Role(Proposer, proposer_examples, proposer_losses)
_DEEP_PROPOSER = _PROPOSER._replace(network=partial(Proposer, is_deep=True))
_STAGES = {
    "plain-finder": _Stage(_FINDER, "plain", 40_000, 7_000, 0.012),
    "finder": _Stage(_FINDER, "hard", 40_000, 7_000, 0.008, "plain-finder"),
    "held-finder": _Stage(_FINDER, "held", 10_000, 1_500, 0.006, "plain-finder"),
    "plain-proposer": _Stage(_PROPOSER, "plain", 180_000, 20_000, 0.012),
    "hard-proposer": _Stage(_PROPOSER, "hard", 220_000, 27_000, 0.008, "plain-proposer"),
    "proposer": _Stage(_DEEP_PROPOSER, "hard", 220_000, 17_000, 0.006, "hard-proposer"),
    "held-proposer": _Stage(_PROPOSER, "held", 44_000, 5_000, 0.006, "hard-proposer"),
}
_SHIPPED = _STAGES.keys() - {stage.start for stage in _STAGES.values()}


def _hidden_weights(network: nn.Module) -> list[torch.Tensor]:
    return [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.bias is None]


def _shards(stage: _Stage, folder: Path, seed: int, share: float) -> list[Array]:
    wide, shots = stage.role is _FINDER, max(round(share * stage.shots), 1)
    seeds = [[seed, wide + 2 * get_args(Theme).index(stage.theme), n] for n in range(math.ceil(shots / _SHARD_SIZE))]
    paths = [folder / f"shots-{stream}-{number}.npy" for _, stream, number in seeds]
    store = partial(store_shots, count=min(shots, _SHARD_SIZE), wide=wide, theme=stage.theme)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(store, paths, seeds))
    return [np.asarray(np.load(path, mmap_mode="r")) for path in paths]


def make(name: str, work: Path, output: Path, seed: int, share: float) -> None:
    stage, folder = _STAGES[name], work / f"seed{seed}-share{share:g}"
    folder.mkdir(parents=True, exist_ok=True)
    draw = partial(batch_of, stage.role.examples, _shards(stage, folder, seed, share), size=_BATCH_SIZE)
    torch.manual_seed(seed)
    network = stage.role.network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if stage.start is not None:
        restore(Run(network, [], {}, []), folder / f"{stage.start}.npz", "")
    muon = muon_recipe(_hidden_weights, stage.rate, decay=0.02, cooling_share=0.5)
    steps = round(share * stage.steps)
    course = Course(draw, stage.role.losses, max(steps, 1), seed, muon, may_round=stage.theme != "plain")
    train(network, course, folder / f"{name}.npz")
    if name not in _SHIPPED:
        return
    examples, path = draw(np.random.default_rng(seed))[0], output / f"{name}.onnx"
    output.mkdir(parents=True, exist_ok=True)
    if stage.role is _FINDER:
        export(network, examples[:2].contiguous(), path, any_batch=True)
    else:
        export(network, examples[:1].contiguous(), path)
        quantise(path, examples)


def main(
    work: Annotated[Path, typer.Argument(help="Keeps 16 GB of renders and the checkpoints, so a run can resume.")],
    output: Annotated[Path, typer.Argument(help="Gets the four ONNX files.")],
    only: Annotated[str | None, typer.Option(help="One stage. Those that it starts from must be done.")] = None,
    seed: int = 0,
    share: Annotated[float, typer.Option(min=0, help="The share of the full budget to spend.")] = 1.0,
    threads: int = 1,
) -> None:
    if only not in (None, *_STAGES):
        raise typer.BadParameter(f"choose {', '.join(_STAGES)}", param_hint="--only")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("handfit").setLevel(logging.INFO)
    torch.set_num_threads(threads)
    for name in [only] if only else _STAGES:
        make(name, work, output, seed, share)


if __name__ == "__main__":
    typer.run(main)
