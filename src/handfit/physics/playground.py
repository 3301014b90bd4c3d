"""Boxes on a table, and up to two hands that can pick them up."""

from collections.abc import Iterable, Sequence

import lazy_loader
import numpy as np

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError, require
from handfit.core.validation import checked, number_array
from handfit.hand.pose import Side
from handfit.hand.state import HandState
from handfit.physics.physics_hand import PhysicsHand
from handfit.physics.scenes import FIXED_GEOMS, SCENES, SUBSTEPS, UPDATE_RATE, Box, build_model

mujoco = lazy_loader.load("mujoco")
MOST_BOXES = 200
_NEW_SHAPE = 0.0015  # a bone that has changed by so many metres is worth a new model


def _is_sound(box: Box) -> bool:
    position, size, mass = (number_array(name, getattr(box, name)) for name in ("position", "size", "mass"))
    is_finite = position.shape == size.shape == (3,) and np.isfinite(np.r_[position, size, mass]).all()
    return bool(is_finite and np.r_[size, mass].min() > 0)


class Playground:
    """Boxes on a table, and up to two physical hands that follow tracked ones. y is up, and the table is at y = 0.

    The table is at least 0.9 by 0.55 m, and stands 0.75 m above a floor. It needs the `physics` extra.

    Args:
        scene: `pinch`, `carry` or `stack`, or up to 200 boxes of your own.

    Attributes:
        time_s: Simulated seconds since the start.
    """

    @checked
    def __init__(self, scene: str | Sequence[Box] = "pinch") -> None:
        require("physics", "mujoco")
        if isinstance(scene, str) and scene not in SCENES:
            raise HandfitError(f"The scene is one of {', '.join(SCENES)}, not {scene!r}.")
        self.boxes = SCENES[scene] if isinstance(scene, str) else tuple(scene)
        if len(self.boxes) > MOST_BOXES or not all(map(_is_sound, self.boxes)):
            raise HandfitError(f"A scene has up to {MOST_BOXES} boxes, with x, y and z, and sizes and masses above 0.")
        self.reset()

    def reset(self) -> None:
        """Put every box back, and remove the hands."""
        self._model = build_model(self.boxes, {})
        self._data, self.time_s = mujoco.MjData(self._model), 0.0
        self._hands: dict[Side, PhysicsHand] = {}

    def _rebuild(self, hands: dict[Side, HandState]) -> None:
        old, count = self._data, len(self.boxes)
        hands = {side: physical.tracked for side, physical in self._hands.items()} | hands
        self._model = build_model(self.boxes, {side: hand.shape for side, hand in hands.items()})
        self._data = mujoco.MjData(self._model)
        self._data.qpos[: 7 * count], self._data.qvel[: 6 * count] = old.qpos[: 7 * count], old.qvel[: 6 * count]
        self._hands = {side: PhysicsHand(self._model, self._data, hand, count) for side, hand in hands.items()}

    @checked
    def step(self, hands: Iterable[HandState] = ()) -> None:
        """Advance a ninetieth of a second, with the latest `hands` in the world's frame.

        Give the same `HandState` again while a slower source has no new one.
        """
        given = {hand.side: hand for hand in hands if hand.is_placed}
        shapes = ((given[side].shape, each.shape) for side, each in self._hands.items() if side in given)
        changes = [np.abs(new.bone_lengths - old.bone_lengths).max() for new, old in shapes]
        is_reshaped = max(changes, default=0) > _NEW_SHAPE and not any(press.any() for press in self.presses.values())
        if is_reshaped or given.keys() - self._hands.keys():
            self._rebuild(given)
        for side, physical in self._hands.items():
            physical.follow(given.get(side))
        mujoco.mj_step(self._model, self._data, SUBSTEPS)
        self.time_s += 1 / UPDATE_RATE

    @property
    def hands(self) -> dict[Side, HandState]:
        """The physical hands, which stop where the tracked ones would pass through."""
        return {side: physical.hand for side, physical in self._hands.items() if not physical.is_lost}

    @property
    def presses(self) -> dict[Side, Array]:
        """For each side, (5,) values from 0 to 1: how hard each digit presses on a box."""
        return {side: physical.presses for side, physical in self._hands.items()}

    @property
    def held(self) -> Array:
        """(box,) true for one that hands have off the table: they touch it, and nothing else is under it."""
        count, contacts = len(self.boxes), self._data.contact
        boxes, rises = contacts.geom - FIXED_GEOMS, np.outer(contacts.frame[:, 1], [-1, 1])  # a normal leaves the first
        is_box, by_hand = (boxes >= 0) & (boxes < count), boxes[:, ::-1] >= count
        is_resting = np.isin(np.arange(count), boxes[is_box & ~by_hand & (rises > 0.5)])
        return np.asarray((np.bincount(boxes[is_box & by_hand], minlength=count) > 1) & ~is_resting)

    @property
    def positions(self) -> Array:
        """(box, 3) metres of each box's centre."""
        return self._data.qpos[: 7 * len(self.boxes)].reshape(-1, 7)[:, :3].copy()

    @property
    def orientations(self) -> Array:
        """(box, 4) as x, y, z, w."""
        return self._data.qpos[: 7 * len(self.boxes)].reshape(-1, 7)[:, [4, 5, 6, 3]]
