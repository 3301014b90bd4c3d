"""What a study is made of, and running its jobs, locally or on a Dask cluster."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple

from handfit.core.errors import HandfitError
from handfit.core.executors import JobDiedError, results_of
from handfit.core.files import atomic_file, writing
from handfit.core.progress import Progress

Measures = dict[str, Any]  # by name: a number, or a mapping from the points of a curve to numbers


class Job(NamedTuple):
    """A pure function of one argument, whose `repr` identifies it."""

    method: str
    condition: str
    repeat: str  # the fold or the run
    function: Callable[[Any], Measures]
    argument: Any


class Value(NamedTuple):
    method: str
    condition: str
    repeat: str
    measure: str
    at: str  # the point of a curve, or empty
    value: float


class Plot(NamedTuple):
    """A curve runs along its own points. The others run along the conditions."""

    kind: Literal["bars", "lines", "curve"]
    measure: str
    across: str


class Claim(NamedTuple):
    """A paper's finding, as one mean that is under `factor` times another.

    Each is of a method in a condition. An empty condition stands for that of each fold.
    """

    text: str
    measure: str
    lower: tuple[str, str]
    higher: tuple[str, str]
    factor: float = 1.0


class Study(NamedTuple):
    title: str
    method: str  # what is done, in a few sentences
    jobs: list[Job]
    plots: list[Plot]
    published_as: str = ""  # what the paper says of its own result
    published: dict[str, dict[str, float]] | None = None  # its figures, by method and condition
    claims: Sequence[Claim] = ()


@dataclass(frozen=True)
class Budget:
    name: str
    folds: int  # of a 2020 study
    samples: int | None  # for each of the paper's networks; None is its 70 epochs
    default_samples: int
    width: float
    subjects: int  # simulated ones
    take_samples: int
    crowd: int  # other simulated hands, which the default network also learns from
    runs: int  # of a 2015 study
    frames: int
    seed: int = 0
    device: str = "cpu"
    data: Path | None = None  # a data set to use in place of simulated subjects

    def __post_init__(self) -> None:
        for name, most in {"folds": 500, "runs": 1000, "frames": 100_000, "default_samples": 10**10}.items():
            if not 1 <= getattr(self, name) <= most:
                raise HandfitError(f"{name} is from 1 to {most:,}, not {getattr(self, name):,}.")


BUDGETS = {
    "quick": Budget("quick", 2, 3000, 100_000, width=0.25, subjects=4, take_samples=200, crowd=300, runs=2, frames=100),
    "medium": Budget(
        "medium", 4, 1_000_000, 4_000_000, width=0.5, subjects=12, take_samples=862, crowd=8000, runs=7, frames=1400
    ),
    "full": Budget(
        "full", 12, None, 40_000_000, width=1.0, subjects=12, take_samples=862, crowd=60_000, runs=42, frames=1400
    ),
}


def _file_name(job: Job) -> str:
    """Another version's figures would not be comparable, so the version is part of the name."""
    # As format version 1 spells it, which is without the defaults of later fields.
    argument = repr(job.argument).replace("=StudyData(", "=Source(")
    argument = re.sub(r", (inputs=\(\)|response='linear'|hum_ff=0\.0\b)", "", argument)
    key = f"{version('handfit')} {job.function.__name__} {argument}"
    return f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"


def _stored(path: Path) -> Measures | None:
    with suppress(OSError, ValueError, KeyError):
        stored = json.loads(path.read_text(encoding="utf-8"))
        return stored["measures"] if stored["format_version"] == 1 else None
    return None


def run_jobs(jobs: Sequence[Job], folder: Path, cluster: str | None, progress: Progress) -> list[Value]:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / _file_name(job) for job in jobs]
    results = {path: _stored(path) for path in paths}
    waiting = {path: job for path, job in zip(paths, jobs, strict=True) if results[path] is None}
    calls, deaths = {path: partial(job.function, job.argument) for path, job in waiting.items()}, []
    with closing(results_of(calls, cluster)) as finished:
        for done, (path, result) in enumerate(finished, len(results) - len(waiting) + 1):
            if isinstance(result, JobDiedError):
                deaths.append(f"({', '.join(filter(None, waiting[path][:3]))}): {result}")
                continue
            results[path] = result
            with atomic_file(path) as draft:
                draft.write_text(json.dumps({"format_version": 1, "measures": result}), encoding="utf-8")
            progress("Studying", done, len(results))
    if deaths:
        raise HandfitError(
            f"{len(deaths)} of {len(results)} jobs did not finish. The first {deaths[0]} "
            "The others are kept, and the same command resumes."
        )
    return [
        Value(job.method, job.condition, job.repeat, measure, str(at), float(value))
        for job, path in zip(jobs, paths, strict=True)
        for measure, values in (results[path] or {}).items()
        for at, value in (values.items() if isinstance(values, dict) else [("", values)])
    ]
