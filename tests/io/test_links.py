import json
import os
import re
import struct
from dataclasses import replace

import numpy as np
import pytest
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation
from support import random_hand, udp_receiver, wait_until

from handfit import ANGLE_NAMES, OPENXR_NAMES, Frame, HandfitError, Sender
from handfit.geometry.transform import RigidTransform
from handfit.io.devices.addresses import Address
from handfit.io.streaming import opengloves
from handfit.io.streaming.vmc import VmcEncoder
from handfit.physics.scripted_motion import pinching
from handfit.simulate.take import Script, SimulatedTake

DIGITS = ["Thumb", "Index", "Middle", "Ring", "Little"]
sides = pytest.mark.parametrize("side", ["left", "right"])


def posed(side, **degrees):
    return random_hand(0, side, np.radians([degrees.get(name, 0) for name in ANGLE_NAMES]))


def received(scheme, *hands):
    with udp_receiver() as receiver, Sender(f"{scheme}://127.0.0.1:{receiver.getsockname()[1]}") as sender:
        sender.send(Frame(7, 1.5, hands))
        return [receiver.recv(65536) for _ in range(len(hands) + 1 if scheme == "vmc" else 1)]


def unity_hand(hand):
    """(digit, joint, 3) as a receiver builds them. An avatar's last bone goes on in the direction of the one before."""
    packets = received("vmc", hand)
    assert max(map(len, packets)) <= 1472
    messages = [timed.message for packet in packets for timed in OscPacket(packet).messages]
    bones = {m.params[0]: m.params[1:] for m in messages if m.address == "/VMC/Ext/Bone/Pos"}
    assert len(bones) == 16
    joints = []
    for digit in DIGITS:
        place, turn = np.zeros(3), Rotation.identity()
        for part in ("Proximal", "Intermediate", "Distal"):
            offset, rotation = np.split(np.array(bones[f"{hand.side.title()}{digit}{part}"]), [3])
            place, turn = place + turn.apply(offset), turn * Rotation.from_quat(rotation)
            joints.append(place)
        joints.append(
            place + turn.apply(offset) / np.linalg.norm(offset) * hand.shape.bone_lengths[DIGITS.index(digit), 2]
        )
    (tracker,) = (m.params[1:] for m in messages if m.address == "/VMC/Ext/Tra/Pos")
    return np.reshape(joints, (5, 4, 3)), tracker


@sides
def test_vmc_rebuilds_the_whole_hand_in_unitys_axes(side):
    hand = random_hand(4, side)
    joints, tracker = unity_hand(hand)
    in_the_room = Rotation.from_quat(tracker[3:]).apply(joints.reshape(-1, 3)) + tracker[:3]
    assert in_the_room == pytest.approx(hand.joints[1:] * [1, -1, 1], abs=1e-5)


@sides
def test_vmc_rests_in_the_t_pose_and_each_finger_bends_toward_the_palm(side):
    flat = unity_hand(posed(side))[0]
    assert (flat[1:, 3, 0] * (1 if side == "right" else -1) > 0.12).all()
    assert flat[0, 3, 2] > flat[1, 3, 2] > flat[4, 3, 2]
    for digit, name in enumerate(["thumb_mcp", "index_pip", "middle_pip", "ring_pip", "little_pip"]):
        shift = (unity_hand(posed(side, **{f"{name}_flexion": 60}))[0] - flat)[:, 3]
        assert shift[digit, 1 if digit else 2] < -0.02
        assert np.abs(np.delete(shift, digit, axis=0)).max() < 1e-6


@sides
def test_openxr_joints_follow_the_specification(side):
    hand = posed(side, index_pip_flexion=50, thumb_ip_flexion=40, ring_mcp_abduction=-10)
    message = json.loads(received("udp", hand)[0])
    assert (message["format_version"], message["frame"], message["space"]) == (1, 7, "camera")
    (sent,) = message["hands"]
    at, turn = np.array(sent["positions"]), Rotation.from_quat(sent["orientations"])
    assert (sent["side"], len(at), len(OPENXR_NAMES)) == (side, 26, 26)
    assert min(sent["radii"]) > 0.004
    assert at[[1, 5, 7, 25]] == pytest.approx(hand.joints[[0, 4, 5, 20]], abs=1e-5)
    assert at[0] == pytest.approx(at[11:13].mean(axis=0), abs=2e-5)
    for joint in set(range(2, 26)) - {5, 10, 15, 20, 25}:
        bone = at[joint + 1] - at[joint]
        assert turn[joint].apply([0, 0, -1]) == pytest.approx(bone / np.linalg.norm(bone), abs=2e-3)
    assert (turn[7].inv() * turn[8]).as_rotvec(degrees=True) == pytest.approx([-50, 0, 0], abs=0.01)
    assert (turn[3].inv() * turn[4]).as_rotvec(degrees=True) == pytest.approx([-40, 0, 0], abs=0.01)
    assert np.sign(turn[1].apply([1, 0, 0]) @ (at[22] - at[7])) == (1 if side == "right" else -1)


def test_no_hand_is_sent_as_none():
    assert json.loads(received("udp")[0])["hands"] == []
    assert OscPacket(received("vmc")[0]).messages[0].message.params == [1, 3, 0, 0]


def test_opengloves_over_a_pseudo_terminal():
    reader, port = os.openpty()
    hand = posed("left", index_mcp_flexion=85, index_pip_flexion=100, index_dip_flexion=65, ring_mcp_abduction=-10)
    with Sender(f"opengloves:{os.ttyname(port)}?max=1023&invert_splay=1&hand=left") as sender:
        sender.send(Frame(0, 0.0, (posed("right"), hand)))
    line = os.read(reader, 4096).decode()
    assert re.fullmatch(r"(([A-GP]|\([A-E]{2,3}\))\d+)+[H-O]*\n", line)
    values = {key: int(value) for key, value in re.findall(r"([A-G]|\(\w+\))(\d+)", line)}
    assert [values[key] for key in ("B", "(BAC)", "C", "(CAB)", "(BB)", "(DB)")] == [1023, 1023, 0, 0, 512, 767]


def avatar_wrist(packets, side):
    """By forward kinematics from the shoulder, as a receiver with a T-pose does. Also the elbow's bend."""
    messages = [timed.message for packet in packets for timed in OscPacket(packet).messages]
    bones = {m.params[0]: np.split(np.array(m.params[1:]), [3]) for m in messages if m.address == "/VMC/Ext/Bone/Pos"}
    place, turn = np.zeros(3), Rotation.identity()
    for name in (name for part in ("UpperArm", "LowerArm", "Hand") if (name := side.title() + part) in bones):
        place, turn = place + turn.apply(bones[name][0]), turn * Rotation.from_quat(bones[name][1])
    return place, turn, Rotation.from_quat(bones.get(f"{side.title()}LowerArm", [0, (0, 0, 0, 1)])[1]).as_rotvec()


@sides
@pytest.mark.parametrize("arms", [0, 1])
def test_vmc_turns_the_wrist_and_with_arms_moves_it_for_an_avatar_that_faces_the_camera(side, arms):
    first = random_hand(4, side)
    later = first.transformed(RigidTransform(np.eye(3), np.array([0.05, -0.1, -0.08])))
    encode = VmcEncoder(Address.of(f"vmc://?arms={arms}"), "camera")
    (start, _, _), (place, turn, bend) = (
        avatar_wrist([*encode(Frame(0, 0, (h,)), "camera", 0)], side) for h in (first, later)
    )
    fingers = turn.apply(unity_hand(later)[0].reshape(-1, 3))
    assert fingers == pytest.approx(-(later.joints[1:] - later.joints[0]), abs=1e-5)  # y up, and half a turn about it
    assert place - start == pytest.approx(np.multiply(arms, [-0.05, 0.1, 0.08]), abs=1e-5)
    assert bend[[0, 2]] == pytest.approx([0, 0], abs=1e-5)
    assert (bend[1] * (1 if side == "left" else -1) > 0.3) == arms  # forward, and not backward


def glove_keys(hands, holds=False):
    glove = opengloves.Glove(1, holds)
    lines = [opengloves.alpha_line(glove.reading(hand), 100).decode() for hand in hands]
    return [{key: int(value or 1) for key, value in re.findall(r"([A-P]|\(\w+\))(\d*)", line)} for line in lines]


def test_opengloves_gets_a_grab_from_a_fist_and_a_pinch_from_a_pinch():
    def curled(fraction):
        return random_hand(0, angles=fraction * np.radians([-20, 20, 0, 0, *[85, 0, 100, 65] * 4]))

    hands = [curled(0), pinching([0, 0, 0], 0.002), curled(0.6), curled(1), curled(0.6), curled(0.3)]
    flags = ["".join(flag for flag in "ILM" if flag in keys) for keys in glove_keys(hands)]
    assert flags == ["", "IM", "", "IL", "IL", ""]
    assert "I" not in glove_keys([replace(curled(1), inputs={"trigger": 0.0})])[0]


def test_opengloves_gets_a_fist_from_a_grip_on_a_controller(controller):
    frames = SimulatedTake(controller, Script(seed=11, frames=300, movement="open-close")).frames()
    sent = glove_keys([frame.hands[0] for frame in frames], holds=True)
    curls = np.array([[keys[letter] for letter in "BCDE"] for keys in sent])
    assert curls.max(axis=0).min() >= 95
    assert curls.min(axis=0).max() <= 15
    assert {"L" in keys for keys in sent} == {True, False}


def test_opengloves_pipe_messages(tmp_path, monkeypatch):
    with pytest.raises(HandfitError, match="only on Windows"):
        Sender("opengloves:pipe")
    assert opengloves.PIPE.format(side="left") == r"\\.\pipe\vrapplication\input\glove\v2\left"
    monkeypatch.setattr(opengloves, "PIPE", str(tmp_path / "{side}"))
    monkeypatch.setattr("platform.system", lambda: "Windows")
    with Sender("opengloves:pipe") as sender:
        sender.send(Frame(0, 0.0, (posed("left"), posed("right", middle_pip_flexion=50, index_mcp_abduction=10))))
    right = (tmp_path / "right").read_bytes()
    assert len(right) == len((tmp_path / "left").read_bytes()) == 120
    assert struct.unpack_from("<4f", right, 32) == pytest.approx([0, 0, 0.5, 0])
    assert struct.unpack_from("<f", right, 84) == pytest.approx([0.5])


def test_a_receiver_that_stalls_or_is_not_there_never_holds_up_the_sender():
    _unread, port = os.openpty()
    with udp_receiver() as closed:
        address = f"udp://127.0.0.1:{closed.getsockname()[1]}"
    hand = posed("right")
    with Sender(f"opengloves:{os.ttyname(port)}") as stalled, Sender(address) as absent:

        def both_have_failed():
            for sender in (stalled, absent) * 5:
                sender.send(Frame(0, 0.0, (hand,)))
            return stalled.counts["failed"] and absent.counts["failed"]

        wait_until(both_have_failed)
    assert stalled.counts["skipped"] > 0
    assert "nothing listens" in str(absent)


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:1", "udp://127.0.0.1", "vmc://127.0.0.1:99999", "opengloves:x?speed=1"]
)
def test_a_bad_address_is_named(address):
    with pytest.raises(HandfitError, match=re.escape(address)):
        Sender(address)
