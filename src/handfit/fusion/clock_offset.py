"""The offset between two clocks, from the motion that both recorded. It needs no model of the controller."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import minimize_scalar
from scipy.signal import fftconvolve

from handfit.compiled import Array
from handfit.controller.layout import Controller
from handfit.errors import HandfitError
from handfit.hand.held_body import Body, distances_to

_STEP = 0.02  # seconds, of the coarse search
_FINE_SHIFTS = np.linspace(-0.08, 0.08, 17)
_COMPONENTS = 6
_LEAST_SECONDS = 3.0
_LEAST_TRAVEL, _LEAST_SWING = 0.006, 0.15  # the SD of the liveliest joint in metres, and of an electrode's logarithm
_LEAST_AGREEMENT, _LEAST_LEAD = 0.2, 1.25
_SAME_PEAK_SECONDS = 0.3
LONGEST_STRETCH = 120.0  # seconds of labels that are enough to align by


def resampled(times: Array, values: Array, at: Array) -> Array:
    return np.transpose([np.interp(at, times, column) for column in values.T])


def _changes(times: Array, values: Array) -> tuple[Array, Array]:
    """On an even grid: the main ways in which the values change, each of unit variance."""
    grid = np.arange(times[0], times[-1], _STEP)
    rates = gaussian_filter1d(resampled(times, values, grid), 3, axis=0, order=1, mode="nearest")
    left, sizes, _ = np.linalg.svd(rates - rates.mean(axis=0), full_matrices=False)
    return grid, left[:, :_COMPONENTS] * (sizes[:_COMPONENTS] > 0.1 * sizes[0]) * np.sqrt(len(grid))


def _check_motion(what: str, times: Array, values: Array, least: float) -> None:
    if len(times) < 2 or times[-1] - times[0] < _LEAST_SECONDS:
        raise HandfitError(f"The {what} under {_LEAST_SECONDS:g} s, which is too little to align the two clocks by.")
    if times[-1] - times[0] > 4 * 3600:
        raise HandfitError(f"The {what} over four hours. Are the times in seconds?")
    if np.ptp(np.percentile(values, [3, 97], axis=0), axis=0).max() < 3 * least:
        raise HandfitError(
            f"The {what} no motion to align the two clocks by. Open and close the fingers while recording."
        )


def _refined(signal_times: Array, signals: Array, times: Array, joints: Array) -> float:
    """The small shift at which the signals best predict the joints' quick movements."""
    is_inside = (times > signal_times[0] + _FINE_SHIFTS[-1]) & (times < signal_times[-1] - _FINE_SHIFTS[-1])
    times, joints = times[is_inside], joints[is_inside]
    shared = slice(*np.searchsorted(signal_times, [times[0] - 1, times[-1] + 1]))
    signal_times, signals = signal_times[shared], signals[shared]
    features = gaussian_filter1d(np.c_[signals, 2 * np.exp((signals - signals.max()) / 2)], 1, axis=0)
    basis = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)[2][: min(len(times) // 6, 60)]

    def quick(values: Array) -> Array:
        return values - gaussian_filter1d(values, 0.3 / np.median(np.diff(times)).clip(min=1e-3), axis=0, mode="nearest")

    def misfit(shift: float) -> float:
        inputs = quick(resampled(signal_times, features @ basis.T, times + shift))
        return float(np.abs(inputs @ np.linalg.lstsq(inputs, quick(joints))[0] - quick(joints)).mean())

    misfits = np.array([misfit(shift) for shift in _FINE_SHIFTS])
    near = np.abs(_FINE_SHIFTS - _FINE_SHIFTS[misfits.argmin()]) < 0.035
    curve, slope, _ = np.polyfit(_FINE_SHIFTS[near], misfits[near], 2)
    return float(np.clip(-slope / max(2 * curve, 1e-12), *_FINE_SHIFTS[near][[0, -1]]))


def find_offset(
    controller: Controller, body: Body, signal_times: Array, counts: Array, times: Array, joints: Array
) -> float:
    """The seconds to add to `times`, those of joints (n, 21, 3) in the controller's frame, to get the signals' times."""
    times, joints = (values[times < times[0] + LONGEST_STRETCH] for values in (times, joints))
    rises = np.nan_to_num(counts - np.fmin.reduce(counts)) * 1000 / controller.converter.counts_per_pf
    signals = np.log(rises + 20 * max(controller.converter.noise_ff, 0.5))
    gaps = distances_to(body, joints.reshape(-1, 3).T.copy(), body.shielded_blocks).reshape(len(joints), -1)
    _check_motion("signals show", signal_times, signals, _LEAST_SWING)
    _check_motion("hand in view shows", times, gaps, _LEAST_TRAVEL)
    (grid, felt), (own_grid, seen) = _changes(signal_times, signals), _changes(times, np.log(gaps.clip(min=0.006)))

    overlaps = fftconvolve(np.ones(len(felt)), np.ones(len(seen)))
    squares = sum((fftconvolve(felt, column[::-1, None], axes=0) ** 2).sum(axis=1) for column in seen.T)
    shortest, ways = min(len(felt), len(seen)), min(felt.any(axis=0).sum(), seen.any(axis=0).sum())
    agreement = squares / (np.maximum(overlaps, 0.7 * shortest) * shortest * ways)
    offsets = grid[0] - own_grid[-1] + _STEP * np.arange(len(agreement))
    coarse = offsets[agreement.argmax()]
    rival = agreement[np.abs(offsets - coarse) > _SAME_PEAK_SECONDS].max()
    if agreement.max() < _LEAST_AGREEMENT:
        raise HandfitError("The two recordings do not overlap: no stretch of the signals matches the hand in view.")
    if agreement.max() < _LEAST_LEAD * rival:
        raise HandfitError(
            "The two clocks cannot be aligned: the motion repeats itself, or the recordings do not overlap. Record "
            "several different movements, with both sensors running."
        )

    return float(coarse + _refined(signal_times, signals, times + coarse, joints.reshape(len(times), -1)))
