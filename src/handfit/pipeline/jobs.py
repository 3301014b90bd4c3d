"""A source with the trackers that follow it: one for each hand."""

from collections.abc import Iterator, Sequence
from typing import Protocol, Self

from handfit.compiled import Array
from handfit.controller.tracker import ControllerTracker
from handfit.depth.camera import Camera
from handfit.depth.tracker import DepthTracker
from handfit.frames import Frame
from handfit.hand.profile import Profile
from handfit.hand.state import HandState
from handfit.pipeline.summary import ControllerSummary, DepthSummary, Summary


class Source(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[float, Array]]: ...


class DepthSource(Source, Protocol):
    camera: Camera


class Tracker(Protocol):
    status: str

    @property
    def profile(self) -> Profile | None: ...

    def update(self, sample: Array, time_s: float | None = None, /) -> HandState | None: ...

    def restarted(self) -> Self: ...


class Job(Protocol):
    space: str
    source: Source

    @property
    def trackers(self) -> Sequence[Tracker]: ...

    def hands(self, sample: Array, time_s: float) -> Sequence[HandState | None]:
        """One for each tracker."""

    def frame(self, index: int, time_s: float, hands: tuple[HandState, ...], sample: Array) -> Frame: ...

    def restart(self) -> None: ...

    def new_summary(self) -> Summary: ...


class DepthJob:
    space = "camera"

    def __init__(self, source: DepthSource, trackers: list[DepthTracker]) -> None:
        self.source: Source = source
        self.trackers, self.camera, self.mirrored = trackers, source.camera, trackers[0].mirrored

    def hands(self, sample: Array, time_s: float) -> list[HandState | None]:
        return [tracker.update(sample, time_s) for tracker in self.trackers]

    def frame(self, index: int, time_s: float, hands: tuple[HandState, ...], sample: Array) -> Frame:
        return Frame(index, time_s, hands, depth=sample)

    def restart(self) -> None:
        self.trackers = [tracker.restarted() for tracker in self.trackers]

    def new_summary(self) -> Summary:
        return DepthSummary(self.camera, self.trackers)


class ControllerJob:
    space = "controller"

    def __init__(self, source: Source, trackers: list[ControllerTracker]) -> None:
        """With two trackers, a sample has a row of counts for each."""
        self.source, self.trackers = source, trackers

    def hands(self, sample: Array, time_s: float) -> list[HandState | None]:
        rows = sample.reshape(len(self.trackers), -1)
        return [tracker.update(counts, time_s) for tracker, counts in zip(self.trackers, rows, strict=True)]

    def frame(self, index: int, time_s: float, hands: tuple[HandState, ...], sample: Array) -> Frame:
        return Frame(index, time_s, hands, counts=sample)

    def restart(self) -> None:
        self.trackers = [tracker.restarted() for tracker in self.trackers]

    def new_summary(self) -> Summary:
        return ControllerSummary(self.trackers)
