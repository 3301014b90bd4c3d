import numpy as np
import pytest
from PIL import Image
from support import error_mm, table_joints, table_rows

import handfit
from handfit import HandfitError
from handfit.geometry.transform import RigidTransform
from handfit.io.depth.folders import DepthFolder, write_depth_folder
from handfit.io.export.overlay import draw_overlay
from handfit.pipeline.outputs import write_outputs

WORLD = RigidTransform(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([1.0, 2, 3]))


def test_single_pass_is_what_a_live_tracker_gives(depth_folder):
    source = DepthFolder(depth_folder)
    tracker = handfit.DepthTracker(source.camera)
    live = [tracker.update(depth, time_s).joints for time_s, depth in source]
    assert np.array_equal(handfit.track(depth_folder, single_pass=True).collect().hand.joints, live)


def test_a_recording_longer_than_the_first_pass_still_has_every_frame_and_one_shape(take, monkeypatch):
    monkeypatch.setattr("handfit.pipeline.run.LEARNING_FRAMES", 100)
    frames = list(handfit.track(take))
    assert [frame.index for frame in frames] == [*range(len(take))]
    assert len({frame.hands[0].shape.hand_length for frame in frames}) == 1


@pytest.mark.parametrize(("stage", "expected"), [("Measuring the hand", 50), ("Tracking", 420)])
def test_stopping_keeps_all_that_was_tracked(take, stage, expected):
    run = handfit.track(take)
    run.progress = lambda now, done, *_: run.stop() if (now, done) == (stage, 50) else None
    frames = list(run)
    assert [frame.index for frame in frames] == [*range(expected)]
    assert error_mm(handfit.Poses.from_frames(frames).hand.joints, take.holding.joints[:expected]) < 12


def test_the_world_moves_the_table_and_leaves_the_overlay_on_the_image(depth_folder, tmp_path):
    for name, world in (("camera", None), ("world", WORLD)):
        write_outputs(handfit.track(depth_folder, world=world), [tmp_path / f"{name}.csv", tmp_path / f"{name}.gif"])
    moved = table_joints(tmp_path / "camera.csv") @ WORLD.rotation.T + WORLD.translation
    assert table_joints(tmp_path / "world.csv") == pytest.approx(moved, abs=2e-6)
    assert table_rows(tmp_path / "world.csv")[0]["space"] == "world"
    with Image.open(tmp_path / "world.gif") as overlay, Image.open(tmp_path / "camera.gif") as plain:
        assert overlay.n_frames == 20
        assert (np.array(overlay) != np.array(plain)).mean() < 0.001
        assert np.ptp(np.array(overlay.convert("RGB")), axis=2).max() > 100


def test_files_are_smoothed_only_on_request(take):
    raw, smooth = (handfit.track(take, smooth=smooth).collect().hand.joints[10:55] for smooth in (False, True))
    assert np.abs(np.diff(smooth, axis=0)).mean() < 0.6 * np.abs(np.diff(raw, axis=0)).mean()


def test_two_controllers(take_folder):
    frames = list(handfit.track(take_folder / "signals.csv", take_folder / "signals.csv", hand="both"))
    left, right = frames[-1].hands
    assert (len(frames), left.side, right.side) == (420, "left", "right")
    assert left.joints == pytest.approx(right.joints * [-1, 1, 1])


def test_a_run_without_a_hand_writes_its_table_and_says_what_it_left_out(depth_folder, tmp_path):
    write_depth_folder(tmp_path, DepthFolder(depth_folder).camera, [(0.0, np.full((300, 400), 900, np.uint16))])
    run = handfit.track(tmp_path)
    notes = write_outputs(run, [tmp_path / "p.csv", tmp_path / "p.glb"], tmp_path / "p.json")
    assert [path.name for path in tmp_path.glob("p.*")] == ["p.csv"]
    assert set(list(table_rows(tmp_path / "p.csv")[0].values())[2:]) == {""}
    assert sum("was not written" in note for note in notes) == 2
    assert "0.9 to 0.9 m" in run.summary.remarks()[0]


def test_an_option_for_the_other_sensor_is_refused(depth_folder, take_folder):
    with pytest.raises(HandfitError, match="`mirrored=` does not apply to a controller"):
        handfit.track(take_folder / "signals.csv", mirrored=True)
    with pytest.raises(HandfitError, match="`model=` does not apply"):
        handfit.track(depth_folder, model="m.onnx")


@pytest.mark.parametrize("height", [120, 720])
def test_an_overlay_shows_each_surface_where_it_is(height):
    camera = handfit.Camera(fx=height, fy=height, cx=height, cy=height / 2, width=2 * height, height=height)
    depth = np.full((height, 2 * height), np.nan, np.float32)
    depth[height // 4 : height // 2, height : 3 * height // 2] = 0.5
    rows, columns = np.nonzero(np.array(draw_overlay(handfit.Frame(0, 0.0, (), depth), camera))[20:, :640])
    assert [20 + rows.min(), 20 + rows.max(), columns.min(), columns.max()] == pytest.approx([80, 159, 320, 479], abs=2)
