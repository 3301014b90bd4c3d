"""A simulated take that a depth camera watches too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.compiled import Array
from handfit.controller.body import body_of
from handfit.controller.layout import Controller
from handfit.errors import HandfitError
from handfit.frames import Frame
from handfit.hand.kinematics import place
from handfit.hand.pose import MIRROR, Placement, Pose
from handfit.hand.state import HandState
from handfit.simulate.held_scene import solids_of
from handfit.simulate.motion import turning, wandering
from handfit.simulate.recording import DEFAULT_CAMERA, Staging, photograph, room_for
from handfit.simulate.scene import Scene, Skin, arm, fleshed
from handfit.simulate.take import Script, SimulatedTake

_DISTANCE = 0.48
_FINGERS_TO_CAMERA = Rotation.from_euler("yz", [-35, 180], degrees=True)


@dataclass(frozen=True)
class Watching:
    clock_offset: float = 0.0  # seconds by which the camera's clock is ahead
    turning: float = 1.0  # how freely the hand turns before the camera


class PairedTake:
    """`signals` is the controller's source and `depth` the camera's. Truth is in the camera's frame."""

    def __init__(self, controller: Controller, script: Script, watching: Watching = Watching()) -> None:
        if not abs(watching.clock_offset) < 1e10:
            raise HandfitError("The clock offset must be a number of milliseconds.")
        self.signals, self._offset = SimulatedTake(controller, script), watching.clock_offset
        self.camera, self._body = DEFAULT_CAMERA, body_of(controller)
        rng, times = np.random.default_rng([script.seed, 2]), self.signals.times
        self._side = MIRROR if controller.side == "left" else np.eye(3)
        turns = turning(rng, 0.6 * times, watching.turning * np.radians([20, 35, 15]))
        self._rotations = self._side @ (_FINGERS_TO_CAMERA * turns).as_matrix()
        self._positions = wandering(rng, 0.6 * times, np.array([0.07, 0.035, 0.06])) + np.array([0, -0.01, _DISTANCE])
        self._bends = wandering(rng, times, np.radians([15, 8]))
        self._skin, self._staging = Skin.random(rng, self.signals.person.shape), Staging(script.seed)
        self._room = room_for(rng, self._staging, _DISTANCE)
        self.samples_seen = np.unique(np.searchsorted(times, np.arange(0, times[-1] + 1e-9, 1 / 30) - 1e-9))

    def placement(self, sample: int) -> Placement:
        return Placement(self._rotations[sample], self._positions[sample])

    def hand(self, sample: int) -> HandState:
        pose = Pose(*(part[sample] for part in self.signals.holding.poses))
        return replace(self.signals.hand(sample), pose=self.placement(sample).of(pose))

    def labels(self) -> Iterator[Frame]:
        for sample, time_s in enumerate(self.signals.times.tolist()):
            yield Frame(sample, time_s, (self.hand(sample),) if self.signals.is_held[sample] else ())

    def frames(self) -> Iterator[Frame]:
        skin = self._skin
        for index, sample in enumerate(self.samples_seen.tolist()):
            hand, solids = self.hand(sample), [*self._room.solids, *solids_of(self._body, self.placement(sample))]
            placed, is_held = place(skin.rig, hand.pose), self.signals.is_held[sample]
            limbs = [arm(placed, skin, self._bends[sample], self._side @ [-0.19, 0.05, _DISTANCE + 0.42])] * int(
                is_held
            )
            scene = Scene(fleshed(placed, skin) if is_held else None, limbs + self._room.others, solids)
            depth, seen = photograph([scene], self._staging, self.camera, index, _DISTANCE, placed.spheres)
            time_s = float(self.signals.times[sample]) + self._offset
            yield Frame(index, time_s, () if seen is None else (replace(hand, seen=seen),), depth)

    def __len__(self) -> int:
        return len(self.samples_seen)

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        return ((frame.time_s, np.asarray(frame.depth)) for frame in self.frames())
