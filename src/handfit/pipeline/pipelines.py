"""A source with the trackers that follow it: one for each hand."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from handfit.core.compiled import Array
from handfit.core.progress import Progress
from handfit.hand.pose import SIDES
from handfit.hand.state import Frame, HandState, Space
from handfit.io.devices.live import LiveSource
from handfit.io.source import Source
from handfit.pipeline.color import ColorChoice
from handfit.pipeline.summary import ControllerSummary, DepthSummary, Summary
from handfit.simulate.depth.warm_up import warm_up_frame
from handfit.tracking.base import Tracker
from handfit.tracking.capacitive.controller_tracker import ControllerTracker
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.depth.depth_tracker import DepthTracker
from handfit.tracking.smoothing import Smoother


class Pipeline[Kind: Tracker](ABC):
    space: Space = "camera"

    def __init__(self, source: Source, trackers: Sequence[Kind]) -> None:
        self.source, self.trackers = source, trackers

    @abstractmethod
    def hands(self, sample: Array, time_s: float) -> Sequence[HandState | None]:
        """One for each tracker."""

    @abstractmethod
    def prepare(self, progress: Progress) -> None:
        """A live pipeline compiles and loads all that it needs here, so as not to stall when the hand appears."""

    @abstractmethod
    def new_summary(self) -> Summary: ...

    @property
    def controllers(self) -> list[Controller]:
        """Those whose signals are read."""
        return []

    def frame(self, index: int, time_s: float, hands: tuple[HandState, ...], sample: Array) -> Frame:
        count = len(self.controllers[0].electrodes)
        counts = np.array([row[:count] for row in sample]) if len(self.trackers) > 1 else sample[:count]
        return Frame(index, time_s, hands, counts=counts)

    def restart(self) -> None:
        self.trackers = [tracker.restarted() for tracker in self.trackers]


def _warm_up_outputs(hand: HandState) -> None:
    smoother = Smoother()
    for time_s in (0.0, 0.01):
        smoother((hand,), time_s)[0].openxr_joints  # noqa: B018


def warm_up_controller(like: ControllerTracker) -> None:
    controller, model = like.controller, like.model
    touch = 2 * model.card.least_level * (np.arange(len(controller.electrodes)) <= len(controller.electrodes) // 3)
    if hand := ControllerTracker(controller, model=model).update(controller.counts_for(touch)):
        _warm_up_outputs(hand)


class DepthPipeline(Pipeline[DepthTracker]):
    def __init__(self, source: Source, trackers: Sequence[DepthTracker], color: ColorChoice) -> None:
        super().__init__(source, trackers)
        self._color = color

    def hands(self, sample: Array, time_s: float) -> list[HandState | None]:
        depth, picture = self._color.split(sample)
        return DepthTracker.update_together(self.trackers, depth, time_s, color=picture)

    def prepare(self, progress: Progress) -> None:
        for side in SIDES if isinstance(self.source, LiveSource) else ():
            depth, tracker = warm_up_frame(self.trackers[0].camera, side), self.trackers[0].restarted()
            lens = tracker.camera.color or tracker.camera
            color = (
                np.zeros((lens.height, lens.width, 3), np.uint8) if getattr(self.source, "uses_color", False) else None
            )
            for _ in range(3):
                if hand := tracker.update(depth, color=color):
                    _warm_up_outputs(hand)

    def frame(self, index: int, time_s: float, hands: tuple[HandState, ...], sample: Array) -> Frame:
        depth, picture = self._color.split(sample)
        return Frame(index, time_s, hands, depth, picture=picture)

    def new_summary(self) -> Summary:
        return DepthSummary(self.trackers, self._color)


class ControllerPipeline(Pipeline[ControllerTracker]):
    """With two trackers, a sample has a row of counts for each."""

    space = "controller"

    @property
    def controllers(self) -> list[Controller]:
        return [tracker.controller for tracker in self.trackers]

    def hands(self, sample: Array, time_s: float) -> list[HandState | None]:
        rows = sample if len(self.trackers) > 1 else [sample]
        return [tracker.update(counts, time_s) for tracker, counts in zip(self.trackers, rows, strict=True)]

    def prepare(self, progress: Progress) -> None:
        if isinstance(self.source, LiveSource):
            warm_up_controller(self.trackers[0])

    def new_summary(self) -> Summary:
        return ControllerSummary(self.trackers)
