"""Colour in every kind of recording: the right picture with each depth frame, and the colour camera's geometry."""

import json

import cv2
import numpy as np
import pyrealsense2 as rs
import pytest
from containers import write_realsense, write_ros, write_tum
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

import handfit
from handfit import Camera, ColorCamera, HandfitError
from handfit.core.pictures import decoded, split
from handfit.io.depth.pictures import LONGEST_LAG, with_nearest
from handfit.io.depth.reader import Overrides
from handfit.io.opening import open_depth
from handfit.io.timing import Stamped
from handfit.pipeline.record import Recorder
from handfit.tracking.color.view import color_image, colors_at

POSE = {"rotation": Rotation.from_rotvec([0.1, -0.02, 0.03]).as_matrix().tolist(), "translation": (0.03, -0.002, 0.004)}
COLOR = ColorCamera(
    fx=90, fy=91, cx=47, cy=33, width=96, height=64, distortion=(0.1, -0.05, 0.001, 0.002, 0.01), **POSE
)
CAMERA = Camera(fx=60, fy=60, cx=31.5, cy=23.5, width=64, height=48, depth_scale=0.001, fps=30, color=COLOR)
TINTS = [(20 + 25 * n, 120, 220 - 20 * n) for n in range(8)]
FRAMES = [(3 + n / 30, np.full((48, 64), 0.5 + n / 100), np.full((64, 96, 3), TINTS[n], "u1")) for n in range(8)]


def tints(source):
    """By the number of the frame that the depth is of."""
    source.use_color()
    samples = [split(sample) for _, sample in source]
    unit = source.camera.depth_scale
    return {round(100 * (depth[0, 0] * unit - 0.5)): p if p is None else decoded(p)[9, 9] for depth, p in samples}


def assert_paired(source, fewest=8, tolerance=4):
    found = {number: tint for number, tint in tints(source).items() if tint is not None}
    assert len(found) >= fewest
    assert np.abs(np.array([*found.values()], int) - [TINTS[number] for number in found]).max() <= tolerance


def numbers(camera):
    return np.hstack([camera.intrinsics, camera.width, camera.distortion, *camera.rotation, camera.translation])


def write_folder(path, depth="{:03d}.png", color="color/{:03d}.jpg", camera=CAMERA):
    for number, (_, meters, picture) in enumerate(FRAMES):
        for name, pixels in ((depth, np.rint(1000 * meters).astype("u2")), (color, picture)):
            (file := path / name.format(number, 1.7e9 + number / 30 + 0.01 * (name == color))).parent.mkdir(
                parents=True, exist_ok=True
            )
            Image.fromarray(pixels).save(file)
    (path / "camera.json").write_text(camera.as_json())
    return path


def write_tum_with_color(path):
    write_tum(path, CAMERA, [frame[:2] for frame in FRAMES])
    (path / "rgb").mkdir()
    for number, (_, _, picture) in enumerate(FRAMES):
        cv2.imwrite(str(path / "rgb" / f"{number}.png"), picture[..., ::-1])
    (path / "rgb.txt").write_text("# colour\n" + "".join(f"{f[0] - 0.012} rgb/{n}.png\n" for n, f in enumerate(FRAMES)))
    return path


def write_unfinished_bag(path):
    """Its index is cut off."""
    path.write_bytes(write_ros(path, CAMERA, FRAMES, "16UC1,bgr8").read_bytes()[:-300])
    return path


WRITERS = {
    "folder": write_folder,
    "other numbering": lambda path: write_folder(path, "depth/depth_{}.png", "RGB/image-{:05d}.PNG"),
    "its depth folder": lambda path: (
        write_folder(path, "depth/{}.png").joinpath("camera.json").rename(path / "depth/camera.json").parent
    ),
    "times as names": lambda path: write_folder(path, "depth/{1:.6f}.png", "rgb/{1:.6f}.png"),
    "tum": write_tum_with_color,
    "ros1.bag": lambda path: write_ros(path, CAMERA, FRAMES, "16UC1,bgr8"),
    "unfinished.bag": write_unfinished_bag,
    "ros2": lambda path: write_ros(path, CAMERA, FRAMES, "16UC1 png,jpeg"),
    "mcap": lambda path: write_ros(path, CAMERA, FRAMES, "16UC1,yuv422"),
    "mcap-bare": lambda path: next(write_ros(path, CAMERA, FRAMES, "16UC1,bgra8").glob("*.mcap")),
    "sdk.db3": lambda path: write_realsense(path, CAMERA, FRAMES, 0.001),
    "sdk-compressed.db3": lambda path: write_realsense(path, CAMERA, FRAMES, 0.001, compress=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_frame_has_its_own_picture_and_record_keeps_it(name, tmp_path):
    source = open_depth(path := str(WRITERS[name](tmp_path / name)), Overrides())
    assert source.has_color
    assert all(isinstance(sample, np.ndarray) for _, sample in source)
    Recorder(open_depth(path, Overrides()), tmp_path / "stored").run()
    for each in (source, open_depth(str(tmp_path / "stored"), Overrides())):
        assert_paired(each)
        assert numbers(each.camera.color) == pytest.approx(numbers(COLOR), abs=1e-5)
        assert all("truncated" in remark for remark in each.remarks)


def test_a_live_realsense_gives_colour(tmp_path):
    source = open_depth(f"realsense:{write_realsense(tmp_path / 'a.db3', CAMERA, FRAMES, 0.001)}", Overrides())
    source.backlog_limit = 100
    assert source.has_color
    assert_paired(source, fewest=4, tolerance=25)  # the SDK may pair a frame with its neighbour's colour
    assert numbers(source.camera.color) == pytest.approx(numbers(COLOR), abs=1e-5)


def test_a_real_bag_has_the_geometry_that_the_sdk_reads(shared_data):
    source = open_depth(path := str(shared_data / "formats" / "realsense-d435-walls.bag"), Overrides())
    source.use_color()
    configuration, pipeline, point = rs.config(), rs.pipeline(), [0.1, -0.2, 0.6]
    configuration.enable_device_from_file(path)
    profile = configuration.resolve(rs.pipeline_wrapper(pipeline))
    color = profile.get_stream(rs.stream.color).as_video_stream_profile()
    moved = rs.rs2_transform_point_to_point(profile.get_stream(rs.stream.depth).get_extrinsics_to(color), point)
    own = source.camera.color.intrinsics.project(source.camera.color.color_from_depth.apply(np.array(point)))
    assert own == pytest.approx(rs.rs2_project_point_to_pixel(color.get_intrinsics(), moved), abs=0.01)


def test_the_edges_of_a_real_kinects_depth_lie_on_those_of_its_colour(shared_data):
    source = open_depth(str(shared_data / "formats" / "azure-kinect-mug.mkv"), Overrides())
    source.use_color()
    depth, picture = split(next(iter(source))[1])
    image, gray = source.camera.image(depth), cv2.cvtColor(decoded(picture), cv2.COLOR_RGB2GRAY).astype("f4")
    edges = cv2.GaussianBlur(np.hypot(*np.gradient(gray)), (0, 0), 2).clip(max=12) * 20
    meters = image.pixels * image.unit
    is_solid = (meters > 0) & (meters < 1.5)
    v, u = np.nonzero(is_solid & (cv2.dilate(meters, np.ones((5, 5))) > meters + 0.05))
    fx, fy, cx, cy = image.intrinsics
    points = np.c_[(u - cx) / fx, (v - cy) / fy, np.ones(len(u))] * meters[v, u, None]

    def strength(shift):
        moved = np.dstack([np.roll(edges, shift, axis=(0, 1)).astype("u1")] * 3)
        return colors_at(color_image(moved, source.camera, False), points).mean()

    assert strength((0, 0)) > max(map(strength, [(12, 0), (-12, 0), (0, 12), (0, -12)]))


@given(*[st.lists(st.integers(0, 300), unique=True, max_size=12).map(sorted)] * 2)
def test_pairing_agrees_with_a_search_of_all_pictures(depth_times, color_times):
    pictures = [(time / 300.1, time / 300.1) for time in color_times]
    for frame in with_nearest([Stamped(time / 300, None) for time in depth_times], iter(pictures)):
        nearest = min((abs(time - frame.stamp) for time, _ in pictures), default=9)
        chosen = split(frame.sample)[1]
        assert chosen is None if nearest > LONGEST_LAG else abs(chosen - frame.stamp) == nearest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"camera": CAMERA.model_copy(update={"color": None})}, "96x64, but the depth is 64x48"),
        ({"color": "color/{}9.jpg"}, "No colour image"),
    ],
)
def test_colour_that_cannot_be_used_is_named_and_stops_only_a_run_that_asked_for_it(
    color_networks, tmp_path, options, message
):
    run = handfit.track(folder := write_folder(tmp_path, **options))
    assert len(list(run)) == len(FRAMES)
    assert message in " ".join(run.summary.remarks())
    with pytest.raises(HandfitError, match=message):
        handfit.track(folder, color=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"translation": [32, 0, 0]}, "in metres"),
        ({"rotation": np.diag([1, 1, -1]).tolist()}, "not a rotation"),
        ({"fx": None}, "fx"),
    ],
)
def test_a_faulty_colour_camera_is_refused(tmp_path, change, message):
    keys = json.loads(CAMERA.as_json())
    (tmp_path / "camera.json").write_text(json.dumps(keys | {"color": keys["color"] | change}))
    with pytest.raises(HandfitError, match=message):
        Camera.load(tmp_path / "camera.json")
