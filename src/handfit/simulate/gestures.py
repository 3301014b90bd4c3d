"""Poses that people make on purpose. Their digits lie tight together, which random angles seldom do."""

import numpy as np

from handfit.compiled import Array
from handfit.hand.joints import JOINT_NAMES, within_limits
from handfit.hand.surface import Rig
from handfit.simulate.motion import settled

# Flexion in degrees at a finger's three joints: straight, half bent, fully closed, a roof and a claw.
_FINGERS = {"s": (0, 4, 2), "h": (35, 42, 25), "f": (78, 100, 55), "r": (65, 10, 5), "c": (8, 85, 60)}
_THUMBS = {
    "out": (-22, 2, 2, -10),
    "beside": (18, -20, 16, 0),
    "opposed": (22, 36, 12, 10),
    "tucked": (48, 0, 42, 40),
}
_TOGETHER, _APART = np.array([-5.0, 0, 4, 9]), np.array([16.0, 2, -12, -28])

# The fingers from the index outward, and the thumb: one of _THUMBS, or the joint that it rests on.
_FISTS = [("ffff", thumb) for thumb in ("out", "beside", "index_pip", "index_dip", "middle_dip")]
_OPEN_GESTURES = [
    *(("ssss", thumb) for thumb in ("out", "beside", "beside", "opposed", "tucked")),
    *(("sfff", thumb) for thumb in ("out", "middle_pip", "middle_dip")),
    *(("hhhh", thumb) for thumb in ("opposed", "index_tip", "index_pip")),
    *(("rrrr", thumb) for thumb in ("opposed", "beside", "middle_tip")),
    ("ssff", "ring_dip"), ("ssff", "out"), ("sssf", "little_tip"), ("sffs", "middle_dip"), ("sffs", "out"),
    ("fffs", "out"), ("hsss", "index_tip"), ("hfff", "index_tip"), ("shss", "middle_tip"), ("sshs", "ring_tip"),
    ("cccc", "out"),
]  # fmt: skip


def _angles(rng: np.random.Generator, rig: Rig, fingers: str, thumb: str) -> Array:
    degrees = np.zeros((5, 4))
    degrees[1:, [0, 2, 3]] = np.array([_FINGERS[letter] for letter in fingers]) * rng.uniform(0.85, 1.1)
    degrees[1:] += rng.normal(0, [8, 3, 5, 5]) + rng.normal(0, [4, 1.5, 4, 4], (4, 4))
    spread = rng.random() if rng.random() < 0.5 else 0.0
    degrees[1:, 1] += (_TOGETHER + spread * (_APART - _TOGETHER)) * np.interp(degrees[1:, 0], [15, 80], [1, 0.15])
    degrees[0] = rng.normal(_THUMBS.get(thumb, (35, 15, 25, 25)), [6, 7, 9, 13])
    angles = within_limits(np.radians(degrees).ravel())
    return settled(rig, angles, None if thumb in _THUMBS else JOINT_NAMES.index(thumb))


def fist_angles(rng: np.random.Generator, rig: Rig) -> Array:
    return _angles(rng, rig, *_FISTS[rng.integers(len(_FISTS))])


def gesture_angles(rng: np.random.Generator, rig: Rig) -> Array:
    gestures = _FISTS + _OPEN_GESTURES
    return _angles(rng, rig, *gestures[rng.integers(len(gestures))])
