"""Random still scenes that are wider than real use: any person, pose, viewpoint and surroundings.

A scene is laid out in the frame of the right hand's wrist, from the hand outward, so that every view of the hand is as
likely as it should be whatever the body is doing.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.geometry.cones import skin_distances
from handfit.geometry.transform import RigidTransform
from handfit.hand.kinematics import PosedHand, forward_kinematics
from handfit.hand.pose import JOINT_COUNT, MIRROR, Pose, center_of
from handfit.hand.shape import AVERAGE_LENGTH, sample_shape
from handfit.hand.surface import CONES, Rig
from handfit.simulate.depth import grasps
from handfit.simulate.depth.capsules import CapsulePerson
from handfit.simulate.depth.clutter import random_prop
from handfit.simulate.depth.meshes import Mesh
from handfit.simulate.depth.people import random_person
from handfit.simulate.depth.posture import (
    Arm,
    across,
    basis_of,
    forearm_direction,
    random_rotation,
    unit,
    without_digit,
)
from handfit.simulate.depth.scene import Part, Scene
from handfit.simulate.depth.skinning import SkinnedPerson
from handfit.simulate.depth.solids import Form, Solid, random_body, solids_of
from handfit.simulate.distributions import log_uniform
from handfit.simulate.motion import free_hand
from handfit.simulate.motion.grip import hold
from handfit.simulate.motion.movements import FREE, MOVEMENTS, perform
from handfit.tracking.capacitive.electrodes import body_of
from handfit.tracking.capacitive.layout import Controller

Activity = Literal["free", "grasp", "controller", "table"]
_ACTIVITIES: dict[Activity, float] = {"free": 0.5, "grasp": 0.3, "controller": 0.09, "table": 0.11}
_FREE_POSES = {
    free_hand.natural_angles: 0.48,
    free_hand.gesture_angles: 0.24,
    free_hand.any_gesture_angles: 0.14,
    free_hand.impaired_angles: 0.14,
}
_BUILT_IN = Controller.load()
_FOREARM, _UPPER_ARM = 0.25, 0.29  # of an average person


class Person(NamedTuple):
    model: SkinnedPerson | CapsulePerson
    hand_length: float


class Cast(NamedTuple):
    """People and props are slow to make, so many scenes share them."""

    people: list[Person]
    props: list[Mesh]
    missing_fraction: float = 0.04  # of the hands that hold nothing, which lack a digit or two

    @classmethod
    def random(cls, rng: np.random.Generator, people: int, props: int, odd_sizes: float) -> Cast:
        """A fraction `odd_sizes` of the hands are of any length that can be tracked, and the others are adults'."""
        cast = cls([], [random_prop(rng) for _ in range(props)])
        for index in range(people):
            shape = sample_shape(rng, log_uniform(rng, 0.105, 0.29) if rng.random() < odd_sizes else None, 1.25)
            capsules = CapsulePerson.random(rng, shape)._replace(plumpness=max(rng.uniform(-0.2, 0.3), 0))
            cast.people.append(
                Person(capsules if index % 10 in (2, 5, 8) else random_person(rng, shape), shape.hand_length)
            )
        return cast


class Still(NamedTuple):
    scene: Scene
    joints: Array  # (right | left, 21, 3); NaN if there is no person
    hand_length: float
    eye: Array  # (3,) the camera's place
    elsewhere: list[Array]  # points on things that are not hands
    gone: Sequence[int] = ()  # the right hand's joints that lie where a missing digit would be


class _Action(NamedTuple):
    """What one right hand does, in its wrist's frame."""

    angles: Array
    held: list[Part]
    extent: Array  # (n, 4) spheres around what it holds
    up: Array | None = None  # the normal of a table, if the action calls for one


def _act(rng: np.random.Generator, rig: Rig, activity: Activity) -> _Action:
    nothing = np.zeros((0, 4))
    if activity == "free":
        return _Action(list(_FREE_POSES)[rng.choice(4, p=list(_FREE_POSES.values()))](rng, rig), [], nothing)
    if activity == "table":
        angles, up = grasps.on_table(rng, rig)
        return _Action(angles, [], nothing, up)
    if activity == "controller":
        controller = _BUILT_IN if rng.random() < 0.5 else random_body(rng, _BUILT_IN)
        movement, times = FREE if rng.random() < 0.6 else str(rng.choice(MOVEMENTS)), rng.uniform(0, 4, 1)
        pose = hold(rng, controller, rig, times, perform(rng, rng, movement, times))[0].at(0)
        return _Action(pose.angles, [*solids_of(body_of(controller), pose.space_from_wrist.inverse)], nothing)
    angles, thing, place = grasps.random_grasp(rng, rig)
    meshes = [mesh.moved(place) for mesh in thing.meshes]
    points = meshes[0].transform.apply(meshes[0].vertices[::5])
    sides = np.vstack([place.rotation.T, -place.rotation.T])
    stands_on = sides[np.argmax(sides @ rng.normal([-0.7, 0.7, 0.2], 0.5))]
    return _Action(angles, [*meshes], np.c_[points, 0 * points[:, 0]], stands_on if rng.random() < 0.3 else None)


def _view(rng: np.random.Generator, up: Array | None) -> Array:
    """The direction from the hand to the camera."""
    if up is not None:
        return unit(up * rng.uniform(0.3, 2) + across(rng.normal([0, 0, 0.4], 1), up) * rng.uniform(0.1, 1))
    if rng.random() < 0.25:  # people mostly show a camera the palm or the back
        return unit(rng.normal([0, rng.choice([-1, -1, 1]), 0], [0.5, 0, 0.35]))
    # Fingers that point at or away from the camera are rarer in use than on the sphere, and the arm hides the hand.
    while abs((view := unit(rng.standard_normal(3)))[2]) > rng.uniform(0.65, 1.3):
        pass
    return view


def _forearm(rng: np.random.Generator, hand: PosedHand, table: Array | None) -> Array:
    direction = forearm_direction(hand, np.radians(rng.normal([-8, 3], [24, 12]).clip([-75, -30], [70, 35])))
    if table is not None and direction @ table < 0.06:
        return unit(across(direction, table) + table * rng.uniform(0.04, 0.3))
    return direction


def _without_digits(rng: np.random.Generator, hand: PosedHand) -> tuple[PosedHand, list[int]]:
    """One or two digits end at a joint. Returns the joints that are gone too."""
    gone = []
    for digit in rng.choice(5, rng.choice([1, 1, 2]), replace=False):
        hand, joints = without_digit(hand, digit, int(rng.choice([0, 0, 1])))
        gone += joints
    return hand, gone


def _clear_of(hand: PosedHand, obstacles: Array, direction: Array) -> Array:
    """The shift along `direction` that brings `hand`, from afar, into touch with the spheres `obstacles`."""
    distance = 0.25
    for _ in range(7):
        points = (obstacles[:, :3] - distance * direction).T.astype(np.float32, order="C")
        distance -= float((skin_distances(points, hand.spheres, CONES) - obstacles[:, 3]).min()) + 0.001
        if distance < 0:
            break
    return max(distance, 0.0) * direction


def _left_arm(
    rng: np.random.Generator, rig: Rig, right: Arm, extent: Array, torso: Array, table: Array | None, scale: float
) -> tuple[Arm, list[Part]]:
    """It touches the right hand, covers it, or does something of its own."""
    activity: Activity = "table" if table is not None and rng.random() < 0.5 else "free"
    action = _act(rng, rig, "grasp" if rng.random() < 0.25 else activity)
    shoulder, center = right.shoulder + torso[:, 0] * 0.36 * scale, center_of(right.hand.spheres[:JOINT_COUNT, :3])
    is_near = rng.random() < 0.25
    away = unit(rng.normal(0.7 * torso[:, 0], 0.6)) * (1 if table is None else rng.random() + 0.2)
    away = unit(away if table is None else across(away, table) + table * rng.uniform(0, 0.8) * is_near)
    target = center + scale * (rng.normal(0, 0.025, 3) if is_near else away * rng.uniform(0.22, 0.55))
    elbow = shoulder + scale * _UPPER_ARM * unit(torso @ rng.normal([0.3, -1, 0.4], 0.3))
    forearm = unit(elbow - target)
    back = rng.standard_normal(3)
    if table is not None:
        forearm, back = unit(across(forearm, table) + table * rng.uniform(0.05, 0.4)), 3 * table + back
    heading = unit(rng.normal(forearm, 0.25))
    rotation = basis_of(across(back, heading), heading)
    if table is not None and action.up is not None and not action.held:
        rotation = basis_of(table, heading) @ basis_of(MIRROR @ action.up, np.array([0, 0, 1.0])).T
    pose = Pose.of("left", rotation, angles=action.angles)
    position = target - center_of(forward_kinematics(rig, pose).spheres[:JOINT_COUNT, :3])
    hand = forward_kinematics(rig, pose._replace(position=position))
    if table is not None:
        lowest = grasps.lowest_along(extent, table) + rng.exponential(0.03) * (action.up is None)
        position = position + table * (lowest - grasps.lowest_along(hand.spheres, table))
        hand = forward_kinematics(rig, pose._replace(position=position))
    pose = pose._replace(position=position + _clear_of(hand, extent, away))
    arm = Arm(forward_kinematics(rig, pose), forearm, shoulder)
    return arm, [part.moved(pose.space_from_wrist) for part in action.held]


def _desk(
    rng: np.random.Generator, cast: Cast, top: RigidTransform, hands: Array, count: int, reach: float
) -> tuple[list[Part], list[Array]]:
    """A desk whose middle is the origin of `top`, with props within `reach` that keep clear of the spheres `hands`."""
    half_sizes = np.array([rng.uniform(0.25, 0.9), rng.uniform(0.008, 0.03), rng.uniform(0.2, 0.6)])
    middle = np.array([rng.normal(0, 0.1), -half_sizes[1], half_sizes[2] - rng.uniform(0.08, 0.35)])
    parts: list[Part] = [Solid(Form.BOX, middle, np.eye(3), half_sizes).moved(top)]
    places = []
    for _ in range(count):
        turn = basis_of(np.array([0, 1.0, 0]), rng.standard_normal(3))
        prop = cast.props[rng.integers(len(cast.props))]
        prop = prop.moved(top @ RigidTransform(turn, rng.uniform([-reach, 0, -0.5 * reach], [reach, 0, reach])))
        if (place := _place_on(rng, prop, hands)) is not None:
            parts.append(prop)
            places.append(place)
    return parts, places


def _place_on(rng: np.random.Generator, prop: Mesh, hands: Array) -> Array | None:
    """A point on the prop, or None if it meets the spheres `hands`."""
    points = prop.transform.apply(prop.vertices[:: len(prop.vertices) // 60 + 1])
    local = prop.transform.inverse.apply(hands[:, :3])
    is_inside = ((local > prop.vertices.min(axis=0) - 0.008) & (local < prop.vertices.max(axis=0) + 0.008)).all(axis=1)
    return None if is_inside.any() else points[rng.integers(len(points))]


def _room(
    rng: np.random.Generator, cast: Cast, center: Array, view: Array, up: Array, hands: Array, count: int, reach: float
) -> tuple[list[Part], list[Array]]:
    """A wall, and props that stand or hang anywhere behind the hand or beside it."""
    parts: list[Part] = []
    places = []
    if rng.random() < 0.6:
        normal = unit(rng.normal(view, 0.3))
        behind = center - normal * (0.2 + log_uniform(rng, 0.02, 2))
        parts.append(Solid(Form.BOX, behind, basis_of(normal, up + 0.01), np.array([3.0, 0.01, 3.0])))
    for _ in range(count):
        rotation = basis_of(up, rng.standard_normal(3)) if rng.random() < 0.6 else random_rotation(rng)
        place = center + rng.uniform(-reach, reach, 3) - view * reach * rng.uniform(0.3, 1.5) - 0.08 * rotation[:, 1]
        prop = cast.props[rng.integers(len(cast.props))].moved(RigidTransform(rotation, place))
        if (point := _place_on(rng, prop, hands)) is not None:
            parts.append(prop)
            places.append(point)
    return parts, places


def random_still(rng: np.random.Generator, cast: Cast, distance: float, clutter: int, reach: float) -> Still:
    """A person seen from `distance` metres, with up to `clutter` props within about `reach` metres of the hand."""
    model, hand_length = cast.people[rng.integers(len(cast.people))]
    rig, scale = model.rig, hand_length / AVERAGE_LENGTH
    action = _act(rng, rig, list(_ACTIVITIES)[rng.choice(4, p=list(_ACTIVITIES.values()))])
    hand, table = forward_kinematics(rig, Pose.of(angles=action.angles)), action.up
    view = _view(rng, table)
    if table is None and rng.random() < 0.12:
        table = unit(rng.normal(view, 0.45))
    if table is not None and table[2] < -0.45:  # the forearm would pass through it
        table = None
    center, forearm = center_of(hand.spheres[:JOINT_COUNT, :3]), _forearm(rng, hand, table)
    eye, extent = center + distance * view, np.vstack([hand.spheres, action.extent])

    is_first_person = distance < 0.75 * scale and view @ forearm > -0.1 and rng.random() < 0.5
    up = table if table is not None else unit(across(rng.normal(-forearm, 0.55), view) + view * rng.normal(0.1, 0.3))
    forward = -view if is_first_person else -forearm if table is not None else view
    torso = basis_of(unit(rng.normal(up, 0.12)), rng.normal(forward, 0.15 if is_first_person else 0.4))
    shoulder = scale * (_FOREARM * forearm + _UPPER_ARM * unit(torso @ rng.normal([0.25, 0.8, -0.6], [0.3, 0.3, 0.35])))
    if is_first_person:
        shoulder = eye + scale * torso @ rng.normal([-0.18, -0.2, -0.16], [0.05, 0.05, 0.02])
    x, y, z = (center - shoulder) @ torso / scale
    if -0.1 < x < 0.45 and y < 0.4 and z < 0.22:  # the hand would be in the body
        shoulder = shoulder - scale * torso[:, 2] * (0.22 - z)
    joints, gone = np.full((2, JOINT_COUNT, 3), np.nan), list[int]()
    joints[0] = hand.spheres[:JOINT_COUNT, :3]
    if not action.held and rng.random() < cast.missing_fraction:
        hand, gone = _without_digits(rng, hand)
    right = Arm(hand, forearm, shoulder)
    left, left_held = _left_arm(rng, rig, right, extent, torso, table, scale)
    joints[1] = left.hand.spheres[:JOINT_COUNT, :3]
    scene = model.scene([right, left], torso).among([*action.held, *left_held])

    hands = np.vstack([hand.spheres[:JOINT_COUNT], left.hand.spheres[:JOINT_COUNT]])
    elsewhere = [
        scale * forearm * rng.uniform(0.16, 0.3),
        shoulder + scale * torso @ rng.normal([0.18, 0.2, 0.06], 0.06),
    ]
    elsewhere.append(shoulder + scale * torso @ rng.uniform([0, -1.3, 0], [0.36, 0, 0.15]))
    if table is not None or rng.random() < 0.25:
        lift = rng.uniform(0.1, 0.4) if table is None else rng.uniform(-0.003, 0.002)
        lift += rng.exponential(0.04) * (rng.random() < (0.25 if action.up is not None else 0.7))
        top = RigidTransform(
            basis_of(up, torso[:, 2]), center + up * (grasps.lowest_along(extent, up) - lift - center @ up)
        )
        parts, places = _desk(rng, cast, top, hands, int(rng.integers(clutter + 1)), reach)
    else:
        parts, places = [], []
    more, others = _room(rng, cast, center, view, up, hands, int(rng.integers(clutter + 1)) * (table is None), reach)
    return Still(scene.among(parts + more), joints, hand_length, eye, elsewhere + places + others, gone)


def empty_still(rng: np.random.Generator, cast: Cast, distance: float, clutter: int, reach: float) -> Still:
    """A desk or a corner of a room with nobody in it, about the origin."""
    up, nobody = np.array([0, 1.0, 0]), np.zeros((0, 4))
    view, count = (
        unit(rng.normal([0, 0, -1], [0.6, 0, 0.3]) + up * rng.uniform(0.1, 1.8)),
        int(rng.integers(2, clutter + 3)),
    )
    has_desk = rng.random() < 0.65
    parts, places = (
        _desk(rng, cast, RigidTransform(np.eye(3), -0.05 * up), nobody, count, reach) if has_desk else ([], [])
    )
    more, others = _room(rng, cast, np.zeros(3), view, up, nobody, 1 if has_desk else count, reach)
    joints = np.full((2, JOINT_COUNT, 3), np.nan)
    return Still(Scene(rest=parts + more), joints, AVERAGE_LENGTH, distance * view, places or others)
