"""A whole recording's poses as arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import atomic_file
from handfit.core.validation import Name, check_range, checked
from handfit.geometry.transform import quaternions
from handfit.hand.kinematics import joints_of
from handfit.hand.pose import (
    ANGLE_NAMES,
    DIGITS,
    HANDEDNESS,
    JOINT_COUNT,
    JOINT_NAMES,
    MOVED_JOINTS,
    PALM_JOINTS,
    SIDES,
    TIPS,
    WRIST,
    Pose,
    Side,
)
from handfit.hand.shape import Shape
from handfit.hand.state import Frame, HandState, Space
from handfit.hand.uncertainty import Uncertainty
from handfit.io.export.animation import animation_writer
from handfit.io.export.marker_files import marker_writer
from handfit.io.export.ros_topics import mcap_writer
from handfit.io.storage import pose_table as columns
from handfit.io.storage.pose_table import PoseRow, PoseTable, read_pose_table, rows_of, write_pose_table
from handfit.optim.inverse_kinematics import poses_from_joints, shape_from_joints, shape_from_poses, side_of

if TYPE_CHECKING:
    import pandas as pd

MOTION_WRITERS = {".glb": animation_writer, ".bvh": animation_writer, ".c3d": marker_writer, ".trc": marker_writer}
MOTION_WRITERS[".mcap"] = mcap_writer
_SHAPE_FRAMES = 5  # from which a loaded table's shape is recovered


def _index_of(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise HandfitError(f"{name!r} is not one of {', '.join(names)}.")
    return names.index(name)


@dataclass(frozen=True, eq=False)
class HandPoses:
    """One hand through a recording. Every array has a row for each frame, and is NaN where there is no hand.

    The arrays are copies, so changing them does not change what `Poses.save` writes.

    Attributes:
        time_s: (frame,) seconds on the source's clock.
        found: (frame,) true where there is a hand.
        joints: (frame, 21, 3) metres, in the order of `JOINT_NAMES`. NaN also for a fused hand that is not placed.
        angles: (frame, 20) radians, in the order of `ANGLE_NAMES`.
        wrist_quaternion: (frame, 4) as x, y, z, w.
        seen: (frame, 21) true where the sensor saw the joint. False where it is inferred, or there is no hand.
        confidence: (frame,) from 0 to 1. NaN also where a loaded table gives none.
        inputs: (frame,) values of each of a controller's buttons and sticks, by name.
        joints_sd: (frame, 21) metres: each joint's expected RMS distance from the truth. NaN where a table gives none.
        angles_sd: (frame, 20) radians: each angle's expected RMS error.
    """

    time_s: Array
    found: Array
    joints: Array
    angles: Array
    wrist_quaternion: Array
    seen: Array
    confidence: Array
    inputs: dict[str, Array]
    joints_sd: Array
    angles_sd: Array

    @property
    def missing(self) -> Array:
        """(frame, 5) true where the hand lacks a digit, from the thumb on. Its outer joints and angles are NaN."""
        is_empty = np.isnan(self.angles.reshape(-1, 5, 4)[..., 2:]).all(axis=2) & np.isnan(self.joints[:, TIPS, 0])
        return np.asarray(is_empty & np.isfinite(self.angles).any(axis=1, keepdims=True))

    def joint(self, name: str) -> Array:
        """(frame, 3) metres of the joint `name`, such as `index_tip`."""
        return self.joints[:, _index_of(name, JOINT_NAMES)]

    def angle(self, name: str) -> Array:
        """(frame,) radians of the angle `name`, such as `index_pip_flexion`."""
        return self.angles[:, _index_of(name, ANGLE_NAMES)]


class Poses:
    """The poses of a whole recording, without its images. `Run.collect` and `load_poses` make one.

    `poses["left"]` and `poses["right"]` give `HandPoses`, all NaN for a side that never appears. As with a data frame,
    `len(poses)` is the number of frames, and `in` and iteration go over the sides that appear.

    Attributes:
        frame: (frame,) each frame's number in its source.
        time_s: (frame,) seconds on the source's clock. NaN for a table without times.
        space: The frame that positions are in, or None if a loaded table does not say.
        sides: The sides that appear.
    """

    def __init__(self, table: PoseTable, shapes: Mapping[Side, Shape]) -> None:
        self._table, self._shapes = table, dict(shapes)
        self.frame, first_rows, self._frame_of_row = np.unique(table.frames, return_index=True, return_inverse=True)
        self.time_s, self.space, self._has_hand = table.times[first_rows], table.space, table.has_hand
        self.sides = tuple(side for side in SIDES[::-1] if (self._has_hand & (table.sides == side)).any())
        self._hands: dict[Side, HandPoses] = {}

    @classmethod
    def from_frames(cls, frames: Iterable[Frame], space: Space = "camera", both: bool = False) -> Poses:
        """Gather frames, such as those of your own loop or a simulator's truth.

        Args:
            frames: In time order. Only their poses are kept.
            space: The frame that they are in.
            both: Give the table a row for each side in every frame, as `hand="both"` does.
        """
        shapes: dict[Side, Shape] = {}

        def rows() -> Iterator[PoseRow]:
            for frame in frames:
                if not isinstance(frame, Frame):
                    raise HandfitError(f"`frames=` must give Frame objects, not {type(frame).__name__}.")
                shapes.update((hand.side, hand.shape) for hand in frame.hands)
                yield from rows_of(frame, both)

        return cls(PoseTable.of(rows(), space), shapes)

    def __len__(self) -> int:
        return len(self.frame)

    def __iter__(self) -> Iterator[Side]:
        return iter(self.sides)

    def __repr__(self) -> str:
        return f"Poses({len(self)} frames, sides={self.sides}, space={self.space!r})"

    def __getitem__(self, side: Side) -> HandPoses:
        _index_of(side, SIDES)
        if side not in self._hands:
            self._hands[side] = self._gathered(self._has_hand & (self._table.sides == side))
        return self._hands[side]

    @cached_property
    def hand(self) -> HandPoses:
        """The hand of each frame, whichever its side. It raises `HandfitError` if any frame has two."""
        if np.bincount(self._frame_of_row[self._has_hand]).max(initial=0) > 1:
            raise HandfitError('These poses have two hands at once. Pick one, as in poses["right"].')
        return self._gathered(self._has_hand)

    def _gathered(self, rows: Array) -> HandPoses:
        values, found = np.tile(columns.NO_HAND, (len(self), 1)), np.zeros(len(self), bool)
        values[self._frame_of_row[rows]], found[self._frame_of_row[rows]] = self._table.values[rows], True
        joints, seen = (
            values[:, columns.POSITIONS].reshape(-1, JOINT_COUNT, 3),
            found[:, None] & (values[:, columns.SEEN] != 0),
        )
        arrays = (
            self.time_s,
            found,
            joints,
            np.radians(values[:, columns.DEGREES]),
            values[:, columns.QUATERNION],
            seen,
            values[:, 0],
        )
        inputs = {name: np.full(len(self), np.nan) for name in self._table.inputs}
        for name, column in self._table.inputs.items():
            inputs[name][self._frame_of_row[rows]] = column[rows]
        sds = values[:, columns.JOINT_SDS].copy(), np.radians(values[:, columns.DEGREE_SDS])
        fields: list[Any] = [*map(np.array, arrays), inputs, *sds]
        return HandPoses(*fields)

    def _stacked(self, side: Side) -> tuple[HandPoses, Pose, Array]:
        """A fresh copy of the hand's arrays, its poses, and where their rotation is known."""
        from scipy.spatial.transform import Rotation

        hand = self._gathered(self._has_hand & (self._table.sides == side))
        bases = np.tile(HANDEDNESS[side], (len(self), 1, 1))
        is_placed = np.linalg.norm(hand.wrist_quaternion, axis=1) > 0
        if is_placed.any():
            bases[is_placed] = Rotation.from_quat(hand.wrist_quaternion[is_placed]).as_matrix() @ HANDEDNESS[side]
        angles = np.where(hand.missing.repeat(4, axis=1), np.nan_to_num(hand.angles), hand.angles)
        return hand, Pose(bases, hand.joints[:, WRIST].copy(), angles), is_placed

    def shape(self, side: Side) -> Shape:
        """The final shape of the hand on `side`. For a loaded table, the flesh is only typical of the bones."""
        _index_of(side, SIDES)
        if side not in self._shapes:
            hand, poses, is_placed = self._stacked(side)
            is_whole = np.isfinite(hand.joints[:, PALM_JOINTS].sum(axis=(1, 2)) + poses.angles.sum(axis=1))
            rows = np.flatnonzero(is_placed & is_whole & (np.isfinite(hand.joints[:, TIPS, 0]) | hand.missing).all(1))
            rows = rows[-_SHAPE_FRAMES:]
            examples = [*map(poses.at, rows.tolist())]
            self._shapes[side] = shape_from_poses(examples, hand.joints[rows]) if examples else Shape.average()
        return self._shapes[side]

    def _states(self, side: Side) -> Iterator[HandState | None]:
        (hand, poses, is_placed), shape = self._stacked(side), self.shape(side)
        for index, (has_angles, lacks) in enumerate(zip(np.isfinite(poses.angles.sum(1)), hand.missing, strict=True)):
            pose = poses.at(index)
            if is_placed[index] and np.isnan(pose.position[0]):  # another tool's table may lack the wrist
                offsets = hand.joints[index] - joints_of(shape, pose._replace(position=np.zeros(3)))
                pose = pose._replace(position=np.nanmean(offsets, axis=0))
            confidence = 1.0 if np.isnan(hand.confidence[index]) else float(hand.confidence[index])
            inputs = {name: float(own[index]) for name, own in hand.inputs.items() if not np.isnan(own[index])}
            sds = Uncertainty(hand.joints_sd[index], hand.angles_sd[index])
            missing = tuple(compress(DIGITS, lacks))
            yield HandState(pose, shape, hand.seen[index], confidence, inputs, sds, missing) if has_angles else None

    def frames(self) -> Iterator[Frame]:
        """Each frame's hands again, on the final shape, for `Sender` or `Playground`. It needs the frames' times."""
        if not np.isfinite(self.time_s).all():
            raise HandfitError("These poses have no times. Add a time_s column, or load them with `fps=`.")
        arrays = self.frame.tolist(), self.time_s.tolist(), *map(self._states, self.sides)
        for index, time_s, *hands in zip(*arrays, strict=True):
            yield Frame(index, time_s, tuple(filter(None, hands)))

    def to_dataframe(self) -> "pd.DataFrame":  # noqa: UP037  # so that `inspect.signature` works without pandas loaded
        """The pose table as a pandas data frame, with the file's rows and columns. Angles are in degrees there."""
        import pandas as pd

        table, spaces = self._table, np.where(self._has_hand, self.space or "", "")
        heads = pd.DataFrame({"frame": table.frames, "time_s": table.times, "side": table.sides, "space": spaces})
        values = pd.DataFrame(table.values, columns=columns.VALUE_COLUMNS, copy=True)
        inputs = pd.DataFrame(table.inputs, values.index, copy=True).add_prefix(columns.INPUT_PREFIX)
        return pd.concat([heads.replace("", np.nan), values, inputs], axis=1)

    @checked
    def save(self, path: Name) -> None:
        """Write a file, which replaces an older one only when it is whole.

        Args:
            path: Its suffix picks the format: `.csv` for the pose table, `.glb` or `.bvh` for an animation, `.c3d`
                or `.trc` for the joints as markers, and `.mcap` for ROS 2 messages.
        """
        if (suffix := Path(path).suffix.lower()) not in (".csv", *MOTION_WRITERS):
            raise HandfitError(
                f"End {path} in .csv, {', '.join(MOTION_WRITERS)}. Only write_outputs can draw an overlay."
            )
        with atomic_file(Path(path)) as draft:
            if suffix == ".csv":
                return write_pose_table(draft, self._table.rows(), self.space, [*self._table.inputs])
            with MOTION_WRITERS[suffix](draft, self.space) as write:
                for frame in self.frames():
                    write(frame)
        return None


def table_of(poses: Poses | Name) -> PoseTable:
    """The rows as they stand, with no hand model fitted to them."""
    return poses._table if isinstance(poses, Poses) else read_pose_table(Path(poses))


@checked
def load_poses(path: Name, fps: float | None = None) -> Poses:
    """Read a pose table.

    Another tool's table needs only `frame` and the joints' positions, which are kept as they are. If it has no angles,
    they come from a fit of the hand model to those joints. If it names no side, the better fit decides.

    Args:
        path: The CSV file.
        fps: Frames a second, for a table without times.

    Returns:
        The poses, in the order of their frame numbers.
    """
    check_range("fps", fps, 0.001, 100_000)
    table, shapes = read_pose_table(Path(path)), dict[Side, Shape]()
    table = table.take(np.argsort(table.frames, kind="stable"))
    if fps is not None and not np.isfinite(table.times).all():
        table = table._replace(times=table.frames / fps)
    if (unnamed := table.has_hand & (table.sides == "")).any():
        table.sides[unnamed] = side_of(shape_from_joints(table.joints[unnamed]), table.joints[unnamed])
    for side in SIDES:
        if not (rows := np.flatnonzero(table.has_hand & (table.sides == side))).size:
            continue
        own = table.take(rows).one_hand(path, side)
        # A missing digit has neither joints nor angles, and needs none.
        lacks_angle = np.isnan(own.values[:, columns.DEGREES]) & np.isfinite(own.joints[:, MOVED_JOINTS, 0])
        lacks_pose = lacks_angle.any(axis=1) | np.isnan(own.values[:, columns.QUATERNION].sum(axis=1))
        if lacks_pose.all() and np.isfinite(own.joints).any():
            shapes[side] = shape_from_joints(own.joints)
            for row, pose in zip(rows, poses_from_joints(shapes[side], own.joints @ HANDEDNESS[side]), strict=True):
                if pose is not None:
                    table.values[row, columns.QUATERNION] = quaternions(pose.rotated(HANDEDNESS[side]).rotation)
                    table.values[row, columns.DEGREES] = np.degrees(pose.angles)
    return Poses(table, shapes)


def load_playable(path: Path) -> Poses:
    """A table that is only to be shown or imitated, for which a usual rate will do. It must have a hand."""
    poses = load_poses(path, fps=30)
    if not any(any(poses._states(side)) for side in poses):
        raise HandfitError(f"{path} shows no hand in any row.")
    return poses
