"""`handfit.report`: movement measures for many recordings, each tracked in a process of its own."""

import os
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

from handfit.analysis.poses import Poses, load_poses
from handfit.analysis.report_page import Section, section_of, write_report
from handfit.core.errors import HandfitError
from handfit.core.executors import JobDiedError, results_of
from handfit.core.files import atomic_folder, check_empty
from handfit.core.progress import Progress, no_progress
from handfit.core.validation import Name, check_range, checked, loaded
from handfit.geometry.camera import Camera
from handfit.hand.pose import HandChoice
from handfit.io.finding import recordings_in
from handfit.io.opening import is_controller
from handfit.io.storage.pose_table import is_pose_table
from handfit.pipeline.track import track

MOST_RECORDINGS = 2000


class Report(NamedTuple):
    """What `report` did. A recording's name is its path from the folder that all of them share.

    Attributes:
        measured: The names of the recordings that were measured.
        failures: The reason for each of the others, by name.
    """

    measured: list[str]
    failures: dict[str, str]


def _poses_of(path: Path, hand: Any, options: dict[str, Any]) -> tuple[Poses, list[str]]:
    if not path.exists():
        raise HandfitError("It does not exist.")
    signals = path / "signals.csv"
    if is_controller(str(path)) and is_pose_table(path):
        return load_poses(path, options["fps"]), []
    one_hand: HandChoice = "auto" if hand == "both" else hand
    if signals.is_file() and (path / "depth").is_dir():
        run = track(path / "depth", signals=signals, hand=one_hand, smooth=True, **options)
    elif signals.is_file() or is_controller(str(path)):
        run = track(signals if signals.is_file() else path, hand=one_hand, smooth=True)
    else:
        run = track(path, hand=hand, smooth=True, **options)
    return run.collect(), run.summary.remarks()


def _measure(path: Path, hand: Any, options: dict[str, Any]) -> Section | str:
    """The recording's section, or why it has none."""
    try:
        poses, remarks = _poses_of(path, hand, options)
        return section_of(poses, remarks) if poses.sides else " ".join(["It shows no hand.", *remarks])
    except HandfitError as error:
        return str(error)
    except Exception as error:  # a fault of ours on one recording must not cost the others
        return f"It could not be measured ({type(error).__name__}: {error})."


def _named_paths(sources: Sequence[Name]) -> dict[str, Path]:
    found = (each for source in sources for each in recordings_in(Path(os.path.abspath(source))))  # noqa: PTH100
    paths = [*dict.fromkeys(islice(found, MOST_RECORDINGS + 1))]
    if not paths:
        raise HandfitError("No recording or pose table was found. Name some, or a folder that holds them.")
    if len(paths) > MOST_RECORDINGS:
        raise HandfitError(f"There are over {MOST_RECORDINGS:,} recordings. Report on them in parts.")
    shared = os.path.commonpath([path.parent for path in paths])
    return {path.relative_to(shared).as_posix(): path for path in paths}


@checked
def report(
    sources: Name | Sequence[Name],
    output: Name,
    *,
    hand: HandChoice | Literal["both"] = "both",
    camera: Camera | Name | None = None,
    depth_scale: float | None = None,
    fps: float | None = None,
    mirrored: bool = False,
    color: bool | None = None,
    cluster: str | None = None,
    progress: Progress = no_progress,
) -> Report:
    """Track and smooth recordings, and write their `measures` as `report.html` and `measures.csv`.

    One that fails does not stop the others. Several are tracked in new processes, so call this under
    `if __name__ == "__main__":` in a script.

    Args:
        sources: Recordings, pose tables, or folders that hold them. A pose table is measured as it is.
        output: A new or empty folder.
        hand: The hands to track. A controller has one.
        camera: The camera of every depth recording, or the path of its file. It overrides their own.
        depth_scale: Metres for each unit of depth. It overrides the cameras'.
        fps: Frames a second. It overrides a depth recording's times, and times a table that has none.
        mirrored: The images are flipped left to right.
        color: As in `track`.
        cluster: The address of a Dask scheduler, whose workers must see the recordings at the same paths.
        progress: Called after each recording.
    """
    check_empty(Path(output))
    check_range("fps", fps, 0.001, 100_000)
    options = {"camera": loaded(camera, Camera.load), "depth_scale": depth_scale, "fps": fps, "mirrored": mirrored}
    options["color"] = color
    paths, results = _named_paths([sources] if isinstance(sources, Name) else sources), dict[str, Section | str]()
    with atomic_folder(Path(output)) as draft:
        if len(paths) == 1 and cluster is None:
            results = {name: _measure(path, hand, options) for name, path in paths.items()}
        else:
            calls = {name: partial(_measure, path, hand, options) for name, path in paths.items()}
            with closing(results_of(calls, cluster)) as finished:
                for name, result in finished:
                    results[name] = str(result) if isinstance(result, JobDiedError) else result
                    progress("Measuring", len(results), len(paths))
        sections = {name: result for name in paths if isinstance(result := results[name], Section)}
        failures = {name: result for name in paths if isinstance(result := results[name], str)}
        if not sections:
            raise HandfitError(
                "Nothing was measured. " + " ".join(f"{n}: {why}" for n, why in islice(failures.items(), 5))
            )
        write_report(draft, sections, failures)
    return Report([*sections], failures)
