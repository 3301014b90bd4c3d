"""From raw counts to the default network's input, with each electrode's health. Training and tracking share it.

Steps, hum and warming move all electrodes together. That common mode is measured as a weighted mean of the electrodes
that a hand affects least, and taken off. A hand does affect them a little, so the network also gets the signals with
the common mode left in, and learns when to trust those.

An electrode's baseline is its lowest steady reading so far, so the user need not start with an open hand. While the
hand moves it rises slowly, to follow drift. While the hand is still, any slow change is taken for drift.

Changes that are within the noise are averaged over a few samples, and larger ones pass at once.
"""

import math
from collections.abc import Sequence

import numpy as np

from handfit.core.compiled import Array, helper, kernel
from handfit.geometry.vectors import clamped
from handfit.tracking.capacitive.layout import Controller

HEALTHY, DEAD, SATURATED = 0, 1, 2
MOST_PLANES = 4  # features for each electrode. A model without reference weights takes the first three

# The rows of the state. A baseline is followed by the peaks of this block of time and of the one before.
_IDLE, _WEIGHT, _LAST, _STREAK, _HEALTH, _SIGNAL, _RECENT, _HELD, _DRIFT, _NOISY, _CHANGE, _SMOOTH = range(12)
_BASELINE, _RAW_BASELINE, _SCALARS = 12, 15, 18
# The entries of the last row.
_FACTOR, _POWER, _LOWEST, _HIGHEST, _NOISE, _PATIENCE, _BLOCK_AGE, _IS_SETTLED, _STILL_FOR, _COMMON, _COMMON_DRIFT = (
    range(11)
)
_BASELINE_RISE = 0.2  # fF a second
_BLOCK_SECONDS = 0.05  # a dip that is shorter than one or two of these is a glitch
_RECENT_SECONDS = 0.5
_MOTION_FF, _MOTION_FRACTION = 60.0, 0.25  # by which some signal differs from its recent mean when the hand moves
_STILL_SECONDS = 4.0  # after which a slow change is put down to drift
_FASTEST_DRIFT, _DRIFT_STEP = 0.5, 3.0  # fF a second, and the fF by which a signal that outruns this has moved
_SMOOTHING_SECONDS, _SMOOTHED_SDS = 0.06, 4.0  # a change of fewer SDs of the noise is averaged for so long
_NOISE_SECONDS = 0.15  # in which the estimate of the noise grows or shrinks by a factor of e, at most
_MEDIAN_CURVATURE = 0.674 * math.sqrt(6)  # of white noise's absolute second differences, in SDs
_LEAST_NOISE, _HARMLESS_NOISE = 0.1, 2.0  # fF; under the second, averaging would only add a delay
_STUCK_SAMPLES = 20
_WRONG_POLARITY = 1.5  # the ratio of the weakest signals' contrast to the strongest ones'


@kernel
def read_sample(state: Array, counts: Array) -> None:
    """Update each signal and its health. One that holds a value while noise moves the others is dead too."""
    own, changed = state[_SCALARS], 0
    for e in range(len(counts)):
        changed += counts[e] != state[_LAST, e]
    for e in range(len(counts)):
        state[_STREAK, e] = state[_STREAK, e] + (changed > 0.7 * len(counts)) if counts[e] == state[_LAST, e] else 0
        is_dead = not counts[e] > own[_LOWEST] or state[_STREAK, e] >= _STUCK_SAMPLES
        at_top = SATURATED if own[_FACTOR] * own[_POWER] > 0 else DEAD
        state[_HEALTH, e] = at_top if counts[e] >= own[_HIGHEST] else DEAD if is_dead else HEALTHY
        signal = own[_FACTOR] * (counts[e] if own[_POWER] == 1 else counts[e] ** own[_POWER]) - state[_IDLE, e]
        state[_SIGNAL, e], state[_LAST, e] = signal if state[_HEALTH, e] == HEALTHY else np.nan, counts[e]


@helper
def _squashed(value: float) -> float:
    """Linear near zero and logarithmic far from it: a lifted finger gives a hundredth of a touch."""
    return math.copysign(math.log(np.float32(1.0 + abs(value))), value)


@helper
def _common_mode(state: Array, count: int) -> float:
    """An electrode that fails is taken to stay as it was, so that the result does not jump."""
    total = weight = 0.0
    for e in range(count):
        if state[_HEALTH, e] == HEALTHY:
            total, weight = total + state[_WEIGHT, e] * state[_SIGNAL, e], weight + state[_WEIGHT, e]
        elif not math.isnan(state[_RECENT, e]):
            total += state[_WEIGHT, e] * state[_RECENT, e]
    return total / weight if weight > 0.0 else 0.0


@helper
def _baseline(state: Array, row: int, e: int, signal: float, rise: float) -> float:
    state[row + 1, e] = max(state[row + 1, e], signal)
    baseline: float = min(state[row, e] + rise, max(state[row + 1, e], state[row + 2, e]))
    if state[_SCALARS, _IS_SETTLED]:
        state[row, e] = baseline
    return baseline


@helper
def _advance_blocks(state: Array, count: int, elapsed: float) -> None:
    own = state[_SCALARS]
    own[_BLOCK_AGE] += elapsed
    if own[_BLOCK_AGE] < _BLOCK_SECONDS:
        return
    for row in (_BASELINE, _RAW_BASELINE):
        for e in range(count):
            peak = state[row + 1, e]
            if not own[_IS_SETTLED] and peak > -np.inf:
                state[row, e] = min(state[row, e], peak)
            state[row + 1, e], state[row + 2, e] = -np.inf, peak if elapsed < 2 * _BLOCK_SECONDS else -np.inf
    own[_BLOCK_AGE], own[_IS_SETTLED] = 0.0, 1.0


@helper
def _denoised(state: Array, e: int, signal: float, elapsed: float, count: int) -> float:
    """Motion is smooth and noise is not, so the second differences of all electrodes measure the noise."""
    own, change = state[_SCALARS], signal - state[_NOISY, e]
    if math.isnan(state[_RECENT, e]) or elapsed >= _SMOOTHING_SECONDS:
        state[_SMOOTH, e], change = signal, np.nan
    elif not math.isnan(state[_CHANGE, e]):
        sign = 1.0 if abs(change - state[_CHANGE, e]) > _MEDIAN_CURVATURE * own[_NOISE] else -1.0
        own[_NOISE] = max(own[_NOISE] * (1 + sign * elapsed / (_NOISE_SECONDS * count)), _LEAST_NOISE)
    step = signal - state[_SMOOTH, e]
    lag = max(1 - elapsed / _SMOOTHING_SECONDS, 0.0) / (1 + (step / (_SMOOTHED_SDS * own[_NOISE])) ** 2)
    smooth: float = signal - step * lag / (1 + (_HARMLESS_NOISE / own[_NOISE]) ** 4)
    state[_NOISY, e], state[_CHANGE, e], state[_SMOOTH, e] = signal, change, smooth
    return smooth


@helper
def _follow_drift(state: Array, e: int, elapsed: float) -> None:
    """Keep a still hand's signal where it was."""
    own, change = state[_SCALARS], state[_RECENT, e] - state[_HELD, e]
    if own[_STILL_FOR] > own[_PATIENCE] and abs(change) < _DRIFT_STEP + own[_NOISE] + 0.01 * abs(state[_HELD, e]):
        state[_DRIFT, e] += clamped(change, -_FASTEST_DRIFT, _FASTEST_DRIFT) * min(elapsed, _RECENT_SECONDS)
    else:
        state[_HELD, e] = state[_RECENT, e]


@kernel
def condition(state: Array, elapsed: float, features: Array) -> bool:
    """Fill in `features` (plane, electrode) for the sample that was read last. Returns whether the hand moves."""
    planes, count = features.shape
    _advance_blocks(state, count, elapsed)
    own, common, is_moving = state[_SCALARS], _common_mode(state, count), False
    own[_COMMON_DRIFT] += (common - own[_COMMON]) * (own[_STILL_FOR] > own[_PATIENCE])
    own[_COMMON] = common
    rise, fraction = _BASELINE_RISE * elapsed * (own[_STILL_FOR] == 0), min(elapsed / _RECENT_SECONDS, 1.0)
    for e in range(count):
        if state[_HEALTH, e] != HEALTHY:
            for plane in range(planes):
                features[plane, e] = 0.0 if plane == 2 else -2.5 if state[_HEALTH, e] == DEAD else 3.0
            continue
        signal = _denoised(state, e, state[_SIGNAL, e] - common, elapsed, count) - state[_DRIFT, e]
        raw = signal + common - own[_COMMON_DRIFT]
        recent = signal if math.isnan(state[_RECENT, e]) else state[_RECENT, e]
        is_moving |= abs(signal - recent) > _MOTION_FF + _MOTION_FRACTION * abs(recent)
        state[_RECENT, e] = recent + fraction * (signal - recent)
        baseline = _baseline(state, _BASELINE, e, signal, rise)
        _follow_drift(state, e, elapsed)
        features[0, e] = _squashed((signal - baseline) / 4) / 2 - 1
        features[1, e] = _squashed(signal / 30) / 1.2 - 1
        features[2, e] = _squashed(baseline / 20) / 1.2 - 0.5
        if planes == MOST_PLANES:
            features[3, e] = _squashed((raw - _baseline(state, _RAW_BASELINE, e, raw, rise)) / 4) / 2 - 1
    own[_STILL_FOR] = 0.0 if is_moving else own[_STILL_FOR] + elapsed + 1e-9
    return is_moving


@kernel
def contrast(state: Array, count: int) -> float:
    """The fF by which the strongest signals stand out, whatever the common level. A hand never covers all alike.

    It is negative if, instead, a few lie far below the others, and not because they alone are untouched.
    """
    ordered, size = np.empty(count), 0
    for e in range(count):
        if state[_HEALTH, e] == HEALTHY:
            at, size = size, size + 1
            while at and ordered[at - 1] > state[_SIGNAL, e]:
                ordered[at], at = ordered[at - 1], at - 1
            ordered[at] = state[_SIGNAL, e]
    if size < 2:
        return 0.0
    first, last = min(size // 6, 1), min(size // 3 + 1, 4)  # the most extreme may be a fault that is not yet flagged
    top, bottom = ordered[size - last : size - first].mean(), ordered[first:last].mean()
    usual = (size - 1) // 3
    above, below = top - ordered[usual], ordered[size - 1 - usual] - bottom
    return float(
        -below if below > _WRONG_POLARITY * above and top < 4 * abs(bottom) else max(above, (top - bottom) / 2)
    )


@kernel
def _condition_all(state: Array, times: Array, counts: Array, planes: int) -> Array:
    features = np.empty((len(times), planes, counts.shape[1]), np.float32)
    for sample in range(len(times)):
        read_sample(state, counts[sample])
        condition(state, times[sample] - times[max(sample - 1, 0)], features[sample])
    return features.reshape(len(times), -1)


def _rewind(state: Array) -> None:
    state[_DRIFT] = state[_SCALARS, _BLOCK_AGE] = state[_SCALARS, _STILL_FOR:] = 0.0


def planes_for(reference: Sequence[float] | None) -> int:
    return MOST_PLANES - (reference is None)


class Conditioner:
    """`reference` has each electrode's weight in the common mode. Without it, none is taken off."""

    def __init__(self, controller: Controller, reference: Sequence[float] | None = None) -> None:
        converter, self._count, self.planes = controller.converter, len(controller.electrodes), planes_for(reference)
        factor, power = converter.curve
        self.state = np.zeros((_SCALARS + 1, max(self._count, _COMMON_DRIFT + 1)))
        self.state[_IDLE, : self._count] = factor * controller.idle_counts**power
        self.state[_WEIGHT, : self._count] = reference or 0.0
        # Zero is a true reading of a converter that subtracts its own idle level.
        lowest = -np.inf if 0 <= 1000 * controller.idle_counts.min() / converter.counts_per_pf <= 100 else 0.0
        self.state[_SCALARS, :_BLOCK_AGE] = (
            factor,
            power,
            lowest,
            converter.top_count,
            max(converter.noise_ff, _LEAST_NOISE),
            _STILL_SECONDS,
        )
        self.state[_LAST] = np.nan
        self.reset_baseline()

    @property
    def health(self) -> Array:
        return np.asarray(self.state[_HEALTH, : self._count])

    def level(self, counts: Array) -> float:
        """Read one sample. Returns the contrast in fF that tells a hand from none."""
        read_sample(self.state, counts)
        return contrast(self.state, self._count)

    def reset_baseline(self) -> None:
        self.state[_BASELINE:_SCALARS], self.state[_RECENT] = -np.inf, np.nan
        self.state[_BASELINE:_SCALARS:3], self.state[_SCALARS, _BLOCK_AGE:] = np.inf, 0.0
        self.rewind()

    def rewind(self) -> None:
        """The same grip is about to be read again from its start."""
        _rewind(self.state)

    def recording(self, times: Array, counts: Array, earlier: Array | None = None) -> Array:
        """A whole recording's features. The baseline starts where a pass over the counts `earlier` leaves it."""
        state, times = self.state.copy(), np.ascontiguousarray(times)
        state[_SCALARS, _PATIENCE] = np.inf  # a training example is too brief, and too sparse, to follow drift in
        for each in (earlier, counts):
            if each is not None:
                _rewind(state)
                state[_LAST] = np.nan
                features = _condition_all(state, times, np.ascontiguousarray(each, float), self.planes)
        return features
