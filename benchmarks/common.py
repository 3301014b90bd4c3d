"""What the benchmarks share. Import it first: it keeps every library on one thread."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from handfit import Camera, Frame
from handfit.compiled import Array
from handfit.pipeline.jobs import DepthSource

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))  # for the reference likelihood and the container writers


class InMemory(list[tuple[float, Array]]):
    def __init__(self, camera: Camera, frames: Iterable[tuple[float, Array]]) -> None:
        super().__init__(frames)
        self.camera = camera

    @classmethod
    def of(cls, source: DepthSource) -> "InMemory":
        return cls(source.camera, source)


def labelled_recordings(data: Path) -> list[tuple[Path, Path]]:
    """Each `depth/NAME` that has a `labels/NAME.csv`."""
    return [(data / "depth" / labels.stem, labels) for labels in sorted((data / "labels").glob("*.csv"))]


def joints_in(frames: Iterable[Frame]) -> Array:
    return np.array([frame.hands[0].joints if frame.hands else np.full((21, 3), np.nan) for frame in frames])


def pin_to_one_core() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one `handfit` command."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "handfit", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert process.stderr is not None
    said = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said)
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def print_row(cells: Sequence[object], is_header: bool = False) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
    if is_header:
        print("|---" * len(cells) + "|")
