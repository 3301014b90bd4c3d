"""What a study is made of, and what it gives."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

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


class Study(NamedTuple):
    title: str
    method: str  # what is done, in a few sentences
    jobs: list[Job]
    plots: list[Plot]
    published: dict[str, dict[str, float]]  # by method and condition
    published_as: str = ""
