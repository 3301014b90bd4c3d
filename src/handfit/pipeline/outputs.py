"""Sending a run's frames to files."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from handfit.errors import HandfitError
from handfit.frames import Frame
from handfit.io.atomic import check_writable, replacing, writing
from handfit.io.overlay import overlay_writer
from handfit.io.pose_table import pose_table_writer
from handfit.io.profile_file import save_profile
from handfit.pipeline.jobs import DepthJob
from handfit.pipeline.tracking import Tracking

_Writer = AbstractContextManager[Callable[[Frame], None]]


def _overlay(path: Path, run: Tracking) -> _Writer:
    if not isinstance(run.job, DepthJob):
        raise HandfitError("An overlay is drawn on depth images, and a controller has none. Write a .csv.")
    return overlay_writer(path, run.job.camera, run.job.mirrored)


_FORMATS: dict[str, Callable[[Path, Tracking], _Writer]] = {
    ".csv": lambda path, run: pose_table_writer(path, run.job.space),
    ".gif": _overlay,
}


def check_outputs(paths: Sequence[Path], profile_path: Path | None, inputs: Iterable[Path] = ()) -> None:
    for path in paths:
        if path.suffix.lower() not in _FORMATS:
            raise HandfitError(
                f"The name {path} does not say which format to write. End it in {' or '.join(_FORMATS)}."
            )
    taken = {path.resolve() for path in inputs}
    for path in [*paths, *filter(None, [profile_path])]:
        if path.resolve() in taken:
            raise HandfitError(f"{path} is already an input or another output. Choose another name.")
        taken.add(path.resolve())


def write_outputs(run: Tracking, paths: Sequence[Path], profile_path: Path | None = None) -> None:
    """Run to the end. Every file is opened first, and replaces an older one only when it is whole."""
    check_outputs(paths, profile_path)
    if profile_path is not None:
        check_writable(profile_path)
    with ExitStack() as files:
        writers = []
        for path in paths:
            draft = files.enter_context(replacing(path))
            writers.append(files.enter_context(_FORMATS[path.suffix.lower()](draft, run)))
        for frame in run:
            for path, write in zip(paths, writers, strict=True):
                with writing(path):
                    write(frame)
    if profile_path is not None and run.profile is not None and run.summary.tracked:
        save_profile(run.profile, profile_path)
