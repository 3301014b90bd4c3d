"""One run of a pipeline: its passes, its smoothing and its frame."""

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from handfit.analysis.poses import Poses
from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.progress import Progress, no_progress
from handfit.geometry.transform import RigidTransform
from handfit.hand.profile import Profile
from handfit.hand.state import Frame, HandState, Space
from handfit.io.devices.live import LiveSource
from handfit.io.iterables import IterableSource
from handfit.io.source import Source
from handfit.pipeline.backward import Tracked, tracked_backward
from handfit.pipeline.pipelines import Pipeline
from handfit.tracking.smoothing import filtered

# A shape changes little after this many frames of a hand, so a long recording is not tracked twice throughout.
LEARNING_FRAMES = 1800
Smoothing = Literal["offline", "live"]


class Run(Iterator[Frame]):
    """What `track` returns: an iterator over a source's frames, which can be read once.

    Attributes:
        summary: What has been found so far.
        space: The frame that the hands are in.
        is_live: The source is a device, and not a recording.
        progress: Set it to a function that is to be called at each frame.
    """

    def __init__(
        self,
        pipeline: Pipeline[Any],
        sources: Sequence[Source],
        inputs: Sequence[Path],
        single_pass: bool,
        looks_back: bool,
        smoothing: Smoothing | None,
        world: RigidTransform | None,
    ) -> None:
        self.pipeline, self.summary, self.world = pipeline, pipeline.new_summary(), world
        self.space: Space = pipeline.space if world is None else "world"
        self.is_smoothed, self.is_live = smoothing is not None, isinstance(pipeline.source, LiveSource)
        self.progress: Progress = no_progress
        self.tracking_seconds = 0.0
        self.inputs = inputs  # files that no output may replace
        self._sources, self._is_stopped = sources, False
        self._looks_back = looks_back and not self.is_live
        self._tracked = self._frames = self._run(learn_first=not (single_pass or self.is_live))
        if smoothing == "offline" and not self.is_live:
            from handfit.tracking.offline_smoothing import smoothed  # SciPy is slow to import

            self._frames = smoothed(self._tracked)
        elif smoothing is not None:
            self._frames = filtered(self._tracked)

    def __next__(self) -> Frame:
        frame = next(self._frames)
        return frame if self.world is None else frame.transformed(self.world)

    @property
    def profile(self) -> Profile | None:
        """The shape so far of the hand that was followed longest, or None. With `hand="both"` it holds both hands."""
        *left, last = [tracker.profiles[0] for tracker in self.pipeline.trackers if tracker.profiles] or [None]
        return replace(last, left=left[0]) if left and last else last

    def collect(self) -> Poses:
        """Run to the end, and keep the poses but not the images. Ctrl-C or `stop` ends a live run and loses nothing."""
        self.check_is_unread()
        with closing(self):
            frames = self._until_interrupted() if self.is_live else self
            return Poses.from_frames(frames, self.space, both=len(self.pipeline.trackers) > 1)

    def _until_interrupted(self) -> Iterator[Frame]:
        with suppress(KeyboardInterrupt):
            yield from self

    def check_is_unread(self) -> None:
        """Raise `HandfitError` if the run has ended, since reading it again would give no frames."""
        if getgeneratorstate(self._frames) == GEN_CLOSED:
            raise HandfitError("This run has been read already. Call handfit.track again, or keep its collect().")

    def stop(self) -> None:
        """End early, after giving every frame that has been tracked. A signal handler or a thread may call it."""
        self._is_stopped = True
        if isinstance(self.pipeline.source, LiveSource):
            self.pipeline.source.stop()

    def close(self) -> None:
        """Let go of the source's files or device, if the run is left before its end."""
        self._frames.close()
        self._tracked.close()

    def _frame(self, index: int, time_s: float, hands: Sequence[HandState | None], sample: Array) -> Frame:
        frame = self.pipeline.frame(index, time_s, tuple(filter(None, hands)), sample)
        if index >= self.summary.frames:
            self.summary.count(frame)
        return frame

    def _pass(self, stage: str) -> Iterator[Tracked]:
        pipeline, self.summary = self.pipeline, self.pipeline.new_summary()
        self.summary.sources = self._sources
        for source in self._sources:
            if isinstance(source, IterableSource):
                source.is_spooling = stage != "Tracking"
        for index, (time_s, sample) in enumerate(pipeline.source):
            began = time.perf_counter()
            hands = pipeline.hands(sample, time_s)
            self.tracking_seconds += time.perf_counter() - began
            self.progress(stage, index + 1, len(pipeline.source), pipeline.trackers[0].status)
            yield self._frame(index, time_s, hands, sample), list(hands)
            if self._is_stopped:
                return

    def _last_pass(self) -> Iterator[Frame]:
        frames = self._pass("Tracking")
        for frame, hands in tracked_backward(frames, self.pipeline.trackers) if self._looks_back else frames:
            if len(found := tuple(filter(None, hands))) > len(frame.hands):
                self.summary.recount(frame, frame := replace(frame, hands=found))
            yield frame

    def _run(self, learn_first: bool) -> Generator[Frame]:
        self.pipeline.prepare(self.progress)
        if not learn_first:
            yield from self._last_pass()
            if not self.is_live:  # a refusal now would throw away the outputs of a run that cannot be repeated
                self.summary.check()
            return
        drafts: dict[int, Sequence[HandState | None]] = {}
        for frame, hands in self._pass("Measuring the hand"):
            if frame.hands:
                drafts[frame.index] = hands
            # Past the middle little time is saved, and the rest may show another person.
            can_end = 2 * frame.index < len(self.pipeline.source)
            if len(drafts) == LEARNING_FRAMES or (can_end and all(each.is_measured for each in self.pipeline.trackers)):
                break
        self.summary.check()
        drafted, given = self.summary.frames, 0
        if drafts and not self._is_stopped:
            self.pipeline.restart()
            for frame in self._last_pass():
                given += 1
                yield frame
        if given < drafted:
            yield from self._replay(drafts, given, drafted)

    def _replay(self, drafts: dict[int, Sequence[HandState | None]], start: int, end: int) -> Iterator[Frame]:
        """The first pass's poses on the final shape, for the frames that no second pass reached."""
        profiles = [tracker.profiles for tracker in self.pipeline.trackers]
        for index, (time_s, sample) in islice(enumerate(self.pipeline.source), start, end):
            drafted = zip(drafts.get(index, ()), profiles, strict=False)
            hands = [replace(hand, shape=own[0].shape) if len(own) == 1 else hand for hand, own in drafted if hand]
            yield self._frame(index, time_s, hands, sample)
