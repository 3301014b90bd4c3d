"""The guides' examples on a token budget."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support import ROOT, udp_receiver


def run(folder, *command, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path} | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def error_in(said):
    return float(re.search(r"^error_mm +(\S+)", said, re.MULTILINE)[1])


def test_joint_angles(depth_folder, tmp_path):
    assert re.search(
        r"between -?\d+ and \d+ degrees",
        run(tmp_path, sys.executable, ROOT / "examples/01_joint_angles.py", depth_folder),
    )


def test_a_new_controller(tmp_path):
    with udp_receiver() as avatar:
        budget = {"HANDS": "1000", "SAMPLES": "350000", "AVATAR": f"vmc://127.0.0.1:{avatar.getsockname()[1]}"}
        said = run(tmp_path, "bash", ROOT / "examples/02_new_controller.sh", **budget)
        assert b"RightIndexProximal" in avatar.recv(2000)
    trained, constant = map(
        float, re.search(r"takes: ([\d.]+) mm.\s+A constant mean pose would give ([\d.]+)", said).groups()
    )
    assert trained < 0.6 * constant
    assert error_in(said) < constant


def test_calibrating_one_person(tmp_path):
    assert error_in(run(tmp_path, "bash", ROOT / "examples/03_calibrate.sh", FRAMES="720")) < 4


def test_a_report_on_a_folder(tmp_path):
    assert "Measured 2 of 2" in run(tmp_path, "bash", ROOT / "examples/04_report.sh", FRAMES="20")
    assert "second,left,index,total_active_motion_deg" in (tmp_path / "report/measures.csv").read_text()
