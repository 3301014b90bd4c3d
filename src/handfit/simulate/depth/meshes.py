"""Triangle meshes: making them, and drawing their depth."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.geometry.intrinsics import Intrinsics, pixel_of
from handfit.geometry.transform import IDENTITY, RigidTransform
from handfit.geometry.triangles import vertex_normals
from handfit.geometry.vectors import Vector, advanced, length, minus, row, scaled, transformed

_NEAR = 0.06  # a triangle with a corner nearer than this is left out
_NO_NORMALS = np.zeros((0, 3))
_QUARTER = np.linspace(0, np.pi / 2, 6)
_TURNS = np.concatenate([_QUARTER + quadrant * np.pi / 2 for quadrant in range(4)])
_RING = np.c_[np.cos(_TURNS), 0 * _TURNS, np.sin(_TURNS)]
_CORNERS = np.repeat([[1.0, 0, 1], [-1, 0, 1], [-1, 0, -1], [1, 0, -1]], len(_QUARTER), axis=0)


class Mesh(NamedTuple):
    vertices: Array  # (n, 3)
    faces: Array  # (m, 3) rows of `vertices`
    normals: Array = _NO_NORMALS  # (n, 3) on skin, which blooms
    transform: RigidTransform = IDENTITY  # applied as it is drawn

    def moved(self, transform: RigidTransform) -> Mesh:
        return self._replace(transform=transform if self.transform is IDENTITY else transform @ self.transform)

    def draw(self, depth: Array, intrinsics: Intrinsics, bloom: float) -> None:
        _rasterize(depth, _projected(self, intrinsics, bloom), self.faces)


@kernel
def _projected(mesh: Mesh, intrinsics: Intrinsics, bloom: float) -> Array:
    """(vertex, u v 1/z). Skin is wider by `bloom` all round, with its nearest surface where it was."""
    result, (x, y, z) = np.empty((len(mesh.vertices), 3)), mesh.transform.translation
    for index in range(len(result)):
        point = row(mesh.vertices, index)
        if len(mesh.normals):
            point = advanced(point, row(mesh.normals, index), bloom)
        point = advanced(transformed(mesh.transform.rotation, point), (x, y, z), 1.0)
        if len(mesh.normals):
            point = scaled(point, 1 + bloom / length(point))
        result[index, 0], result[index, 1] = pixel_of(intrinsics, point)
        result[index, 2] = 1 / point[2] if point[2] > _NEAR else -1.0
    return result


@helper
def _fill(depth: Array, a: Vector, b: Vector, c: Vector) -> None:
    left, right = max(math.ceil(min(a[0], b[0], c[0])), 0), min(math.floor(max(a[0], b[0], c[0])) + 1, depth.shape[1])
    top, bottom = max(math.ceil(min(a[1], b[1], c[1])), 0), min(math.floor(max(a[1], b[1], c[1])) + 1, depth.shape[0])
    if left >= right or top >= bottom:
        return
    ab, ac = minus(b, a), minus(c, a)
    inverse = 1 / (ab[0] * ac[1] - ab[1] * ac[0] + 1e-12)
    for v in range(top, bottom):
        for u in range(left, right):
            toward_b = ((u - a[0]) * ac[1] - (v - a[1]) * ac[0]) * inverse
            toward_c = ((v - a[1]) * ab[0] - (u - a[0]) * ab[1]) * inverse
            if min(toward_b, toward_c, 1 - toward_b - toward_c) >= -1e-9:
                depth[v, u] = min(depth[v, u], 1 / (a[2] + toward_b * ab[2] + toward_c * ac[2]))


@kernel
def _rasterize(depth: Array, points: Array, faces: Array) -> None:
    for face in range(len(faces)):
        a, b, c = row(points, faces[face, 0]), row(points, faces[face, 1]), row(points, faces[face, 2])
        if min(a[2], b[2], c[2]) > 0.0:
            _fill(depth, a, b, c)


@cache
def _grid_faces(rows: int, columns: int, is_closed: bool) -> Array:
    grid = np.arange(rows * columns).reshape(rows, columns)
    grid = np.c_[grid, grid[:, 0]] if is_closed else grid
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
    return np.stack([a, c, b, b, c, d], axis=-1).reshape(-1, 3)


def grid_mesh(points: Array, is_closed: bool = False) -> Mesh:
    """The sheet through `points` (rows, columns, 3). A closed one joins its last column to its first."""
    return Mesh(points.reshape(-1, 3), _grid_faces(*points.shape[:2], is_closed))


def revolved(radii: Array | Sequence[float], heights: Array | Sequence[float], core: Array | float = 0.0) -> Mesh:
    """A profile turned about the y axis, with flat ends. About a `core` of half sizes (3,), it is a rounded box."""
    rings = np.zeros((len(radii) + 2, len(_RING), 3))
    rings[1:-1] = np.multiply.outer(radii, _RING) + core * _CORNERS
    rings[1:-1, :, 1] = np.asarray(heights)[:, None]
    rings[0, :, 1], rings[-1, :, 1] = heights[0], heights[-1]
    return grid_mesh(rings, is_closed=True)


def rounded_box(half_sizes: Array, rounding: float) -> Mesh:
    """With equal half sizes and as much rounding, it is a ball."""
    core, arc = half_sizes - rounding, rounding * np.sin(_QUARTER)
    heights = core[1] + arc
    return revolved(np.concatenate([arc, arc[::-1]]), np.concatenate([-heights[::-1], heights]), core)


def tube(path: Array, radii: Array | float, flatness: float = 1.0) -> Mesh:
    """A closed tube along `path` (n, 3). A `flatness` under 1 makes it a strap or a leaf."""
    path, radii = path[[0, *range(len(path)), -1]], np.r_[0, np.broadcast_to(radii, len(path)), 0]
    tangents = np.gradient(path, axis=0)
    across = np.cross(tangents, [0.53, 0.31, 0.79])
    axes = np.stack([across, tangents, np.cross(across, tangents)], axis=1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True) + 1e-12
    return grid_mesh(path[:, None] + radii[:, None, None] * (_RING[::3] * [1, 0, flatness] @ axes), is_closed=True)


def merged(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.transform.apply(mesh.vertices) for mesh in meshes]), np.concatenate(faces))


def smooth_noise(rng: np.random.Generator, points: Array, wavelength: float) -> Array:
    """A random field (n,) over `points` (n, 3), with an SD of 1."""
    waves = rng.normal(0, 3.6 / wavelength, (3, 8))
    return np.asarray(np.sin((points @ waves + rng.uniform(0, 7, 8)).astype(np.float32)).sum(axis=1) / 2)


def roughened(rng: np.random.Generator, mesh: Mesh, height: float, wavelength: float) -> Mesh:
    bumps = height * smooth_noise(rng, mesh.vertices, wavelength)[:, None]
    return mesh._replace(vertices=mesh.vertices + bumps * vertex_normals(mesh.vertices, mesh.faces))
