"""Every figure here is from simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata
from support import error_mm, random_hand

import handfit
from handfit import ParticleSettings
from handfit.simulate.depth.augmentations import NoiseDisks
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.studies.depth_studies import Trial, run_trial, true_poses, true_shape
from handfit.tracking.depth.particle.adaptation import Ranking, average_ranks
from handfit.tracking.depth.particle.hypotheses import PoseBatch, ShapeSpace, parameters_of


@given(arrays(float, 11, elements=st.floats(0.5, 2)))
def test_the_eleven_parameters_map_into_the_model_and_back(factors):
    base = random_hand(0).shape
    space = ShapeSpace(base)
    assert parameters_of(space.shape(factors * space.base)) == pytest.approx(factors * space.base)
    assert space.shape(2 * space.base).values == pytest.approx(base.resized(2 * base.hand_length).values)


@given(arrays(int, (6, 5), elements=st.integers(0, 3)))
def test_average_rank_agrees_with_scipy(distances):
    assert average_ranks(distances) == pytest.approx(rankdata(distances, axis=1).mean(axis=0) - 1)


def test_ranking_keeps_the_shape_that_wins_most_frames_and_ignores_a_wild_one():
    favorites = np.zeros(10)

    def scorer(poses, shapes, slots):
        return np.abs(shapes[:, 0] - favorites[slots])

    ranking, pose = Ranking(10, 3, np.array([5.0])), PoseBatch(np.eye(3)[None], np.zeros((1, 3)), np.zeros((1, 20)))
    for favorite in (1.1, 0.9, 1.0, 1.05, 0.95, 1.02, 300.0, 0.8):
        favorites[ranking.next_slot] = favorite
        best = ranking.add(scorer, pose, np.array([favorite]))
    assert best[0] == pytest.approx(1.0, abs=0.05)


@pytest.mark.parametrize(
    ("method", "own_swarms", "count"),
    [("hmf", False, 800), ("sop", False, 1040), ("sft", False, 1094), ("sop", True, 2000)],
)
def test_a_frame_costs_the_papers_evaluations(method, own_swarms, count):
    settings = ParticleSettings(swarm_for_each_pose=own_swarms, threads=1)
    first = 51 if method == "sft" else 1
    short, long = (
        run_trial(Trial(method, frames=frames, settings=settings)).evaluations for frames in (first, first + 1)
    )
    assert long - short == count


def test_results_follow_the_seed_and_not_the_threads():
    one, many, other = (
        run_trial(Trial("sft", frames=12, settings=ParticleSettings(seed=seed, threads=threads))).pose_mm
        for seed, threads in ((0, 1), (0, 3), (1, 1))
    )
    assert np.array_equal(one, many)
    assert not np.array_equal(one, other)


def test_sft_learns_a_shape_that_hmf_cannot():
    fixed, adapted = (run_trial(Trial(method, frames=120, start_ratio=1.3)) for method in ("hmf", "sft"))
    assert np.ptp(fixed.shape_mm) == 0
    assert adapted.shape_mm[-1] < 0.4 * fixed.shape_mm[-1]
    assert adapted.pose_mm[-30:].mean() < 0.5 * fixed.pose_mm[-30:].mean()


def test_the_sequence_is_a_loop():
    poses = true_poses(true_shape(0))
    assert len(poses) == 1400
    assert np.array_equal(poses[0].angles, poses[-1].angles)


def test_noise_disks_cover_their_share_in_both_ways_and_persist():
    disks, images = NoiseDisks(np.random.default_rng(0), 0.4, (300, 300), 500), np.full((2, 300, 300), 0.6)
    for image in images:
        disks.spoil(image, 0.6)
    spoiled = images != 0.6
    assert spoiled[0].mean() == pytest.approx(0.4, abs=0.03)
    assert (images[0] == 0).mean() == pytest.approx(0.2, abs=0.03)
    assert 0.7 < spoiled[1][spoiled[0]].mean() < 1


@pytest.mark.parametrize(("method", "side"), [("hmf", "right"), ("sop", "right"), ("sft", "left")])
def test_through_the_same_api_with_recovery(method, side):
    recording = SimulatedRecording(Staging(seed=5, frames=80, side=side, leaves=True, speed=0.7))
    frames, truth = (
        list(handfit.track(recording, method=method)),
        handfit.Poses.from_frames(recording.frames()).hand.joints,
    )
    assert error_mm(handfit.Poses.from_frames(frames[62:]).hand.joints, truth[62:]) < 18
    assert frames[-1].hands[0].side == side
    assert frames[40].hands == ()
