"""Every figure here is from simulation."""

import json
import subprocess

import numpy as np
import pytest
from containers import write_realsense
from PIL import Image
from support import HANDFIT, ROOT, error_in, error_mm, handfit_cli, run_example, table_joints, table_rows

import handfit
from handfit import HandfitError
from handfit.io.depth.folders import DepthFolder
from handfit.io.storage.dataset import read_dataset
from handfit.io.storage.signals_table import SignalsTable
from handfit.simulate.paired import CameraSetup, PairedTake
from handfit.simulate.take import Script, SimulatedTake
from handfit.tracking.capacitive.model import ControllerModel, shipped_model
from handfit.training.capacitive import calibration
from handfit.training.labeling import aligned, label_with_camera, watch

OFFSET = 0.237


class Depth(list):
    def __init__(self, frames, camera):
        super().__init__(frames)
        self.camera = camera


@pytest.fixture(scope="module")
def paired(controller):
    take = PairedTake(controller, Script(1, 900, movement="all"), CameraSetup(OFFSET))
    frames = list(take.frames())
    return take, frames, Depth([(frame.time_s, frame.depth) for frame in frames], take.camera)


@pytest.fixture(scope="module")
def labeled(paired, controller):
    return label_with_camera(paired[2], paired[0].signals, controller)


def test_the_clock_offset_and_the_labels(paired, labeled):
    take, frames, _ = paired
    assert labeled.clock_offset == pytest.approx(-OFFSET, abs=0.01)
    seen, visible = (np.array([frame.hands[0].seen for frame in each]) for each in (labeled.frames, frames))
    joints = handfit.Poses.from_frames(labeled.frames).hand.joints
    errors = np.linalg.norm(joints - take.signals.holding.joints[take.samples_seen], axis=-1)
    assert errors[seen].mean() < 0.004
    assert seen[visible].mean() > 0.85
    assert 0.3 < (labeled.take.weights > 0.5).mean() < 0.9


def test_recordings_that_cannot_be_aligned_are_refused_with_the_cause(paired, labeled, controller, cylinder):
    take, _, depth = paired
    with pytest.raises(HandfitError, match="do not overlap"):
        aligned(controller, list(take.signals)[:400], labeled.frames[250:])
    with pytest.raises(HandfitError, match="no motion in the signals"):
        aligned(controller, [(index / 60, take.signals.counts[index % 30]) for index in range(600)], labeled.frames)
    with pytest.raises(HandfitError, match=r"rotation of 'cylinder' cannot be seen"):
        watch(depth, cylinder, print)
    with pytest.raises(HandfitError, match="never sees a hand"):
        watch(Depth([(0.0, 0 * depth[0][1])], depth.camera), controller, print)


def test_fusion_beats_each_sensor_and_outlives_either(paired, controller):
    take, _, depth = paired
    truth, samples = handfit.Poses.from_frames(take.labels()).hand.joints, list(take.signals)
    fused = (hand := handfit.track(depth, signals=take.signals).collect().hand).joints
    misses = np.linalg.norm(fused - truth, axis=-1), hand.angles - take.signals.holding.poses.angles
    for miss, sd in zip(misses, (hand.joints_sd, hand.angles_sd), strict=True):
        assert 0.6 < np.sqrt(np.nanmean((miss / sd) ** 2)) < 1.5
    assert error_mm(fused, truth) < 0.9 * error_mm(
        handfit.track(depth, controller=controller).collect().hand.joints, truth[take.samples_seen]
    )
    assert error_mm(fused, truth) < error_mm(
        handfit.track(take.signals).collect().hand.joints, take.signals.holding.joints
    )

    gappy = Depth([*depth[:150], *depth[200:]], depth.camera)
    frames = list(handfit.track(gappy, signals=samples[:600] + samples[700:], clock_offset=-OFFSET))
    blind = frames[350].hands[0]
    assert np.isnan(blind.joints).all()
    assert np.abs(blind.pose.angles - take.signals.holding.poses.angles[350]).mean() < np.radians(10)
    assert error_mm(handfit.Poses.from_frames(frames[420:600]).hand.joints, truth[420:600]) < 4
    unfelt = [frame for frame in frames if 10.1 < frame.time_s < 11.6]
    assert len(unfelt) > 40
    assert (
        error_mm(handfit.Poses.from_frames(unfelt).hand.joints, truth[[round(60 * frame.time_s) for frame in unfelt]])
        < 6
    )


def live(paired, delay, **options):
    """The error in mm over the last 3 of 7 s, when each frame arrives `delay` late, and the tracker."""
    take, _, depth = paired
    tracker, waiting, joints = handfit.FusedTracker(depth.camera, **options), depth[::-1], []
    for time_s, counts in list(take.signals)[:420]:
        while (arrival := waiting[-1][0] - OFFSET + delay) <= time_s:
            tracker.see(waiting.pop()[1], arrival)
        joints.append(tracker.update(counts, time_s).joints)
    return error_mm(np.array(joints[240:]), np.array([take.hand(at).joints for at in range(240, 420)])), tracker


def test_a_live_cameras_latency_is_estimated_and_removed(paired):
    (removed, tracker), (left_in, _) = live(paired, 0.12), live(paired, 0.12, latency=0)
    assert tracker.latency == pytest.approx(0.12, abs=0.02)
    assert removed < 0.7 * left_in
    assert tracker.restarted().latency == tracker.latency
    assert live(paired, -0.05)[1].latency == pytest.approx(-0.05, abs=0.02)


def test_a_still_hand_tells_no_latency(paired):
    take, _, depth = paired
    tracker = handfit.FusedTracker(depth.camera)
    for sample in range(180):
        if sample % 2 == 0:
            tracker.see(depth[10][1], sample / 60)
        assert tracker.update(take.signals.counts[18 + sample % 5], sample / 60)
    assert tracker.latency is None


def test_calibration_keeps_the_old_model_unless_the_new_one_is_better(labeled, controller, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "_MOST_STEPS", 20)
    monkeypatch.setattr(calibration, "_RATE", 0.5)
    assert not calibration.calibrate(shipped_model(), controller, labeled.take, tmp_path / "m.onnx").is_better
    assert (tmp_path / "m.onnx").read_bytes() == shipped_model().path.read_bytes()


def test_the_calibration_guide_on_a_left_hand_with_its_labels_and_a_gap(controller, tmp_path):
    said = run_example(tmp_path, "bash", ROOT / "examples/03_calibrate.sh", FRAMES="720", HAND="left", SEED="2")
    assert "The new model is kept" in said
    assert error_in(said) < 4
    take = tmp_path / "recording"
    assert len(table_rows(take / "depth-labels.csv")) == 360
    assert "ms ahead" in handfit_cli("label", take, "-o", tmp_path / "data").stderr
    assert [each.is_held_out for each in read_dataset(tmp_path / "data").takes] == [False, True]
    personal = {"model": ControllerModel.load(tmp_path / "me/model.onnx"), "profile": tmp_path / "me/profile.json"}
    same = SimulatedTake(controller.for_hand("left"), Script(2, 720, movement="all"))
    errors = [
        error_mm(
            handfit.track(same, **options).collect().hand.joints, handfit.Poses.from_frames(same.frames()).hand.joints
        )
        for options in (personal, {})
    ]
    assert errors[0] < errors[1]

    for image in sorted((take / "depth").glob("*.png"))[100:120]:
        Image.new("I;16", (400, 300)).save(image)
    handfit_cli("track", take / "depth", "--with", take / "signals.csv", "-o", tmp_path / "p.csv")
    rows = table_rows(tmp_path / "p.csv")
    assert (len(rows), rows[220]["wrist_x"], rows[220]["wrist_qw"], rows[220]["side"]) == (720, "", "", "left")
    assert rows[220]["index_pip_flexion_deg"]
    assert error_mm(table_joints(tmp_path / "p.csv")[260:], table_joints(take / "labels.csv")[260:]) < 4


def test_both_live_sensors_are_recorded_with_prompts_and_fused(paired, controller, tmp_path):
    _, _, depth = paired
    path = write_realsense(
        tmp_path / "sdk.db3", depth.camera, [(1 + t, image / 1000) for t, image in depth[:90]], 0.001
    )
    with subprocess.Popen(
        [*HANDFIT, "simulate", "controller", "--play", "pty", "--frames", "100"], stdout=subprocess.PIPE, text=True
    ) as player:
        try:
            port = player.stdout.readline().strip()
            said = handfit_cli(
                "record", f"realsense:{path}", "--with", port, "--seconds", 2.5, "-o", tmp_path / "take"
            ).stderr
            run = handfit.track(f"realsense:{path}", signals=port)
            assert any(frame.hands and frame.hands[0].is_placed for frame, _ in zip(run, range(600), strict=False))
            run.close()
            with pytest.raises(HandfitError, match="latency, which must be from -100 to 400 ms"):
                handfit.track(f"realsense:{path}", signals=port, clock_offset=-2)
        finally:
            player.kill()
    assert "1 of 11: Close your hand" in said
    assert len(DepthFolder(tmp_path / "take/depth")) > 20
    assert len(list(SignalsTable(tmp_path / "take/signals.csv", controller))) > 100
    assert json.loads((tmp_path / "take/depth/camera.json").read_text())["fx"] == depth.camera.fx
