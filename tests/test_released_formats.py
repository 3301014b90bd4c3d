"""Files that a release wrote must open in every later one. Never write `fixtures/0.1.0` again with newer code."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT, error_mm, table_joints, table_rows

import handfit
from handfit.io.mocap.markers import MarkerMap
from handfit.io.storage.dataset import read_dataset
from handfit.studies.catalogue import run_study
from handfit.studies.study import BUDGETS

STORED = ROOT / "tests" / "fixtures" / "0.1.0"


def test_camera():
    expected = handfit.Camera(fx=120, fy=121, cx=63.5, cy=47.5, width=128, height=96, depth_scale=0.001, fps=30)
    assert handfit.Camera.load(STORED / "depth" / "camera.json") == expected


def test_profile_is_saved_again_byte_for_byte(tmp_path):
    handfit.save_profile(handfit.load_profile(STORED / "profile.json"), tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == (STORED / "profile.json").read_text()


def test_controller_files_and_data_set_describe_one_controller():
    typed, written = (handfit.Controller.load(STORED / name) for name in ("cylinder.toml", "take/controller.toml"))
    dataset = read_dataset(STORED / "dataset")
    assert typed == written == dataset.controller
    assert [(take.counts.shape, take.subject) for take in dataset.takes] == [((48, 12), f"hand{n}") for n in range(3)]


def test_marker_map():
    markers = MarkerMap.load(STORED / "markers.toml")
    assert (markers.side, len(markers.hand)) == ("right", 12)


def test_depth_folder_and_world_give_the_stored_poses(tmp_path):
    handfit.write_outputs(handfit.track(STORED / "depth", world=STORED / "world.json"), [tmp_path / "poses.csv"])
    assert error_mm(table_joints(tmp_path / "poses.csv"), table_joints(STORED / "poses.csv")) < 3
    old_columns = list(table_rows(STORED / "poses.csv")[0])
    assert list(table_rows(tmp_path / "poses.csv")[0])[: len(old_columns)] == old_columns


def test_signals_table_and_model_give_the_stored_poses(tmp_path):
    run = handfit.track(STORED / "take" / "signals.csv", model=STORED / "model.onnx")
    handfit.write_outputs(run, [tmp_path / "poses.csv"])
    assert error_mm(table_joints(tmp_path / "poses.csv"), table_joints(STORED / "take" / "poses.csv")) < 0.5


def test_pose_table():
    figures = handfit.evaluate(STORED / "take" / "poses.csv", STORED / "take" / "labels.csv")
    expected = error_mm(*(table_joints(STORED / "take" / name) for name in ("poses.csv", "labels.csv")))
    assert figures["error_mm"] == pytest.approx(expected)


def test_checkpoint_resumes_and_model_starts_another(tmp_path):
    shutil.copy(STORED / "stopped.onnx.checkpoint.npz", tmp_path)
    steps, options = [], {"width": 0.05, "samples": 25_000}
    resumed = handfit.train(
        STORED / "dataset", tmp_path / "stopped.onnx", progress=lambda _, step, *__: steps.append(step), **options
    )
    assert steps == [7, 8, 9, 10]
    stored_error = handfit.ControllerTracker(model=STORED / "model.onnx").model.card.error_mm
    assert resumed.card.error_mm == pytest.approx(stored_error, rel=0.02)
    further = handfit.train(STORED / "dataset", tmp_path / "further.onnx", start=STORED / "model.onnx", **options)
    assert not np.isclose(further.history[0][1], resumed.history[0][1], rtol=0.02)


@pytest.mark.parametrize("name", ["transfer", "layouts"])
def test_finished_study_jobs_are_not_run_again(tmp_path, name):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    sizes = {"samples": 64, "default_samples": 5000, "subjects": 2, "take_samples": 80, "crowd": 50, "frames": 2}
    run_study(name, folder, replace(BUDGETS["quick"], folds=1, runs=1, width=0.125, **sizes))
    assert {path.name for path in folder.glob("jobs/*")} == {path.name for path in STORED.glob("study/jobs/*")}
    assert table_rows(folder / "results.csv")


def test_a_depth_study_keeps_the_jobs_of_the_average_hand_and_does_not_take_them_for_its_own(tmp_path):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    run_study("convergence", folder, replace(BUDGETS["quick"], runs=1, frames=2))
    old, now = ({(path.name, path.read_text()) for path in each.glob("jobs/*")} for each in (STORED / "study", folder))
    assert old < now
    assert len(now - old) == 4


def test_the_larger_files_of_the_release(shared_data, tmp_path):
    folder = shared_data / "released-0.1.0"
    run = handfit.track(folder / "cylinder-take" / "signals.csv", model=folder / "cylinder.onnx")
    handfit.write_outputs(run, [tmp_path / "controller.csv"])
    figures = handfit.evaluate(tmp_path / "controller.csv", folder / "cylinder-take" / "labels.csv")
    assert figures["error_mm"] < 11.3  # the release gave 11.2
    run = handfit.track(folder / "paired" / "depth", signals=folder / "paired" / "signals.csv", clock_offset=0)
    handfit.write_outputs(run, [tmp_path / "fused.csv"])
    assert handfit.evaluate(tmp_path / "fused.csv", folder / "paired" / "labels.csv")["error_mm"] < 4
    assert handfit.evaluate(folder / "poses.csv", folder / "poses.csv")["found"] == 1
    assert read_dataset(folder / "dataset").controller == handfit.Controller.load(folder / "cylinder.toml")
