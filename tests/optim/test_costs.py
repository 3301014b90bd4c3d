"""Every cost term against finite differences, through a camera that stands somewhere else."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import ROOT, clear_of_limits, random_hand, stepped

from handfit.geometry.body import Body
from handfit.geometry.cones import MISS, draw_cones
from handfit.geometry.intrinsics import Intrinsics
from handfit.geometry.transform import RigidTransform
from handfit.hand.kinematics import forward_kinematics, joints_of
from handfit.hand.surface import CONES, rig_of, spheres_in
from handfit.optim.costs.collisions import CollisionCost
from handfit.optim.costs.free_space import FreeSpaceCost
from handfit.optim.costs.held_body import HeldBodyCost
from handfit.optim.costs.keypoints import KeypointCost
from handfit.optim.costs.landmarks import LandmarkCost
from handfit.optim.costs.obstacles import ObstacleCost
from handfit.optim.costs.points import PointCost, nearest_cones
from handfit.optim.costs.pose_prior import free_hand_prior
from handfit.optim.costs.silhouette import SilhouetteCost
from handfit.optim.solver import Schedule, linearize, minimize

LENS = Intrinsics(300.0, 300.0, 79.5, 79.5)
UNITS = np.r_[[0.001] * 3, [0.02] * 23, [0.001] * 59, 0.02]  # steps of like effect


def camera_at(hand, seed):
    """Some way round the hand, and 0.5 m from it."""
    rotation = Rotation.random(random_state=seed + 100).as_matrix()
    return RigidTransform(rotation, np.array([0, 0, 0.5]) - rotation @ hand.joints.mean(axis=0))


def rendered(hand, camera, step):
    depth = np.full((160, 160), MISS)
    draw_cones(depth, LENS, spheres_in(camera, forward_kinematics(*untapered(hand, step)).spheres), CONES)
    return np.where(depth < MISS, depth, 0).astype(np.float32)


def untapered(hand, step):
    """The terms leave out that the nearest place on a tapered cone moves, so they are exact only without taper."""
    rig, pose = stepped(hand, step)
    rig.spheres[:, 3] += 0.011 - rig_of(hand.shape).spheres[:, 3]
    return rig, pose


def some_step(seed):
    return np.r_[3 * UNITS[:26] * np.random.default_rng(seed).standard_normal(26), np.zeros(60)]


def points(hand, camera, seed):
    """Without the points that two cones compete for, since the cost has a corner where a point changes its cone."""
    depth = rendered(hand, camera, some_step(seed))
    v, u = np.nonzero(depth)
    cloud = np.array([(u - LENS.cx) / LENS.fx, (v - LENS.cy) / LENS.fy, np.ones(len(u))]) * depth[v, u]
    cloud = np.array([*cloud, 1 / np.linalg.norm(cloud, axis=0)], np.float32)
    nudges = [sign * 0.05 * step for step in np.diag(UNITS) for sign in (-1, 1)]
    cones = [
        nearest_cones(cloud, spheres_in(camera, forward_kinematics(*untapered(hand, s)).spheres))[1] for s in nudges
    ]
    return PointCost(camera, cloud[:, np.ptp(cones, axis=0) == 0].copy(), 0.005, 0.003)


def silhouette(hand, camera, seed):
    """A disk that is too small for the hand."""
    distances = 25 - np.hypot(*(np.indices((160, 160)) - 79.5))
    return SilhouetteCost(camera, LENS, distances.astype(np.float32), 0.015, 0.008)


def free_space(hand, camera, seed):
    """A wall through the middle of the hand."""
    wall, inside = np.full((160, 160), 0.51, np.float32), np.full((160, 160), 9, np.float32)
    return FreeSpaceCost(camera, LENS, wall, inside, 0.005, 0.005)


def keypoints(hand, camera, seed):
    rng = np.random.default_rng(seed)
    return KeypointCost(
        camera.apply(hand.joints) + rng.normal(0, 0.006, (21, 3)), rng.uniform(1e4, 3e5, (21, 3)), camera
    )


def landmarks(hand, camera, seed):
    rng, joints = np.random.default_rng(seed), camera.apply(hand.joints)
    return LandmarkCost(
        camera, joints[:, :2] / joints[:, 2:] + rng.normal(0, 0.01, (21, 2)), rng.uniform(0, 1e4, 21), 1.0
    )


def held_body(hand, camera, seed):
    """A rod through the middle of the hand."""
    body_from_world = RigidTransform(camera.rotation, camera.translation - [0, 0, 0.5])
    return HeldBodyCost(body_from_world, Body(0.2, 0.02, 0.02, 0.2, np.zeros((0, 2, 3)), 0), 0.0015, 0.0015)


def obstacles(hand, camera, seed):
    """A few points in each finger."""
    cloud = camera.apply(hand.joints[5:].repeat(3, axis=0)) + np.random.default_rng(seed).normal(0, 0.005, (48, 3))
    return ObstacleCost(camera, np.array([*cloud.T, np.ones(48)], np.float32), 0.005, 0.002, 0.005)


# The largest error of the gradient, as a fraction of its length.
TERMS = {
    "points": (points, 0.01),
    "silhouette": (silhouette, 0.002),
    "free space": (free_space, 0.001),
    "keypoints": (keypoints, 0.001),
    "landmarks": (landmarks, 0.001),
    "collisions": (lambda *_: CollisionCost(radius_fraction=1.2), 0.001),
    "prior": (lambda *_: free_hand_prior(), 0.001),
    "obstacles": (obstacles, 0.01),
    "held body": (held_body, 0.01),
}


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize(("seed", "side"), [(0, "right"), (1, "left"), (2, "right"), (3, "left")])
def test_gradient_agrees_with_finite_differences(name, seed, side):
    hand, (make, tolerance) = clear_of_limits(seed, side), TERMS[name]
    terms = (make(hand, camera_at(hand, seed), seed),)
    size = 0.05 if name in ("points", "obstacles") else 1e-4  # points are in single precision

    def equations(step):
        return linearize(*untapered(hand, step), terms, True)

    slopes = np.array([(equations(step).cost - equations(-step).cost) / (2 * size) for step in size * np.diag(UNITS)])
    gradient = 2 * UNITS * equations(np.zeros(86)).gradient
    assert np.linalg.norm(slopes) > 0.1
    assert np.linalg.norm(gradient - slopes) < tolerance * np.linalg.norm(slopes)


@pytest.mark.parametrize("side", ["left", "right"])
def test_two_cameras_that_each_give_no_depth_place_the_hand_together(side):
    hand = clear_of_limits(5, side)
    across = np.tile([1e6, 1e6, 0], (21, 1))
    views = [
        KeypointCost(camera.apply(hand.joints), across, camera) for camera in (camera_at(hand, 1), camera_at(hand, 2))
    ]
    rig, start = stepped(hand, np.r_[0.004, -0.004, 0.004, [0.03] * 23, np.zeros(60)])
    both, alone = (minimize(rig, start, (views[0], view), Schedule(30, 1e-6)) for view in views[::-1])
    assert both.pose.side == side
    assert joints_of(hand.shape, both.pose) == pytest.approx(hand.joints, abs=1e-5)
    assert np.abs(joints_of(hand.shape, alone.pose) - hand.joints).max() > 1e-3


def test_the_hessian_is_the_inverse_covariance_of_the_pose():
    hand, rng = random_hand(4, angles=np.radians([10, 10, 25, 25, *[30, 0, 40, 30] * 4])), np.random.default_rng(0)
    rig, weights, sd = rig_of(hand.shape), np.full((21, 3), 1e8), 1e-4

    def solved(joints):
        term = KeypointCost(joints, weights, loss_scale=1e3)
        return minimize(rig, hand.pose, (term, term.reweighted(0.0)), Schedule(30, 1e-6))

    spread = np.std([solved(hand.joints + rng.normal(0, sd, (21, 3))).pose.angles for _ in range(1000)], axis=0)
    assert np.sqrt(np.diag(np.linalg.inv(solved(hand.joints).hessian)))[6:] == pytest.approx(spread, rel=0.1)


def test_the_example_of_a_new_term_in_the_docs_runs(tmp_path):
    """In a process and a cache of its own, since Numba's cache would remember the class."""
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)[1]
    (tmp_path / "table.py").write_text(example)
    program = """
from handfit.hand.pose import Pose
from handfit.hand.shape import Shape
from handfit.hand.surface import rig_of
from handfit.hand.kinematics import forward_kinematics
from handfit.geometry.transform import IDENTITY
from handfit.optim.solver import Schedule, minimize
from table import TableCost
rig = rig_of(Shape.average())
for pose in (Pose.of(), minimize(rig, Pose.of(), (TableCost(IDENTITY, 0.001),), Schedule(20)).pose):
    tips = forward_kinematics(rig, pose).spheres[4:21:4]
    print((tips[:, 1] - tips[:, 3]).min())
"""
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert said.returncode == 0, said.stderr
    before, after = map(float, said.stdout.split())
    assert before < -0.01 < -0.001 < after
