"""Simulated hands that no healthy prior fits, and a tapping one. The benchmarks use them too."""

import numpy as np

from handfit.hand.pose import ANGLE_NAMES, FINGERS
from handfit.hand.shape import Shape
from handfit.hand.surface import rig_of
from handfit.simulate.motion.free_hand import finger_motion
from handfit.simulate.take import Motion

# The degrees at which some angles stay, while the others move as usual.
DEFORMITIES = {
    "fused DIP": {"index_dip_flexion": 0},
    "mallet finger": {"middle_dip_flexion": 45},
    "boutonniere": {"index_pip_flexion": 50, "index_dip_flexion": -25},
    "ulnar drift": {f"{finger}_mcp_abduction": -35 for finger in FINGERS},
}


def with_fixed_angles(degrees: dict[str, int], seed: int, frames: int) -> Motion:
    times = np.arange(frames) / 30
    angles = finger_motion(np.random.default_rng(seed), rig_of(Shape.average()), times)
    angles[:, [ANGLE_NAMES.index(name) for name in degrees]] = np.radians([*degrees.values()])
    return Motion(times, angles)


def tapping(frames: int, rate_hz: float = 5.0, decrement: float = 0.0) -> Motion:
    """The index finger taps toward the thumb. Its swing falls by the fraction `decrement` from start to end."""
    times = np.arange(frames) / 30
    angles = np.tile(np.radians([10.0, 20, 10, 5, 42, 0, 25, 12, *[8, -3, 12, 6] * 3]), (frames, 1))
    angles[:, 4] -= np.radians(9) * (1 - decrement * times / times[-1]) * (1 - np.cos(2 * np.pi * rate_hz * times))
    return Motion(times, angles)
