"""The guides' examples on a token budget."""

import csv
import re
import sys

import numpy as np
import pytest
from allegro import write_allegro
from scipy.spatial.transform import Rotation
from support import ROOT, error_in, random_hand, run_example, udp_receiver

from handfit.simulate.recording import SimulatedRecording, Staging
from handfit.simulate.take import Motion
from handfit.simulate.writers import write_labeled_depth


def test_joint_angles(depth_folder, tmp_path):
    assert re.search(
        r"between -?\d+ and \d+ degrees",
        run_example(tmp_path, sys.executable, ROOT / "examples/01_joint_angles.py", depth_folder),
    )


def test_a_new_controller(tmp_path):
    with udp_receiver() as avatar:
        budget = {"HANDS": "1000", "SAMPLES": "170000", "AVATAR": f"vmc://127.0.0.1:{avatar.getsockname()[1]}"}
        said = run_example(tmp_path, "bash", ROOT / "examples/02_new_controller.sh", **budget)
        assert b"RightIndexProximal" in avatar.recv(2000)
    trained, constant = map(
        float, re.search(r"takes: ([\d.]+) mm.\s+A constant mean pose would give ([\d.]+)", said).groups()
    )
    assert trained < 0.7 * constant
    assert error_in(said) < constant


def test_a_report_on_a_folder(tmp_path):
    assert "Measured 2 of 2" in run_example(tmp_path, "bash", ROOT / "examples/04_report.sh", FRAMES="20")
    assert "second,left,index,total_active_motion_deg" in (tmp_path / "report/measures.csv").read_text()


def test_a_robot_hand_bends_the_finger_that_the_tracked_one_bends(tmp_path):
    bends = np.interp(np.arange(45), [10, 25], [0, 1])
    angles = np.outer(bends, np.radians([0, 0, 0, 0, 60, 0, 70, 40, *[0] * 12]))
    recording = SimulatedRecording(Staging(seed=3, frames=45, motion=Motion(np.arange(45) / 30, angles)))
    write_labeled_depth(tmp_path / "take", recording.camera, recording.frames())
    said = run_example(tmp_path, sys.executable, ROOT / "examples/05_robot_hand.py", write_allegro(tmp_path), "take")
    rows = list(csv.DictReader(line for line in said.splitlines() if line.count(",") == 16))
    index, middle = (
        [sum(float(row[f"joint_{n}.0"]) for n in joints) for row in rows] for joints in ((1, 2, 3), (5, 6, 7))
    )
    assert index[-1] - index[10] > 1.5
    assert abs(middle[-1] - middle[10]) < 0.5


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_retargeting_joints_have_the_axes_of_that_library(side):
    """Its examples turn a frame with x toward the elbow and z toward the index finger by this constant."""
    constants = pytest.importorskip("dex_retargeting.constants")
    joints = (hand := random_hand(1, side)).joints - hand.joints[0]
    axes = Rotation.align_vectors([-joints[9], joints[5] - joints[9]], [[1, 0, 0], [0, 0, 1]], [np.inf, 1])[
        0
    ].as_matrix()
    assert hand.retargeting_joints == pytest.approx(
        joints @ axes @ constants.OPERATOR2MANO[constants.HandType[side]], abs=1e-9
    )
