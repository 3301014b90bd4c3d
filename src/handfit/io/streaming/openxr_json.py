"""The 26 OpenXR joints as one JSON datagram for each frame."""

from typing import Any

import pydantic

from handfit.hand.state import Frame, HandState

_FORMAT = {"format": "handfit-openxr", "format_version": 1}
_JSON = pydantic.TypeAdapter(dict[str, Any])  # five times as fast on floats as the standard encoder


def _hand(hand: HandState) -> dict[str, object]:
    joints = (hand if hand.is_placed else hand.at_origin).openxr_joints
    numbers = {name: getattr(joints, name).round(5).tolist() for name in ("positions", "orientations", "radii")}
    facts = {"side": hand.side, "placed": hand.is_placed, "confidence": round(float(hand.confidence), 3)}
    optional = {"inputs": dict(hand.inputs), "missing_digits": hand.missing_digits}
    return {**facts, **numbers, "seen": joints.seen.tolist()} | {key: own for key, own in optional.items() if own}


def json_packets(frame: Frame, space: str, seconds: float) -> list[bytes]:
    head = _FORMAT | {"frame": int(frame.index), "time_s": float(frame.time_s), "space": space}
    return [_JSON.dump_json(head | {"hands": [_hand(hand) for hand in frame.hands]})]
