from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import random_hand

from handfit.analysis.evaluation import compare
from handfit.geometry.cones import skin_distances
from handfit.geometry.transform import RigidTransform, quaternions
from handfit.hand.mesh import skinned_surface
from handfit.hand.surface import CONES, rig_of
from handfit.tracking.smoothing import Smoother


def test_metrics_of_a_case_worked_by_hand():
    truth = np.array([random_hand(0).joints] * 5)
    estimates = truth + np.array([0.003, 0, 0.004])
    estimates[1, 8] += [0, 0.012, 0]
    estimates[3], truth[4] = np.nan, np.nan
    figures = compare(estimates, truth)
    assert (figures["frames"], figures["found"], figures["phantom_frames"]) == (4, 0.75, 1)
    assert figures["error_mm"] == pytest.approx((5 + (19 * 5 + 13) / 20 + 5 + 100) / 4)
    assert (figures["pck_10_mm"], figures["frame_pck_10_mm"]) == (59 / 80, 0.5)


@pytest.mark.parametrize("side", ["left", "right"])
def test_joints_from_the_wrist_do_not_depend_on_where_the_hand_is(side):
    hand = random_hand(1, side)
    elsewhere = hand.transformed(RigidTransform(Rotation.from_euler("xy", [1, 2]).as_matrix(), np.array([1.0, 2, 3])))
    assert elsewhere.joints_from_wrist == pytest.approx(hand.joints_from_wrist)
    assert Rotation.from_quat(hand.wrist_quaternion).apply(hand.joints_from_wrist) + hand.joints[0] == pytest.approx(
        hand.joints
    )


def test_quaternions_agree_with_scipy():
    turns = Rotation.concatenate([Rotation.random(200, 0), Rotation.from_rotvec(3.14 * np.eye(3)), Rotation.identity()])
    assert quaternions(turns.as_matrix()) == pytest.approx(turns.as_quat(canonical=True))


@pytest.mark.parametrize("seed", range(6))
def test_the_surface_is_one_closed_skin_on_the_model_and_faces_outward(seed):
    surface = skinned_surface(rig_of(random_hand(seed).shape))
    edges = np.c_[surface.faces.ravel(), np.roll(surface.faces, 1, axis=1).ravel()]
    assert len(np.unique(edges, axis=0)) == len(edges)
    assert np.array_equal(np.unique(edges, axis=0), np.unique(edges[:, ::-1], axis=0))
    assert len(surface.vertices) - len(edges) // 2 + len(surface.faces) == 2  # Euler's number of a ball
    assert 1e-4 < np.linalg.det(surface.vertices[surface.faces]).sum() / 6 < 7e-4  # cubic metres
    gaps = skin_distances(surface.vertices.T.astype(np.float32, order="C"), surface.bound.spheres, CONES)
    assert np.median(np.abs(gaps)) < 0.0006
    assert np.abs(gaps).max() < 0.008


def smoothed_angles(angles):
    smoother, hand = Smoother(), random_hand(3, "left")
    frames = (replace(hand, pose=hand.pose._replace(angles=frame)) for frame in angles)
    results = [smoother((frame,), index / 60)[0] for index, frame in enumerate(frames)]
    assert {result.side for result in results} == {"left"}
    return np.array([result.pose.angles for result in results])


def test_filter_calms_a_still_hand_and_keeps_up_with_a_fast_one():
    jitter = np.random.default_rng(0).normal(0, 0.01, (300, 20))
    assert smoothed_angles(jitter)[30:].std() < 0.4 * jitter.std()
    sweep = np.outer(np.arange(30) / 60 * 3.0, np.ones(20))
    lag = (sweep - smoothed_angles(sweep))[-1, 0] / 3.0
    assert 0 < lag < 0.01
