"""Make the depth tracker's networks: `python -m handfit.learning.depth_models WORK_FOLDER OUTPUT_FOLDER`."""

import logging
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import typer
from torch import nn

from handfit.learning.checkpoint import Run, restore
from handfit.learning.depth_lessons import batch_of, finder_examples, finder_losses, proposer_examples, proposer_losses
from handfit.learning.depth_networks import Finder, Proposer
from handfit.learning.export import export
from handfit.learning.optimiser import Course, muon_recipe, train
from handfit.learning.shots import store_shots

_SHARD_SIZE = 2000
_BATCH_SIZE = 96


class _Recipe(NamedTuple):
    network: Callable[[], nn.Module]
    examples: Callable[..., Any]
    losses: Callable[..., Any]
    shots: int
    steps: int
    start: str | None = None  # the network that it begins as; such a one sees hands that hold a controller


_RECIPES = {
    "finder": _Recipe(Finder, finder_examples, finder_losses, 40_000, 7_000),
    "proposer": _Recipe(Proposer, proposer_examples, proposer_losses, 180_000, 20_000),
    "held-finder": _Recipe(Finder, finder_examples, finder_losses, 10_000, 1_500, "finder"),
    "held-proposer": _Recipe(Proposer, proposer_examples, proposer_losses, 44_000, 4_000, "proposer"),
}


def _hidden_weights(network: nn.Module) -> list[torch.Tensor]:
    return [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.bias is None]


def make(name: str, work: Path, output: Path, seed: int, share: float) -> None:
    recipe, is_finder = _RECIPES[name], name.endswith("finder")
    holds = recipe.start is not None
    folder = work / f"{name}-seed{seed}-share{share:g}"
    folder.mkdir(parents=True, exist_ok=True)
    shots = max(round(share * recipe.shots), 1)
    paths = [folder / f"shots-{first}.npy" for first in range(0, shots, _SHARD_SIZE)]
    seeds = [[seed, is_finder + 2 * holds, index] for index in range(len(paths))]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        list(pool.map(partial(store_shots, count=min(shots, _SHARD_SIZE), wide=is_finder, holds=holds), paths, seeds))
    shards = [np.asarray(np.load(path, mmap_mode="r")) for path in paths]

    torch.manual_seed(seed)
    network = recipe.network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    if recipe.start is not None:
        restore(
            Run(network, [], {}, []), work / f"{recipe.start}-seed{seed}-share{share:g}" / f"{recipe.start}.npz", ""
        )
    draw = partial(batch_of, recipe.examples, shards, size=_BATCH_SIZE)
    muon = muon_recipe(_hidden_weights, rate=0.006 if holds else 0.012, decay=0.02, cooling_share=0.5)
    train(network, Course(draw, recipe.losses, max(round(share * recipe.steps), 1), seed, muon), folder / f"{name}.npz")
    example = draw(np.random.default_rng(seed))[0][: 2 if is_finder else 1].contiguous()
    output.mkdir(parents=True, exist_ok=True)
    export(network, example, output / f"{name}.onnx", any_batch=is_finder)


def main(
    work: Annotated[Path, typer.Argument(help="Keeps 8 GB of renders and the checkpoints, so a run can resume.")],
    output: Annotated[Path, typer.Argument(help="Gets the four ONNX files.")],
    only: Annotated[str | None, typer.Option(help="One network. A held one needs its plain one first.")] = None,
    seed: int = 0,
    share: Annotated[float, typer.Option(min=0, help="The share of the full budget to spend.")] = 1.0,
    threads: int = 1,
) -> None:
    if only not in (None, *_RECIPES):
        raise typer.BadParameter(f"choose {', '.join(_RECIPES)}", param_hint="--only")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("handfit").setLevel(logging.INFO)
    torch.set_num_threads(threads)
    for name in [only] if only else _RECIPES:
        make(name, work, output, seed, share)


if __name__ == "__main__":
    typer.run(main)
