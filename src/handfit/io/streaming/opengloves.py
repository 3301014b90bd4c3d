"""The OpenGloves driver's two inputs: the alpha encoding on a serial port, and version 2 of its named pipe."""

import math
import struct
from itertools import compress
from typing import NamedTuple

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import TIPS
from handfit.hand.state import HandState

PIPE = r"\\.\pipe\vrapplication\input\glove\v2\{side}"
_PIPE_MESSAGE = struct.Struct("<20f5f2f8?f")
# A curl is a place in the driver's own animation from an open hand to a fist, and not an angle.
_OPEN = np.radians([(-20, 0, 0), *[(0, 0, 0)] * 4])
_FIST = np.radians([(30, 45, 60), *[(85, 100, 65)] * 4])
_FULL_SPLAY = np.radians(20)
_LETTERS = "ABCDE"
# The inputs that the driver knows, with their keys, in the order of the pipe's message.
_BUTTONS = dict(
    zip(("stick_click", "trigger", "a", "b", "grab", "pinch", "menu", "calibrate"), "HIJKLMNO", strict=True)
)
_PRESSED = 0.5
_FULL_GRIP = np.array([[0.58], [0.62], [0.58], [0.47]])  # each finger's mean curl when a controller stops it
# Each pair is where a gesture ends and where it begins. The space between them keeps it from flickering.
_GRAB_CURLS, _TRIGGER_CURLS, _PINCH_GAPS = (0.5, 0.65), (0.5, 0.65), (0.022, 0.01)
_FIST_CURL = 0.78


class Reading(NamedTuple):
    curls: Array  # (digit, 4) from 0 to 1. A finger's first bone is its metacarpal.
    splays: Array  # (digit,) from -1 to 1
    inputs: dict[str, float]


def _stretched(curls: Array) -> Array:
    """A full grip becomes a fist in every joint, and an open finger stays open."""
    means = curls.mean(axis=1, keepdims=True).clip(max=_FULL_GRIP)
    return np.asarray(curls + (1 - curls) * (means / _FULL_GRIP - means) / (1 - means))


class Glove:
    """One hand. The driver takes grip and trigger from flags, so gestures set those that the controller lacks."""

    def __init__(self, splay_sign: int, holds: bool) -> None:
        self._splay_sign, self._holds = splay_sign, holds
        self._is_grabbing = self._is_pinching = self._is_pulling = False

    def reading(self, hand: HandState) -> Reading:
        angles, tips = hand.pose.angles.reshape(5, 4), hand.joints_from_wrist[TIPS[:2]]
        curls = ((angles[:, [0, 2, 3]] - _OPEN) / (_FIST - _OPEN)).clip(0, 1)
        if self._holds:
            curls[1:] = _stretched(curls[1:])
        gap, index = math.dist(*tips) - hand.shape.radii[:2, 3].sum(), float(curls[1].mean())
        self._is_grabbing = bool(curls[2:].mean() > _GRAB_CURLS[not self._is_grabbing])
        self._is_pulling = index > _TRIGGER_CURLS[not self._is_pulling]
        is_fist = self._is_grabbing and index > _FIST_CURL  # in which the two tips meet by the way
        self._is_pinching = bool(gap < _PINCH_GAPS[not self._is_pinching]) and not is_fist
        trigger = 1.0 if self._is_pulling or self._is_pinching else _PRESSED * min(index / _TRIGGER_CURLS[1], 1.0)
        gestures = {"grab": float(self._is_grabbing), "pinch": float(self._is_pinching), "trigger": trigger}
        splays = (self._splay_sign * angles[:, 1] / _FULL_SPLAY).clip(-1, 1)
        return Reading(np.vstack([curls[0, [0, 1, 2, 2]], curls[1:, [0, 0, 1, 2]]]), splays, gestures | {**hand.inputs})


def _inputs(reading: Reading) -> tuple[float, float, list[bool], float]:
    """The stick's two axes, the buttons and the trigger."""
    x, y, trigger = (reading.inputs.get(name, 0.0) for name in ("stick_x", "stick_y", "trigger"))
    return x, y, [reading.inputs.get(name, 0.0) > _PRESSED for name in _BUTTONS], max(trigger, 0.0)


def alpha_line(reading: Reading, top: int) -> bytes:
    x, y, buttons, trigger = _inputs(reading)
    values = {"F": (x + 1) / 2, "G": (y + 1) / 2, "P": trigger}
    for letter, digit, splay in zip(_LETTERS, reading.curls, reading.splays, strict=True):
        joints = digit[:3] if letter == "A" else digit
        values |= {letter: joints[-3:].mean(), f"({letter}B)": (splay + 1) / 2}
        values |= {f"({letter}A{joint})": curl for joint, curl in zip(_LETTERS, joints, strict=False)}
    numbers = "".join(f"{key}{round(top * value)}" for key, value in values.items())
    return f"{numbers}{''.join(compress(_BUTTONS.values(), buttons))}\n".encode()


def pipe_message(reading: Reading) -> bytes:
    x, y, buttons, trigger = _inputs(reading)
    return _PIPE_MESSAGE.pack(*reading.curls.ravel(), *reading.splays, x, y, *buttons, trigger)
