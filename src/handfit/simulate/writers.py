"""Writing simulated recordings and data sets to disk."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.analysis.poses import load_playable
from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import atomic_folder
from handfit.core.pictures import Rgbd
from handfit.core.progress import Progress, no_progress
from handfit.geometry.camera import Camera
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import HANDEDNESS, SIDES, WRIST
from handfit.hand.state import Frame, Space
from handfit.io.depth.folders import write_depth_folder
from handfit.io.storage.dataset import Take, write_dataset
from handfit.io.storage.pose_table import pose_table_writer, write_pose_table
from handfit.io.storage.signals_table import write_controller, write_signals
from handfit.simulate.paired import PairedTake
from handfit.simulate.population import crowd_take, subject_takes
from handfit.simulate.take import Motion, SimulatedTake
from handfit.tracking.capacitive.layout import Controller

USUAL_HANDS, USUAL_SUBJECTS = 12_000, 12
MOST_HANDS, MOST_SUBJECTS = 400_000, 500
_HANDS_IN_AN_ARCHIVE = 500


def write_labeled_depth(folder: Path, camera: Camera, frames: Iterable[Frame]) -> None:
    """A depth folder, with the true hand as `labels.csv`."""
    with atomic_folder(folder) as draft, pose_table_writer(draft / "labels.csv") as write_label:

        def images() -> Iterator[tuple[float, Array | Rgbd]]:
            for frame in frames:
                write_label(frame)
                assert frame.depth is not None
                yield frame.time_s, frame.depth if frame.picture is None else Rgbd(frame.depth, frame.picture)

        write_depth_folder(draft, camera, images())


def _write_take(folder: Path, take: SimulatedTake, labels: Iterable[Frame], space: Space) -> None:
    write_controller(folder, take.controller)
    write_signals(folder / "signals.csv", take.controller.names, take)
    write_pose_table(folder / "labels.csv", labels, space)


def write_labeled_signals(folder: Path, take: SimulatedTake) -> None:
    """`signals.csv`, `controller.toml`, and the true hand as `labels.csv`."""
    with atomic_folder(folder) as draft:
        _write_take(draft, take, take.frames(), "controller")


def motion_from_table(path: Path) -> Motion:
    """The angles of any pose table, of either hand and any size. A table in a camera's frame gives the wrist too."""
    poses = load_playable(path)
    side = max(SIDES, key=lambda each: np.isfinite(poses[each].angles).sum())
    is_known = np.isfinite(poses[side].angles).all(axis=1)
    positions, quaternions = poses[side].joints[is_known, WRIST], poses[side].wrist_quaternion[is_known]
    wrists = None
    if poses.space == "camera" and np.isfinite(positions.sum() + quaternions.sum()):
        wrists = RigidTransform(Rotation.from_quat(quaternions).as_matrix() @ HANDEDNESS[side], positions)
    return Motion(poses.time_s[is_known], poses[side].angles[is_known], wrists)


def _crowd_batch(controller: Controller, seed: int, hands: int, number: int) -> list[Take]:
    indices = range(hands)[number * _HANDS_IN_AN_ARCHIVE :][:_HANDS_IN_AN_ARCHIVE]
    return [crowd_take(controller, seed, index) for index in indices]


def write_simulated_dataset(
    folder: Path,
    controller: Controller,
    hands: int | None = None,
    as_paper: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
) -> int:
    """Returns the number of hands. The result does not depend on the number of processes."""
    usual, most = (USUAL_SUBJECTS, MOST_SUBJECTS) if as_paper else (USUAL_HANDS, MOST_HANDS)
    hands, fewest = usual if hands is None else hands, 1 if as_paper else 2
    if not fewest <= hands <= most:
        raise HandfitError(f"Such a data set has {fewest} to {most:,} hands, not {hands:,}.")
    make = partial(subject_takes, controller, seed) if as_paper else partial(_crowd_batch, controller, seed, hands)
    count = hands if as_paper else -(-hands // _HANDS_IN_AN_ARCHIVE)

    def batches() -> Iterator[list[Take]]:
        yield make(0)  # compiles once, for all the processes
        pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
        try:
            for done, batch in enumerate(pool.map(make, range(1, count)), 2):
                progress("Simulating", done, count)
                yield batch
        finally:
            pool.shutdown(cancel_futures=True)

    write_dataset(folder, controller, batches(), is_simulated=True)
    return hands


def write_paired(folder: Path, take: PairedTake, frames: Iterable[Frame]) -> None:
    """Both sensors' recordings, and the truth in the camera's frame for each sample and for each of `frames`."""
    with atomic_folder(folder) as draft:
        write_labeled_depth(draft / "depth", take.camera, frames)
        (draft / "depth" / "labels.csv").rename(draft / "depth-labels.csv")
        _write_take(draft, take.signals, take.labels(), "camera")
