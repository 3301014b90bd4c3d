"""The training renders on disk. Every core makes shards of them, and a run that was stopped keeps those it had."""

import logging
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.training.depth.mining import mined_renders
from handfit.training.depth.renders import SIZES, View, random_renders, render_type

Renderer = Callable[[np.random.Generator, int], Array]
_log = logging.getLogger(__name__)
_SHARD_SIZE = 500


class RenderStore(NamedTuple):
    """One array for each view. After the close renders come the mined ones, and then those for the digits."""

    folder: Path
    seed: int
    close: int
    wide: int
    mined: int
    digits: int  # many of these hands lack one

    @property
    def for_digits(self) -> range:
        return range(self.close + self.mined, self.close + self.mined + self.digits)

    def open(self, view: View) -> Array:
        path, count = self.folder / f"{view}.renders", self.for_digits.stop if view == "close" else self.wide
        return np.asarray(np.memmap(path, render_type(view), "r+" if path.exists() else "w+", shape=count))

    def render(self) -> None:
        self._fill("wide", range(self.wide), partial(random_renders, view="wide"))
        self._fill("close", range(self.close), partial(random_renders, view="close"))

    def mine(self, detector: Path) -> None:
        self._fill("close", range(self.close, self.close + self.mined), partial(mined_renders, detector=detector))

    def render_digits(self) -> None:
        self._fill("close", self.for_digits, partial(random_renders, view="close", lacks_digits=True))

    def _fill(self, view: View, places: range, renderer: Renderer) -> None:
        shards = [places[start : start + _SHARD_SIZE] for start in range(0, len(places), _SHARD_SIZE)]
        distances = self.open(view)["aim"][:, 2]
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            list(pool.map(partial(self._fill_shard, view, renderer), [at for at in shards if not distances[at[-1]]]))
        _log.info("%d %s renders", len(places), view)

    def _fill_shard(self, view: View, renderer: Renderer, places: range) -> None:
        rng = np.random.default_rng([self.seed, SIZES[view], places.start])
        samples = renderer(rng, len(places))
        with (self.folder / f"{view}.renders").open("r+b") as file:
            file.seek(places.start * samples.itemsize)
            file.write(samples.data)
