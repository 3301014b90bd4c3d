"""Sending a run's frames to files and receivers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from handfit.analysis.poses import MOTION_WRITERS
from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file, check_writable, writing
from handfit.core.validation import Name, checked
from handfit.hand.profile import save_profile
from handfit.hand.state import Frame
from handfit.io.export.animation import NothingToAnimateError
from handfit.io.export.overlay import overlay_writer
from handfit.io.storage.pose_table import pose_table_writer
from handfit.io.streaming.sender import Sender
from handfit.pipeline.pipelines import DepthPipeline
from handfit.pipeline.run import Run

_LONGEST_PAUSE = 1.0
_Writer = AbstractContextManager[Callable[[Frame], None]]


def _overlay(path: Path, run: Run) -> _Writer:
    if not isinstance(run.pipeline, DepthPipeline):
        raise HandfitError("An overlay is drawn on depth images, and a controller has none. Write a .csv.")
    return overlay_writer(path, run.pipeline.trackers[0].camera, run.pipeline.trackers[0].mirrored, run.world)


def _table(path: Path, run: Run) -> _Writer:
    inputs = {each.name: None for controller in run.pipeline.controllers for each in controller.inputs}
    return pose_table_writer(path, run.space, len(run.pipeline.trackers) > 1, [*inputs])


_FORMATS: dict[str, Callable[[Path, Run], _Writer]] = {
    ".csv": _table,
    ".gif": _overlay,
    ".mp4": _overlay,
    **dict.fromkeys(MOTION_WRITERS, lambda path, run: MOTION_WRITERS[path.suffix.lower()](path, run.space)),
}


def _check_formats(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            raise HandfitError(f"The name {path} does not say which format to write. End it in {', '.join(_FORMATS)}.")


def check_replaces_no_input(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    taken = {path.resolve() for path in inputs if path.exists()}
    for path in paths:
        if path.resolve() in taken:
            raise HandfitError(f"{path} is an input, a part of the recording, or another output. Choose another name.")
        taken.add(path.resolve())


class _File:
    """One output, which fails alone."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path = path
        self.failure: HandfitError | None = None
        self.message = ""
        with ExitStack() as stack:
            draft = stack.enter_context(atomic_file(path))
            self._write = stack.enter_context(_FORMATS[path.suffix.lower()](draft, run))
            self._stack = stack.pop_all()

    def write(self, frame: Frame) -> None:
        try:
            if self.failure is None:
                with writing(self.path):
                    self._write(frame)
        except HandfitError as error:
            self.failure = error

    def close(self, is_kept: bool) -> None:
        try:
            with self._stack:
                if not is_kept:
                    raise _DiscardedError
            self.message = f"Wrote {self.path}."
        except _DiscardedError:
            pass
        except NothingToAnimateError:
            self.message = f"{self.path} was not written: there is no hand to animate."
        except HandfitError as error:
            self.failure = self.failure or error


class _DiscardedError(Exception):
    """It unwinds an output, so that the older file stays."""


def _save_profile(run: Run, path: Path) -> str:
    if run.profile is None or not run.summary.tracked:
        return f"{path} was not written: no hand was measured."
    save_profile(run.profile, path)
    return f"Wrote {path}."


def _at_its_own_pace(run: Run) -> Iterator[Frame]:
    offset = None
    for frame in run:
        offset = time.monotonic() - frame.time_s if offset is None else offset
        time.sleep(min(max(frame.time_s + offset - time.monotonic(), 0), _LONGEST_PAUSE))
        offset = min(offset, time.monotonic() - frame.time_s)
        yield frame


@checked
def write_outputs(
    run: Run,
    files: Name | Iterable[Name],
    profile: Name | None = None,
    send: str | Sequence[str] = (),
    watchers: Sequence[Callable[[Frame], None]] = (),
    is_paced: bool = False,
) -> list[str]:
    """Run to the end, into files and receivers. A file replaces an older one only when it is whole.

    A file that cannot be written does not stop the others. A live run keeps what it has tracked, whatever ends it.

    Args:
        run: What `track` returned.
        files: One path or several. The suffix picks the format: `.csv`, `.glb`, `.bvh`, `.c3d`, `.trc`, `.mcap`,
            `.gif` or `.mp4`.
        profile: A path at which to save the hand's shape.
        send: One receiver's address or several, as `Sender` takes them. A recording is then played at its own pace.
        watchers: Functions that are given each frame.
        is_paced: Play a recording at its own pace also without a receiver.

    Returns:
        A sentence on each file and each receiver.
    """
    run.check_is_unread()
    paths = [*map(Path, [files] if isinstance(files, Name) else files)]
    send, profile_path = [send] if isinstance(send, str) else send, Path(profile) if profile else None
    _check_formats(paths)
    check_replaces_no_input([*paths, *filter(None, [profile_path])], run.inputs)
    if profile_path is not None:
        check_writable(profile_path)
    outputs: list[_File] = []
    failures: list[BaseException] = []
    with ExitStack() as stack:
        stack.callback(run.close)
        senders = [
            stack.enter_context(
                Sender(address, run.space, smooth=not run.is_smoothed, holds=bool(run.pipeline.controllers))
            )
            for address in send
        ]
        try:
            for path in paths:
                outputs.append(_File(path, run))
            for frame in _at_its_own_pace(run) if (senders or is_paced) and not run.is_live else run:
                for take in (*(each.send for each in senders), *(each.write for each in outputs), *watchers):
                    take(frame)
                if outputs and all(each.failure for each in outputs) and not (senders or watchers):
                    break
        except BaseException as error:
            failures.append(error)
        keeps_part = run.is_live and run.summary.frames > 0  # a live run cannot be repeated
        for output in outputs:
            output.close(keeps_part or not (failures or output.failure))
    if failures and not keeps_part:
        raise failures[0]
    messages = [output.message for output in outputs if output.message]
    failures += [output.failure for output in outputs if output.failure]
    try:
        messages += [_save_profile(run, profile_path)] if profile_path else []
    except HandfitError as error:
        failures.append(error)
    if failures and isinstance(failures[0], HandfitError):
        kept = ["The outputs hold the frames up to that point."] * (keeps_part and bool(messages))
        raise HandfitError(" ".join([*map(str, failures), *kept, *messages])) from failures[0]
    if failures:
        raise failures[0]
    return [*messages, *map(str, senders)]
