"""Smoothing, stated errors and impaired hands. Every figure here is from simulation."""

from dataclasses import replace

import numpy as np
import pytest
from impaired_hands import DEFORMITIES, tapping, with_fixed_angles
from support import error_mm

import handfit
from handfit import Frame, HandState, Information, Pose, Poses, Shape, Uncertainty
from handfit.hand.pose import LOWER_LIMITS
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Script, SimulatedTake
from handfit.tracking.offline_smoothing import smoothed

SHAPE = Shape.average()


def rendered(staging):
    labels = list((recording := SimulatedRecording(staging)).frames())
    return [(frame.time_s, frame.depth) for frame in labels], recording.camera, Poses.from_frames(labels).hand


def rms(values):
    return np.sqrt(np.nanmean(values**2))


def check_stated_errors(hand, joints, angles):
    assert 0.6 < rms(np.linalg.norm(hand.joints - joints, axis=-1) / hand.joints_sd) < 1.5
    assert 0.6 < rms((hand.angles - angles) / hand.angles_sd) < 1.5


def measured(times, angles, sds, side="right"):
    """Frames in which each angle was measured with these SDs."""
    for n, time_s in enumerate(times):
        pose, hessian = Pose.of(side, angles=angles[n]), np.diag(np.r_[[1e6] * 6, sds[n] ** -2])
        uncertainty = Uncertainty(np.ones(21), sds[n], Information(np.zeros(26), hessian, pose.basis))
        yield Frame(n, time_s, (HandState(pose, SHAPE, np.ones(21, bool), 1.0, {}, uncertainty),))


@pytest.mark.parametrize(("rate", "side"), [(30, "right"), (200, "left")])
def test_noise_falls_with_no_lag_and_no_seam_and_a_hidden_finger_is_filled_in(rate, side):
    rng = np.random.default_rng(0)
    times = (np.arange(15 * rate) + rng.uniform(-0.2, 0.2, 15 * rate)) / rate
    truth = np.outer(0.1 + 0.15 * np.sin(2 * times), np.ones(20))
    sds = np.full(truth.shape, 0.03)
    is_hidden = np.abs(times - 5.5) < 0.2
    angles = rng.normal(truth, sds)
    sds[is_hidden, 6], angles[is_hidden, 6] = 10.0, 1.2
    frames = list(smoothed(measured(times, angles, sds, side)))
    assert [frame.index for frame in frames] == list(range(len(times)))
    misses = Poses.from_frames(frames)[side].angles - truth
    assert rms(misses) < 0.02
    assert np.abs(misses[5:-5]).mean(axis=1).max() < 0.03
    assert np.abs(misses[is_hidden, 6]).max() < 0.1
    lag = -np.polyfit(0.3 * np.cos(2 * times), misses.mean(axis=1), 1)[0]
    assert abs(lag) < 0.005


def test_frames_that_were_tracked_survive_a_failing_source():
    def frames():
        yield from measured(np.arange(300) / 30, np.zeros((300, 20)), np.ones((300, 20)))
        yield Frame(300, 10.0, ())
        raise OSError

    kept = []
    with pytest.raises(OSError):  # noqa: PT011
        kept.extend(smoothed(frames()))
    assert [frame.index for frame in kept] == list(range(301))


def test_a_quick_tap_keeps_its_amplitude_and_its_phase():
    images, camera, truth = rendered(Staging(21, 60, motion=tapping(60)))
    hand = handfit.track(images, camera=camera, smooth=True).collect().hand
    own, true = (
        np.fft.rfft(np.linalg.norm(each.joints[:, 8] - each.joints[:, 4], axis=1))[10] for each in (hand, truth)
    )
    assert abs(own / true) > 0.88
    assert abs(np.angle(own / true)) < 0.15


def test_stated_errors_follow_real_ones_through_a_table_and_smoothing_helps(tmp_path):
    images, camera, truth = rendered(Staging(22, 80, "left", person="skinned"))
    handfit.write_outputs(handfit.track(images, camera=camera), tmp_path / "poses.csv")
    hand = handfit.load_poses(tmp_path / "poses.csv").hand
    check_stated_errors(hand, truth.joints, truth.angles)
    assert hand.joints_sd[~hand.seen].mean() > hand.joints_sd[hand.seen].mean()
    assert np.corrcoef(hand.confidence, hand.joints_sd.mean(axis=1))[0, 1] < -0.95
    smooth = handfit.track(images, camera=camera, smooth=True).collect().hand
    assert error_mm(smooth.joints, truth.joints) < error_mm(hand.joints, truth.joints)
    particles = handfit.track(images[:10], camera=camera, method="hmf").collect().hand
    check_stated_errors(particles, truth.joints[:10], truth.angles[:10])


def test_a_controllers_stated_errors_follow_real_ones(controller):
    takes = [SimulatedTake(controller.for_hand("left"), Script(seed, 200, rate_hz=20)) for seed in range(60, 66)]
    hand = Poses.from_frames(
        replace(frame, index=200 * n + frame.index)
        for n, take in enumerate(takes)
        for frame in handfit.track(take, smooth=True)
    ).hand
    truths = [Poses.from_frames(take.frames()).hand for take in takes]
    check_stated_errors(
        hand, *(np.concatenate([getattr(each, name) for each in truths]) for name in ("joints", "angles"))
    )


@pytest.mark.parametrize(
    ("name", "angle"), [("boutonniere", "index_dip_flexion"), ("ulnar drift", "index_mcp_abduction")]
)
def test_the_image_overrules_the_limits_of_a_healthy_hand(name, angle):
    images, camera, _ = rendered(Staging(23, 150, motion=with_fixed_angles(DEFORMITIES[name], 23, 150)))
    hand = handfit.track(images, camera=camera).collect().hand
    read = np.median(hand.angle(angle))
    assert read < LOWER_LIMITS[handfit.ANGLE_NAMES.index(angle)]
    assert np.degrees(read) == pytest.approx(DEFORMITIES[name][angle], abs=13)
