"""Where a tracked hand is put in the playground, when its sensor does not say."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.geometry.transform import RigidTransform
from handfit.hand.pose import HANDEDNESS
from handfit.hand.state import HandState
from handfit.physics.scenes import UPDATE_RATE
from handfit.physics.scripted_motion import pinching

_SPEED, _ACCELERATION = 0.5, 1.0  # in metres and seconds
_RADIUS = 0.17  # metres at which a turn is measured
_ABOVE, _OPEN = 0.05, 0.04  # metres of a pinch over a box, and between its fingers


class Placement:
    """It follows a handle smoothly. A brisk drag would pass through things, as a fault of tracking does."""

    def __init__(self, handle: RigidTransform, handle_from_sensor: RigidTransform) -> None:
        self._now, self._handle_from_sensor = handle, handle_from_sensor
        self._speed = 0.0

    def toward(self, handle: RigidTransform) -> RigidTransform:
        """One update later: from the sensor's frame into the playground's."""
        shift = handle.translation - self._now.translation
        turn = Rotation.from_matrix(handle.rotation @ self._now.rotation.T).as_rotvec()
        distance = max(math.hypot(*shift), _RADIUS * math.hypot(*turn), 1e-12)
        self._speed = min(self._speed + _ACCELERATION / UPDATE_RATE, math.sqrt(2 * _ACCELERATION * distance), _SPEED)
        if (fraction := self._speed / (UPDATE_RATE * distance)) >= 1:
            self._now = handle
        else:
            rotation = Rotation.from_rotvec(fraction * turn).as_matrix() @ self._now.rotation
            self._now = RigidTransform(rotation, self._now.translation + fraction * shift)
        return self._now @ self._handle_from_sensor

    def handle_over(self, hand: HandState, place: Array) -> Array:
        """Where an unrotated handle holds `hand`, as the sensor sees it now, ready to pinch what is at `place`."""
        wanted = pinching(np.array([0, _ABOVE, 0]), _OPEN, hand.shape).pose.rotated(HANDEDNESS[hand.side])
        wrist = RigidTransform(wanted.basis, wanted.position + place)
        rotation, position = wrist @ hand.pose.space_from_wrist.inverse @ self._handle_from_sensor.inverse
        turn = RigidTransform.from_rotation(rotation)  # taken out of the handle, so that its arrows stay upright
        self._now, self._handle_from_sensor = self._now @ turn.inverse, turn @ self._handle_from_sensor
        return position
