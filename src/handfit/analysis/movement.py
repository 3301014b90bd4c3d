"""Measures of movement: ranges, total active motion, aperture and tapping. Names end in their units."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks

from handfit.analysis.poses import HandPoses, Poses
from handfit.core.compiled import Array
from handfit.core.validation import checked
from handfit.hand.pose import ANGLE_NAMES, DIGIT_JOINTS, DIGITS, FINGERS, MOVED_JOINTS, THUMB_TIP, TIPS, Side

Finger = Literal["index", "middle", "ring", "little"]
_ENDS = 1, 99  # percentiles, so that one bad frame sets no range
_TAP_STEP, _LONGEST_GAP = 0.004, 0.15  # seconds
_LEAST_TAP, _LEAST_TAP_FRACTION = 0.005, 0.15  # metres, and of the aperture's range
_FEWEST_TAPS = 4
_Row = tuple[str, dict[str, float]]


def _table(poses: Poses, rows_of: Callable[[Side, HandPoses], Iterator[_Row]]) -> pd.DataFrame:
    rows = {(side, name): values for side in poses for name, values in rows_of(side, poses[side])}
    index = pd.MultiIndex.from_tuples([*rows], names=["side", "name"])
    return pd.DataFrame([*rows.values()], index, dtype=float)


def _ends(values: Array) -> Array:
    known = values[np.isfinite(values)]
    return np.percentile(known, _ENDS) if known.size else np.full(2, np.nan)


def _seen_percent(hand: HandPoses, joints: Array | list[int]) -> float:
    """Of the frames with a hand, those in which all of `joints` are seen."""
    return 100 * float(hand.seen[hand.found][:, joints].all(axis=1).mean())


@checked
def range_of_motion(poses: Poses) -> pd.DataFrame:
    """Each angle's range in `poses`, from its 1st to its 99th percentile.

    Returns:
        A row for each side and angle, with `least_deg`, `most_deg`, `range_deg`, the angle's mean stated `sd_deg`, and
        `seen_percent`: the frames with a hand in which the joint that it moves is seen.
    """

    def rows(_: Side, hand: HandPoses) -> Iterator[_Row]:
        for index, name in enumerate(ANGLE_NAMES):
            least, most = np.degrees(_ends(hand.angles[:, index]))
            sd = np.degrees(pd.Series(hand.angles_sd[:, index]).mean())
            values = {"least_deg": least, "most_deg": most, "range_deg": most - least, "sd_deg": sd}
            yield name, values | {"seen_percent": _seen_percent(hand, MOVED_JOINTS[[index]])}

    return _table(poses, rows)


@checked
def total_active_motion(poses: Poses) -> pd.DataFrame:
    """Each digit's summed flexion in `poses` at its most bent, less what is left of it at its straightest.

    A finger's sum is over its three joints, and the thumb's over its outer two. Hyperextension counts as zero.

    Returns:
        A row for each side and digit, with `total_active_motion_deg`, and `seen_percent` for its outer three joints.
    """

    def rows(_: Side, hand: HandPoses) -> Iterator[_Row]:
        flexions = np.degrees(hand.angles).clip(min=0).reshape(-1, 5, 4)
        for index, digit in enumerate(DIGITS):
            least, most = _ends(flexions[:, index, [0, 2, 3] if index else [2, 3]].sum(axis=1))
            seen = _seen_percent(hand, DIGIT_JOINTS[index, 1:])
            yield digit, {"total_active_motion_deg": most - least, "seen_percent": seen}

    return _table(poses, rows)


def _gaps(poses: Poses, side: Side, finger: str) -> Array:
    """Negative where the two tips press into each other."""
    joints, radii, digit = poses[side].joints, poses.shape(side).radii[:, -1], DIGITS.index(finger)
    return np.linalg.norm(joints[:, THUMB_TIP] - joints[:, TIPS[digit]], axis=1) - radii[0] - radii[digit]


@checked
def aperture(poses: Poses, side: Side, finger: Finger = "index") -> Array:
    """(frame,) metres of `poses` from the skin of the thumb's tip to that of `finger`, on the hand of `side`.

    It is zero where they touch, and NaN where there is no hand.
    """
    return _gaps(poses, side, finger).clip(min=0)


def _taps(times: Array, gaps: Array) -> Iterator[tuple[Array, Array]]:
    """The times and the amplitudes of the openings, for each stretch without a gap."""
    is_known = np.isfinite(times + gaps)
    times, firsts = np.unique(times[is_known], return_index=True)
    gaps, least = gaps[is_known][firsts], np.fmax(_LEAST_TAP, _LEAST_TAP_FRACTION * np.ptp(_ends(gaps)))
    for stretch in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > _LONGEST_GAP) + 1):
        if len(stretch) < 4:
            continue
        # A quick tap's extremes fall between frames.
        fine = np.arange(times[stretch[0]], times[stretch[-1]], _TAP_STEP)
        curve = CubicSpline(times[stretch], gaps[stretch])(fine)
        if len(peaks := find_peaks(curve, prominence=least)[0]):
            troughs = np.minimum.reduceat(curve, np.r_[0, peaks])
            # The stretch may begin or end in the middle of a tap.
            inner = troughs if len(peaks) == 1 else troughs[np.r_[1, 1 : len(peaks), -2]]
            yield fine[peaks], curve[peaks] - (inner[:-1] + inner[1:]) / 2


@checked
def tapping(poses: Poses, finger: Finger = "index") -> pd.DataFrame:
    """The taps of `finger` against the thumb in `poses`. A tap is an opening of at least 5 mm and 15% of the range.

    Returns:
        A row for each side, with the number of `taps`, `rate_hz`, the mean `amplitude_mm`, `decrement_percent`: how far
        a straight line through the amplitudes falls from the first tap to the last, and `interval_variation_percent`:
        the intervals' SD over their mean. With under four taps, all but their number are NaN.
    """

    def rows(side: Side, hand: HandPoses) -> Iterator[_Row]:
        stretches = [*_taps(hand.time_s, _gaps(poses, side, finger))] or [(np.zeros(0), np.zeros(0))]
        times, amplitudes = map(np.concatenate, zip(*stretches, strict=True))
        intervals, values = np.concatenate([np.diff(own) for own, _ in stretches]), [np.nan] * 4
        if len(intervals) >= _FEWEST_TAPS - 1:
            first, last = np.polynomial.Polynomial.fit(times, amplitudes, 1)(times[[0, -1]])
            decrement = 100 * (1 - last / first) if first > 0 else np.nan
            values = [
                1 / intervals.mean(),
                1000 * amplitudes.mean(),
                decrement,
                100 * intervals.std() / intervals.mean(),
            ]
        names = "taps", "rate_hz", "amplitude_mm", "decrement_percent", "interval_variation_percent"
        yield f"{finger}_tapping", dict(zip(names, [len(times), *values], strict=True))

    return _table(poses, rows)


@checked
def measures(poses: Poses) -> pd.DataFrame:
    """All the measures of `poses`, with each finger's range of aperture and how often each hand was found.

    A digit that the hand lacks has `missing_percent` of its frames, and no range.

    Returns:
        A tidy table with the columns `side`, `name`, `measure` and `value`. If both hands appear, there are also rows
        for the side `left minus right`.
    """

    def rows(side: Side, hand: HandPoses) -> Iterator[_Row]:
        yield "hand", {"frames": float(hand.found.sum()), "found_percent": 100 * hand.found.mean()}
        for digit, fraction in zip(DIGITS, hand.missing[hand.found].mean(axis=0), strict=True):
            if fraction:
                yield digit, {"missing_percent": 100 * fraction}
        for finger, tip in zip(FINGERS, TIPS[1:], strict=True):
            least, most = 1000 * _ends(_gaps(poses, side, finger).clip(min=0))
            seen = _seen_percent(hand, [THUMB_TIP, tip])
            yield f"{finger}_aperture", {"least_mm": least, "most_mm": most, "seen_percent": seen}

    tables = _table(poses, rows), range_of_motion(poses), total_active_motion(poses), tapping(poses)
    found = {
        (side, name, measure): value
        for table in tables
        for (side, name), row in zip(table.index, table.to_dict("records"), strict=True)
        for measure, value in row.items()
        if not np.isnan(value)
    }
    for (side, *key), value in [*found.items()]:
        if side == "left" and (right := found.get(("right", key[0], key[1]))) is not None:
            found["left minus right", key[0], key[1]] = value - right
    return pd.DataFrame([(*key, value) for key, value in found.items()], columns=["side", "name", "measure", "value"])
