"""The hand's surface: spheres that ride on bones, joined in pairs by round cones.

A round cone is the volume swept by a sphere that slides and grows from one end sphere to the other. The first 21
spheres are the joints. Every sphere's place on its bone, and its radius, is linear in the shape.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, frozen, helper, kernel
from handfit.geometry.transform import RigidTransform
from handfit.geometry.vectors import Vector, advanced, minus, row, transformed
from handfit.hand.pose import DIGIT_JOINTS, DIGITS, FINGERS, JOINT_NAMES, LIMITS, joints_beyond_knuckles
from handfit.hand.shape import BONE_NAMES, SHAPE_SIZE, THUMB_ROLL, Shape, parameter

_NONE = np.zeros(SHAPE_SIZE)
_WRIST, _SPAN, _PALM = parameter("wrist_radius"), parameter("wrist_half_span"), parameter("palm_radius")


class _Sphere(NamedTuple):
    bone: str
    basis: Array  # (x y z radius, shape value)


def _on_palm(x: Array, y: Array, z: Array, radius: Array) -> _Sphere:
    return _Sphere("palm", np.array([x, y, z, radius]))


def _on_bone(bone: str, distance: Array, radius: Array, toward_pad: Array = _NONE) -> _Sphere:
    return _Sphere(bone, np.array([_NONE, -toward_pad, -distance, radius]))


def _base(digit: str) -> tuple[Array, Array, Array]:
    return parameter(f"{digit}_base_x"), parameter(f"{digit}_base_y"), parameter(f"{digit}_base_z")


def _between(first: _Sphere, second: _Sphere, fraction: float = 0.5) -> _Sphere:
    return _Sphere("palm", (1 - fraction) * first.basis + fraction * second.basis)


def _joint_spheres() -> dict[str, _Sphere]:
    spheres = {"wrist": _on_palm(_NONE, _NONE, _NONE, _WRIST)}
    for index, digit in enumerate(DIGITS):
        base, *outer = (JOINT_NAMES[joint] for joint in DIGIT_JOINTS[index])
        spheres[base] = _on_palm(*_base(digit), parameter(f"{base}_radius"))
        for joint, bone in zip(outer, BONE_NAMES[3 * index : 3 * index + 3], strict=True):
            spheres[joint] = _on_bone(bone, parameter(f"{bone}_length"), parameter(f"{joint}_radius"))
    return spheres


def _finger_flesh() -> dict[str, _Sphere]:
    pad, web = parameter("knuckle_pad"), parameter("finger_web")
    spheres = {}
    for finger, girth in zip(FINGERS, (0.98, 1.0, 0.96, 0.9), strict=True):
        x, y, z = _base(finger)
        finger_radius = parameter(f"{finger}_mcp_radius")
        spheres[f"{finger}_knuckle"] = _on_palm(x, y - pad, z + 0.2 * _PALM, girth * _PALM)
        spheres[f"{finger}_carpal"] = _on_palm(0.48 * x, 0.4 * y + 0.05 * _WRIST, 0.27 * z, 0.8 * _WRIST)
        spheres[f"{finger}_web"] = _on_bone(f"{finger}_proximal", web, 0.66 * finger_radius, 0.3 * finger_radius)
        if finger != "ring":
            spheres[f"{finger}_pad"] = _on_palm(x, y - pad - 0.29 * _PALM, z - 0.15 * _PALM, 0.8 * girth * _PALM)
    for first, second in pairwise(FINGERS):
        for part in ("knuckle", "carpal"):
            spheres[f"{first}_{second}_{part}"] = _between(spheres[f"{first}_{part}"], spheres[f"{second}_{part}"])
    return spheres


def _palm_flesh() -> dict[str, _Sphere]:
    thenar, hypothenar = parameter("thenar_radius"), parameter("hypothenar_radius")
    thumb_radius = parameter("thumb_mcp_radius")
    thumb_x, thumb_y, thumb_z = _base("thumb")
    index_x, index_y, index_z = _base("index")
    little_z = parameter("little_base_z")
    return {
        "wrist_radial": _on_palm(-0.85 * _SPAN, _NONE, _NONE, 0.97 * _WRIST),
        "wrist_ulnar": _on_palm(1.15 * _SPAN, _NONE, _NONE, 0.95 * _WRIST),
        "hypothenar": _on_palm(parameter("hypothenar_x"), -0.55 * hypothenar, 0.36 * little_z, hypothenar),
        "thenar_root": _on_palm(0.35 * thumb_x, thumb_y - 0.25 * thenar, thumb_z, thenar),
        "thenar_belly": _on_bone(
            "thumb_metacarpal", 0.6 * parameter("thumb_metacarpal_length"), 0.92 * thenar, 0.4 * thenar
        ),
        "thumb_web": _on_bone("thumb_proximal", parameter("thumb_web"), 0.5 * thumb_radius, 0.3 * thumb_radius),
        "adductor_root": _on_palm(0.6 * index_x, index_y - 0.25 * _PALM, 0.58 * index_z, _PALM),
        "interosseous_root": _on_palm(0.85 * index_x, index_y - 0.3 * _PALM, 0.74 * index_z, 0.85 * _PALM),
        "web_root": _on_palm(1.1 * index_x, index_y - 0.5 * _PALM, 0.86 * index_z, 0.55 * _PALM),
    }


_SPHERES = _joint_spheres() | _finger_flesh() | _palm_flesh()
_RAYS = (*FINGERS, *(f"{first}_{second}" for first, second in pairwise(FINGERS)))
_CONES = [
    *((JOINT_NAMES[start], JOINT_NAMES[end]) for joints in DIGIT_JOINTS for start, end in pairwise(joints)),
    *((f"{ray}_carpal", f"{ray}_knuckle") for ray in _RAYS),
    ("wrist", "middle_ring_carpal"),
    ("wrist_radial", "index_carpal"),
    ("wrist_ulnar", "hypothenar"),
    ("hypothenar", "little_knuckle"),
    ("thenar_root", "thenar_belly"),
    ("thenar_belly", "adductor_root"),
    ("thumb_mcp", "interosseous_root"),
    ("thumb_web", "web_root"),
    ("index_pad", "middle_pad"),
    ("middle_pad", "little_pad"),
    *((f"{first}_web", f"{second}_web") for first, second in pairwise(FINGERS)),
]

SPHERE_NAMES = tuple(_SPHERES)
SPHERE_COUNT = len(_SPHERES)
SPHERE_BONE = frozen([("palm", *BONE_NAMES).index(sphere.bone) for sphere in _SPHERES.values()], np.int64)
SPHERE_BASIS = frozen([sphere.basis for sphere in _SPHERES.values()])  # (sphere, x y z radius, shape value)

# Cone 3 * digit + k is that digit's k-th bone, and the four fingers' metacarpals come next.
CONES = frozen([[SPHERE_NAMES.index(name) for name in ends] for ends in _CONES], np.int64)
CONE_COUNT = len(CONES)
DIGIT_CONE_COUNT = len(BONE_NAMES)
PALM_CONES = frozen(np.flatnonzero((SPHERE_BONE[CONES] == 0).all(axis=1)), np.int64)
JOINT_ENDS = frozen([np.argwhere(joint == CONES)[0] for joint in range(len(JOINT_NAMES))], np.int64)  # (cone, end)


class Rig(NamedTuple):
    """A shape, made ready to be posed."""

    spheres: Array  # (sphere, x y z radius), each in its bone's frame
    thumb_roll: float
    limits: Array  # (lower | upper, angle) radians


def rig_of(shape: Shape) -> Rig:
    return Rig(SPHERE_BASIS @ shape.values, float(shape.values[THUMB_ROLL]), LIMITS)


def with_stumps(rig: Rig, digits: tuple[str, ...]) -> Rig:
    """Each of `digits` shrinks into its knuckle, where no angle of it changes the surface."""
    if not digits:
        return rig
    spheres = rig.spheres.copy()
    spheres[np.flatnonzero(joints_beyond_knuckles(digits))] *= [1, 1, 0.05, 0.7]
    return rig._replace(spheres=spheres)


@helper
def sphere_along(spheres: Array, cone: int, along: float) -> tuple[Vector, float]:
    """The centre and radius of the sphere a fraction `along` of the way through a cone."""
    start, end = CONES[cone, 0], CONES[cone, 1]
    center = advanced(row(spheres, start), minus(row(spheres, end), row(spheres, start)), along)
    return center, spheres[start, 3] + along * (spheres[end, 3] - spheres[start, 3])


@kernel
def spheres_in(frame_from_world: RigidTransform, spheres: Array) -> Array:
    """Spheres (n, x y z radius) in another frame."""
    result = np.empty((len(spheres), 4))
    for sphere in range(len(spheres)):
        center = transformed(frame_from_world.rotation, row(spheres, sphere))
        for i in range(3):
            result[sphere, i] = center[i] + frame_from_world.translation[i]
        result[sphere, 3] = spheres[sphere, 3]
    return result
