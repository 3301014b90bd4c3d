"""A simulated depth recording of one person's moving hand, with its truth."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.threads import parallel_map
from handfit.core.validation import check_range, checked
from handfit.geometry.camera import Camera
from handfit.geometry.transform import RigidTransform
from handfit.hand.kinematics import PosedHand, forward_kinematics
from handfit.hand.pose import DIGITS, MIDDLE_MCP, MIRROR, Digit, Pose, Side, joints_beyond_knuckles, other_side
from handfit.hand.shape import Shape, check_length, sample_shape
from handfit.hand.state import Frame, HandState
from handfit.hand.surface import Rig
from handfit.simulate.depth import grasps
from handfit.simulate.depth.capsules import CapsulePerson, body, face_at
from handfit.simulate.depth.clutter import random_prop, simple_object
from handfit.simulate.depth.people import random_person
from handfit.simulate.depth.posture import Arm, basis_of, forearm_direction, random_rotation, without_digit
from handfit.simulate.depth.scene import Part, Scene
from handfit.simulate.depth.sensor import Sensor as Sensor
from handfit.simulate.depth.shading import VirtualColorCamera
from handfit.simulate.depth.skinning import SkinnedPerson
from handfit.simulate.depth.solids import slab
from handfit.simulate.depth.virtual_camera import VirtualCamera
from handfit.simulate.motion import free_hand
from handfit.simulate.take import Motion

DEFAULT_CAMERA = Camera(fx=300, fy=300, cx=199.5, cy=149.5, width=400, height=300, depth_scale=0.001, fps=30)
PERFECT_SENSOR = Sensor(noise=0, ripple=0, jitter_pixels=0, blur=0, halo=0, edge_loss=0, step=1e-5)
_LIMITS: dict[str, tuple[float, float]] = {
    "seed": (0, 2**128),
    "frames": (1, 200_000),
    "roll": (-1000, 1000),
    "speed": (0, 10),
    "exposure": (0, 1),
}
_LIMITS |= {"objects": (0, 100), "props": (0, 100), "distance": (0.2, 3)}
_BACK_TO_CAMERA = Rotation.from_euler("x", -115, degrees=True)
_PALM_TO_CAMERA = Rotation.from_euler("xy", [-90, 180], degrees=True)
_SAMPLERS = {
    "natural": free_hand.natural_angles,
    "gestures": free_hand.gesture_angles,
    "fists": free_hand.fist_angles,
    "impaired": free_hand.impaired_angles,
}
_NORMALS = {"desk": _BACK_TO_CAMERA.as_matrix()[:, 1], "face": np.array([0, 0, -1.0])}
_CONTACT_DEPTH = 0.04  # of a surface that the hand touches, behind its usual distance


@checked
@dataclass(frozen=True)
class Staging:
    """What a simulated depth recording shows.

    Attributes:
        seed: Picks the person, the motion and the room.
        frames: From 1 to 200,000.
        side: Of the labelled hand.
        hand_length: In metres. A random adult's by default.
        camera: To render through.
        sensor: Its faults.
        first_person: The back of the hand over a desk, in place of a person who faces the camera.
        roll: Radians by which the camera is turned about its axis.
        speed: Of all motion, from 0 for a still hand to 10.
        objects: Pieces of clutter.
        second_hand: The other hand enters after a quarter of the recording.
        leaves: The hand is out of view around the middle of the recording.
        poses: What the fingers do.
        touches: What the hand lies against. A desk is seen from above, and a face from the front.
        exposure: The fraction of the time between frames over which motion smears the image.
        person: What the person is made of. A skinned one has any build and dress.
        holds: The hand grasps a random object.
        distance: Of the hand from the camera, from 0.2 to 3 metres. By default it fills about half of the view.
        crosses: The other hand passes to and fro in front of the labelled one.
        props: Machines, plants, furniture and other things behind the hand and beside it.
        empty: Nobody is there.
        missing_digit: A digit that is left out of the images. The labels have it in `missing_digits`.
        motion: The fingers' angles to play in place of `poses`, and the wrist's path if it has one.
        color: Render a colour image too, through the camera's colour camera, or else registered to the depth.
    """

    seed: int = 0
    frames: int = 300
    side: Side = "right"
    hand_length: float | None = None
    camera: Camera = DEFAULT_CAMERA
    sensor: Sensor = Sensor()  # noqa: RUF009
    first_person: bool = False
    roll: float = 0.0
    speed: float = 1.0
    objects: int = 3
    second_hand: bool = False
    leaves: bool = False
    poses: Literal["natural", "gestures", "fists", "impaired"] = "natural"
    touches: Literal["desk", "face"] | None = None
    exposure: float = 0.0
    person: Literal["capsules", "skinned"] = "capsules"
    holds: bool = False
    distance: float | None = None
    crosses: bool = False
    props: int = 0
    empty: bool = False
    missing_digit: Digit | None = None
    motion: Motion | None = None
    color: bool = False

    def __post_init__(self) -> None:
        for name, limits in _LIMITS.items():
            check_range(name, getattr(self, name), *limits)
        check_length(self.hand_length)
        if self.holds and self.motion is not None:
            raise HandfitError("The object decides where the fingers are. Leave out `holds=` or `motion=`.")

    @property
    def is_from_behind(self) -> bool:
        """The camera sees the back of the hand."""
        return self.first_person if self.touches is None else self.touches == "desk"


class _Performance(NamedTuple):
    poses: list[Pose]
    wrist_bends: Array  # (time, 2)
    shoulder: Array


def _resting(rig: Rig, pose: Pose, normal: Array, depth: float) -> Pose:
    """Against the plane that crosses the camera's axis at `depth`."""
    gap = grasps.lowest_along(forward_kinematics(rig, pose).spheres, normal) - depth * normal[2]
    return pose._replace(position=pose.position - gap * normal)


def _perform(
    rng: np.random.Generator, staging: Staging, rig: Rig, side: Side, times: Array, path: Array
) -> _Performance:
    """A hand whose middle knuckle wanders about `path` (time, 3)."""
    base = _BACK_TO_CAMERA if staging.is_from_behind else _PALM_TO_CAMERA
    spread_deg = [6, 25, 12] if staging.touches == "desk" else [24, 20, 48]
    rotations = (base * free_hand.turning(rng, times, np.radians(spread_deg))).as_matrix()
    knuckles = path + free_hand.wandering(rng, times, path[:, 2].min() * np.array([0.15, 0.1, 0.15]))
    roll = Rotation.from_euler("z", staging.roll).as_matrix()
    poses = []
    motion = free_hand.finger_motion(rng, rig, times, _SAMPLERS[staging.poses])
    for rotation, knuckle, angles in zip(rotations, knuckles, motion, strict=True):
        pose = Pose.of(side, rotation, angles=angles)
        pose = pose._replace(position=knuckle - pose.basis @ rig.spheres[MIDDLE_MCP, :3])
        if staging.touches is not None:
            pose = _resting(rig, pose, _NORMALS[staging.touches], path[0, 2] + _CONTACT_DEPTH)
        poses.append(pose.rotated(roll))
    outward = 0.19 if side == "right" else -0.19
    behind = [outward, 0.35, 0.05] if staging.person == "capsules" else [outward, 0.25, -0.2]  # clear of a head
    shoulder = behind if staging.is_from_behind else [-outward, 0.08, path[0, 2] + 0.42]
    return _Performance(poses, free_hand.wandering(rng, times, np.radians([28, 12])), roll @ shoulder)


def _played(motion: Motion, performance: _Performance, times: Array, side: Side) -> _Performance:
    """With the angles of `motion`, and its wrist's path if it has one. Its last pose is held."""
    times = (times + motion.times[0]).clip(max=motion.times[-1])

    def resampled(values: Array) -> Array:
        return np.array([np.interp(times, motion.times, column) for column in values.reshape(len(values), -1).T]).T

    poses = [
        pose._replace(angles=angles.copy())
        for pose, angles in zip(performance.poses, resampled(motion.angles), strict=True)
    ]
    if motion.wrists is not None:
        left, _, right = np.linalg.svd(resampled(motion.wrists.rotation).reshape(-1, 3, 3))
        wrists = zip(left @ right, resampled(motion.wrists.translation), poses, strict=True)
        poses = [Pose(basis, position.copy(), pose.angles) for basis, position, pose in wrists]
        poses = poses if poses[0].side == side else [pose.rotated(MIRROR) for pose in poses]
    return performance._replace(poses=poses)


def room_for(rng: np.random.Generator, staging: Staging, distance: float) -> list[Part]:
    roll = Rotation.from_euler("z", staging.roll).as_matrix()
    room: list[Part] = [slab(np.array([0, 0, distance + 1.2]), np.array([0.15, 0, -1]), 3.0)]
    contact = np.array([0, 0, distance + _CONTACT_DEPTH])
    if staging.touches == "desk":
        room.append(slab(contact, roll @ _NORMALS["desk"], 0.7))
    elif staging.touches == "face":
        room += face_at(rng, contact, roll @ [0, -1, 0])
    elif staging.first_person:
        room.append(slab(np.array([0, 0, distance + 0.35]), roll @ [0, -0.8, -1], 0.7))
    elif staging.person == "capsules" and not staging.empty:
        room += body(rng, roll @ [0, 0.24, distance + 0.45], roll @ [0, -1, 0])
    for _ in range(staging.objects):
        across = rng.choice([-1, 1]) * rng.uniform(0.22, 0.45)
        room += simple_object(rng, roll @ [across, rng.uniform(-0.2, 0.3), distance + rng.uniform(0.12, 0.5)])
    for _ in range(staging.props):
        across = rng.choice([-1, 1]) * rng.uniform(0.0 if staging.empty else 0.35, 0.6)
        place = roll @ [across, rng.uniform(-0.2, 0.3), distance + rng.uniform(0.15, 0.6)]
        room.append(random_prop(rng).moved(RigidTransform(random_rotation(rng), place)))
    return room


class SimulatedRecording:
    """A simulated depth source for `track`.

    Args:
        staging: What it shows.

    Attributes:
        camera: The camera.
        shape: The true shape.
    """

    @checked
    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        missing = {"depth_scale": 0.001, "fps": 30.0}
        given = staging.camera.model_dump(exclude_none=True, exclude={"distortion": True, "color": {"distortion"}})
        self.camera = Camera.model_validate(missing | given)
        rng = np.random.default_rng(staging.seed)
        self.shape: Shape = sample_shape(rng, staging.hand_length)
        self._person: CapsulePerson | SkinnedPerson = CapsulePerson.random(rng, self.shape)
        if staging.person == "skinned":
            self._person = random_person(rng, self.shape)
        self._times = np.arange(staging.frames) / (self.camera.fps or 30.0)

        half_view = min(self.camera.width / self.camera.fx, self.camera.height / self.camera.fy) / 2
        distance = staging.distance or self.shape.hand_length * max(1.2 / half_view, 1.8)
        progress = np.arange(staging.frames) / staging.frames
        outward = (1.0 if (staging.side == "right") == staging.is_from_behind else -1.0) * distance
        view = math.hypot(self.camera.width / self.camera.fx, self.camera.height / self.camera.fy)
        away = outward * (0.55 + view / 2)
        path = np.tile([0.25 * outward * staging.second_hand, 0.0, distance], (staging.frames, 1))
        other_path = path.copy()
        other_path[:, 0] = np.interp(progress, [0.25, 0.45], [-away, -0.25 * outward])
        if staging.leaves:
            path[:, 0] += np.interp(progress, [0.3, 0.42, 0.58, 0.7], [0, away, away, 0])
        clock, rig = staging.speed * self._times, self._person.rig
        if staging.crosses:
            other_path[:, 0], other_path[:, 2] = -np.sign(outward) * 0.22 * np.cos(1.2 * clock), 0.7 * distance - 0.04
        self._hands = [_perform(rng, staging, rig, staging.side, clock, path)]
        if staging.second_hand or staging.crosses:
            self._hands.append(_perform(rng, staging, rig, other_side(staging.side), clock, other_path))
        room, self._held = room_for(rng, staging, distance), list[Part]()
        if staging.motion is not None:
            self._hands[0] = _played(staging.motion, self._hands[0], clock, staging.side)
        if staging.holds:
            grasp = grasps.random_grasp(rng, rig, is_held=True)
            self._held += [mesh.moved(grasp.hand_from_object) for mesh in grasp.thing.meshes]
            for pose, angles in zip(self._hands[0].poses, grasps.shifting_grip(rng, rig, grasp, clock), strict=True):
                pose.angles[:] = angles
        self._virtual_camera = VirtualCamera(self.camera, staging.sensor, room, distance, staging.seed)
        lens = self.camera.color or self.camera
        color_camera = self.camera.color_camera(lens.width, lens.height)
        self._up = np.array([math.sin(staging.roll), -math.cos(staging.roll), 0])
        self._color_camera = VirtualColorCamera(color_camera, room, self._up, staging.seed) if staging.color else None

    def __len__(self) -> int:
        return len(self._times)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Each frame's time and depth, and its colour if the staging has any."""
        return ((frame.time_s, frame.depth, frame.color)[: 2 + self.staging.color] for frame in self.frames())

    def frames(self) -> Iterator[Frame]:
        """Each frame with its image, and with the true hand where any of that is in view."""
        return parallel_map(self.frame, range(len(self)))

    def _scene(self, index: int, earlier: float = 0.0) -> tuple[Scene, list[Arm], list[Part]]:
        """The person and what is held, at the frame `index` or a fraction `earlier` of the way back to the last."""
        staging, arms = self.staging, []
        for hand in self._hands:
            now, old = (forward_kinematics(self._person.rig, hand.poses[max(at, 0)]) for at in (index, index - 1))
            posed = PosedHand(*(new + earlier * (last - new) for new, last in zip(now, old, strict=True)))
            arms.append(Arm(posed, forearm_direction(posed, hand.wrist_bends[index]), hand.shoulder))
        held = [part.moved(RigidTransform(arms[0].hand.frames[0], arms[0].hand.spheres[0, :3])) for part in self._held]
        if staging.missing_digit is not None:
            arms[0] = arms[0]._replace(hand=without_digit(arms[0].hand, DIGITS.index(staging.missing_digit), 0)[0])
        if staging.empty:
            return Scene(), arms, []
        if isinstance(self._person, CapsulePerson):
            return self._person.scene(arms), arms, held
        torso = basis_of(self._up, np.array([0, 0, 1.0 if staging.is_from_behind else -1.0]))
        return self._person.scene(arms, torso), arms, held

    def frame(self, index: int) -> Frame:
        """The one of `frames` at `index`."""
        staging, pose = self.staging, self._hands[0].poses[index]
        moments = [0.0, staging.exposure] if staging.exposure and index else [0.0]
        parts = [self._scene(index, earlier) for earlier in moments]
        scenes = [person.among(held) for person, _, held in parts]
        depth, seen = self._virtual_camera.capture(scenes, index, forward_kinematics(self._person.rig, pose).spheres)
        missing = (staging.missing_digit,) if staging.missing_digit else ()
        seen = None if seen is None else seen & ~joints_beyond_knuckles(missing)
        hands = () if seen is None else (HandState(pose, self.shape, seen, 1.0, missing_digits=missing),)
        color = self._color_camera.capture(*parts[0], index) if self._color_camera else None
        return Frame(index, float(self._times[index]), hands, depth, picture=color)
