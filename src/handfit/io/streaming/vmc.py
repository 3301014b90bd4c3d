"""The VMC protocol over OSC, in Unity's axes: sending bones, and listening for outside trackers.

The bones are for an avatar whose T-pose has no rotations.
"""

import socket
import struct
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from urllib.parse import urlsplit

import numpy as np
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from pythonosc.osc_packet import OscPacket, ParseError
from scipy.spatial.transform import Rotation

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.geometry.transform import RigidTransform, quaternions
from handfit.hand.bones import PARENTS, joint_frames, local_rotations
from handfit.hand.pose import DIGIT_JOINTS, DIGITS, SIDES, Pose, Side
from handfit.hand.shape import Shape
from handfit.hand.state import Frame, HandState
from handfit.hand.surface import Rig, rig_of
from handfit.io.devices.addresses import Address
from handfit.io.streaming.arms import AT_EASE, FOREARM, OUTWARD, SHOULDER, UPPER_ARM, arm_rotations

USUAL_PORT = 39539
_JOINTS = DIGIT_JOINTS[:, :3].ravel()
_BONES = [f"{digit.title()}{part}" for digit in DIGITS for part in ("Proximal", "Intermediate", "Distal")]
_UNITY_FROM_MODEL = {
    "right": np.array([[0.0, 0, -1], [0, 1, 0], [-1, 0, 0]]),
    "left": np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]]),
}
_UNITY_FROM_CAMERA, _UNITY_FROM_UPRIGHT = np.diag([1.0, -1, 1]), np.diag([1.0, 1, -1])
_UNTURNED, _X = np.eye(3), np.eye(3)[0]
_BONE = "/VMC/Ext/Bone/Pos"
_EMPTY_BUNDLE, _PLACE = OscBundleBuilder(IMMEDIATELY).build().dgram, struct.Struct(">7f")
# A VRM thumb rests level, halfway between the arm's direction and forward, with its nail rolled a quarter turn.
_THUMB_AT_REST = Rotation.from_euler("YZ", [45, 90], degrees=True).as_matrix()


@cache
def _head(address: str, name: str) -> bytes:
    """A message of a name and seven floats, without the floats. Building each anew would double the latency."""
    return bytes(build_msg(address, [name, *[0.0] * 7]).dgram[: -_PLACE.size])


def _placing(address: str, name: str, values: Sequence[float]) -> bytes:
    return _head(address, name) + _PLACE.pack(*values)


def _bundle(messages: Iterable[bytes]) -> bytes:
    return _EMPTY_BUNDLE + b"".join(len(message).to_bytes(4) + message for message in messages)


@lru_cache(2)
def _rest(shape: Shape) -> tuple[Rig, Array, Array]:
    """The rig, each joint's frame in the T-pose, and each bone's offset from its parent."""
    rig = rig_of(shape)
    frames = joint_frames(rig, Pose.of())[1]
    frames[DIGIT_JOINTS[0]] = _THUMB_AT_REST
    return rig, frames, np.einsum("jik,jk->ji", frames[PARENTS[_JOINTS]], rig.spheres[_JOINTS, :3])


def _bones(hand: HandState) -> Iterator[bytes]:
    """Receivers move each bone to the position that they are sent, so it must be the real offset from its parent."""
    (rig, rest_frames, offsets), side = _rest(hand.shape), hand.side
    axes = _UNITY_FROM_MODEL[side]
    turns = local_rotations(joint_frames(rig, hand.pose._replace(basis=_UNTURNED))[1], rest_frames)
    places = np.concatenate([offsets @ axes.T, quaternions(axes @ turns[_JOINTS] @ axes.T)], axis=1)
    for bone, values in zip(_BONES, places.tolist(), strict=True):
        yield _placing(_BONE, side.title() + bone, values)


def _in_unity(hand: HandState, space: str) -> RigidTransform:
    """The wrist's."""
    axes = _UNITY_FROM_CAMERA if space == "camera" else _UNITY_FROM_UPRIGHT
    return RigidTransform(axes @ hand.pose.basis @ _UNITY_FROM_MODEL[hand.side].T, axes @ hand.pose.position)


def _placed(address: str, name: str, position: Array, rotation: Array) -> bytes:
    return _placing(address, name, position.tolist() + quaternions(rotation).tolist())


class VmcEncoder:
    """`address` may have the options `arms` and `turn`."""

    def __init__(self, address: Address, space: str) -> None:
        address.allow(["arms", "turn"])
        self._has_arms = address.number("arms", 0, 0, 1)
        # A camera usually faces the user, and so should the avatar.
        turn = address.number("turn", 180 * (space == "camera"), 0, 360)
        self._turn = Rotation.from_euler("y", turn, degrees=True).as_matrix()
        self._starts: dict[Side, Array] = {}  # where each wrist was first seen

    def _arm(self, side: Side, wrist: RigidTransform) -> Iterator[bytes]:
        """Without arms, the hand's rotation is in the avatar's root space, as receivers take it from such a sender."""
        rotation, position, outward = self._turn @ wrist.rotation, self._turn @ wrist.translation, OUTWARD[side] * _X
        if self._has_arms:
            upper, lower = arm_rotations(side, AT_EASE + position - self._starts.setdefault(side, position))
            yield _placed(_BONE, f"{side.title()}UpperArm", SHOULDER * outward, upper)
            yield _placed(_BONE, f"{side.title()}LowerArm", UPPER_ARM * outward, upper.T @ lower)
            rotation = lower.T @ rotation
        yield _placed(_BONE, f"{side.title()}Hand", FOREARM * outward, rotation)

    def __call__(self, frame: Frame, space: str, seconds: float) -> Iterator[bytes]:
        """A bundle for each hand, since two do not fit one Ethernet frame, and then one of the status and the arms."""
        arms: list[bytes] = []
        for hand in frame.hands:
            messages = [*_bones(hand)]
            if hand.is_placed:
                wrist = _in_unity(hand, space)
                messages.append(_placed("/VMC/Ext/Tra/Pos", f"handfit_{hand.side}", wrist.translation, wrist.rotation))
                arms += self._arm(hand.side, wrist) if space != "controller" else ()  # which has no place in the room
            yield _bundle(messages)
        status = build_msg("/VMC/Ext/OK", [1, 3, 0, int(bool(frame.hands))]), build_msg("/VMC/Ext/T", [float(seconds)])
        yield _bundle([*(message.dgram for message in status), *arms])


_TRACKER_PORT = 39540
_STALE_SECONDS = 0.5
_MOST_PACKETS = 1000  # in one look
_FARTHEST = 100.0


class VmcTrackers:
    """`vmc://HOST:PORT?left=SERIAL&right=SERIAL`. A side without a serial takes the first tracker that is free."""

    def __init__(self, text: str) -> None:
        address = Address.of(text)
        address.allow(SIDES)
        self._serials: dict[str, str] = dict(address.options)
        self._latest: dict[str, tuple[float, RigidTransform]] = {}
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            if address.scheme != "vmc":
                raise ValueError("it is not a vmc address")
            parts = urlsplit(f"//{address.place}")
            self._socket.bind((parts.hostname or "127.0.0.1", _TRACKER_PORT if parts.port is None else parts.port))
        except (OSError, ValueError) as error:
            self.close()
            raise HandfitError(
                f"Cannot listen on {text} ({error}). Write vmc://127.0.0.1:PORT with a free port."
            ) from error
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]

    def _take(self, packet: bytes) -> None:
        for timed in OscPacket(packet).messages:
            if timed.message.address in ("/VMC/Ext/Tra/Pos", "/VMC/Ext/Con/Pos") and len(self._latest) < _MOST_PACKETS:
                serial, *values = timed.message.params[:8]
                numbers = np.array(values, float) * [1, 1, -1, -1, -1, 1, 1]  # Unity's axes are left-handed
                if np.abs(numbers).max() < _FARTHEST:
                    transform = RigidTransform(Rotation.from_quat(numbers[3:]).as_matrix(), numbers[:3])
                    self._latest[str(serial).lower()] = time.monotonic(), transform

    def transform(self, side: Side) -> RigidTransform | None:
        """None while that tracker is silent."""
        with suppress(BlockingIOError):
            for _ in range(_MOST_PACKETS):
                with suppress(ParseError, ValueError, TypeError, RecursionError):
                    self._take(self._socket.recv(65536))
        for serial in self._latest:
            if serial not in self._serials.values():
                self._serials.setdefault(side, serial)
        heard, transform = self._latest.get(self._serials.get(side, ""), (-np.inf, None))
        return transform if time.monotonic() - heard < _STALE_SECONDS else None

    def close(self) -> None:
        self._socket.close()
