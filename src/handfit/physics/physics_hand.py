"""One physical hand, which is drawn toward the tracked one by springs."""

from dataclasses import replace
from typing import Any

import lazy_loader
import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_COUNT, Pose
from handfit.hand.state import HandState
from handfit.hand.surface import DIGIT_CONE_COUNT
from handfit.physics.scenes import FIXED_GEOMS, HANDS, UPDATE_RATE, with_thumb_roll

mujoco = lazy_loader.load("mujoco")
_MAX_SPRING_LENGTH = 0.03  # the tracked wrist pulls no harder for being farther away than this
_JUMP, _MOST_ACCELERATION = 0.02, 40.0  # a move is a jump when no such acceleration comes within so many metres of it
_MOST_TURN_RATE, _MOST_FINGER_RATE = 30.0, 10.0  # radians a second
_CLEARANCE = 0.001
_FULL_PRESS = 1.5  # newtons


class PhysicsHand:
    """After a jump or a loss of tracking it collides with nothing until it is clear of every box."""

    def __init__(self, model: Any, data: Any, hand: HandState, boxes: int) -> None:
        self._model, self._data, self.tracked, self._boxes = model, data, hand, boxes
        palm, joint = model.body(hand.side), model.joint(hand.side)
        self._place, self._motion = int(joint.qposadr[0]), int(joint.dofadr[0])
        self._mocap = int(model.body(f"{hand.side}-target").mocapid[0])
        self._servos = model.actuator(f"{hand.side}-0").id
        self._geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == palm.id)
        is_digit = np.isin(np.arange(model.ngeom), self._geoms[-DIGIT_CONE_COUNT:])
        self._digit_of_geom = np.where(is_digit, (model.geom_bodyid - palm.id - 1) // 3, -1)
        self.shape, self.is_lost, self.is_noncolliding = hand.shape, False, True
        self._velocity, self._age = np.zeros(3), 0
        self._teleport()

    def _targets(self) -> tuple[Array, Array]:
        turn = np.empty(4)
        mujoco.mju_mat2Quat(turn, self.tracked.pose.rotation.ravel())
        return turn, with_thumb_roll(self.tracked.pose.angles)

    def _teleport(self) -> None:
        data, (turn, hinges) = self._data, self._targets()
        self.is_noncolliding, self._model.geom_contype[self._geoms] = True, 0
        data.qpos[self._place :][: 7 + len(hinges)] = *self.tracked.pose.position, *turn, *hinges
        data.qvel[self._motion :][: 6 + len(hinges)] = 0
        data.mocap_pos[self._mocap], data.mocap_quat[self._mocap] = self.tracked.pose.position, turn
        data.ctrl[self._servos :][: len(hinges)] = hinges

    def _is_clear(self) -> bool:
        mujoco.mj_kinematics(self._model, self._data)
        pairs = ((geom, thing) for geom in self._geoms for thing in range(FIXED_GEOMS + self._boxes))
        gaps = (mujoco.mj_geomDistance(self._model, self._data, *pair, 2 * _CLEARANCE, None) for pair in pairs)
        return all(gap > _CLEARANCE for gap in gaps)

    def _has_jumped(self, hand: HandState) -> bool:
        seconds, before = self._age / UPDATE_RATE, self.tracked.pose
        shift = hand.pose.position - before.position
        turn = np.arccos(np.clip((np.vdot(hand.pose.basis, before.basis) - 1) / 2, -1, 1))
        surprise, self._velocity = np.linalg.norm(shift - self._velocity * seconds), shift / seconds
        span = min(seconds, 0.04)
        return bool(surprise > _JUMP + _MOST_ACCELERATION * span**2 / 2 or turn > 0.2 + _MOST_TURN_RATE * span)

    def follow(self, hand: HandState | None) -> None:
        """Once in each update. A source that is slower than the updates gives the same hand again."""
        self._age += 1
        has_jumped = hand is None or self.is_lost
        if hand is not None and hand is not self.tracked:
            has_jumped |= self._has_jumped(hand)
            self.tracked, self._age = hand, 0
        self.is_lost = hand is None
        if has_jumped or self.is_noncolliding:
            self._teleport()
            if not has_jumped and self._is_clear():
                self.is_noncolliding, self._model.geom_contype[self._geoms] = False, HANDS
            return
        data, (turn, hinges) = self._data, self._targets()
        wrist = data.qpos[self._place :][:3]
        lead = self.tracked.pose.position - wrist
        data.mocap_pos[self._mocap] = wrist + lead * min(_MAX_SPRING_LENGTH / (np.linalg.norm(lead) + 1e-9), 1)
        data.mocap_quat[self._mocap] = turn
        servos, most = data.ctrl[self._servos :][: len(hinges)], _MOST_FINGER_RATE / UPDATE_RATE
        servos += (hinges - servos).clip(-most, most)

    @property
    def hand(self) -> HandState:
        state, rotation = self._data.qpos[self._place :][: 8 + ANGLE_COUNT], np.empty(9)
        mujoco.mju_quat2Mat(rotation, state[3:7])
        pose = Pose.of(self.tracked.side, rotation.reshape(3, 3), state[:3], np.delete(state[7:], 2))
        return replace(self.tracked, pose=pose, shape=self.shape)

    @property
    def presses(self) -> Array:
        """(digit,) from 0 to 1: how hard each presses on a box. Its friction grows in proportion."""
        presses, force, pairs = np.zeros(5), np.empty(6), self._data.contact.geom
        digits = self._digit_of_geom[pairs].max(axis=1, initial=-1)
        for contact in np.flatnonzero((digits >= 0) & (pairs >= FIXED_GEOMS).all(axis=1)):
            mujoco.mj_contactForce(self._model, self._data, contact, force)
            presses[digits[contact]] += force[0] / _FULL_PRESS
        return presses.clip(max=1)
