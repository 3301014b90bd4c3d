"""Random dressed people.

The body model's joints lie just under the back's skin, with the knuckles at the webs, which suits animation and not
anatomy. So the hand's joints are moved to where handfit's lie, and the skin is bound to handfit's skeleton.
"""

import numpy as np
from scipy.special import softmax

from handfit.core.compiled import Array
from handfit.geometry.transform import RigidTransform
from handfit.geometry.triangles import vertex_normals
from handfit.hand.kinematics import BONE_ORIGIN, forward_kinematics
from handfit.hand.pose import DIGIT_JOINTS, JOINT_COUNT, MIRROR, PALM_JOINTS
from handfit.hand.shape import AVERAGE_LENGTH, BASES, BONES, Shape
from handfit.hand.surface import rig_of
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.pose_prior import free_hand_prior
from handfit.optim.inverse_kinematics import pose_from_joints
from handfit.simulate.depth.bodies import body_model
from handfit.simulate.depth.meshes import Mesh, revolved, roughened, rounded_box, smooth_noise
from handfit.simulate.depth.posture import across, basis_of, swung, unit
from handfit.simulate.depth.skinning import (
    ARM_BONES,
    FOREARM,
    HEAD,
    TORSO,
    UPPER_ARM,
    SkinnedMesh,
    SkinnedPerson,
)

_Z_FROM_Y = RigidTransform.from_rotation(np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]))
_WRIST_SHIFT = 0.007  # toward the fingers, on an average hand
_KNUCKLE_SHIFTS = np.array([0.015, 0.0125, 0.013, 0.012])  # toward the wrist
_INFLUENCES = 4
_HALF_CIRCLE = np.array([(np.cos(turn), np.sin(turn)) for turn in np.arange(6) * np.pi / 6])


def _centered(point: Array, skin: Array, axis: Array, scale: float) -> Array:
    """`point`, moved across `axis` to the middle of the ring of `skin` around it."""
    ring = skin[np.abs((skin - point) @ axis) < 0.0045 * scale] - point
    directions = _HALF_CIRCLE @ basis_of(axis, np.array([0.3, 0.5, 0.8]))[:, ::2].T
    reaches = ring @ directions.T
    return np.asarray(point + (reaches.min(axis=0) + reaches.max(axis=0)) @ directions / len(directions))


def _palm_basis(joints: Array) -> Array:
    z = unit(joints[0] - joints[9])
    x = across(joints[17] - joints[5], z)
    return np.array([x, np.cross(z, x), z]).T


def _hand_joints(vertices: Array, heads: dict[str, Array]) -> tuple[Array, Array]:
    """The right hand's joints (21, 3) where handfit's convention has them, and the rotation of its wrist."""
    average, joints, weights = Shape.average(), np.empty((JOINT_COUNT, 3)), body_model().weights
    joints[DIGIT_JOINTS[:, :3]] = [[heads[f"finger{digit}-{bone}.R"] for bone in (1, 2, 3)] for digit in range(1, 6)]
    joints[0] = heads["wrist.R"]
    scale, (_, back, z) = np.linalg.norm(joints[0] - joints[9]) / 0.1066, _palm_basis(joints).T
    arm = vertices[weights[:, :UPPER_ARM].sum(axis=1) > 0.5]
    joints[0] = _centered(joints[0], arm, z, 1.5 * scale) - scale * _WRIST_SHIFT * z
    for digit, (base, middle, end, tip) in enumerate(DIGIT_JOINTS):
        skin, axis = (
            vertices[weights[:, 3 * digit + 1 : 3 * digit + 4].sum(axis=1) > 0.6],
            unit(joints[end] - joints[middle]),
        )
        shift = _centered(joints[end], skin, axis, scale) - joints[end]
        joints[middle] = _centered(joints[middle], skin, axis, scale) if digit else joints[middle] + 0.8 * shift
        joints[end] += shift
        last = vertices[weights[:, 3 * digit + 3] > 0.5] - joints[end]
        axis = unit(last[(last @ axis).argmax()])
        point = joints[end] + axis * ((last @ axis).max() - scale * average.radii[digit, 3])
        joints[tip] = _centered(point, skin, axis, scale)
        if digit:
            joints[base] += scale * _KNUCKLE_SHIFTS[digit - 1] * unit(unit(joints[0] - joints[base]) + z)
            heights = (arm - joints[base]) @ back
            is_over = np.linalg.norm(arm - joints[base] - np.outer(heights, back), axis=1) < 0.008 * scale
            joints[base] += back * (heights[is_over].max() - scale * average.radii[digit, 0])
    joints[1] = joints[0] + scale * _palm_basis(joints) @ average.values[BASES][:3]
    joints[2] += 0.12 * (joints[3] - joints[2])
    return joints, _palm_basis(joints)


def _with_skeleton(shape: Shape, joints: Array, basis: Array) -> Shape:
    values = shape.values.copy()
    values[BASES] = ((joints[DIGIT_JOINTS[:, 0]] - joints[0]) @ basis).ravel()
    values[BONES] = np.linalg.norm(np.diff(joints[DIGIT_JOINTS], axis=1), axis=2).ravel()
    return Shape(values)


def _smoothstep(values: Array, start: Array | float, end: Array | float) -> Array:
    fraction = ((values - start) / (end - start)).clip(0, 1)
    return np.asarray(fraction * fraction * (3 - 2 * fraction))


def _bend_at_knuckles(weights: Array, places: Array, scale: float) -> None:
    """Hand the palm's skin beyond the knuckles to the fingers. `places` is (vertex, bone, 3), of one hand."""
    x, y, z = np.moveaxis(places[:, 4:FOREARM:3] / scale, -1, 0)
    is_under = _smoothstep(-y, -0.002, 0.008)
    shares = softmax(-(x**2) / (2 * 0.007**2), axis=1) * _smoothstep(-z, -0.007, 0.011 + 0.014 * is_under)
    weights[:, 4:FOREARM:3] += weights[:, :1] * shares
    weights[:, 0] *= 1 - shares.sum(axis=1)


def _stretches(rng: np.random.Generator, own: Shape, shape: Shape, places: Array, weights: Array) -> Array:
    """(16, 3, 3): for each bone, the linear map that takes the skin of the hand `own` to that of `shape`."""
    stretches, radii = np.tile(np.eye(3), (FOREARM, 1, 1)), []
    for bone in range(5, FOREARM, 3):
        radii.append(np.linalg.norm(places[weights[:, bone] > 0.7, bone, :2], axis=1).mean())
    girth = (shape.radii[1:, 1:3].mean() / np.mean(radii)) ** 0.7
    stretches[2:, 0, 0], stretches[2:, 1, 1] = girth * rng.uniform(0.96, 1.1), girth * rng.uniform(0.94, 1.08)
    stretches[1:, 2, 2] = shape.values[BONES] / own.values[BONES]
    old, new = (each.values[BASES].reshape(5, 3) for each in (own, shape))
    width, length = np.ptp(new[1:, 0]) / np.ptp(old[1:, 0]), new[2, 2] / old[2, 2]
    stretches[0] = np.diag([np.sqrt(width), rng.uniform(0.82, 1.06), length])
    return stretches


def _clothing(
    rng: np.random.Generator, vertices: Array, weights: Array, from_wrist: Array, scale: float
) -> tuple[Array, list[Mesh]]:
    """How far each vertex lies under clothes, gloves or hair, and what is worn on the forearm."""
    is_arm = weights[:, :TORSO].sum(axis=1)
    cuff = scale * rng.choice([rng.uniform(0.0, 0.06), rng.uniform(0.06, 0.2), 0.36], p=[0.35, 0.15, 0.5])
    covered = np.where(is_arm > 0.5, _smoothstep(from_wrist, cuff, cuff + 0.015), 1 - weights[:, HEAD])
    folds = np.abs(smooth_noise(rng, vertices * [1, rng.uniform(0.3, 1.5), 1], rng.uniform(0.06, 0.16)))
    bulk = rng.uniform(0.002, 0.018)
    thickness = covered * (bulk + rng.uniform(0, 0.011) * folds)
    crown = vertices[:, 1].max() - vertices[:, 1] + 0.6 * (vertices[:, 2] - vertices[weights[:, HEAD] > 0.9, 2].mean())
    thickness += weights[:, HEAD] * _smoothstep(-crown, -0.1, -0.07) * rng.uniform(0, 0.025) * (1 + 0.4 * folds)
    if rng.random() < 0.08:
        glove = rng.uniform(0.0005, 0.0025) * (1 + 0.35 * smooth_noise(rng, vertices, 0.025))
        thickness += is_arm * (from_wrist < 0.04 * scale) * glove
    worn = []
    if cuff < 0.2 * scale and rng.random() < 0.5:
        radius = 0.027 * scale + 0.08 * cuff + bulk + rng.uniform(0, 0.012)
        sleeve = revolved(radius * np.array([0.5, 1, 1, 1, 1, 0.9]), cuff + np.array([0.03, 0, 0.02, 0.04, 0.07, 0.1]))
        worn.append(roughened(rng, sleeve, 0.002, 0.05).moved(_Z_FROM_Y))
    elif rng.random() < 0.25:
        at, half_sizes = (
            scale * rng.uniform(0.015, 0.04),
            scale * rng.uniform([0.029, 0.004, 0.022], [0.034, 0.012, 0.026]),
        )
        band = revolved([half_sizes[2]] * 2, [at - half_sizes[1], at + half_sizes[1]], half_sizes - half_sizes[2])
        face = rounded_box(scale * rng.uniform([0.012, 0.004, 0.012], [0.022, 0.008, 0.022]), 0.0025 * scale)
        worn += [band.moved(_Z_FROM_Y), face.moved(RigidTransform(np.eye(3), np.array([0, half_sizes[2], at])))]
    return thickness, worn


def _bound(
    vertices: Array, normals: Array, weights: Array, faces: Array, inverses: Array, origins: Array
) -> SkinnedMesh:
    """The part of the mesh that `faces` covers. `inverses` (bone, 3, 3) lead from the body at rest into each bone."""
    used, faces = np.unique(faces, return_inverse=True)
    bones = np.argsort(-weights[used], axis=1)[:, :_INFLUENCES].copy()
    kept = np.take_along_axis(weights[used], bones, axis=1)
    places = np.einsum("nkij,nkj->nki", inverses[bones], vertices[used, None] - origins[bones])
    normals = np.einsum("nij,nj->ni", inverses[bones[:, 0]], normals[used])
    return SkinnedMesh(bones, kept / kept.sum(axis=1, keepdims=True), places, normals, faces.reshape(-1, 3))


def random_person(rng: np.random.Generator, shape: Shape) -> SkinnedPerson:
    """A person of any build and dress, whose hands have the skeleton of `shape`."""
    vertices, heads = body_model().random_build(rng)
    joints, basis = _hand_joints(vertices, heads)
    size = shape.hand_length / _with_skeleton(shape, joints, basis).hand_length
    vertices, joints, heads = size * vertices, size * joints, {name: size * at for name, at in heads.items()}
    own, scale = _with_skeleton(shape, joints, basis), shape.hand_length / AVERAGE_LENGTH
    targets, prior = KeypointCost(joints, np.full((JOINT_COUNT, 3), 1e6)), free_hand_prior(0.01)
    targets.weights[PALM_JOINTS] *= 100
    rest = forward_kinematics(rig_of(own), pose_from_joints(rig_of(own), targets, prior, 0.3 * prior.mean))

    elbow, shoulder = heads["lowerarm01.R"], heads["upperarm01.R"]
    forearm = swung(rest.frames[0], elbow - joints[0])
    arm_frames = np.array([*rest.frames, forearm, swung(forearm, shoulder - elbow)])
    arm_origins = np.array([*rest.spheres[BONE_ORIGIN, :3], joints[0], elbow])
    body_joints = np.array([MIRROR @ shoulder, heads["neck02"], heads["upperleg01.R"], heads["lowerleg01.R"]])
    body_joints[1:, 0] = 0
    inverses = np.array([*arm_frames, *(MIRROR @ arm_frames), *[np.eye(3)] * 4]).transpose(0, 2, 1).copy()
    origins = np.array([*arm_origins, *(arm_origins @ MIRROR), np.zeros(3), *body_joints[1:]])

    weights, from_wrist = body_model().weights.copy(), np.zeros(len(vertices))
    for start in (ARM_BONES, 0):
        bones = slice(start, start + ARM_BONES)
        near = np.flatnonzero(weights[:, bones].sum(axis=1) > 0.3)
        places = np.einsum("bij,nbj->nbi", inverses[bones], vertices[near, None] - origins[bones])
        from_wrist[near], arm_weights = places[:, FOREARM, 2], weights[near, bones]
        _bend_at_knuckles(arm_weights, places, scale)
        weights[near, bones] = arm_weights
    stretches = _stretches(rng, own, shape, places, arm_weights)
    for start in (0, ARM_BONES):
        inverses[start : start + FOREARM] = stretches @ inverses[start : start + FOREARM]

    faces = body_model().faces
    thickness, worn = _clothing(rng, vertices, weights, from_wrist, scale)
    vertices = vertices + thickness[:, None] * vertex_normals(vertices, faces)
    normals = vertex_normals(vertices, faces)
    on_hand = (weights[:, :TORSO].sum(axis=1) > 0.5) & (from_wrist < 0.008 * scale)
    layer = (on_hand * np.where(vertices[:, 0] < 0, 1, 2))[faces].min(axis=1)
    body, right, left = (
        _bound(vertices, normals, weights, faces[layer == each], inverses, origins) for each in range(3)
    )
    lengths = float(np.linalg.norm(elbow - joints[0])), float(np.linalg.norm(shoulder - elbow))
    stance = rng.uniform(0.3, 1), float(rng.choice([0.0, 1.45])), rng.normal(0, [0.2, 0.35, 0.1])
    return SkinnedPerson(rig_of(shape), (right, left), body, tuple(worn), lengths[0], lengths[1], body_joints, *stance)
