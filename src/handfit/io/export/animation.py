"""Writing frames as a glTF or BVH animation."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.hand.pose import SIDES, UPRIGHT_FROM_CAMERA, Side
from handfit.hand.shape import Shape
from handfit.hand.state import Frame, Space
from handfit.io.export.clips import RECORD, clip_of


class NothingToAnimateError(HandfitError):
    pass


def upright_axes(space: Space | None) -> Array:
    """(3, 3) into the frame of an export, where y is up."""
    return UPRIGHT_FROM_CAMERA if space == "camera" else np.eye(3)


@contextmanager
def animation_writer(path: Path, space: Space | None) -> Iterator[Callable[[Frame], None]]:
    """Poses wait on disk, since the rest pose needs the final shape. The suffix of `path` picks the format."""
    if path.suffix.lower() == ".glb":
        from handfit.io.export.gltf import save_glb as save
    else:
        from handfit.io.export.bvh import save_bvh as save
    shapes: dict[Side, Shape] = {}
    with tempfile.TemporaryFile(dir=path.parent) as spool:

        def write(frame: Frame) -> None:
            record = np.zeros((), RECORD)
            record["time_s"] = frame.time_s
            for hand in filter(lambda hand: hand.is_placed, frame.hands):
                shapes[hand.side], slot = hand.shape, SIDES.index(hand.side)
                record["is_there"][slot], record["poses"][slot] = True, tuple(hand.pose)
            spool.write(record.tobytes())

        yield write
        if not shapes:
            raise NothingToAnimateError("No frame has a hand to animate.")
        spool.seek(0)
        records = np.frombuffer(spool.read(), RECORD)
        clips = [clip_of(records, side, shapes[side], upright_axes(space)) for side in SIDES if side in shapes]
        save(path, records["time_s"] - records["time_s"][0], clips)
