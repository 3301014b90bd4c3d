import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import handfit_cli

import handfit
from handfit.io.depth.folders import write_depth_folder
from handfit.io.storage.world_file import as_world
from handfit.simulate.recording import DEFAULT_CAMERA as CAMERA

RAYS = np.dstack([*(np.indices((300, 400))[::-1] - np.reshape([199.5, 149.5], (2, 1, 1))) / 300, np.ones((300, 400))])


def room(pitch, roll, height=0.45, has_table=True):
    """Depth of a table with a box on it, before a wall and over a floor. Also each pixel's height above the table."""
    upright = Rotation.from_euler("zx", [roll, -pitch], degrees=True).apply(RAYS.reshape(-1, 3))  # y is down
    depth = np.where(upright[:, 2] > 0, 1.4 / upright[:, 2].clip(min=1e-9), 9)
    reach = height / np.tan(np.radians(max(pitch, 30)))
    for level, half in [(-0.75, 9), (0, 0.3), (0.1, 0.05)][: 3 * has_table]:
        along = (height - level) / upright[:, 1].clip(min=1e-9)
        is_on = (np.abs(along * upright[:, 0]) < half) & (np.abs(along * upright[:, 2] - reach) < half)
        depth = np.where(is_on, np.minimum(depth, along), depth)
    noise = np.random.default_rng(0).normal(0, 0.002, depth.shape) * depth**2
    return (depth + noise).reshape(300, 400).astype("f4"), (height - depth * upright[:, 1]).reshape(300, 400)


@pytest.mark.parametrize(("pitch", "roll"), [(25, 0), (50, 20), (90, 0)])
@pytest.mark.parametrize("up", ["y", "z"])
def test_the_table_is_found_and_not_the_floor_or_the_wall(pitch, roll, up):
    depth, heights = room(pitch, roll)
    world = handfit.locate([depth], camera=CAMERA, up=up)
    points, axis = world.apply(RAYS * depth[..., None]), "xyz".index(up)
    assert np.linalg.det(world.rotation) == pytest.approx(1)
    assert np.median(np.abs(points[..., axis] - heights)) < 0.003
    assert world.translation[axis] == pytest.approx(0.45, abs=0.002)
    assert np.abs(points[np.abs(heights) < 1e-6].mean(axis=0)).max() < 0.03
    assert world.rotation[:, 0] @ ([1, 0, 0] if up == "y" else [0, -1, 0]) > 0.9


def test_the_command_writes_a_world_file(tmp_path):
    write_depth_folder(tmp_path, CAMERA, [(0.0, np.rint(1000 * room(40, 0)[0]).astype("u2"))])
    assert (
        "m above the table, and looks down by 40" in handfit_cli("locate", tmp_path, "-o", tmp_path / "w.json").stderr
    )
    assert as_world(tmp_path / "w.json").translation[1] == pytest.approx(0.45, abs=0.002)
    with pytest.raises(handfit.HandfitError, match="is an input"):
        handfit.locate(tmp_path, tmp_path / "camera.json")


@pytest.mark.parametrize("depth", [room(25, 0, has_table=False)[0], np.zeros((300, 400))])
def test_no_table_is_said(depth):
    with pytest.raises(handfit.HandfitError, match="No table"):
        handfit.locate([depth], camera=CAMERA)
