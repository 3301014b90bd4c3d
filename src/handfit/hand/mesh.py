"""One smooth, closed surface of a hand's own shape, skinned to its bones."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.sparse import csr_array
from scipy.special import softmax

from handfit.core.compiled import Array
from handfit.geometry.cones import skin_distances
from handfit.hand.kinematics import BONE_ORIGIN, PosedHand, forward_kinematics
from handfit.hand.pose import MIDDLE_MCP, Pose
from handfit.hand.surface import CONES, DIGIT_CONE_COUNT, SPHERE_BONE, Rig

# Spread, so that no two digits grow together.
_BINDING = Pose.of(
    angles=np.radians([(-5, 12, 8, 8), (8, 22, 8, 5), (8, 4, 8, 5), (8, -14, 8, 5), (8, -36, 8, 5)]).ravel()
)
_CELLS_TO_KNUCKLE = 32  # the grid's fineness: about 3 mm
_SEAM_BLUR, _WEB_BLUR, _PALM_BLUR, _BLEND = 0.6, 1.5, 3.0, 0.5  # in cells
_SMOOTHING_STEPS = 8  # of the weights, over the surface
_PALM_FILL = 0.45  # cells, which make up for what the wide blur takes from a flat part
_INFLUENCES, _LEAST_WEIGHT = 4, 0.02


class SkinnedSurface(NamedTuple):
    """Of a right hand."""

    bound: PosedHand  # the pose that the vertices are in
    vertices: Array  # (vertex, 3)
    faces: Array  # (face, 3), anticlockwise from outside
    bones: Array  # (vertex, 4) by falling weight
    weights: Array  # (vertex, 4)

    def posed(self, hand: PosedHand) -> Array:
        """The vertices by linear blend skinning. On a left hand, the faces then turn the other way."""
        turns = hand.frames @ self.bound.frames.mT
        shifts = hand.spheres[BONE_ORIGIN, :3] - np.matvec(turns, self.bound.spheres[BONE_ORIGIN, :3])
        blended = np.einsum("vk,vkij->vij", self.weights, np.dstack([turns, shifts])[self.bones])
        return np.asarray(np.matvec(blended[..., :3], self.vertices) + blended[..., 3])


def _inside(field: Array) -> Array:
    """Where two cells meet only along an edge, the cells beside them are filled. The surface would pinch there."""
    is_inside, count = field < 0, -1
    while count < (count := int(is_inside.sum())):
        for axes in (0, 1), (0, 2), (1, 2):
            own, beside, across, above = (np.roll(is_inside, shift, axes) for shift in ((0, 0), (0, 1), (1, 1), (1, 0)))
            is_pinch = (own == across) & (beside == above) & (own != beside)
            is_inside |= is_pinch | np.roll(is_pinch, -1, axes[0])
    return np.asarray(is_inside)


def _surface_nets(field: Array) -> tuple[Array, Array]:
    """The zero level of `field`: a vertex in each cell that it crosses, in grid units, and a quad on each such edge."""
    is_inside, quads = _inside(field), []
    for axis, (along, first, second) in enumerate(np.roll(np.eye(3, dtype=int), -axis, axis=0) for axis in range(3)):
        starts = np.argwhere(is_inside != np.roll(is_inside, -1, axis))
        cells = starts[:, None] - np.array([first + second, second, 0 * along, first])
        quads.append(np.where(is_inside[*starts.T][:, None, None], cells, cells[:, ::-1]))
    used, corners = np.unique(
        np.ravel_multi_index(np.concatenate(quads).reshape(-1, 3).T, field.shape), return_inverse=True
    )
    vertices, slopes = np.transpose(np.unravel_index(used, field.shape)) + 0.5, np.gradient(field)
    for _ in range(3):
        value, *slope = (map_coordinates(each, vertices.T, order=1) for each in (field, *slopes))
        vertices -= (value * np.array(slope) / (np.square(slope).sum(axis=0) + 1e-12)).T.clip(-1, 1)
    return vertices, corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _skin_weights(vertices: Array, faces: Array, spheres: Array, blend: float) -> tuple[Array, Array]:
    points, distances = vertices.T.astype(np.float32, order="C"), np.full((len(BONE_ORIGIN), len(vertices)), np.inf)
    for cone, ends in enumerate(CONES):
        own = skin_distances(points, spheres, CONES[cone : cone + 1])
        # A web between two bones belongs to both.
        for bone in SPHERE_BONE[ends[1:] if cone < DIGIT_CONE_COUNT else ends]:
            distances[bone] = np.minimum(distances[bone], own)
    weights = softmax(-distances.T / blend, axis=1)
    neighbors = csr_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    for _ in range(_SMOOTHING_STEPS):
        weights = neighbors @ weights / neighbors.sum(axis=1)[:, None]
    bones = np.argsort(-weights, axis=1)[:, :_INFLUENCES]
    weights = (np.take_along_axis(weights, bones, axis=1) - _LEAST_WEIGHT).clip(min=0)
    return bones, weights / weights.sum(axis=1, keepdims=True)


def skinned_surface(rig: Rig) -> SkinnedSurface:
    """The model's cones, with the seams and pits between them smoothed over."""
    bound = forward_kinematics(rig, _BINDING)
    centers, radii = bound.spheres[:, :3], bound.spheres[:, 3:]
    cell = float(np.linalg.norm(centers[MIDDLE_MCP])) / _CELLS_TO_KNUCKLE
    low, high = (centers - radii).min(axis=0) - 4 * cell, (centers + radii).max(axis=0) + 4 * cell
    grid = np.indices(np.ceil((high - low) / cell).astype(int))
    points = (low[:, None] + cell * grid.reshape(3, -1)).astype(np.float32)
    field = skin_distances(points, bound.spheres, CONES).reshape(grid.shape[1:]) / cell
    # A blur shrinks what is convex and fills what is hollow, so the lesser of the two only fills.
    webs, palm = (gaussian_filter(field, blur, mode="nearest") for blur in (_WEB_BLUR, _PALM_BLUR))
    in_palm = ((points[2] - centers[MIDDLE_MCP, 2]) / (8 * cell)).clip(0, 1).reshape(field.shape)
    filled = np.minimum(field, webs + in_palm * (palm - _PALM_FILL - webs))
    vertices, faces = _surface_nets(gaussian_filter(filled, _SEAM_BLUR))
    vertices = low + cell * vertices
    return SkinnedSurface(bound, vertices, faces, *_skin_weights(vertices, faces, bound.spheres, _BLEND * cell))
