"""Hands that hold things, cover each other or are found late. Every figure here is from simulation."""

from dataclasses import replace

import numpy as np
import pytest
from support import error_mm

import handfit
from handfit.simulate.depth.sensor import SENSORS
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.tracking.depth import depth_tracker, loop
from handfit.tracking.depth.settings import BARE_HAND, BeliefSettings


def recorded(seed, frames=40, **staging):
    recording = SimulatedRecording(Staging(seed, frames, person="skinned", **staging))
    labels = list(recording.frames())
    return recording, [(frame.time_s, frame.depth) for frame in labels], handfit.Poses.from_frames(labels).hand


def test_held_objects_hide_the_hand_and_are_not_taken_for_it():
    errors, hidden, lengths = [], [], []
    for seed in range(6):
        recording, frames, truth = recorded(seed, holds=True)
        run = handfit.track(frames, camera=recording.camera)
        hand = run.collect().hand
        if not hand.found.any():
            continue
        errors.append(error_mm(hand.joints, truth.joints))
        hidden.append(hand.seen[~truth.seen].mean())
        lengths.append(run.profile.shape.hand_length / recording.shape.hand_length)
    assert len(errors) >= 5
    assert np.mean(errors) < 13
    assert np.mean(hidden) < 0.16
    assert np.abs(np.subtract(lengths, 1)).mean() < 0.06


@pytest.mark.parametrize(
    ("staging", "limit_mm"),
    [
        ({"sensor": SENSORS["stereo"], "distance": 0.4}, 5.5),
        ({"sensor": SENSORS["structured-light"], "distance": 0.4}, 5.5),
        ({"sensor": SENSORS["registered"], "first_person": True}, 13),
        ({"touches": "desk"}, 12),
        ({"distance": 1.2}, 4.5),
        ({"props": 15}, 4),
        ({"crosses": True}, 3.6),
    ],
    ids=["stereo", "structured light", "registered", "desk", "far", "clutter", "crossed"],
)
def test_a_skinned_hand_is_followed(staging, limit_mm):
    recording, frames, truth = recorded(21, **staging)
    hand = handfit.track(frames, camera=recording.camera, hand="right").collect().hand
    shows = truth.seen.sum(axis=1) > 5
    assert error_mm(hand.joints[shows], truth.joints[shows]) < limit_mm


@pytest.mark.parametrize("options", [{}, {"lock_shape": True}, {"hand": "both"}])
def test_a_recording_is_tracked_backward_from_a_late_detection(monkeypatch, options):
    recording, frames, truth = recorded(21)
    detect = loop.detect_hands
    monkeypatch.setattr(loop, "detect_hands", lambda image, frame, own: detect(image, frame, own) if frame > 24 else [])
    live = handfit.track(frames, camera=recording.camera, single_pass=True, **options).collect()["right"]
    assert not live.found[:25].any()
    run = handfit.track(frames, camera=recording.camera, **options)
    poses = run.collect()
    assert error_mm(poses["right"].joints, truth.joints) < 8
    assert poses.frame.tolist() == list(range(40))
    assert run.summary.outcome() == "Tracked 40 of 40 frames: right hand in 40."


def test_frames_that_wait_for_a_detection_survive_an_error_and_a_reused_array():
    recording, frames, _ = recorded(21, 3, empty=True)

    class Failing(list):
        def __iter__(self):
            reused = np.empty_like(frames[0][1])
            for time_s, depth in frames:
                reused[:] = depth
                yield time_s, reused
            raise handfit.HandfitError("cut off")

    given = []
    with pytest.raises(handfit.HandfitError, match="cut off"):
        given.extend(handfit.track(Failing(frames), camera=recording.camera, lock_shape=True))
    assert np.array_equal([frame.depth for frame in given], [depth for _, depth in frames])


@pytest.mark.parametrize(("speed", "is_believed"), [(0.0, False), (2.0, True)])
def test_a_weak_detection_gains_belief_from_new_views_and_none_from_staying_still(monkeypatch, speed, is_believed):
    weak = BeliefSettings((0.0,) * 4, offset=BeliefSettings.sure - 2.5 * BeliefSettings.view_gain)
    monkeypatch.setattr(depth_tracker, "BARE_HAND", replace(BARE_HAND, belief=weak))
    recording, frames, _ = recorded(21, speed=speed)
    tracker = handfit.DepthTracker(recording.camera)
    found = [tracker.update(depth) is not None for _, depth in frames]
    assert not any(found[:3])
    assert found[-1] == is_believed


def test_of_a_raised_hand_and_a_hanging_one_the_nearer_is_followed():
    camera = handfit.Camera(fx=420, fy=420, cx=239.5, cy=179.5, width=480, height=360, depth_scale=0.001)
    staging = Staging(
        902, 120, camera=camera, sensor=SENSORS["time-of-flight"], person="skinned", distance=1.3, props=4
    )
    frame = SimulatedRecording(staging).frame(0)
    assert error_mm(handfit.DepthTracker(camera).update(frame.depth).joints, frame.hands[0].joints) < 15


@pytest.mark.parametrize(("speed", "ends_early"), [(0.0, False), (2.0, True)])
def test_the_first_pass_ends_once_the_hand_has_been_seen_in_varied_poses(monkeypatch, speed, ends_early):
    shape = replace(BARE_HAND.shape, keyframes=6, converged_frames=20)
    monkeypatch.setattr(depth_tracker, "BARE_HAND", replace(BARE_HAND, shape=shape))
    recording, frames, truth = recorded(21, 100, speed=speed)
    run, stages = handfit.track(frames, camera=recording.camera), []
    run.progress = lambda stage, *_: stages.append(stage)
    hands = [frame.hands[0] for frame in run]
    assert (stages.count("Measuring the hand") < 100) == ends_early
    assert len({hand.shape.hand_length for hand in hands}) == 1
    assert error_mm(np.array([hand.joints for hand in hands]), truth.joints) < 8


def test_a_hand_of_the_other_side_is_not_tried_again_on_a_poorer_crop(monkeypatch):
    recording, frames, _ = recorded(21, 1)
    detect, initialize, tried = loop.detect_hands, loop.TrackingLoop._initialize, []
    monkeypatch.setattr(loop, "detect_hands", lambda *arguments: 2 * detect(*arguments)[:1])
    monkeypatch.setattr(loop.TrackingLoop, "_initialize", lambda *given: tried.append(given) or initialize(*given))
    tracker = handfit.DepthTracker(recording.camera, hand="left")
    assert tracker.update(frames[0][1]) is None
    assert ("only a right one" in tracker.status, len(tried)) == (True, 1)


def test_a_guess_finds_a_hand_that_the_detector_does_not(monkeypatch):
    monkeypatch.setattr(loop, "detect_hands", lambda *_: [])
    recording, frames, truth = recorded(21, 2)
    tracker = handfit.DepthTracker(recording.camera)
    assert tracker.update(frames[0][1]) is None
    for wrong in (np.ones((21, 3)), -truth.joints[1], truth.joints[1, :20], np.nan * truth.joints[1]):
        with pytest.raises(handfit.HandfitError, match="joints must be"):
            tracker.expect(wrong)
    tracker.expect(truth.joints[1] + 0.015)
    assert error_mm(tracker.update(frames[1][1]).joints, truth.joints[1]) < 10
