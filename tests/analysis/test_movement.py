"""Measures of motion whose answers are known by construction."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import handfit
from handfit import ANGLE_NAMES, Frame, HandState, Pose, Poses, Shape
from handfit.analysis.poses import table_of
from handfit.io.storage.pose_table import POSITIONS

SHAPE = Shape.average()
TIMES = np.arange(300) / 30
SWING = (1 - np.cos(np.pi * TIMES)) / 2


def hands_with(side="right", **degrees):
    angles = np.zeros((len(TIMES), 20))
    for name, values in degrees.items():
        angles[:, ANGLE_NAMES.index(name)] = np.radians(values)
    seen = np.arange(len(TIMES))[:, None] % 4 > np.zeros(21)
    return [HandState(Pose.of(side, angles=own), SHAPE, shown, 1.0) for own, shown in zip(angles, seen, strict=True)]


def poses_of(*sides):
    return Poses.from_frames(Frame(n, TIMES[n], hands) for n, hands in enumerate(zip(*sides, strict=True)))


def with_aperture(gaps):
    """The index tip lies `gaps` metres of air from the thumb's."""
    poses = poses_of(hands_with())
    joints = table_of(poses).values[:, POSITIONS]
    joints[:, 24:27] = joints[:, 12:15] + np.outer(gaps + SHAPE.radii[0, 3] + SHAPE.radii[1, 3], [0.6, 0.8, 0])
    return poses


def test_ranges_and_total_active_motion():
    bent = {"ring_mcp_flexion": 90 * SWING - 10, "ring_pip_flexion": 30 + 60 * SWING, "ring_dip_flexion": 45}
    poses = poses_of(hands_with(**bent))
    row = handfit.range_of_motion(poses).loc["right", "ring_mcp_flexion"]
    assert [*row[["least_deg", "most_deg", "range_deg", "seen_percent"]]] == pytest.approx([-10, 80, 90, 75], abs=0.3)
    # 80 + 90 + 45 in the fist, less 0 + 30 + 45 that are left when it is open.
    totals = handfit.total_active_motion(poses).loc["right", "total_active_motion_deg"]
    assert (totals["ring"], totals["index"]) == pytest.approx((140, 0), abs=0.5)


def test_one_wild_frame_sets_no_range():
    poses = poses_of(hands_with(index_pip_flexion=np.where(TIMES == 2, 110, 20)))
    assert handfit.range_of_motion(poses).loc["right", "index_pip_flexion"]["range_deg"] == pytest.approx(0)


def test_the_aperture_is_from_skin_to_skin():
    gaps = 0.03 * SWING - 0.002
    assert handfit.aperture(with_aperture(gaps), "right") == pytest.approx(gaps.clip(min=0))


@settings(max_examples=12)
@given(st.floats(1, 6), st.floats(0.015, 0.1), st.floats(0, 0.5), st.floats(0, 6), st.booleans())
def test_tapping_is_recovered_at_any_rate_and_phase_and_across_a_gap(rate, amplitude, decrement, phase, has_gap):
    gaps = amplitude * (1 - decrement * TIMES / 10) * (1 - np.cos(2 * np.pi * rate * TIMES + phase)) / 2
    gaps[140:170] += np.nan if has_gap else 0
    taps = handfit.tapping(with_aperture(gaps)).iloc[0]
    assert taps["rate_hz"] == pytest.approx(rate, rel=0.01)
    assert taps["amplitude_mm"] == pytest.approx(1000 * amplitude * (1 - decrement / 2), rel=0.05)
    assert taps["decrement_percent"] == pytest.approx(100 * decrement, abs=2 + 8 / rate)


def test_jitter_is_no_tap():
    taps = handfit.tapping(with_aperture(np.random.default_rng(0).normal(0.03, 0.0005, 300))).iloc[0]
    assert taps["taps"] == 0
    assert np.isnan(taps["rate_hz"])


def test_left_against_right():
    poses = poses_of(hands_with("left", index_pip_flexion=40 * SWING), hands_with(index_pip_flexion=100 * SWING))
    table = handfit.measures(poses).set_index(["side", "name", "measure"])["value"]
    assert table["left minus right", "index", "total_active_motion_deg"] == pytest.approx(-60, abs=0.5)
    assert handfit.measures(Poses.from_frames([Frame(0, 0.0, ())])).empty
