"""Animated binary glTF, with the hand's own surface skinned to its joints."""

from pathlib import Path
from typing import Any

import numpy as np
import pygltflib as gl

from handfit.core.compiled import Array
from handfit.geometry.triangles import vertex_normals
from handfit.hand.bones import PARENTS
from handfit.hand.kinematics import BONE_ORIGIN, forward_kinematics
from handfit.hand.mesh import skinned_surface
from handfit.hand.pose import JOINT_COUNT, JOINT_NAMES, TIPS, WRIST, Pose
from handfit.io.export.clips import Clip

_KINDS = {1: gl.SCALAR, 3: gl.VEC3, 4: gl.VEC4, 16: gl.MAT4}
_SKIN_COLOR = [0.72, 0.55, 0.46, 1.0]


class _Document:
    def __init__(self) -> None:
        surface = gl.PbrMetallicRoughness(baseColorFactor=_SKIN_COLOR, metallicFactor=0.0, roughnessFactor=0.7)
        self.gltf = gl.GLTF2(scene=0, scenes=[gl.Scene()], animations=[gl.Animation(name="tracked")])
        self.gltf.asset.generator, self.gltf.materials = "handfit", [gl.Material(pbrMetallicRoughness=surface)]
        self.blob = bytearray()

    def accessor(self, values: Array, target: int | None = None) -> int:
        is_float = values.dtype.kind == "f"
        rows = np.asarray(values, "<f4" if is_float else "<u2").reshape(len(values), -1)
        view = gl.BufferView(buffer=0, byteOffset=len(self.blob), byteLength=rows.nbytes, target=target)
        self.gltf.bufferViews.append(view)
        self.blob += rows.tobytes() + bytes(-rows.nbytes % 4)
        extent = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        kind = {"componentType": gl.FLOAT if is_float else gl.UNSIGNED_SHORT, "type": _KINDS[rows.shape[1]]}
        self.gltf.accessors.append(gl.Accessor(bufferView=len(self.gltf.accessors), count=len(rows), **kind, **extent))
        return len(self.gltf.accessors) - 1

    def animate(self, node: int, path: str, times: int, values: Array) -> None:
        (animation,) = self.gltf.animations
        animation.channels.append(
            gl.AnimationChannel(sampler=len(animation.samplers), target=gl.AnimationChannelTarget(node=node, path=path))
        )
        interpolation = gl.ANIM_STEP if path == gl.SCALE else gl.ANIM_LINEAR
        sampler = gl.AnimationSampler(input=times, output=self.accessor(values), interpolation=interpolation)
        animation.samplers.append(sampler)


def _add_hand(document: _Document, clip: Clip) -> int:
    """Returns the wrist's node. The other joints follow it."""
    gltf, rest, surface = document.gltf, forward_kinematics(clip.rig, Pose.of(clip.side)), skinned_surface(clip.rig)
    first, spheres, vertices = len(gltf.nodes), rest.spheres, surface.posed(rest)
    faces = surface.faces[:, :: 1 if clip.side == "right" else -1].copy()
    for joint, name in enumerate(JOINT_NAMES):
        children = (first + np.flatnonzero(joint == PARENTS)).tolist()
        node = gl.Node(name=f"{clip.side}_{name}", translation=clip.offsets[joint].tolist(), children=children)
        gltf.nodes.append(node)
    unbind = np.tile(np.eye(4), (JOINT_COUNT, 1, 1))
    unbind[:, 3, :3] = -spheres[:JOINT_COUNT, :3]  # glTF stores a matrix by columns
    columns: dict[str, Any] = {"POSITION": vertices, "NORMAL": vertex_normals(vertices, faces)}
    # glTF wants joint 0 where the weight is zero.
    columns |= {"JOINTS_0": BONE_ORIGIN[surface.bones] * (surface.weights > 0), "WEIGHTS_0": surface.weights}
    attributes = gl.Attributes(**{name: document.accessor(values, gl.ARRAY_BUFFER) for name, values in columns.items()})
    indices = document.accessor(faces.ravel(), gl.ELEMENT_ARRAY_BUFFER)
    gltf.nodes.append(gl.Node(name=f"{clip.side}_hand", mesh=len(gltf.meshes), skin=len(gltf.skins)))
    gltf.meshes.append(gl.Mesh(primitives=[gl.Primitive(attributes=attributes, indices=indices, material=0)]))
    skin = gl.Skin(joints=[*range(first, first + JOINT_COUNT)], inverseBindMatrices=document.accessor(unbind))
    gltf.skins.append(skin)
    gltf.scenes[0].nodes += [first, first + JOINT_COUNT]
    return first


def save_glb(path: Path, times: Array, clips: list[Clip]) -> None:
    document = _Document()
    keys, rows = np.unique(times.astype(np.float32), return_index=True)  # glTF's times must rise strictly
    clock = document.accessor(keys)
    for clip in clips:
        first, turns = _add_hand(document, clip), clip.turns[rows]
        # Of a rotation's two quaternions, the one nearer the last keeps every reader on the short way round.
        turns[1:] *= np.cumprod(np.where(np.vecdot(turns[1:], turns[:-1]) < 0, -1, 1), axis=0)[..., None]
        document.animate(first + WRIST, gl.TRANSLATION, clock, clip.wrists[rows])
        if not clip.is_there.all():
            document.animate(first + WRIST, gl.SCALE, clock, np.outer(clip.is_there[rows], np.ones(3)))
        for joint in np.setdiff1d(range(JOINT_COUNT), TIPS).tolist():
            document.animate(first + joint, gl.ROTATION, clock, turns[:, joint])
    document.gltf.buffers = [gl.Buffer(byteLength=len(document.blob))]
    document.gltf.set_binary_blob(bytes(document.blob))
    document.gltf.save_binary(str(path))
