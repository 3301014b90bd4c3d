"""One recording, written in each container by that container's own library."""

import json
import re
import struct
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pyrealsense2 as rs
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import RigidTransform as Pose3
from scipy.spatial.transform import Rotation

from handfit.io.depth.bag_files import ros1_typestore


def _ros_color(make, header, color, picture, encoding):
    """The camera hangs on a mount of its own, so the way between the two goes up one branch of TF and down another."""
    matrix = np.array([[color.fx, 0, color.cx, 0], [0, color.fy, color.cy, 0], [0, 0, 1, 0]])
    lens = "plumb_bob", np.array(color.distortion[:5]), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
    region, size = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False), picture.shape[:2]
    yield "/camera/color/camera_info", make("sensor_msgs/CameraInfo", header("color"), *size, *lens, 0, 0, region)
    base_from_depth = Pose3.from_components([0.1, 0.2, 0.3], Rotation.from_euler("xz", [-1.5, -1.5]))
    base_from_mount = Pose3.from_components([0, -0.05, 0], Rotation.from_euler("y", 0.3))
    color_from_depth = Pose3.from_components(color.translation, Rotation.from_matrix(color.rotation))
    mount_from_color = base_from_mount.inv() * base_from_depth * color_from_depth.inv()
    links = []
    for parent, child, pose in [
        ("base", "depth", base_from_depth),
        ("base", "mount", base_from_mount),
        ("mount", "color", mount_from_color),
    ]:
        parts = (
            make("geometry_msgs/Vector3", *pose.translation),
            make("geometry_msgs/Quaternion", *pose.rotation.as_quat()),
        )
        links.append(
            make("geometry_msgs/TransformStamped", header(parent), child, make("geometry_msgs/Transform", *parts))
        )
    yield "/tf_static", make("tf2_msgs/TFMessage", links)
    if encoding == "jpeg":
        data = cv2.imencode(".jpg", picture[..., ::-1])[1]
        message = make("sensor_msgs/CompressedImage", header("color"), "rgb8; jpeg compressed bgr8", data)
        yield "/camera/color/image_raw/compressed", message
        return
    codes = {"bgr8": cv2.COLOR_RGB2BGR, "bgra8": cv2.COLOR_RGB2BGRA, "yuv422": cv2.COLOR_RGB2YUV_UYVY}
    rows = np.pad(cv2.cvtColor(picture, codes[encoding]).reshape(size[0], -1), ((0, 0), (0, 4)))
    yield (
        "/camera/color/image_raw",
        make("sensor_msgs/Image", header("color"), *size, encoding, 0, rows.shape[1], rows.ravel()),
    )


def ros_messages(store, camera, time_s, meters, encoding, picture=None):
    """The colour's encoding follows a comma. Its stamps are 5 ms late."""

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def header_of(frame, time_s=time_s + 0.005):
        has_sequence = "seq" in store.types["std_msgs/msg/Header"].__dataclass_fields__
        stamp = make("builtin_interfaces/Time", int(time_s), round(time_s % 1 * 1e9))
        return make("std_msgs/Header", *[0] * has_sequence, stamp, frame)

    header, (encoding, _, color_encoding) = header_of("depth", time_s), encoding.partition(",")
    matrix = np.array([[camera.fx, 0, camera.cx, 0], [0, camera.fy, camera.cy, 0], [0, 0, 1, 0]])
    intrinsics = "plumb_bob", np.zeros(5), matrix[:, :3].ravel(), np.eye(3).ravel(), matrix.ravel()
    region = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    yield "/camera/depth/camera_info", make("sensor_msgs/CameraInfo", header, *meters.shape, *intrinsics, 0, 0, region)
    yield "/camera/preview", make("sensor_msgs/Image", header, 1, 1, "rgb8", 0, 3, np.zeros(3, np.uint8))
    if picture is not None:
        yield from _ros_color(make, header_of, camera.color, picture, color_encoding)
    kind, _, packing = encoding.partition(" ")
    pixels = np.rint(1000 * meters).astype("u2") if kind == "16UC1" else np.where(meters, meters, np.nan).astype("f4")
    if packing == "png":
        scale, offset = 100.0 * 101, 1 - 100.0 * 101 / 10  # the transport's defaults
        inverse = pixels if kind == "16UC1" else np.nan_to_num(np.rint(scale / pixels + offset)).astype("u2")
        data = np.frombuffer(struct.pack("<iff", 0, scale, offset) + cv2.imencode(".png", inverse)[1].tobytes(), "u1")
        message = make("sensor_msgs/CompressedImage", header, f"{kind}; compressedDepth png", data)
        yield "/camera/depth/image_rect_raw/compressedDepth", message
    else:
        rows = np.pad(pixels, ((0, 0), (0, 3))).astype(pixels.dtype.newbyteorder(">")) if packing else pixels
        layout = kind, int(bool(packing)), rows.strides[0], rows.view("u1").ravel()
        yield "/camera/depth/image_rect_raw", make("sensor_msgs/Image", header, *meters.shape, *layout)


def write_ros(path, camera, frames, encoding="16UC1"):
    """`.bag` is ROS 1. Any other name is a ROS 2 folder, of MCAP if the name says so."""
    is_first = path.suffix == ".bag"
    store, connections = ros1_typestore() if is_first else get_typestore(Stores.ROS2_HUMBLE), {}
    plugin = rosbag2.StoragePlugin.MCAP if "mcap" in path.name else rosbag2.StoragePlugin.SQLITE3
    with rosbag1.Writer(path) if is_first else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
        for time_s, meters, *picture in frames:
            for topic, message in ros_messages(store, camera, time_s, meters, encoding, *picture):
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
                data = (store.serialize_ros1 if is_first else store.serialize_cdr)(message, message.__msgtype__)
                writer.write(connections[topic], round(1e9 * (time_s + 0.02)), data)
    return path


def _software_sensor(device, name, camera, kind, pixel_format, size):
    sensor, intrinsics, stream = device.add_sensor(name), rs.intrinsics(), rs.video_stream()
    intrinsics.width, intrinsics.height, intrinsics.model = camera.width, camera.height, rs.distortion.brown_conrady
    intrinsics.fx, intrinsics.fy, intrinsics.ppx, intrinsics.ppy = camera.intrinsics
    intrinsics.coeffs = [*camera.distortion[:5]] or [0] * 5
    stream.type, stream.fmt, stream.intrinsics, stream.bpp, stream.uid = kind, pixel_format, intrinsics, size, size
    stream.width, stream.height, stream.fps = camera.width, camera.height, 30
    return sensor, sensor.add_video_stream(stream, True)


def write_realsense(path, camera, frames, unit, compress=False):
    device = rs.software_device()
    sensors = [_software_sensor(device, "Stereo Module", camera, rs.stream.depth, rs.format.z16, 2)]
    sensors[0][0].add_read_only_option(rs.option.depth_units, unit)
    if camera.color:
        sensors.append(_software_sensor(device, "RGB Camera", camera.color, rs.stream.color, rs.format.rgb8, 3))
        pose = rs.extrinsics()
        pose.rotation, pose.translation = np.ravel(camera.color.rotation, "F").tolist(), [*camera.color.translation]
        sensors[0][1].register_extrinsics_to(sensors[1][1], pose)
    recorder = rs.recorder(str(path), device, compress)
    for sensor, profile in sensors:
        sensor.open(profile)
        sensor.start(rs.frame_queue(100))
    for number, (time_s, meters, *picture) in enumerate(frames, 1):
        for (sensor, profile), pixels in zip(
            sensors, [np.rint(meters / unit).astype(np.uint16), *picture], strict=False
        ):
            frame = rs.software_video_frame()
            frame.pixels, frame.stride, frame.bpp = pixels, pixels.strides[0], pixels.strides[1]
            frame.timestamp, frame.domain, frame.frame_number = (
                1000 * time_s,
                rs.timestamp_domain.hardware_clock,
                number,
            )
            frame.depth_units, frame.profile = unit, profile.as_video_stream_profile()
            sensor.on_video_frame(frame)
        time.sleep(1 / 30)
    time.sleep(0.5)
    for sensor, _ in sensors:
        sensor.stop()
        sensor.close()
    del recorder
    return path


def write_kinect(path, camera, frames, distortion=(0,) * 8):
    """The image goes in the top left of the 512x512 mode, through a lens with `distortion` in OpenCV's order."""
    k1, k2, p1, p2, k3, k4, k5, k6 = distortion
    center_and_focal = np.array([camera.cx + 0.5, camera.cy + 0.5, camera.fx, camera.fy]) / 512
    intrinsics = {"ModelParameters": [*center_and_focal, k1, k2, k3, k4, k5, k6, 0, 0, p2, p1]}
    calibration = {
        "CalibrationInformation": {"Cameras": [{"Location": "CALIBRATION_CameraLocationD0", "Intrinsics": intrinsics}]}
    }
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    grid = np.stack(np.meshgrid(np.arange(512.0), np.arange(512.0)), axis=-1).reshape(-1, 1, 2)
    straight = (
        cv2.undistortPoints(grid, matrix, np.array(distortion, float), P=matrix).reshape(512, 512, 2).astype("f4")
    )
    with av.open(str(path), "w", options={"allow_raw_vfw": "1"}) as container:
        stream = container.add_stream("rawvideo", 30)
        codec, stream.metadata["title"] = stream.codec_context, "DEPTH"
        codec.width, codec.height, codec.pix_fmt, codec.time_base = 512, 512, "gray16be", Fraction(1, 1000)
        container.add_attachment("calibration.json", "application/octet-stream", json.dumps(calibration).encode())
        for time_s, meters in frames:
            pixels = cv2.remap(np.rint(1000 * meters).astype("u2"), straight, None, cv2.INTER_NEAREST)
            frame = av.VideoFrame.from_ndarray(pixels, "gray16be")
            frame.pts, frame.time_base = round(1000 * time_s), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    # FFmpeg leaves the pixel format out of the track's bitmap header, where the Kinect's recorder puts it.
    header = re.compile(rb"(\x28\0\0\0.{8}\x01\0\x10\0).{4}", re.DOTALL)
    path.write_bytes(header.sub(rb"\1b16g", path.read_bytes(), count=1))
    return path


def write_tum(path, camera, frames):
    (path / "depth").mkdir(parents=True)
    (path / "camera.json").write_text(camera.model_dump_json(exclude={"depth_scale", "fps"}))
    for time_s, meters in frames:
        cv2.imwrite(str(path / "depth" / f"{time_s:.6f}.png"), np.rint(5000 * meters).astype("u2"))
    (path / "depth.txt").write_text("# depth maps\n" + "".join(f"{t:.6f} depth/{t:.6f}.png\n" for t, _ in frames))
    return path


def write_npy(path, camera, frames, unit=1.0):
    stack = np.array([meters for _, meters in frames])
    np.save(path, stack.astype("f4") if unit == 1 else np.rint(stack / unit).astype("u2"))
    path.with_name("camera.json").write_text(camera.model_copy(update={"depth_scale": unit}).as_json())
    path.with_name("times.csv").write_text("time_s\n" + "".join(f"{time_s}\n" for time_s, _ in frames))
    return path
