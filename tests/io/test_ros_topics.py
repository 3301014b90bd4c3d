"""The MCAP output, read by Foxglove's own decoder from the schemas in the file, and by rosbags."""

from dataclasses import replace

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from support import random_hand

from handfit import ANGLE_NAMES, Frame, Poses


def numbers(message, names="xyz"):
    return [getattr(message, name) for name in names]


@pytest.mark.parametrize(("start", "first_stamp"), [(1.7e9, 1.7e9), (-5, 0), (9e10, 0)])
def test_outside_readers_get_the_joints_the_angles_and_the_transforms(tmp_path, start, first_stamp):
    left, right = random_hand(1, "left"), random_hand(2)
    unplaced = replace(right, pose=right.pose._replace(position=np.full(3, np.nan)))
    frames = [Frame(n, start + n / 4, hands) for n, hands in enumerate([(left, right), (unplaced,)])]
    Poses.from_frames(frames, "world", both=True).save(path := tmp_path / "hands.mcap")
    with path.open("rb") as file:
        reader, topics = make_reader(file, decoder_factories=[DecoderFactory()]), {}
        assert reader.get_header().profile == "ros2"
        for _, channel, _, message in reader.iter_decoded_messages():
            topics.setdefault(channel.topic, []).append(message)
    for hand in (left, right):
        (array, empty), (state, _) = (topics[f"/handfit/{hand.side}/{name}"] for name in ("joints", "joint_states"))
        assert (array.header.frame_id, array.header.stamp.sec) == ("world", first_stamp)
        assert (empty.header.stamp.nanosec, empty.poses) == (250_000_000, [])
        assert np.array([numbers(pose.position) for pose in array.poses]) == pytest.approx(hand.joints)
        bone = Rotation.from_quat(numbers(array.poses[6].orientation, "xyzw")).apply(
            [0, 0, -hand.shape.bone_lengths[1, 1]]
        )
        assert bone == pytest.approx(hand.joints[7] - hand.joints[6])
        assert state.name == [f"{hand.side}_{name}" for name in ANGLE_NAMES]
        assert state.position == pytest.approx(hand.pose.angles)
        links = {link.child_frame_id: link.transform for link in topics["/tf"][0].transforms}
        assert numbers(links[f"{hand.side}_index_tip"].translation) == pytest.approx(hand.joints[8])
    assert [len(topics[f"/handfit/{side}/joint_states"][1].name) for side in ("left", "right")] == [0, 20]
    with AnyReader([path]) as bag:
        assert len([bag.deserialize(data, link.msgtype) for link, _, data in bag.messages()]) == 9
