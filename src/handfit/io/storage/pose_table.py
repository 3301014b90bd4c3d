"""The pose table: one CSV row for every frame, or for every frame and side."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from handfit.core.compiled import Array, frozen
from handfit.core.errors import HandfitError
from handfit.core.files import appending
from handfit.hand.pose import ANGLE_COUNT, ANGLE_NAMES, JOINT_COUNT, JOINT_NAMES, MOVED_JOINTS, SIDES, Side, other_side
from handfit.hand.state import Frame, Space
from handfit.io.storage.tables import read_rows

_POSITIONS = [f"{joint}_{axis}" for joint in JOINT_NAMES for axis in "xyz"]
_MEASURED = ["confidence", *_POSITIONS, *(f"wrist_q{axis}" for axis in "xyzw"), *(f"{a}_deg" for a in ANGLE_NAMES)]
SEEN_COLUMNS = [f"{joint}_seen" for joint in JOINT_NAMES]
_SDS = [*(f"{joint}_sd" for joint in JOINT_NAMES), *(f"{angle}_deg_sd" for angle in ANGLE_NAMES)]
VALUE_COLUMNS = [*_MEASURED, *SEEN_COLUMNS, *_SDS]
POSITIONS, QUATERNION, DEGREES, SEEN = slice(1, 64), slice(64, 68), slice(68, 88), slice(88, 109)  # of those columns
JOINT_SDS, DEGREE_SDS = slice(109, 130), slice(130, 150)
_HEADER = ",".join(["frame", "time_s", "side", "space", *VALUE_COLUMNS])
INPUT_PREFIX = "input_"
_VALUES = ",".join(["%.3f", *["%.6f"] * (len(_POSITIONS) + 4), *["%.3f"] * ANGLE_COUNT, *["%.0f"] * JOINT_COUNT])
_VALUES += ",%.5f" * JOINT_COUNT + ",%.2f" * ANGLE_COUNT
NO_HAND = frozen(np.full(len(VALUE_COLUMNS), np.nan))
_INPUT = re.compile(INPUT_PREFIX + "[a-z][a-z0-9_]*")
_FARTHEST_JOINT = 50.0


class PoseRow(NamedTuple):
    frame: int
    time_s: float
    side: str  # empty if the row names none
    values: Array  # in the order of VALUE_COLUMNS; NaN for an empty cell
    inputs: Mapping[str, float]


class PoseTable(NamedTuple):
    """Each field of `PoseRow` for all rows."""

    frames: Array
    times: Array
    sides: Array
    values: Array
    inputs: dict[str, Array]
    space: Space | None

    @classmethod
    def of(cls, rows: Iterable[PoseRow], space: Space | None) -> PoseTable:
        heads, values, sent = list[tuple[Any, ...]](), array("d"), defaultdict[str, dict[int, float]](dict)
        for row in rows:
            for name, value in row.inputs.items():
                sent[name][len(heads)] = value
            heads.append(row[:3])
            values.frombytes(row.values.tobytes())
        frames, times, sides = zip(*heads, strict=True) if heads else ((), (), ())
        cells = np.frombuffer(values).reshape(-1, len(VALUE_COLUMNS))
        inputs = {name: np.array([own.get(row, np.nan) for row in range(len(heads))]) for name, own in sent.items()}
        return cls(np.array(frames, int), np.array(times, float), np.array(sides, "U5"), cells, inputs, space)

    def rows(self) -> Iterator[PoseRow]:
        for row, cells in enumerate(zip(self.frames, self.times, self.sides, self.values, strict=True)):
            yield PoseRow(*cells, {name: column[row] for name, column in self.inputs.items()})

    @property
    def joints(self) -> Array:
        return self.values[:, POSITIONS].reshape(-1, JOINT_COUNT, 3)

    @property
    def has_hand(self) -> Array:
        return np.asarray(np.isfinite(self.values[:, POSITIONS.start : DEGREES.stop]).any(axis=1))

    def take(self, rows: Array) -> PoseTable:
        inputs = {name: column[rows] for name, column in self.inputs.items()}
        return PoseTable(self.frames[rows], self.times[rows], self.sides[rows], self.values[rows], inputs, self.space)

    def one_hand(self, name: object, side: Side | None = None) -> PoseTable:
        """The rows that are not of the other side. There may be only one for each frame."""
        table = self if side is None else self.take(self.sides != other_side(side))
        frames, counts = np.unique(table.frames, return_counts=True)
        if not len(frames):
            raise HandfitError(f"{name} has no rows{f' for a {side} hand' if side else ''}.")
        if counts.max() > 1:
            remedy = "Remove one." if side else "Give a table of one hand, or pick one with `hand=`."
            raise HandfitError(f"In {name}, frame {frames[counts.argmax()]} has a second row. {remedy}")
        return table


def rows_of(frame: Frame, both: bool) -> list[PoseRow]:
    """With `both`, there is a row for each side, also without a hand."""
    empty: tuple[Array, Mapping[str, float]] = NO_HAND, {}
    hands: dict[str, tuple[Array, Mapping[str, float]]] = dict.fromkeys(SIDES[::-1] if both else (), empty)
    for hand in frame.hands:
        parts = [hand.confidence], hand.joints.ravel(), hand.wrist_quaternion, np.degrees(hand.pose.angles), hand.seen
        angles_sd = np.degrees(hand.uncertainty.angles) if hand.uncertainty else NO_HAND[DEGREE_SDS]
        values = np.concatenate([*parts, hand.joints_sd, angles_sd])
        if hand.missing_digits:
            values[POSITIONS][hand.is_missing.repeat(3)] = np.nan
            values[DEGREES][hand.is_missing[MOVED_JOINTS]] = values[DEGREE_SDS][hand.is_missing[MOVED_JOINTS]] = np.nan
        hands[hand.side] = values, hand.inputs
    return [PoseRow(frame.index, frame.time_s, side, *own) for side, own in (hands or {"": empty}).items()]


def _line(row: PoseRow, space: Space | None, inputs: Sequence[str]) -> str:
    values = _VALUES % tuple(row.values.tolist()) + "".join(f",{row.inputs.get(name, math.nan):.4f}" for name in inputs)
    values = values.replace("nan", "")
    time_s = f"{row.time_s:.6f}".replace("nan", "")
    return f"{row.frame},{time_s},{row.side},{space if space and values.strip(',') else ''},{values}\n"


@contextmanager
def pose_table_writer(
    path: Path, space: Space | None = "camera", both: bool = False, inputs: Sequence[str] = ()
) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes a `Frame` or a `PoseRow`."""
    path.unlink(missing_ok=True)
    with appending(path) as append:  # so that a full disk leaves whole rows

        def write(given: Frame | PoseRow) -> None:
            rows = rows_of(given, both) if isinstance(given, Frame) else [given]
            append("".join(_line(row, space, inputs) for row in rows))

        append(",".join([_HEADER, *(INPUT_PREFIX + name for name in inputs)]) + "\n")
        yield write


def write_pose_table(
    path: Path, rows: Iterable[PoseRow | Frame], space: Space | None = "camera", inputs: Sequence[str] = ()
) -> None:
    with pose_table_writer(path, space, inputs=inputs) as write:
        for row in rows:
            write(row)


def read_pose_table(path: Path) -> PoseTable:
    """Any tool's table with `frame` and the joints' positions."""
    spaces: set[Any] = set()

    def rows() -> Iterator[PoseRow]:
        inputs: list[str] | None = None
        for row in read_rows(path, ["frame", *_POSITIONS[3:]]):
            inputs = [name for name in row.columns if _INPUT.fullmatch(name)] if inputs is None else inputs
            sent = {
                name.removeprefix(INPUT_PREFIX): value for name, value in zip(inputs, row.flags(inputs), strict=True)
            }
            values = np.array(row.numbers(_MEASURED) + row.flags(SEEN_COLUMNS) + row.numbers(_SDS))
            if np.fmax.reduce(np.abs(values[POSITIONS])) > _FARTHEST_JOINT:
                raise row.fault(f"a joint is over {_FARTHEST_JOINT:g} m away. Give metres, not millimetres.")
            spaces.add(row.text("space").lower())
            side = row.text("side").lower()
            yield PoseRow(row.whole_number("frame"), row.number("time_s"), side * (side in SIDES), values, sent)

    table = PoseTable.of(rows(), None)
    if not len(table.frames):
        raise HandfitError(f"{path} has no rows.")
    if len(named := spaces - {""}) > 1 or not named.issubset(get_args(Space)):
        raise HandfitError(
            f"{path} has the spaces {sorted(named)[:5]}. Give one of {', '.join(get_args(Space))} throughout."
        )
    return table._replace(space=min(named, default=None))


def is_pose_table(path: Path) -> bool:
    try:
        return next(read_rows(path, ["index_tip_x"]), None) is not None
    except HandfitError:
        return False
