"""Every figure here is from simulation."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import error_mm, scored_stills

import handfit
from handfit import Camera, DepthTracker, HandfitError, Profile
from handfit.geometry.cones import MISS
from handfit.simulate.depth.capsules import Limb, body
from handfit.simulate.depth.clutter import simple_object
from handfit.simulate.depth.scene import Scene, render
from handfit.simulate.depth.sensor import Sensor, measure
from handfit.simulate.depth.solids import Form, Solid, slab
from handfit.simulate.recording import DEFAULT_CAMERA, SimulatedRecording, Staging

REGRESSED = pytest.mark.xfail(reason="0.1.0 met this limit, and the shipped keypoint network does not", strict=True)


class Stored(list):
    def __init__(self, **staging):
        recording = SimulatedRecording(Staging(**staging))
        frames, self.camera, self.shape = list(recording.frames()), recording.camera, recording.shape
        self.labels = handfit.Poses.from_frames(frames)
        self.truth = self.labels.hand.joints
        super().__init__((frame.time_s, frame.depth) for frame in frames)


@pytest.fixture(scope="module")
def plain():
    return Stored(seed=11, frames=120)


# Each limit is about a quarter above the error of its case, and under the error with the average shape.
@pytest.mark.parametrize(
    ("staging", "limit_mm"),
    [
        ({"side": "left"}, 6.2),
        ({"first_person": True}, 8.2),
        ({"roll": 2.2, "side": "left"}, 6.2),
        ({"hand_length": 0.112}, 2.5),
        ({"hand_length": 0.278}, 4.9),
        ({"speed": 3.0}, 3.9),
        ({"objects": 12}, 4.3),
        ({"touches": "desk"}, 6.0),
        ({"touches": "face"}, 5.0),
        ({"speed": 3.0, "exposure": 0.3}, 4.9),
        ({"sensor": Sensor(speckle=0.04, holes=0.02)}, 4.4),
        ({"camera": Camera(fx=600, fy=600, cx=424, cy=240, width=848, height=480, depth_scale=0.000125)}, 4.4),
    ],
    ids=str,
)
def test_finds_and_follows_a_hand_with_no_help(staging, limit_mm):
    recording = Stored(seed=20, frames=60, **staging)
    run = handfit.track(recording)
    poses = run.collect()
    assert error_mm(poses.hand.joints[2:], recording.truth[2:]) < limit_mm
    assert poses[staging.get("side", "right")].found[2:].all()
    assert run.profile.shape.hand_length == pytest.approx(recording.shape.hand_length, rel=0.05)


def test_fists_are_followed_and_the_length_that_they_hide_is_stated_as_unsure():
    recording = Stored(seed=20, frames=60, poses="fists")
    run = handfit.track(recording)
    assert handfit.evaluate(run.collect(), recording.labels)["error_mm"] < 7.8
    excess = run.profile.shape.hand_length - recording.shape.hand_length
    assert abs(excess) < 3 * run.profile.length_sd


def test_learning_the_shape_beats_the_average_hand_and_narrows_its_uncertainty(plain):
    run = handfit.track(plain)
    learned, average = run.collect(), handfit.track(plain, lock_shape=True).collect()
    assert error_mm(learned.hand.joints, plain.truth) < 0.8 * error_mm(average.hand.joints, plain.truth)
    assert np.ptp(np.linalg.norm(learned.hand.joint("index_pip") - learned.hand.joint("index_mcp"), axis=1)) < 1e-9
    assert run.profile.length_sd < 0.25 * Profile.average().length_sd
    assert run.profile.uncertainties["index_length"] < 0.5 * Profile.average().uncertainties["index_length"]


def test_a_locked_profile_stays_as_it_is(plain):
    profile = Profile(plain.shape, Profile.average().covariance)
    frames = list(handfit.track(plain, profile=profile, lock_shape=True))
    assert np.array_equal(frames[-1].hands[0].shape.values, plain.shape.values)
    assert error_mm(handfit.Poses.from_frames(frames).hand.joints, plain.truth) < 3.5


def test_same_input_same_output_in_either_unit(plain):
    first, second, floating = (DepthTracker(plain.camera) for _ in range(3))
    for time_s, depth in plain[:20]:
        joints = first.update(depth, time_s).joints
        assert np.array_equal(joints, second.update(depth, time_s).joints)
        assert error_mm(floating.update(np.where(depth, depth / 1000, np.nan)).joints, joints) < 0.01


def test_mirrored_stream(plain):
    camera = plain.camera.model_copy(update={"cx": plain.camera.width - 1 - plain.camera.cx})
    straight, told, untold = DepthTracker(plain.camera), DepthTracker(camera, mirrored=True), DepthTracker(camera)
    for _, depth in plain[:10]:
        assert np.array_equal(straight.update(depth).joints, told.update(depth[:, ::-1]).joints)
        hand = untold.update(depth[:, ::-1])
    assert hand.side == "left"


def test_seen_joints_agree_with_the_truth(plain):
    seen, truth = handfit.track(plain).collect().hand.seen, plain.labels.hand.seen
    assert seen[truth].mean() > 0.85
    assert seen[~truth].mean() < 0.3


def test_a_hand_that_leaves_gives_empty_frames_and_returns_with_its_shape():
    recording = Stored(seed=5, frames=150, leaves=True)
    tracker, lengths, joints = DepthTracker(recording.camera), [], []
    for time_s, depth in recording:
        hand = tracker.update(depth, time_s)
        joints.append(np.full((21, 3), np.nan) if hand is None else hand.joints)
        lengths.append(tracker.profile.shape.hand_length)
    is_away = np.isnan(recording.truth[:, 0, 0])
    assert is_away.sum() > 20
    assert np.isnan(np.array(joints)[is_away]).all()
    assert np.ptp(np.array(lengths)[is_away]) == 0
    assert error_mm(np.array(joints[105:]), recording.truth[105:]) < 6


def test_recovers_at_once_from_a_jump(plain):
    tracker = DepthTracker(plain.camera)
    for _, depth in plain[:30]:
        tracker.update(depth)
    hands = [tracker.update(depth) for _, depth in plain[100:104]]
    assert error_mm(hands[-1].joints, plain.truth[103]) < 8


def test_stays_on_its_hand_when_a_second_appears_and_both_can_be_asked_for():
    recording = Stored(seed=8, frames=90, second_hand=True)
    assert error_mm(handfit.track(recording).collect().hand.joints, recording.truth) < 8
    both = list(handfit.track(recording, hand="both"))
    assert [[hand.side for hand in frame.hands] for frame in (both[5], both[-1])] == [["right"], ["left", "right"]]
    assert error_mm(np.array([frame.hands[-1].joints for frame in both]), recording.truth) < 8


def test_waits_for_the_side_that_was_asked_for(plain):
    tracker = DepthTracker(plain.camera, hand="left")
    assert [tracker.update(depth) for _, depth in plain[:10]] == [None] * 10
    assert "only a right one" in tracker.status


def test_rooms_without_a_hand_give_none():
    found = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        room = [slab(np.array([0, 0, 1.5]), np.array([0.2, 0, -1]), 3.0)]
        room.extend(body(rng, np.array([0, 0.25, 0.9]), np.array([0, -1.0, 0])))
        for center in rng.uniform([-0.2, -0.15, 0.35], [0.2, 0.15, 0.7], (4, 3)):
            room += simple_object(rng, center)
        truth = render(Scene(rest=room), DEFAULT_CAMERA.intrinsics, 300, 400)[2]
        assert (truth < MISS).any()
        tracker = DepthTracker(DEFAULT_CAMERA)
        found += sum(tracker.update(measure(truth, Sensor(), 300, 0.5, rng)) is not None for _ in range(3))
    assert found == 0


@pytest.mark.parametrize("turn", np.linspace(0, 2 * np.pi, 6, endpoint=False))
def test_a_mug_is_no_hand_and_the_tracker_says_what_it_waits_for(turn):
    rotation = Rotation.from_euler("zx", [turn, 2.0]).as_matrix()
    center, handle = np.array([0, 0, 0.45]), [(0.04, 0, 0.03), (0.07, 0, 0.02), (0.07, 0, -0.02), (0.04, 0, -0.03)]
    mug = [
        Limb(np.c_[center + handle @ rotation.T, [0.006] * 4], np.array([(0, 1), (1, 2), (2, 3)])),
        Solid(Form.TUBE, center, rotation, np.array([0.04, 0.04, 0.05])),
    ]
    truth, tracker = render(Scene(rest=mug), DEFAULT_CAMERA.intrinsics, 300, 400)[2], DepthTracker(DEFAULT_CAMERA)
    assert tracker.update(measure(truth, Sensor(), 300, 0.5, np.random.default_rng(0))) is None
    assert tracker.status == "looking for a hand"


def test_dropped_frames(plain):
    kept = np.flatnonzero(np.random.default_rng(0).random(len(plain)) < 0.25)
    tracker = DepthTracker(plain.camera)
    joints = [tracker.update(plain[index][1], plain[index][0]).joints for index in kept]
    assert error_mm(np.array(joints), plain.truth[kept]) < 6


@pytest.mark.parametrize("seed", range(3))
def test_a_still_hand_hardly_jitters(seed):
    recording = Stored(seed=seed, frames=40, speed=0.0)
    angles = np.degrees(handfit.track(recording).collect().hand.angles)
    assert angles[6:].std(axis=0).mean() < 1  # hidden fingers take a few frames to settle


@pytest.mark.parametrize("mistake", [0.1, 0.2, 4, 8, 1000])
def test_a_wrong_unit_is_named(plain, mistake):
    wrong = Stored(frames=1)
    wrong[:], wrong.camera = plain[:30], plain.camera.model_copy(update={"depth_scale": 0.001 * mistake})
    with pytest.raises(HandfitError, match=r"depth unit.*is probably wrong"):
        list(handfit.track(wrong))


def test_time_may_not_run_backward(plain):
    tracker = DepthTracker(plain.camera)
    tracker.update(plain[0][1], 5.0)
    with pytest.raises(HandfitError, match="new tracker"):
        tracker.update(plain[1][1], 4.0)
    with pytest.raises(HandfitError, match="Give seconds"):
        tracker.update(plain[1][1], 1.8e12)


# mesh-child guards the first size, and mesh-returns shows a bare shoulder while its hand is away.
@pytest.mark.parametrize(
    ("name", "side", "limit_mm"),
    [
        pytest.param("cvar-p1", "right", 20.4, marks=REGRESSED),
        ("cvar-p4", "right", 10.9),
        ("mesh-child", "right", 3.6),
        ("mesh-left", "left", 4.0),
        ("mesh-returns", "right", 3.6),
    ],
)
def test_evaluation_recordings(shared_data, name, side, limit_mm):
    poses = handfit.track(shared_data / "depth" / name).collect()
    figures = handfit.evaluate(poses, shared_data / "labels" / f"{name}.csv")
    assert figures["error_mm"] < limit_mm
    assert not figures["phantom_frames"]
    assert poses.sides == (side,)


def test_real_signs_are_found_and_read_in_single_frames(shared_data):
    scores = scored_stills(shared_data, "letters")
    assert scores["found"] >= 56
    assert scores["signs_right"] >= 33
