"""Simulated recordings on disk."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.frames import Frame
from handfit.io.atomic import filling
from handfit.io.depth_folder import write_depth_folder
from handfit.io.pose_table import pose_table_writer


def write_labelled_depth(folder: Path, camera: Camera, frames: Iterable[Frame]) -> None:
    """A depth folder, with the true hand as `labels.csv`."""
    with filling(folder) as draft, pose_table_writer(draft / "labels.csv") as write_label:

        def images() -> Iterator[tuple[float, Array]]:
            for frame in frames:
                write_label(frame)
                assert frame.depth is not None
                yield frame.time_s, frame.depth

        write_depth_folder(draft, camera, images())
