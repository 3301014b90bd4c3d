"""The joints as the markers of a C3D or TRC file, in millimetres and at an even rate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import require
from handfit.hand.pose import JOINT_COUNT, JOINT_NAMES, SIDES
from handfit.hand.state import Frame, Space
from handfit.io.export.animation import NothingToAnimateError, upright_axes
from handfit.io.export.even_rate import even_times

_SAME_FRAME = 0.1  # periods within which a frame is taken as it is
_LONGEST_BRIDGE = 2.5  # periods between two frames, past which the time between them is a gap


def _evenly(times: Array, points: Array) -> tuple[Array, float]:
    """`points` (frame, marker, 3) interpolated to even times, and their rate."""
    times, wanted, period = even_times(times)
    after = np.searchsorted(times, wanted - _SAME_FRAME * period).clip(max=len(times) - 1)
    before = np.where(times[after] - wanted <= _SAME_FRAME * period, after, after - 1)
    spans = times[after] - times[before]
    fractions = np.where(spans > _LONGEST_BRIDGE * period, np.nan, (wanted - times[before]) / spans.clip(min=1e-9))
    return points[before] + fractions[:, None, None] * (points[after] - points[before]), 1 / period


def _save_c3d(path: Path, names: list[str], points: Array, rate_hz: float) -> None:
    import ezc3d

    capture = ezc3d.c3d()
    for key, value in {"RATE": [rate_hz], "LABELS": names, "UNITS": ["mm"]}.items():
        capture["parameters"]["POINT"][key]["value"] = value
    capture["data"]["points"] = points.T
    # ezc3d insists on a suffix in lower case, and reports no failure to write.
    capture.write(str(draft := path.with_suffix(".c3d")))
    if draft.stat().st_size < 16 * points[..., 0].size:
        raise OSError("the file is incomplete")
    draft.rename(path)


def _save_trc(path: Path, names: list[str], points: Array, rate_hz: float) -> None:
    rate, count = f"{rate_hz:.6f}", len(points)
    facts = {"DataRate": rate, "CameraRate": rate, "NumFrames": count, "NumMarkers": len(names), "Units": "mm"}
    facts |= {"OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": count}
    header = [
        ["PathFileType", "4", "(X/Y/Z)", "_".join(path.name.split())],
        [*facts],
        [*map(str, facts.values())],
        ["Frame#", "Time", *(cell for name in names for cell in (name, "", ""))],
        ["", "", *(f"{axis}{number + 1}" for number in range(len(names)) for axis in "XYZ")],
        [],
    ]
    table = np.c_[1 + np.arange(count), np.arange(count) / rate_hz, points.reshape(count, -1)]
    line = "\t".join(["%d", "%.6f", *["%.3f"] * points[0].size]) + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(cells) + "\n" for cells in header)
        file.writelines((line % tuple(row.tolist())).replace("nan", "NaN") for row in table)


@contextmanager
def marker_writer(path: Path, space: Space | None) -> Iterator[Callable[[Frame], None]]:
    """The suffix of `path` picks the format."""
    if is_c3d := path.suffix.lower() == ".c3d":
        require("recordings", "ezc3d")
    times, rows = list[float](), list[Array]()

    def write(frame: Frame) -> None:
        row = np.full((len(SIDES), JOINT_COUNT, 3), np.nan, np.float32)
        for hand in frame.hands:
            row[SIDES.index(hand.side)] = np.where(hand.is_missing[:, None], np.nan, hand.joints)
        times.append(frame.time_s)
        rows.append(row)

    yield write
    joints = np.reshape(rows, (len(rows), len(SIDES), JOINT_COUNT, 3))
    if not (is_there := np.isfinite(joints).any(axis=(0, 2, 3))).any():
        raise NothingToAnimateError("No frame has a hand to write.")
    names = [f"{side}_{joint}" for side, there in zip(SIDES, is_there, strict=True) if there for joint in JOINT_NAMES]
    points = 1000 * joints[:, is_there].reshape(len(rows), -1, 3) @ upright_axes(space).T
    (_save_c3d if is_c3d else _save_trc)(path, names, *_evenly(np.array(times), points))
