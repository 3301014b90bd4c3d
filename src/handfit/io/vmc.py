"""The VMC protocol: finger bones over OSC, in Unity's axes, for an avatar whose T-pose has no rotations."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import OscMessageBuilder
from scipy.spatial.transform import Rotation

from handfit.frames import Frame
from handfit.hand.bones import PARENTS, joint_frames, local_turns, quaternions
from handfit.hand.joints import DIGIT_JOINTS, DIGITS
from handfit.hand.pose import Pose
from handfit.hand.state import HandState
from handfit.hand.surface import rig_of

USUAL_PORT = 39539
_JOINTS = DIGIT_JOINTS[:, :3].ravel()
_BONES = [f"{digit.title()}{part}" for digit in DIGITS for part in ("Proximal", "Intermediate", "Distal")]
_UNITY_FROM_MODEL = {
    "right": np.array([[0, 0, -1], [0, 1, 0], [-1, 0, 0]]),
    "left": np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]),
}
# A VRM thumb rests level, halfway between the arm's direction and forward, with its nail rolled a quarter turn.
_THUMB_AT_REST = Rotation.from_euler("YZ", [45, 90], degrees=True).as_matrix()


def _bundle(messages: Iterable[tuple[Any, ...]]) -> bytes:
    bundle = OscBundleBuilder(IMMEDIATELY)
    for address, *arguments in messages:
        message = OscMessageBuilder(address)
        for argument in arguments:
            message.add_arg(argument)
        bundle.add_content(message.build())
    return bundle.build().dgram


def _bones(hand: HandState) -> Iterator[tuple[Any, ...]]:
    rig, axes = rig_of(hand.shape), _UNITY_FROM_MODEL[hand.side]
    rest_frames = joint_frames(rig, Pose.of())[1]
    rest_frames[DIGIT_JOINTS[0]] = _THUMB_AT_REST
    turns = local_turns(joint_frames(rig, Pose.of(angles=hand.pose.angles))[1], rest_frames)[_JOINTS]
    # Receivers move each bone to the position that they are sent, so it must be the real offset from its parent.
    offsets = np.einsum("jik,jk->ji", rest_frames[PARENTS[_JOINTS]], rig.spheres[_JOINTS, :3])
    for bone, values in zip(_BONES, np.c_[offsets @ axes.T, quaternions(axes @ turns @ axes.T)].tolist(), strict=True):
        yield "/VMC/Ext/Bone/Pos", f"{hand.side.title()}{bone}", *values


def _wrist(hand: HandState, space: str) -> tuple[Any, ...]:
    """As a tracker: an avatar's hand bone is relative to its forearm, of which nothing is known here."""
    axes = np.diag([1, -1, 1] if space == "camera" else [1, 1, -1])
    turn = quaternions(axes @ hand.pose.basis @ _UNITY_FROM_MODEL[hand.side].T)
    return "/VMC/Ext/Tra/Pos", f"handfit_{hand.side}", *(axes @ hand.pose.position).tolist(), *turn.tolist()


def vmc_packets(frame: Frame, space: str, seconds: float) -> list[bytes]:
    """A bundle for each hand, since two do not fit one Ethernet frame, and then the status."""
    status = _bundle([("/VMC/Ext/OK", 1, 3, 0, int(bool(frame.hands))), ("/VMC/Ext/T", seconds)])
    return [
        *(_bundle([*_bones(hand), *([_wrist(hand, space)] if hand.is_placed else [])]) for hand in frame.hands),
        status,
    ]
