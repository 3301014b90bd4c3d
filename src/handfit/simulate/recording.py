"""A simulated depth recording of one person's moving hand, with its truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.depth.lens import DepthImage
from handfit.depth.raycast import MISS
from handfit.depth.visibility import seen_joints
from handfit.errors import HandfitError
from handfit.frames import Frame
from handfit.hand.joints import MIDDLE_MCP, SIDES, Side, other_side
from handfit.hand.kinematics import place
from handfit.hand.pose import Pose
from handfit.hand.shape import Shape, check_length, sample_shape
from handfit.hand.state import HandState
from handfit.simulate.motion import finger_motion, turning, wandering
from handfit.simulate.scene import Limb, Scene, Skin, add_object, arm, body, fleshed, render, slab
from handfit.simulate.sensor import Sensor, measure

DEFAULT_CAMERA = Camera(fx=300, fy=300, cx=199.5, cy=149.5, width=400, height=300, depth_scale=0.001, fps=30)
PERFECT_SENSOR = Sensor(noise=0, ripple=0, jitter_pixels=0, blur=0, halo=0, edge_loss=0, step=1e-5)
MOST_FRAMES = 200_000
_BACK_TO_CAMERA = Rotation.from_euler("x", -115, degrees=True)
_PALM_TO_CAMERA = Rotation.from_euler("xy", [-90, 180], degrees=True)


@dataclass(frozen=True)
class Staging:
    seed: int = 0
    frames: int = 300
    side: Side = "right"
    hand_length: float | None = None  # metres; a random adult's by default
    camera: Camera = DEFAULT_CAMERA
    sensor: Sensor = Sensor()  # noqa: RUF009
    first_person: bool = False  # the back of the hand over a desk, in place of a person who faces the camera
    roll: float = 0.0  # radians that the camera is turned about its axis
    speed: float = 1.0  # of all motion; zero holds the hand still
    objects: int = 3
    second_hand: bool = False  # the other hand enters after a quarter of the recording
    leaves: bool = False  # the hand is out of view around the middle of the recording


class _Performance(NamedTuple):
    poses: list[Pose]
    wrist_bends: Array  # (time, 2)
    shoulder: Array


def _perform(
    rng: np.random.Generator, staging: Staging, skin: Skin, side: Side, times: Array, path: Array
) -> _Performance:
    """A hand whose middle knuckle wanders about `path` (time, 3)."""
    base = _BACK_TO_CAMERA if staging.first_person else _PALM_TO_CAMERA
    rotations = (base * turning(rng, times, np.radians([24, 20, 48]))).as_matrix()
    knuckles = path + wandering(rng, times, path[:, 2].min() * np.array([0.15, 0.1, 0.15]))
    roll = Rotation.from_euler("z", staging.roll).as_matrix()
    poses = []
    for rotation, knuckle, angles in zip(rotations, knuckles, finger_motion(rng, skin.rig, times), strict=True):
        pose = Pose.of(side, rotation, angles=angles)
        poses.append(pose._replace(position=knuckle - pose.basis @ skin.rig.spheres[MIDDLE_MCP, :3]).seen_through(roll))
    outward = 0.19 if side == "right" else -0.19
    shoulder = [outward, 0.35, 0.05] if staging.first_person else [-outward, 0.08, path[0, 2] + 0.42]
    return _Performance(poses, wandering(rng, times, np.radians([28, 12])), roll @ shoulder)


def room_for(rng: np.random.Generator, staging: Staging, distance: float) -> Scene:
    roll = Rotation.from_euler("z", staging.roll).as_matrix()
    room = Scene(None, [], [slab(np.array([0, 0, distance + 1.2]), np.array([0.15, 0, -1]), 3.0)])
    if staging.first_person:
        room.solids.append(slab(np.array([0, 0, distance + 0.35]), roll @ [0, -0.8, -1], 0.7))
    else:
        room.solids.extend(body(rng, roll @ [0, 0.24, distance + 0.45], roll @ [0, -1, 0]))
    for _ in range(staging.objects):
        across = rng.choice([-1, 1]) * rng.uniform(0.22, 0.45)
        add_object(rng, room, roll @ [across, rng.uniform(-0.2, 0.3), distance + rng.uniform(0.12, 0.5)])
    return room


def photograph(
    scene: Scene, staging: Staging, camera: Camera, index: int, distance: float, spheres: Array
) -> tuple[Array, Array | None]:
    """The sensor's image, and which of the hand's joints it shows: None if the hand is wholly out of view."""
    truth, hand_alone = render(scene, camera.lens, camera.height, camera.width, staging.sensor.bloom)
    rng = np.random.default_rng([staging.seed, index])
    units = np.rint(measure(truth, staging.sensor, camera.fx, distance, rng) / camera.depth_scale)
    depth = np.where(units <= np.iinfo(np.uint16).max, units, 0).astype(np.uint16)
    skin = np.where(hand_alone <= truth, truth, 0)
    return depth, seen_joints(DepthImage(skin, 1.0, camera.lens), spheres) if hand_alone.min() < MISS else None


class SimulatedRecording:
    """A source like any other. `frames` also gives the true hand, where any of it is in view."""

    def __init__(self, staging: Staging) -> None:
        if not 1 <= staging.frames <= MOST_FRAMES:
            raise HandfitError(f"A simulated recording has 1 to {MOST_FRAMES:,} frames, not {staging.frames}.")
        if staging.side not in SIDES:
            raise HandfitError(f"The side is left or right, not {staging.side!r}.")
        if not (0 <= staging.speed <= 10 and math.isfinite(staging.roll)):
            raise HandfitError("The speed must be from 0 to 10, and the roll a finite angle.")
        if staging.hand_length is not None:
            check_length(staging.hand_length)
        self.staging = staging
        missing = {"depth_scale": 0.001, "fps": 30.0}
        self.camera = Camera.model_validate(
            missing | staging.camera.model_dump(exclude_none=True, exclude={"distortion"})
        )
        rng = np.random.default_rng(staging.seed)
        self.shape: Shape = sample_shape(rng, staging.hand_length)
        self._skin = Skin.random(rng, self.shape)
        self._times = np.arange(staging.frames) / (self.camera.fps or 30.0)

        half_view = min(self.camera.width / self.camera.fx, self.camera.height / self.camera.fy) / 2
        self._distance = self.shape.hand_length * max(1.2 / half_view, 1.8)
        progress = np.arange(staging.frames) / staging.frames
        outward = (1.0 if (staging.side == "right") == staging.first_person else -1.0) * self._distance
        away = outward * (
            0.55 + math.hypot(self.camera.width / self.camera.fx, self.camera.height / self.camera.fy) / 2
        )
        path = np.tile([0.25 * outward * staging.second_hand, 0.0, self._distance], (staging.frames, 1))
        other_path = path.copy()
        other_path[:, 0] = np.interp(progress, [0.25, 0.45], [-away, -0.25 * outward])
        if staging.leaves:
            path[:, 0] += np.interp(progress, [0.3, 0.42, 0.58, 0.7], [0, away, away, 0])
        clock = staging.speed * self._times
        self._hands = [_perform(rng, staging, self._skin, staging.side, clock, path)]
        if staging.second_hand:
            self._hands.append(_perform(rng, staging, self._skin, other_side(staging.side), clock, other_path))
        self._room = room_for(rng, staging, self._distance)

    def __len__(self) -> int:
        return len(self._times)

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        return ((frame.time_s, np.asarray(frame.depth)) for frame in self.frames())

    def frames(self) -> Iterator[Frame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> Frame:
        skin = self._skin
        placed = [place(skin.rig, hand.poses[index]) for hand in self._hands]
        limbs: list[Limb] = []
        for hand, in_space in zip(self._hands, placed, strict=True):
            limbs += [fleshed(in_space, skin), arm(in_space, skin, hand.wrist_bends[index], hand.shoulder)]
        scene = Scene(limbs[0], limbs[1:] + self._room.others, self._room.solids)
        depth, seen = photograph(scene, self.staging, self.camera, index, self._distance, placed[0].spheres)
        hands = () if seen is None else (HandState(self._hands[0].poses[index], self.shape, seen, 1.0),)
        return Frame(index, float(self._times[index]), hands, depth)
