"""Every reader, on damaged copies of a sound file, either works or raises HandfitError."""

import json
import re
import shutil
import socket
from contextlib import closing, suppress

import numpy as np
import pytest
from containers import write_npy, write_tum
from hypothesis import example, given
from hypothesis import strategies as st
from marker_simulation import capture, map_text, write_c3d, write_motive
from pythonosc.osc_message_builder import build_msg
from support import ROOT

import handfit
from handfit import HandfitError
from handfit.io.depth.folders import DepthFolder, write_depth_folder
from handfit.io.depth.reader import Overrides
from handfit.io.devices.addresses import Address
from handfit.io.mocap.markers import MarkerMap, read_capture
from handfit.io.opening import open_depth
from handfit.io.storage.dataset import read_dataset
from handfit.io.storage.world_file import as_world
from handfit.io.streaming.vmc import VmcTrackers
from handfit.simulate.take import Script, SimulatedTake
from handfit.simulate.writers import write_labeled_signals
from handfit.tracking.capacitive.representation import Sheet
from handfit.training.own_data import collect_dataset

ODD = ["", "0", "-1", "1e-320", "1e308", "9" * 30, "nan", "inf", "null", "true", "[]", "{}", '"x"', "é", "\0", "\n"]
EDITS = st.lists(
    st.tuples(st.sampled_from(["word", "word", "byte", "end", "line"]), st.floats(0, 1), st.sampled_from(ODD)),
    min_size=1,
    max_size=3,
)
SEARCHED_BYTES = 100_000  # an array's pixels would take most of the time, and most of the edits
PARTS = {"word": rb"[\w.-]+", "line": rb".+\n?"}
YAML = "image_width: 400\nimage_height: 300\nK: {data: [300, 0, 200, 0, 300, 150, 0, 0, 1]}\nD: [0.1, 0, 0, 0, 0]\n"


def damaged(data, edits):
    for kind, fraction, odd in edits:
        parts = list(re.finditer(PARTS[kind], data[:SEARCHED_BYTES])) if kind in PARTS else []
        start = int(fraction * len(data))
        span = (
            parts[int(fraction * (len(parts) - 1))].span()
            if parts
            else (start, len(data) if kind == "end" else start + 1)
        )
        data = data[: span[0]] + odd.encode() + data[span[1] :]
    return data


@pytest.fixture(scope="module")
def files(tmp_path_factory, depth_folder, controller):
    folder, source = tmp_path_factory.mktemp("sound"), DepthFolder(depth_folder)
    frames, take = list(source)[:2], SimulatedTake(controller, Script(frames=8))
    for name in ("depth", "stack"):
        (folder / name).mkdir()
    write_depth_folder(folder / "depth", source.camera, frames)
    meters = [(time_s, depth / 1000) for time_s, depth in frames]
    write_tum(folder / "tum", source.camera, meters)
    write_npy(folder / "stack/a.npy", source.camera, meters)
    write_labeled_signals(folder / "take", take)
    collect_dataset([folder / "take"], folder / "data", controller)
    write_motive(folder / "motive.csv", capture(take))
    write_c3d(folder / "markers.c3d", capture(take))
    handfit.save_profile(handfit.Profile.average(), folder / "profile.json")
    shutil.copy(ROOT / "examples/cylinder.toml", folder)
    (folder / "map.toml").write_text(map_text("left"))
    (folder / "camera.yaml").write_text(YAML)
    (folder / "pose.json").write_text(json.dumps({"position": [1, 2, 3], "quaternion": [0, 0, 0, 1]}))
    (folder / "matrix.json").write_text(json.dumps(np.eye(4).tolist()))
    return folder


def tracked(source, **options):
    run = handfit.track(source, single_pass=True, **options)
    handfit.write_outputs(run, [source.parent / name for name in ("out.csv", "out.bvh", "out.glb")])


def simulated(path):
    controller = handfit.Controller.load(path)
    Sheet(controller)
    assert np.isfinite(SimulatedTake(controller, Script(frames=2)).counts).all()


READERS = {
    "depth/camera.json": lambda path: tracked(path.parent),
    "depth/times.csv": lambda path: tracked(path.parent),
    "depth/000001.png": lambda path: list(DepthFolder(path.parent)),
    "camera.yaml": lambda path: tracked(path.parent / "depth", camera=path),
    "tum/depth.txt": lambda path: tracked(path.parent),
    "stack/a.npy": lambda path: list(open_depth(str(path), Overrides())),
    "stack/times.csv": lambda path: tracked(path.with_name("a.npy")),
    "take/signals.csv": tracked,
    "take/labels.csv": lambda path: (
        handfit.evaluate(path, path),
        handfit.load_poses(path).save(path.with_name("out.glb")),
    ),
    "cylinder.toml": simulated,
    "profile.json": lambda path: tracked(path.parent / "depth", profile=path),
    "pose.json": as_world,
    "matrix.json": as_world,
    "map.toml": lambda path: MarkerMap.load(path).tracks(read_capture(path.with_name("motive.csv"))),
    "motive.csv": lambda path: MarkerMap.load(path.with_name("map.toml")).tracks(read_capture(path)),
    "data/dataset.json": lambda path: read_dataset(path.parent),
    "data/takes-0001.npz": lambda path: read_dataset(path.parent),
}


@pytest.mark.parametrize("name", READERS)
def test_the_sound_file_is_read(files, name):
    READERS[name](files / name)


@pytest.mark.parametrize("name", READERS)
@given(edits=EDITS)
@example(edits=[("word", 6e-5, "-1")])
@example(edits=[("end", 0.75, "1e308")])
@example(edits=[("word", 1.0, "")])
def test_a_damaged_file(files, name, edits):
    path = files / name
    sound = path.read_bytes()
    try:
        path.write_bytes(damaged(sound, edits))
        with suppress(HandfitError):
            READERS[name](path)
    finally:
        path.write_bytes(sound)


@pytest.mark.parametrize("place", [525, 894])
def test_a_c3d_file_that_crashes_its_library(files, tmp_path, place):
    data = bytearray((files / "markers.c3d").read_bytes())
    data[place] = 255
    (tmp_path / "bad.c3d").write_bytes(data)
    with pytest.raises(HandfitError, match="damaged"):
        read_capture(tmp_path / "bad.c3d")


@given(EDITS)
def test_a_damaged_address(edits):
    with suppress(HandfitError):
        address = Address.of(damaged(b"serial:COM3?baud=9600", edits).decode(errors="replace"))
        address.allow(["baud"])
        assert 300 <= address.baud <= 20_000_000


@given(EDITS)
def test_a_damaged_packet_does_not_keep_out_the_next(edits):
    sound = build_msg("/VMC/Ext/Tra/Pos", ["grip", 0.5, 0.25, 1.0, 0.0, 0.0, 0.0, 1.0]).dgram
    with closing(VmcTrackers("vmc://127.0.0.1:0?right=grip")) as trackers, socket.socket(type=socket.SOCK_DGRAM) as out:
        for packet in (damaged(sound, edits), sound):
            out.sendto(packet, ("127.0.0.1", trackers.port))
        assert trackers.transform("right").translation.tolist() == [0.5, 0.25, -1.0]
