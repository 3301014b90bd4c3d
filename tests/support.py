import csv
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from handfit.hand.pose import JOINT_NAMES, LOWER_LIMITS, UPPER_LIMITS, Pose
from handfit.hand.priors import sample_angles
from handfit.hand.shape import Shape, sample_shape
from handfit.hand.state import HandState
from handfit.hand.surface import rig_of
from handfit.optim.solver import apply_step

ROOT = Path(__file__).parents[1]
HANDFIT = [sys.executable, "-m", "handfit"]


def handfit_cli(*arguments, succeeds=True, **options):
    result = subprocess.run([*HANDFIT, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == succeeds, result.stderr
    return result


def run_example(folder, *command, **variables):
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def error_in(said):
    return float(re.search(r"^error_mm +(\S+)", said, re.MULTILINE)[1])


def random_hand(seed, side="right", angles=None):
    rng = np.random.default_rng(seed)
    angles = sample_angles(rng, 1)[0] if angles is None else angles
    pose = Pose.of(side, Rotation.random(random_state=seed).as_matrix(), rng.normal([0, 0, 0.5], 0.05), angles)
    return HandState(pose, sample_shape(rng), np.ones(21, bool), 1.0)


def error_mm(joints, truth):
    """NaN if any frame has no hand, which fails every comparison."""
    return 1000 * np.linalg.norm(joints - truth, axis=-1)[..., 1:].mean()


def table_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def table_joints(path):
    cells = [[row[f"{joint}_{axis}"] or "nan" for joint in JOINT_NAMES for axis in "xyz"] for row in table_rows(path)]
    return np.array(cells, float).reshape(-1, 21, 3)


def udp_receiver():
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.bind(("127.0.0.1", 0))
    receiver.settimeout(60)
    return receiver


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def stepped(hand, step):
    shape = Shape(hand.shape.values + step[26:])
    return rig_of(shape), apply_step(rig_of(hand.shape), hand.pose, step[:26].copy())


def clear_of_limits(seed, side):
    return random_hand(seed, side, angles=random_hand(seed).pose.angles.clip(LOWER_LIMITS + 0.01, UPPER_LIMITS - 0.01))


def scored_stills(shared_data, name, with_color=False):
    script = f"import json, score_real as s; print(json.dumps(s.score_stills(s.Path(s.sys.argv[1]), {with_color})))"
    command = [sys.executable, "-Bc", script, shared_data / "stills" / name]
    return json.loads(subprocess.run(command, cwd=shared_data.parent / "tools", capture_output=True, check=True).stdout)
