"""The guides' examples on a token budget, and the built wheel away from the checkout."""

import os
import re
import subprocess
import sys
import zipfile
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
        budget = {"HANDS": "600", "SAMPLES": "200000", "AVATAR": f"vmc://127.0.0.1:{avatar.getsockname()[1]}"}
        said = run(tmp_path, "bash", ROOT / "examples/02_new_controller.sh", **budget)
        assert b"RightIndexProximal" in avatar.recv(2000)
    trained, constant = map(
        float, re.search(r"takes: ([\d.]+) mm.\s+A constant mean pose would give ([\d.]+)", said).groups()
    )
    assert trained < 0.8 * constant
    assert error_in(said) < constant


def test_calibrating_one_person(tmp_path):
    assert error_in(run(tmp_path, "bash", ROOT / "examples/03_calibrate.sh", FRAMES="720")) < 4


def test_the_wheel_works_without_extras_and_without_writing_beside_itself(tmp_path):
    run(ROOT, sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if name.endswith((".nbi", ".nbc", ".pyc"))]
        wheel.extractall(site)
    for folder in list(site.glob("handfit/**/")):
        (folder / "__pycache__").touch()  # unlike a permission, a file in the cache's place stops the superuser too
    for extra in ("torch", "onnx", "mujoco", "rosbags", "av", "ezc3d", "serial", "pyrealsense2", "distributed"):
        (site / f"{extra}.py").write_text("raise ModuleNotFoundError")
    variables = {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    said = run(tmp_path, sys.executable, "-m", "handfit", "demo", "--frames", "20", **variables)
    assert "Compiling" in said
    assert "Tracked 20 of 20" in said
    assert list((tmp_path / "cache").rglob("*.nbi"))
    assert "pip install 'handfit[train]'" in run(tmp_path, sys.executable, "-m", "handfit", "doctor", **variables)
