"""The built-in scenes, and the MuJoCo model of a scene. A hand's joints, axes and flesh come from the hand model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import lazy_loader
import numpy as np

from handfit.core.compiled import Array
from handfit.hand.kinematics import THUMB_ROLL_PER_ANGLE, PosedHand, forward_kinematics
from handfit.hand.pose import DIGIT_JOINTS, LOWER_LIMITS, UPPER_LIMITS, Pose, Side
from handfit.hand.shape import Shape
from handfit.hand.surface import CONES, DIGIT_CONE_COUNT, PALM_CONES, rig_of

Triple = tuple[float, float, float]


class Box(NamedTuple):
    """A box in the playground.

    Attributes:
        position: Of its centre, in metres.
        size: Its edges along x, y and z, in metres.
        mass: In kilograms.
        color: Red, green and blue, from 0 to 255.
    """

    position: Triple
    size: Triple
    mass: float
    color: tuple[int, int, int] = (70, 150, 230)


def _cube(x: float, z: float, level: int, color: tuple[int, int, int]) -> Box:
    return Box((x, 0.015 + 0.03 * level, z), (0.03, 0.03, 0.03), 0.02, color)


_BLUE, _GREEN, _AMBER = (70, 150, 230), (80, 190, 130), (240, 180, 60)
SCENES = {
    "pinch": (Box((0, 0.0075, 0), (0.015, 0.015, 0.015), 0.02, _AMBER),),
    "carry": (Box((0, 0.06, 0), (0.14, 0.12, 0.12), 0.3),),
    "stack": (
        _cube(0.08, 0, 0, _AMBER),
        *(_cube(0, 0, level, _BLUE) for level in range(2)),
        *(_cube(-0.17, -0.02, level, _GREEN) for level in range(4)),
        *(_cube(-0.23, -0.02, level, _BLUE) for level in range(3)),
    ),
}


mujoco = lazy_loader.load("mujoco")
UPDATE_RATE, SUBSTEPS = 90, 5
FLOOR, _TABLE = -0.75, (0.9, 0.1, 0.55)  # metres
FIXED_GEOMS = 2  # the table and the floor come before the boxes
THINGS, HANDS = 1, 2  # collision bits; hands meet things and not each other
_STIFFNESS = 2.0, 2.0, 0.9, 0.5  # N m for each radian by which the tracked finger leads, at a digit's four hinges
_SETTLING_SECONDS = 0.012
_CONTACT = {"solref": (0.005, 1), "solimp": (0.98, 0.995, 0.001, 0.5, 2)}
_FLESH = _CONTACT | {"contype": HANDS, "conaffinity": 0, "condim": 4, "friction": (1.2, 0.006, 0), "mass": 0}


def with_thumb_roll(angles: Array) -> Array:
    """The 21 hinges: the thumb's roll, which the hand model ties to its first two angles, needs one of its own."""
    return np.insert(angles, 2, angles[:2] @ THUMB_ROLL_PER_ANGLE)


def _add_flesh(body: Any, posed: PosedHand, cone: int, origin: Array) -> None:
    start, end = posed.spheres[CONES[cone]]
    ends = np.r_[start[:3] - origin, end[:3] - origin]
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=ends, size=(min(start[3], end[3]), 0, 0), **_FLESH)


def _add_hinge(spec: Any, body: Any, name: str, axis: Array, stiffness: float, limits: tuple[float, float]) -> None:
    damping = stiffness * _SETTLING_SECONDS
    body.add_joint(name=name, axis=axis, range=limits, damping=damping, armature=damping * _SETTLING_SECONDS / 4)
    servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.set_to_position(kp=stiffness)
    servo.forcerange = -0.5 * stiffness, 0.5 * stiffness


def _limb(parent: Any, name: str, position: Array, center: Array, mass: float) -> Any:
    inertia = [mass * center @ center / 2] * 3
    return parent.add_body(
        name=name, pos=position, ipos=center, mass=mass, inertia=inertia, explicitinertial=True, gravcomp=1
    )


def _add_hand(spec: Any, side: Side, shape: Shape) -> None:
    posed = forward_kinematics(rig_of(shape), Pose.of(side))
    centers, roll_axis = posed.spheres[:, :3], posed.frames[1, :, 2]
    axes = posed.axes.copy()
    axes[:2] -= np.outer(THUMB_ROLL_PER_ANGLE, roll_axis)
    sense = 1 if side == "right" else -1  # a mirror reverses every turn
    palm = _limb(spec.worldbody, side, np.zeros(3), centers[DIGIT_JOINTS[2, 0]] / 2, 0.3)
    palm.add_freejoint(name=side)
    for cone in PALM_CONES.tolist():
        _add_flesh(palm, posed, cone, np.zeros(3))
    body, origin = palm, np.zeros(3)
    for cone in range(DIGIT_CONE_COUNT):
        (digit, step), (start, end) = divmod(cone, 3), centers[CONES[cone]]
        parent, place = (body, start - origin) if step else (palm, start)
        body = _limb(parent, f"{side}{cone}", place, (end - start) / 2, 0.006)
        origin = start
        for angle in (4 * digit + hinge for hinge in ((0, 1), (2,), (3,))[step]):
            limits = LOWER_LIMITS[angle] - 0.1, UPPER_LIMITS[angle] + 0.1
            _add_hinge(spec, body, f"{side}-{angle}", sense * axes[angle], _STIFFNESS[angle % 4], limits)
        if cone == 0:
            _add_hinge(spec, body, f"{side}-roll", sense * roll_axis, _STIFFNESS[0], (-1, 1))
        _add_flesh(body, posed, cone, origin)
    spec.worldbody.add_body(name=f"{side}-target", mocap=True)
    names = {"objtype": mujoco.mjtObj.mjOBJ_BODY, "name1": f"{side}-target", "name2": side}
    weld = spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, solref=(0.012, 1), solimp=(0.6, 0.6, 0.001, 0.5, 2), **names)
    weld.data[:3] = 0  # its anchor is the wrist


def table_size(boxes: Sequence[Box]) -> Array:
    """(3,) metres. It is centred under the origin, and grows to carry every box."""
    reaches = [2 * np.abs(box.position) + box.size + 0.1 for box in boxes]
    return np.where([True, False, True], np.max([_TABLE, *reaches], axis=0), _TABLE)


def build_model(boxes: Sequence[Box], shapes: Mapping[Side, Shape]) -> Any:
    """The boxes come first, so their state keeps its place when a hand is added."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    option = spec.option
    option.timestep, option.gravity, option.impratio = 1 / (UPDATE_RATE * SUBSTEPS), (0, -9.81, 0), 30
    option.integrator, option.cone = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, mujoco.mjtCone.mjCONE_ELLIPTIC
    option.noslip_iterations = 3  # soft contacts alone let a held box creep
    solid = _CONTACT | {"contype": THINGS, "conaffinity": THINGS | HANDS, "friction": (0.5, 0.002, 0)}
    half_table = table_size(boxes) / 2
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half_table, pos=(0, -half_table[1], 0), **solid)
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 0.1), pos=(0, FLOOR, 0), quat=(1, -1, 0, 0), **solid
    )
    for box in boxes:
        body = spec.worldbody.add_body(pos=box.position)
        body.add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=np.divide(box.size, 2), mass=box.mass, **solid)
    for side, shape in shapes.items():
        _add_hand(spec, side, shape)
    return spec.compile()
