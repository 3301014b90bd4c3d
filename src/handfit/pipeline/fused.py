"""A depth source and a controller as one pipeline."""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.progress import Progress
from handfit.hand.state import Frame, HandState
from handfit.io.devices.live import LiveSource, Samples
from handfit.io.source import DepthSource, Source
from handfit.pipeline.color import ColorChoice
from handfit.pipeline.pipelines import Pipeline, warm_up_controller
from handfit.pipeline.summary import ControllerSummary, Summary
from handfit.tracking.capacitive.layout import Controller
from handfit.tracking.fusion.clock_offset import find_offset
from handfit.tracking.fusion.fused_tracker import FusedTracker
from handfit.tracking.fusion.latency import LATENCY_RANGE
from handfit.tracking.fusion.views import View, check_rotation_was_seen, view_of

_SILENCE = 0.1  # seconds without a sample, after which depth frames make rows of their own
_ALIGNING_SECONDS = 30.0


class _Recorded:
    """Each sample of the signals, after which `waiting` holds the depth frames up to the first that is later."""

    def __init__(self, depth: DepthSource, signals: Source, waiting: deque[tuple[float, Array]]) -> None:
        self._depth, self._signals, self._waiting = depth, signals, waiting
        self.offset = 0.0

    def __len__(self) -> int:
        return len(self._signals)

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        frames, seen_until, last = ((t + self.offset, depth) for t, depth in self._depth), -np.inf, None
        self._waiting.clear()
        for time_s, counts in self._signals:
            while seen_until < time_s and (frame := next(frames, None)) is not None:
                seen_until = frame[0]
                if last is not None or seen_until > time_s - _SILENCE:
                    self._waiting.append(frame)
                if last is not None and time_s - last > _SILENCE and last < seen_until < time_s:
                    yield seen_until, np.full_like(counts, np.nan)
            last = time_s
            yield time_s, counts


class _Live(LiveSource):
    """Both are timed by their arrival. While the controller is silent, the camera's frames set the pace."""

    def __init__(
        self, depth: LiveSource, signals: LiveSource, channels: int, waiting: deque[tuple[float, Array]]
    ) -> None:
        super().__init__(signals.backlog_limit)
        self._sources, self._silent, self._frames = (depth, signals), np.full(channels, np.nan), waiting

    def samples(self) -> Samples:
        heard = time.monotonic()
        for which, now, sample in self.merged(*self._sources):
            if which == 0:
                self._frames.append((now, sample))
            heard = time.monotonic() if which else heard
            if which or time.monotonic() - heard > _SILENCE:
                yield now, sample if which else self._silent


def known_latency(depth: DepthSource, clock_offset: float | None) -> float | None:
    """Live sources share a clock, so their offset is the camera's latency. That of recordings includes it."""
    if not isinstance(depth, LiveSource):
        return 0.0
    if clock_offset is not None and not LATENCY_RANGE[0] <= -clock_offset <= LATENCY_RANGE[1]:
        raise HandfitError(
            "Live sources share one clock, so `clock_offset=` stands for the camera's latency, which must be from "
            f"{1000 * LATENCY_RANGE[0]:g} to {1000 * LATENCY_RANGE[1]:g} ms. Leave it out to have it estimated."
        )
    return None if clock_offset is None else -clock_offset


class FusedPipeline(Pipeline[FusedTracker]):
    def __init__(
        self, depth: DepthSource, signals: Source, tracker: FusedTracker, clock_offset: float | None, color: ColorChoice
    ) -> None:
        self.color = color
        self.trackers, self._depth, self._signals = [tracker], depth, signals
        self.clock_offset = clock_offset  # seconds to add to the camera's times
        if isinstance(depth, LiveSource) and isinstance(signals, LiveSource):
            self._waiting: deque[tuple[float, Array]] = deque(maxlen=1)
            self.source = _Live(depth, signals, len(tracker.controller.names), self._waiting)
        elif isinstance(depth, LiveSource) or isinstance(signals, LiveSource):
            raise HandfitError("The camera and the controller must both be live, or both be recordings.")
        else:
            self._waiting = deque()
            self.source = _Recorded(depth, signals, self._waiting)

    @property
    def controllers(self) -> list[Controller]:
        return [self.trackers[0].controller]

    def prepare(self, progress: Progress) -> None:
        tracker = self.trackers[0]
        if not isinstance(self.source, _Recorded):
            warm_up_controller(tracker.controller_tracker)
            return
        if self.clock_offset is None:
            depth_tracker, views = tracker.depth_tracker.restarted(), list[View]()
            for index, (time_s, sample) in enumerate(self._depth):
                depth, picture = self.color.split(sample)
                views += filter(None, [view_of(depth_tracker, depth, time_s, picture)])
                progress("Aligning the clocks", index + 1, len(self._depth), depth_tracker.status)
                if views and time_s - views[0].time_s > _ALIGNING_SECONDS:
                    break
            check_rotation_was_seen(views)
            times, hands = np.array([view.time_s for view in views]), [view.hand for view in views]
            signals = ((time_s, counts[: len(tracker.controller.electrodes)]) for time_s, counts in self._signals)
            try:
                self.clock_offset = find_offset(tracker.controller, signals, times, hands)
            except HandfitError as error:
                raise HandfitError(f"{error} If both share one clock, give `clock_offset=0`.") from error
        self.source.offset = self.clock_offset

    def hands(self, sample: Array, time_s: float) -> list[HandState | None]:
        while self._waiting:
            seen_at, images = self._waiting.popleft()
            depth, picture = self.color.split(images)
            self.trackers[0].see(depth, seen_at, color=picture)
        return [self.trackers[0].update(sample, time_s)]

    def new_summary(self) -> Summary:
        return _FusedSummary(self)


class _FusedSummary(ControllerSummary):
    def __init__(self, pipeline: FusedPipeline) -> None:
        super().__init__([pipeline.trackers[0].controller_tracker], [pipeline.trackers[0].depth_tracker])
        self._pipeline, self._unplaced = pipeline, 0

    def count(self, frame: Frame) -> None:
        super().count(frame)
        self._unplaced += any(not hand.is_placed for hand in frame.hands)

    def remarks(self) -> list[str]:
        offset, remarks = self._pipeline.clock_offset, super().remarks()
        if offset is not None:
            remarks.append(f"The camera's clock is {-1000 * offset:.1f} ms ahead of the controller's.")
        elif (latency := self._pipeline.trackers[0].latency) is not None:
            remarks.append(f"The camera's frames came {1000 * latency:.0f} ms later than the controller's samples.")
        use = self._pipeline.trackers[0].depth_tracker.color_use
        remarks += self._pipeline.color.remarks([use], use.frames)
        if self._unplaced:
            remarks.append(f"{self._unplaced} frames have angles alone: the camera did not see the hand.")
        return remarks
