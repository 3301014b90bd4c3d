"""The exports are read back by assimp, which knows nothing of how they were written."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import random_hand

from handfit import JOINT_NAMES, Frame
from handfit.geometry.cones import skin_distances
from handfit.hand.kinematics import forward_kinematics
from handfit.hand.surface import CONES, rig_of
from handfit.io.export.animation import animation_writer

pytestmark = pytest.mark.skipif(not shutil.which("assimp"), reason="assimp is not installed")


def imported(path):
    subprocess.run(["assimp", "export", path, path.with_suffix(".json"), "-fassjson"], check=True, capture_output=True)
    return json.loads(path.with_suffix(".json").read_text())


def node_matrices(scene, frame):
    channels, matrices = {channel["name"]: channel for channel in scene["animations"][0]["channels"]}, {}

    def key(channel, kind):
        return channel[kind][min(frame, len(channel[kind]) - 1)][1]

    def walk(node, parent, parent_name):
        local, name = np.reshape(node["transformation"], (4, 4)).astype(float), node["name"]
        if channel := channels.get(name):
            local[:3, :3] = Rotation.from_quat(key(channel, "rotationkeys"), scalar_first=True).as_matrix()
            local[:3, 3] = key(channel, "positionkeys")
        name = parent_name.rpartition("_")[0] + "_tip" if name.startswith("EndSite") else name
        matrices[name] = parent @ local
        for child in node.get("children", []):
            walk(child, matrices[name], name)

    walk(scene["rootnode"], np.eye(4), "")
    return matrices


def exported(path, frames, space):
    with animation_writer(path, space) as write:
        for frame in frames:
            write(frame)
    return imported(path)


def moving(sides, count=6):
    hands = [
        [replace(random_hand(index, side), shape=random_hand(len(side)).shape) for side in sides]
        for index in range(count)
    ]
    return [Frame(index, 100 + index / 30, tuple(each)) for index, each in enumerate(hands)]


@pytest.mark.parametrize("suffix", [".glb", ".bvh"])
@pytest.mark.parametrize(
    ("sides", "space"), [(["right"], "camera"), (["left"], "controller"), (["left", "right"], "camera")]
)
def test_an_outside_reader_finds_the_joints_where_they_were(tmp_path, suffix, sides, space):
    frames = moving(sides)
    scene = exported(tmp_path / f"hand{suffix}", frames, space)
    animation = scene["animations"][0]
    assert animation["duration"] / animation["tickspersecond"] == pytest.approx(5 / 30, abs=1e-4)
    for frame in frames:
        matrices = node_matrices(scene, frame.index)
        for hand in frame.hands:
            joints = np.array([matrices[f"{hand.side}_{name}"][:3, 3] for name in JOINT_NAMES])
            assert joints == pytest.approx(hand.joints * ([1, -1, -1] if space == "camera" else 1), abs=1e-4)


def test_the_skin_follows_its_bones(tmp_path):
    frames = moving(["left"])
    scene = exported(tmp_path / "hand.glb", frames, "world")
    (mesh,), matrices, hand = scene["meshes"], node_matrices(scene, 4), frames[4].hands[0]
    rest = np.reshape(mesh["vertices"], (-1, 3))
    posed = np.zeros_like(rest)
    for bone in mesh["bones"]:
        matrix = matrices[bone["name"]] @ np.reshape(bone["offsetmatrix"], (4, 4))
        for vertex, weight in bone["weights"]:
            posed[vertex] += weight * (matrix[:3, :3] @ rest[vertex] + matrix[:3, 3])
    spheres = forward_kinematics(rig_of(hand.shape), hand.pose).spheres
    gaps = np.abs(skin_distances(posed.T.astype(np.float32, order="C"), spheres, CONES))
    assert np.median(gaps) < 0.001
    assert gaps.max() < 0.016  # inside, where digits overlap
    assert np.linalg.det(rest[mesh["faces"]]).sum() > 0


def test_gaps_keep_their_time_and_hide_the_hand(tmp_path):
    frames = moving(["right"], 8)
    frames = [replace(frames[0], hands=()), *frames[1:4], *frames[6:]]
    scene = exported(tmp_path / "hand.bvh", frames, "world")
    assert node_matrices(scene, 7)["right_wrist"][:3, 3] == pytest.approx(frames[-1].hands[0].joints[0], abs=1e-4)
    channels = exported(tmp_path / "hand.glb", frames, "world")["animations"][0]["channels"]
    (wrist,) = (channel for channel in channels if channel["name"] == "right_wrist")
    assert [scale[0] for _, scale in wrist["scalingkeys"]] == [0, 1, 1, 1, 1, 1]
