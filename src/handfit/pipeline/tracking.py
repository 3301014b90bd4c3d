"""Tracking a whole recording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Protocol

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.depth.tracker import DepthTracker, HandChoice
from handfit.frames import Frame
from handfit.hand.profile import Profile
from handfit.io.depth_folder import DepthFolder
from handfit.io.profile_file import load_profile
from handfit.pipeline.summary import Summary

# A shape changes little after this many frames of a hand, so a long recording is not tracked twice throughout.
LEARNING_FRAMES = 1800


class DepthSource(Protocol):
    camera: Camera

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[float, Array]]: ...


class Progress(Protocol):
    def __call__(self, stage: str, done: int, total: int, status: str) -> None: ...


class Tracking(Iterator[Frame]):
    """The frames of one run, in order. `summary` and `profile` describe the run so far."""

    def __init__(self, source: DepthSource, tracker: DepthTracker, learn_first: bool, mirrored: bool) -> None:
        self.camera, self.mirrored = source.camera, mirrored
        self.summary = Summary()
        self.progress: Progress | None = None
        self._source, self._tracker = source, tracker
        self._is_stopped = False
        self._frames = self._run(learn_first)

    def __next__(self) -> Frame:
        return next(self._frames)

    @property
    def profile(self) -> Profile | None:
        return self._tracker.profile

    def stop(self) -> None:
        """End early, after giving every frame that has been tracked. A signal handler or a thread may call it."""
        self._is_stopped = True

    def _pass(self, stage: str) -> Iterator[Frame]:
        self.summary = Summary()
        for index, (time_s, depth) in enumerate(self._source):
            hand = self._tracker.update(depth, time_s)
            frame = Frame(index, time_s, () if hand is None else (hand,), depth)
            self.summary.count(frame, self._tracker)
            if self.progress is not None:
                self.progress(stage, index + 1, len(self._source), self._tracker.status)
            yield frame
            if self._is_stopped:
                return

    def _run(self, learn_first: bool) -> Iterator[Frame]:
        if not learn_first:
            yield from self._pass("Tracking")
            self.summary.check_unit(self.camera)
            return
        drafts: dict[int, Frame] = {}
        for frame in self._pass("Measuring the hand"):
            if frame.hands:
                drafts[frame.index] = replace(frame, depth=None)
            if len(drafts) == LEARNING_FRAMES:
                break
        self.summary.check_unit(self.camera)
        drafted, given = self.summary.frames, 0
        if drafts and not self._is_stopped:
            self._tracker = self._tracker.restarted()
            for frame in self._pass("Tracking"):
                given += 1
                yield frame
        if given < drafted:
            yield from self._replay(drafts, given, drafted)

    def _replay(self, drafts: dict[int, Frame], start: int, end: int) -> Iterator[Frame]:
        """The first pass's poses on the final shape, for the frames that no second pass reached."""
        for index, (time_s, depth) in islice(enumerate(self._source), start, end):
            hands, profile = drafts[index].hands if index in drafts else (), self.profile
            frame = Frame(index, time_s, tuple(replace(h, shape=profile.shape) for h in hands if profile), depth)
            if index >= self.summary.frames:
                self.summary.count(frame, self._tracker)
            yield frame


def track(
    source: str | Path | DepthSource,
    *,
    camera: Camera | str | Path | None = None,
    depth_scale: float | None = None,
    hand: HandChoice = "auto",
    mirrored: bool = False,
    profile: Profile | str | Path | None = None,
    lock_shape: bool = False,
    single_pass: bool = False,
) -> Tracking:
    """Track a depth folder, and give a `Frame` for each of its images.

    The hand is measured first, so that every frame has the same bones. With `single_pass`, frames come at once and
    the shape improves as it does in a live run. `camera` and `depth_scale` override the folder's own.
    """
    if isinstance(source, str | Path):
        camera = Camera.load(camera) if isinstance(camera, str | Path) else camera
        source = DepthFolder(Path(source), camera, depth_scale)
    profile = load_profile(profile) if isinstance(profile, str | Path) else profile
    tracker = DepthTracker(source.camera, hand=hand, mirrored=mirrored, profile=profile, lock_shape=lock_shape)
    return Tracking(source, tracker, not (single_pass or lock_shape), mirrored)
