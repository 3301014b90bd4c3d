"""A colour image of a depth scene. It is a plain rendering, with two lights and no shadows but ambient occlusion."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from handfit.core.compiled import Array, helper, kernel
from handfit.geometry.camera import ColorCamera
from handfit.geometry.cones import MISS
from handfit.geometry.intrinsics import Intrinsics, ray_through
from handfit.geometry.vectors import Vector, advanced, clamped, cross, dot, length, minus, row, scaled
from handfit.hand.kinematics import PosedHand
from handfit.hand.surface import CONES, DIGIT_CONE_COUNT
from handfit.simulate.depth.meshes import smooth_noise
from handfit.simulate.depth.posture import Arm, unit
from handfit.simulate.depth.scene import Part, Scene, render

_SKIN_TONES = np.array([(0.93, 0.74, 0.64), (0.8, 0.57, 0.43), (0.4, 0.25, 0.18)])
_PALM, _NAIL = (0.88, 0.62, 0.55), (0.92, 0.72, 0.7)
_NECK = 0.09  # metres above the shoulders
_EDGE = 0.008  # a step in depth between pixels, in metres, across which no normal is taken


class Look(NamedTuple):
    """One recording's colours, each (3,) in 0..1, and its light."""

    skin: Array
    clothes: Array
    held: Array
    light: Array  # the unit vector toward it
    sleeve: float  # metres from the wrist

    @classmethod
    def random(cls, rng: np.random.Generator) -> Look:
        tone = rng.uniform(0, 2)
        skin = np.array([np.interp(tone, range(3), channel) for channel in _SKIN_TONES.T])
        light = unit(rng.normal([0, -0.5, -1], 0.35))
        return cls(skin, rng.uniform(0.08, 0.75, 3), rng.uniform(0.1, 0.95, 3), light, rng.uniform(0.04, 0.3))


@helper
def _mixed(first: Vector, second: Vector, fraction: float) -> Vector:
    return advanced(first, minus(second, first), clamped(fraction, 0.0, 1.0))


@helper
def _skin_at(hand: PosedHand, point: Vector, skin: Vector) -> Vector:
    """The palm's side is paler and creased at the joints, and the last bones have nails."""
    nearest, gap, along, offset = 0, math.inf, 0.0, point
    for cone in range(DIGIT_CONE_COUNT):
        start = row(hand.spheres, CONES[cone, 0])
        bone = minus(row(hand.spheres, CONES[cone, 1]), start)
        fraction = dot(minus(point, start), bone) / (dot(bone, bone) + 1e-12)
        away = minus(point, advanced(start, bone, clamped(fraction, 0.0, 1.0)))
        if length(away) < gap:
            nearest, gap, along, offset = cone, length(away), fraction, away
    start, end = row(hand.spheres, CONES[nearest, 0]), row(hand.spheres, CONES[nearest, 1])
    radius, span = hand.spheres[CONES[nearest, 1], 3], length(minus(end, start))
    is_digit = gap < 1.7 * radius and along > 0.0
    axes = hand.frames[1 + nearest] if is_digit else hand.frames[0]
    offset = offset if is_digit else minus(point, row(hand.spheres, 9))
    backness = dot(offset, (axes[0, 1], axes[1, 1], axes[2, 1])) / radius + (0.0 if is_digit else 0.3)
    color = _mixed(skin, _PALM, 0.6 * clamped(0.3 - backness, 0.0, 1.0))
    if not is_digit:
        return color
    sideways = abs(dot(offset, (axes[0, 0], axes[1, 0], axes[2, 0]))) / radius
    if nearest % 3 == 2 and backness > 0.3:
        return _mixed(color, _NAIL, 3 * (1 - math.hypot(sideways / 0.7, (along - 1) * span / (0.95 * radius))))
    from_joint = min(along if nearest % 3 else math.inf, abs(1 - along) if nearest % 3 < 2 else math.inf) * span
    width, darkness = (0.0012, 0.25) if backness < 0.0 else (0.005, 0.1)
    return scaled(color, 1 - darkness * math.exp(-((from_joint / width) ** 2)))


@kernel
def _paint_skin(albedo: Array, points: Array, is_hand: Array, hand: PosedHand, skin: Array) -> None:
    for v, u in np.argwhere(is_hand):
        albedo[v, u] = _skin_at(hand, row(points[v], u), (skin[0], skin[1], skin[2]))


@helper
def _tangent(depth: Array, intrinsics: Intrinsics, u: int, v: int, du: int, dv: int) -> Vector:
    """Over a few pixels of one surface, which hides a mesh's facets."""
    total = (1e-9 * du, 1e-9 * dv, 0.0)
    for sign in (-1, 1):
        at_u, at_v = u, v
        for _ in range(3):
            next_u, next_v = at_u + sign * du, at_v + sign * dv
            is_inside = 0 <= next_u < depth.shape[1] and 0 <= next_v < depth.shape[0]
            if is_inside and abs(depth[next_v, next_u] - depth[at_v, at_u]) < _EDGE * max(2 * depth[v, u], 1.0):
                at_u, at_v = next_u, next_v
        total = advanced(total, ray_through(intrinsics, at_u, at_v), sign * depth[at_v, at_u])
    return total


@kernel
def _lit(albedo: Array, depth: Array, intrinsics: Intrinsics, light: Array) -> Array:
    result = np.empty_like(albedo)
    for v, u in np.ndindex(depth.shape):
        normal = cross(_tangent(depth, intrinsics, u, v, 0, 1), _tangent(depth, intrinsics, u, v, 1, 0))
        normal = scaled(normal, 1 / (length(normal) + 1e-30))
        diffuse = max(dot(normal, (light[0], light[1], light[2])) + 0.2, 0.0) / 1.2
        for channel in range(3):
            result[v, u, channel] = albedo[v, u, channel] * (0.33 + 0.5 * diffuse + 0.22 * abs(normal[2]))
    return result


class VirtualColorCamera:
    """A colour camera in a room that stands still. Scenes are given in the depth camera's frame."""

    def __init__(self, camera: ColorCamera, room: Sequence[Part], up: Array, seed: int) -> None:
        self._up = up
        self._camera, self._seed, rng = camera, seed, np.random.default_rng([seed, 1, 0])
        self._look, shape = Look.random(rng), (camera.height, camera.width)
        rows, columns = np.indices(shape)
        self._rays = np.dstack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(shape)])
        self._room, self._albedo = np.full(shape, MISS), np.full((*shape, 3), 0.5)
        for part in room:
            depth = self._layers(Scene([part]))[0]
            is_nearer, self._room = depth < self._room, np.minimum(depth, self._room)
            points = self._rays[is_nearer] * depth[is_nearer, None]
            self._albedo[is_nearer] = _patterned(rng, points, rng.uniform(0.2, 0.8) * rng.uniform(0.6, 1.2, 3))

    def _layers(self, scene: Scene) -> Array:
        camera = self._camera
        return render(scene.moved(camera.color_from_depth), camera.intrinsics, camera.height, camera.width)

    def capture(self, scene: Scene, arms: Sequence[Arm], held: Sequence[Part], index: int) -> Array:
        """(height, width, 3) uint8. `scene` is the person's, whose `arms` they are, and `held` is in the first hand."""
        camera, look = self._camera, self._look
        layers = np.array([self._room, self._layers(Scene(held))[0], *self._layers(scene)])
        front, depth = layers.argmin(axis=0), layers.min(axis=0).clip(max=10)
        points = camera.color_from_depth.inverse.apply(self._rays * depth[..., None])
        albedo = self._albedo.copy()
        albedo[front >= 2], albedo[front == 4] = look.skin, look.clothes
        on_object = (points[front == 1] - arms[0].hand.spheres[0, :3]) @ arms[0].hand.frames[0]
        albedo[front == 1] = _patterned(np.random.default_rng([self._seed, 1, 1]), on_object, look.held)
        for layer, arm in enumerate(arms, 2):
            offsets = points[front == 4] - arm.hand.spheres[0, :3]
            along = offsets @ arm.forearm
            girth = 1.9 * arm.hand.spheres[0, 3] + 0.08 * along
            is_bare = (np.abs(along) < look.sleeve) & (np.vecdot(offsets, offsets) - along**2 < girth**2)
            is_bare |= (points[front == 4] - arm.shoulder) @ self._up > _NECK
            albedo[front == 4] = np.where(is_bare[:, None], look.skin, albedo[front == 4])
            _paint_skin(albedo, points, front == layer, arm.hand, look.skin)
        near = np.minimum(depth, arms[0].hand.spheres[0, 2] + 0.15)
        window = max(round(0.025 * camera.fx / arms[0].hand.spheres[0, 2]), 3)
        occlusion = 1 - 0.45 * np.tanh((near - uniform_filter(near, window)).clip(min=0) / 0.012) * (depth == near)
        lit = _lit(albedo * occlusion[..., None], depth, camera.intrinsics, look.light)
        picture = gaussian_filter(lit, (0.7, 0.7, 0))
        noise = np.random.default_rng([self._seed, 2, index]).standard_normal(picture.shape, np.float32)
        return (255 * picture + 2.5 * noise).clip(0, 255).astype(np.uint8)


def _patterned(rng: np.random.Generator, points: Array, color: Array) -> Array:
    """(n, 3): `color`, with blotches of another and a fine grain, on `points` (n, 3)."""
    blotches = (4 * smooth_noise(rng, points, rng.uniform(0.05, 0.4)) - 2).clip(0, 1)[:, None]
    other = color * rng.uniform(0.4, 1.3) * rng.uniform(0.8, 1.2, 3)
    return np.asarray((color + blotches * (other - color)) * (1 + 0.04 * smooth_noise(rng, points, 0.02)[:, None]))
