"""BVH animation, in metres."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.hand.bones import PARENTS
from handfit.hand.pose import JOINT_NAMES, TIPS, WRIST
from handfit.io.export.clips import Clip
from handfit.io.export.even_rate import even_times

# Gimbal lock lies at a quarter turn about the middle axis, and no finger turns that far about its own length.
_TURNS, _ORDER = "Yrotation Zrotation Xrotation", "YZX"
_SHIFTS = "Xposition Yposition Zposition"
_ANIMATED = [joint for joint in range(len(JOINT_NAMES)) if joint not in TIPS]


def _node(clip: Clip, joint: int, keyword: str) -> Iterator[str]:
    yield "End Site" if joint in TIPS else f"{keyword} {clip.side}_{JOINT_NAMES[joint]}"
    yield "{"
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*clip.offsets[joint])
    if joint not in TIPS:
        yield f"\tCHANNELS 6 {_SHIFTS} {_TURNS}" if joint == WRIST else f"\tCHANNELS 3 {_TURNS}"
    for child in np.flatnonzero(joint == PARENTS):
        yield from (f"\t{line}" for line in _node(clip, int(child), "JOINT"))
    yield "}"


def _even_rows(times: Array) -> tuple[Array, float]:
    """BVH has one frame time, so each of its frames shows the pose that was current then."""
    times, shown_at, period = even_times(times)
    return np.searchsorted(times, shown_at + period / 2) - 1, period


def save_bvh(path: Path, times: Array, clips: list[Clip]) -> None:
    columns = []
    if len(clips) == 1:
        hierarchy = [*_node(clips[0], WRIST, "ROOT")]
    else:
        hands = (f"\t{line}" for clip in clips for line in _node(clip, WRIST, "JOINT"))
        hierarchy = ["ROOT origin", "{", "\tOFFSET 0 0 0", f"\tCHANNELS 6 {_SHIFTS} {_TURNS}", *hands, "}"]
        columns.append(np.zeros((len(times), 6)))
    for clip in clips:
        angles = Rotation.from_quat(clip.turns[:, _ANIMATED].reshape(-1, 4)).as_euler(_ORDER, degrees=True)
        columns += [clip.wrists, np.unwrap(angles.reshape(len(times), -1), period=360, axis=0)]
    rows, period = _even_rows(times)
    header = "\n".join(["HIERARCHY", *hierarchy, "MOTION", f"Frames: {len(rows)}", f"Frame Time: {period:.8f}"])
    np.savetxt(path, np.hstack(columns)[rows], "%.5f", header=header, comments="")
