"""A hand that lacks a digit. Every figure here is from simulation."""

import csv
from dataclasses import replace

import ezc3d
import numpy as np
import pytest
from support import error_mm

import handfit
from handfit import Frame, HandState, Pose, Poses, Shape
from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.tracking.depth.missing_digits import MissingDigits
from handfit.tracking.depth.settings import DigitSettings

GONE = {"thumb": ["thumb_ip", "thumb_tip"], "ring": ["ring_pip", "ring_dip", "ring_tip"]}
IS_FACING = np.arange(23) == 1


def frames_without(digit):
    for n in range(10):
        pose = Pose.of("left", angles=np.full(20, 0.01 * n))
        yield Frame(n, n / 30, (HandState(pose, Shape.average(0.17), np.zeros(21, bool), 1.0, {}, None, (digit,)),))


@pytest.mark.parametrize("digit", GONE)
def test_files_have_no_values_for_a_missing_digit_and_a_table_remembers_it(digit, tmp_path):
    Poses.from_frames(frames_without(digit)).save(tmp_path / "poses.csv")
    row = [*csv.DictReader((tmp_path / "poses.csv").read_text().splitlines())][-1]
    assert [name[:-2] for name, cell in row.items() if name.endswith("_x") and not cell] == GONE[digit]
    assert sum(name.endswith("_deg") and not cell for name, cell in row.items()) == {"thumb": 2, "ring": 4}[digit]

    poses = handfit.load_poses(tmp_path / "poses.csv")
    (hand,), (truth,) = [*poses.frames()][-1].hands, [*frames_without(digit)][-1].hands
    assert hand.missing_digits == (digit,)
    assert hand.joints[~hand.is_missing] == pytest.approx(truth.joints[~hand.is_missing], abs=1e-4)
    assert np.isfinite(hand.joints).all()
    assert handfit.evaluate(poses, poses)["found"] == 1
    whole = Poses.from_frames(replace(f, hands=(replace(f.hands[0], missing_digits=()),)) for f in poses.frames())
    assert handfit.evaluate(poses, whole)["found"] == 0

    poses.save(tmp_path / "poses.c3d")
    capture = ezc3d.c3d(str(tmp_path / "poses.c3d"))
    names = np.array(capture["parameters"]["POINT"]["LABELS"]["value"])
    assert [*names[np.isnan(capture["data"]["points"][0]).all(axis=1)]] == [f"left_{name}" for name in GONE[digit]]

    handfit.report(tmp_path / "poses.csv", tmp_path / "report")
    rows = csv.DictReader((tmp_path / "report" / "measures.csv").read_text(encoding="utf-8-sig").splitlines())
    measures = {row["measure"]: float(row["value"]) for row in rows if row["name"] == digit}
    assert measures == {"missing_percent": 100, "seen_percent": 0}
    assert "is missing in 100%" in (tmp_path / "report" / "report.html").read_text()


def test_neither_one_misleading_pose_nor_views_of_the_back_make_a_digit_missing():
    rng, digits = np.random.default_rng(0), MissingDigits(DigitSettings())
    for _ in range(1000):
        digits.learn("right", rng.normal(0, 0.02, 23), np.full(5, -6))
    assert digits.of("right") == ()
    for _ in range(100):
        digits.learn("left", rng.normal(0, 1, 23) * ~IS_FACING - IS_FACING, np.full(5, -6))
        digits.learn("right", rng.normal(0, 1, 23), np.array([9, 1.5, 9, -6, 9]))
    assert (digits.of("right"), digits.of("left")) == (("ring",), ())
    for _ in range(100):
        digits.learn("right", rng.normal(0, 1, 23), np.full(5, 9))
    assert digits.of("right") == ()


@pytest.mark.parametrize(("seed", "digit"), [(31, "ring"), (32, "thumb"), (33, "index"), (34, None)])
def test_a_missing_digit_is_reported_from_the_first_frame_and_has_no_length(seed, digit, tmp_path):
    labels = [*(recording := SimulatedRecording(Staging(seed, 90, person="skinned", missing_digit=digit))).frames()]
    run = handfit.track([(frame.time_s, frame.depth) for frame in labels], camera=recording.camera)
    handfit.write_outputs(run, tmp_path / "poses.csv", tmp_path / "profile.json")
    hand, truth = handfit.load_poses(tmp_path / "poses.csv").hand, Poses.from_frames(labels).hand
    assert (hand.missing == [name == digit for name in ("thumb", "index", "middle", "ring", "little")]).all()
    is_there = np.isfinite(truth.joints[0, :, 0])
    assert error_mm(hand.joints[:, is_there], truth.joints[:, is_there]) < 9
    profile = handfit.load_profile(tmp_path / "profile.json")
    assert profile.missing_digits == tuple(filter(None, [digit]))
    assert len(profile.measurements) == np.isfinite([*profile.uncertainties.values()]).sum() == 7 - bool(digit)

    # The next run starts with the profile's digit missing, until it sees one there.
    tracker = handfit.DepthTracker(recording.camera, profile=replace(profile, missing_digits=(digit or "index",)))
    lacks = [hand.missing_digits for frame in labels if (hand := tracker.update(frame.depth))]
    assert (lacks[0], lacks[-1]) == ((digit or "index",), profile.missing_digits)
