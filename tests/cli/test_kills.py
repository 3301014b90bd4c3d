"""Every writing command, killed just as it puts its first file in place."""

import shutil
import signal
import subprocess
import sys

import pytest

from handfit import HandfitError
from handfit.core.files import check_empty
from handfit.io.depth.folders import DepthFolder
from handfit.simulate.paired import PairedTake
from handfit.simulate.take import Script
from handfit.simulate.writers import write_paired
from handfit.training.own_data import collect_dataset

KILLER = """
import os, signal, sys
from handfit.cli.main import main

spared = int(sys.argv.pop(1))
if "calibrate" in sys.argv:  # only its writing is tested here
    from handfit.training.capacitive import calibration
    calibration._MOST_STEPS = 5

def kill_at_a_rename(event, arguments):
    global spared
    target = os.path.abspath(arguments[1]) if event == "os.rename" else ""
    if target.startswith(os.getcwd()) and ".handfit-" not in target and (spared := spared - 1) < 0:
        os.killpg(0, signal.SIGKILL)

sys.addaudithook(kill_at_a_rename)
main()
"""
EARLIER = "p.csv", "p.glb", "p.bvh", "p.gif", "p.json", "m.onnx", "old/poses.csv", "old/overlay.gif", "old/report.html"


def kill(folder, command, spared=0):
    arguments = [sys.executable, "-c", KILLER, str(spared), *command.split()]
    result = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, start_new_session=True, timeout=600)
    assert result.returncode == -signal.SIGKILL, result.stderr


def stored(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".handfit-" not in str(path))
    return {path: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, depth_folder, take_folder, controller):
    folder = tmp_path_factory.mktemp("inputs")
    shutil.copytree(depth_folder, folder / "depth")
    shutil.copytree(take_folder, folder / "take")
    collect_dataset([take_folder], folder / "data", controller)
    (folder / "old").mkdir()
    for name in EARLIER:
        (folder / name).write_text("earlier")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "demo --frames 3 -o old",
        "track depth -o p.csv -o p.glb -o p.bvh -o p.gif",
        "track depth --save-profile p.json",
        "simulate depth --frames 3 -o new",
        "simulate controller --frames 3 -o new",
        "simulate paired --frames 3 -o new",
        "simulate dataset --hands 2 -o new",
        "dataset take -o new",
        pytest.param("label paired -o new", marks=pytest.mark.slow),
        pytest.param("calibrate paired -o new", marks=pytest.mark.slow),
        "train data --samples 3000 --width half -o m.onnx",
        pytest.param("study convergence --runs 1 --frames 2 -o old", marks=pytest.mark.slow),
    ],
)
def test_nothing_earlier_is_lost_and_nothing_stands_in_the_way_of_another_run(inputs, controller, command):
    if command.startswith(("label", "calibrate")) and not (inputs / "paired").exists():
        take = PairedTake(controller, Script(2, 640))
        write_paired(inputs / "paired", take, take.frames())
    before = stored(inputs)
    kill(inputs, command)
    assert stored(inputs) == before
    check_empty(inputs / "new")


def test_a_folder_that_is_half_in_place_does_not_pass_for_a_recording(tmp_path):
    kill(tmp_path, "simulate depth --frames 3 -o new", spared=5)
    assert len(list(tmp_path.glob("new/*.*"))) >= 5
    with pytest.raises(HandfitError, match="no intrinsics"):
        DepthFolder(tmp_path / "new")
