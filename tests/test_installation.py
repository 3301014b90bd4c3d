"""handfit as pip installs it, in a new environment away from the checkout. It needs a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import distributions

import pytest
from containers import write_ros
from support import ROOT
from uv import find_uv_bin

from handfit.io.depth.folders import DepthFolder
from handfit.training.own_data import collect_dataset

pytestmark = pytest.mark.slow  # in CI, `.ci/versions` runs the demo from a plain install
ONE_KERNEL = "import numpy; from handfit.geometry.transform import quaternions; print(quaternions(numpy.eye(3)))"


class Environment:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        self.variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(self, program, *arguments, succeeds=True, **variables):
        command, variables = [self.folder / "venv/bin" / program, *map(str, arguments)], self.variables | variables
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True)
        assert (result.returncode == 0) == succeeds, result.stderr
        assert "Traceback" not in result.stderr
        return result.stdout + result.stderr

    def handfit(self, *arguments, succeeds=True):
        return self.run("handfit", *arguments, succeeds=succeeds, XDG_CACHE_HOME=str(self.folder / "cache"))

    def install(self, *arguments):
        self.run("pip", "install", "--quiet", "--no-compile", *arguments)

    def uv(self, *arguments):
        """It links packages from its cache, where pip takes minutes to unpack them."""
        command = [find_uv_bin(), "pip", *map(str, arguments), "--quiet", "--python", self.folder / "venv"]
        subprocess.run(command, cwd=self.folder, check=True)

    @property
    def wheel(self):
        return next(self.folder.glob("dist/*.whl"))

    @property
    def package(self):
        return next(self.folder.glob("venv/lib/*/site-packages/handfit"))

    @property
    def distributions(self):
        return {each.name for each in distributions(path=[str(self.package.parent)])}

    @contextmanager
    def with_extra(self, name, by_pip=False):
        """`by_pip` is by the command that handfit's own message gives."""
        before = self.distributions
        self.install(f"handfit[{name}]") if by_pip else self.uv("install", f"{self.wheel}[{name}]")
        yield
        self.uv("uninstall", *self.distributions - before)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """From a wheel, with no extras, into a folder that cannot be written."""
    environment = Environment(tmp_path_factory.mktemp("installed"))
    environment.run("pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", ROOT)
    environment.uv("install", environment.wheel)
    for folder in list(environment.package.glob("**/")):
        (folder / "__pycache__").touch()  # unlike a permission, a file in the cache's place stops the superuser too
    yield environment
    shutil.rmtree(environment.folder)


def test_the_demo_compiles_once_and_writes_nothing_beside_the_package(installed):
    files = set(installed.package.rglob("*"))
    assert not [path for path in files if path.suffix in (".nbi", ".nbc", ".pyc")]
    first, second = (installed.handfit("demo", "--frames", 20, "-o", name) for name in ("first", "handfit-demo"))
    assert len({(installed.folder / name / "poses.csv").read_text() for name in ("first", "handfit-demo")}) == 1
    assert ("Compiling" in first, "Compiling" in second) == (True, False)
    assert "Tracked 20 of 20" in second
    assert set(installed.package.rglob("*")) == files


def test_it_runs_where_no_cache_can_be_written(installed):
    assert "[0. 0. 0. 1.]" in installed.run("python", "-c", ONE_KERNEL, XDG_CACHE_HOME=os.devnull)


def test_a_real_recording(installed, shared_data):
    installed.handfit("track", shared_data / "depth" / "cvar-p4", "-o", "poses.csv")
    figures = installed.handfit("evaluate", "poses.csv", shared_data / "labels" / "cvar-p4.csv", "--json")
    assert json.loads(figures)["error_mm"] < 10.9


def names_the_extra(environment, extra, *command):
    return f"pip install 'handfit[{extra}]'" in environment.handfit(*command, succeeds=False)


def test_the_recordings_extra(installed, depth_folder, tmp_path):
    source = DepthFolder(depth_folder)
    bag = write_ros(tmp_path / "hand.bag", source.camera, [(1 + time_s, depth / 1000) for time_s, depth in source])
    assert names_the_extra(installed, "recordings", "track", bag)
    with installed.with_extra("recordings", by_pip=True):
        assert "Tracked 20 of 20" in installed.handfit("track", bag)
        assert re.findall(r"extra (\w+) +installed", installed.handfit("doctor")) == ["recordings"]


def test_colour_without_its_extra_is_left_out_and_named(installed, depth_folder, tmp_path):
    (shutil.copytree(depth_folder, tmp_path / "take") / "color").mkdir()
    (tmp_path / "take" / "color" / "000000.jpg").touch()
    said = installed.handfit("track", tmp_path / "take")
    assert "Tracked 20 of 20" in said
    assert "pip install 'handfit[color]'" in said
    assert names_the_extra(installed, "color", "fetch-models")


def test_the_devices_extra(installed):
    for source in ("realsense:none", "serial:none"):
        assert names_the_extra(installed, "devices", "record", source, "-o", "take")
    with installed.with_extra("devices"):
        assert "No RealSense depth stream" in installed.handfit("track", "realsense:none", succeeds=False)
        assert "Cannot open the serial port" in installed.handfit("track", "serial:none", succeeds=False)


def test_the_physics_extra(installed):
    program = "import handfit; world = handfit.Playground(); world.step(); print(len(world.positions))"
    assert names_the_extra(installed, "physics", "playground")
    assert "handfit[physics]" in installed.run("python", "-c", f"try: {program}\nexcept ValueError as e: print(e)")
    with installed.with_extra("physics"):
        assert installed.run("python", "-c", program) == "1\n"


def test_the_train_extra(installed, take_folder, controller):
    collect_dataset([take_folder], installed.folder / "data", controller)
    command = "train", "data", "--samples", 5000, "--width", "half", "-o", "model.onnx"
    assert names_the_extra(installed, "train", *command)
    with installed.with_extra("train"):
        assert "Wrote model.onnx" in installed.handfit(*command)


def test_the_cluster_extra(installed):
    command = "study", "convergence", "--cluster", "nonsense://", "-o", "study"
    assert names_the_extra(installed, "cluster", *command)
    with installed.with_extra("cluster"):
        assert "No Dask scheduler answers" in installed.handfit(*command, succeeds=False)


def test_the_cuda_extra(installed, depth_folder):
    installed.variables["NUMBA_DISABLE_CUDA"] = "1"
    assert names_the_extra(installed, "cuda", "track", depth_folder, "--method", "sft", "--backend", "cuda")
    del installed.variables["NUMBA_DISABLE_CUDA"]
    with installed.with_extra("cuda"):
        assert "numba_cuda" in installed.run("python", "-c", "from numba import cuda; print(cuda.__file__)")
        assert re.search(r"CUDA GPU +(none found|\d+ usable)", installed.handfit("doctor"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_the_last_commit_from_a_git_url(installed):
    """It comes last, since it replaces the wheel."""
    shutil.rmtree(installed.package)
    installed.install("--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    assert {path.name for path in (installed.package / "models").iterdir()} >= {"keypoints.onnx", "controller.onnx"}
    installed.run("python", "-c", ONE_KERNEL)
    assert list(installed.package.rglob("*.nbi"))
