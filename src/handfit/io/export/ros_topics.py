"""Poses as standard ROS 2 messages in an MCAP file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from handfit.core.errors import require
from handfit.geometry.transform import quaternions
from handfit.hand.bones import joint_frames
from handfit.hand.pose import ANGLE_NAMES, JOINT_NAMES, Side
from handfit.hand.state import Frame, HandState, Space
from handfit.hand.surface import rig_of

_NONE = np.zeros(0)


def _messages(types: Any, stamp: int, space: str, hands: dict[Side, HandState | None]) -> Iterator[tuple[str, Any]]:
    """A hand that has been lost gets empty messages, so that no reader goes on showing it."""

    def make(kind: str, *fields: Any) -> Any:
        return types[kind.replace("/", "/msg/")](*fields)

    time, links = make("builtin_interfaces/Time", *divmod(stamp, 10**9)), []
    header = make("std_msgs/Header", time, space)
    for side, hand in hands.items():
        poses, names = [], [f"{side}_{name}" for name in ANGLE_NAMES if hand]
        if hand and hand.is_placed:
            turns = quaternions(joint_frames(rig_of(hand.shape), hand.pose)[1]).tolist()
            for name, place, values in zip(JOINT_NAMES, hand.joints.tolist(), turns, strict=True):
                turn = make("geometry_msgs/Quaternion", *values)
                poses.append(make("geometry_msgs/Pose", make("geometry_msgs/Point", *place), turn))
                transform = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", *place), turn)
                links.append(make("geometry_msgs/TransformStamped", header, f"{side}_{name}", transform))
        angles = np.ascontiguousarray(hand.pose.angles) if hand else _NONE
        yield f"/handfit/{side}/joints", make("geometry_msgs/PoseArray", header, poses)
        yield f"/handfit/{side}/joint_states", make("sensor_msgs/JointState", header, names, angles, _NONE, _NONE)
    if links:
        yield "/tf", make("tf2_msgs/TFMessage", links)


@contextmanager
def mcap_writer(path: Path, space: Space | None) -> Iterator[Callable[[Frame], None]]:
    require("recordings", "rosbags", "mcap")
    from mcap.writer import Writer
    from rosbags.typesys import Stores, get_typestore

    store, channels, hands = get_typestore(Stores.ROS2_HUMBLE), dict[str, int](), dict[Side, HandState | None]()
    start: float | None = None
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2", "handfit")

        def write(frame: Frame) -> None:
            nonlocal start, hands
            if start is None:  # ROS's times fit 31 bits of seconds, and are never negative
                start = 0.0 if 0 <= frame.time_s < 2.1e9 else frame.time_s
            stamp = max(round(1e6 * (frame.time_s - start)), 0) * 1000
            hands = dict.fromkeys(hands) | {hand.side: hand for hand in frame.hands}
            for topic, message in _messages(store.types, stamp, space or "camera", hands):
                kind = message.__msgtype__
                if topic not in channels:
                    schema = writer.register_schema(
                        kind, "ros2msg", store.generate_msgdef(kind, ros_version=2)[0].encode()
                    )
                    channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
                writer.add_message(channels[topic], stamp, bytes(store.serialize_cdr(message, kind)), stamp)

        yield write
        writer.finish()  # type: ignore[no-untyped-call]
