"""What the digits of a hand on a controller try to do: the 2020 paper's 11 movements, and free motion."""

from collections.abc import Sequence

import numpy as np

from handfit.core.compiled import Array
from handfit.hand.pose import ANGLE_COUNT, within_limits
from handfit.hand.priors import sample_angles

OPEN_SECONDS = 1.0
_SPREAD_DEG = np.array([16.0, 2.0, -12.0, -28.0])
_THUMB_RANGE_DEG = np.array([(-32, -15, -12, -22), (18, 42, 55, 80)])


def _hand(curls: str, spread: float = 0.3, thumb: tuple[float, ...] | None = None, claw: float = 0.0) -> Array:
    """(digit, hinge) degrees. `curls` has a 0 for each straight digit and a 1 for each closed one, thumb first."""
    closed = np.array([float(curl) for curl in curls[1:]])[:, None]
    fingers = (1 - closed) * [-2 - 8 * claw, 0, 4 + 62 * claw, 3 + 35 * claw] + closed * [78, 0, 98, 62]
    fingers[:, 1] = spread * _SPREAD_DEG * (1 - 0.7 * closed[:, 0])
    return np.vstack([thumb or ((6, 16, 25, 30) if curls[0] == "1" else (-26, 6, 0, -5)), fingers])


def _alone(digit: int, mark: str, others: str) -> str:
    return others * digit + mark + others * (4 - digit)


_OPEN, _CLOSED = _hand("00000"), _hand("11111")
_CIRCLE = np.linspace(0, 2 * np.pi, 6, endpoint=False)
# Each movement is a cycle of poses, and the usual seconds from one to the next.
_CYCLES: dict[str, tuple[list[Array], float]] = {
    "open-close": ([_CLOSED, _OPEN], 0.9),
    "trumpet": ([_hand(_alone(digit, "1", "0"), claw=1.0) for digit in (1, 2, 3, 4, 3, 2)], 0.35),
    "bend": ([pose for digit in range(5) for pose in (_hand(_alone(digit, "1", "0")), _OPEN)], 0.5),
    "1234": ([_hand(f"{'1' * count:0<5}") for count in (1, 2, 3, 4, 5, 4, 3, 2, 1, 0)], 0.5),
    "spread": ([_hand("00000", 1.25, (-34, -8, -8, -12)), _hand("00000", -0.2, (-10, 8, 5, 0))], 0.8),
    "thumb-rotate": ([_hand("01111", thumb=(-14 + 17 * np.cos(t), 14 + 24 * np.sin(t), 8, 8)) for t in _CIRCLE], 0.3),
    "thumb-bend": ([_hand("01111", thumb=(-24, 14, 48, 75)), _hand("01111", thumb=(-14, 10, -10, -20))], 0.8),
    "peace": ([_hand("10011", 1.2), _CLOSED], 1.0),
    "three": ([_hand("10001", 1.0), _CLOSED], 1.0),
    "telephone": ([_hand("01110", 1.1), _CLOSED], 1.0),
    "rock-n-roll": ([_hand("10110", 0.9), _CLOSED], 1.0),
}
MOVEMENTS = tuple(_CYCLES)
PROMPTS = {
    "open-close": "Close your hand and open it again.",
    "trumpet": "Drum your fingertips on the grip.",
    "bend": "Bend and straighten each digit in turn.",
    "1234": "Close one digit after another, and then open them.",
    "spread": "Spread your fingers and bring them together.",
    "thumb-rotate": "Circle your thumb.",
    "thumb-bend": "Bend your thumb in and out.",
    "peace": "Raise the index and middle fingers, and close them.",
    "three": "Raise three fingers, and close them.",
    "telephone": "Raise the thumb and little finger, and close them.",
    "rock-n-roll": "Raise the index and little fingers, and close them.",
}
FREE, ALL = "free", "all"
UNUSUAL = "unusual"  # for training only
SECONDS_EACH = 5.0  # when all the movements are done in turn


def _free_keys(rng: np.random.Generator, count: int) -> Array:
    """Poses of a free hand, in half of which the thumb roams over the controller's top."""
    keys = np.degrees(sample_angles(rng, count)).reshape(count, 5, 4)
    roams = rng.random(count) < 0.5
    keys[roams, 0] = rng.uniform(_THUMB_RANGE_DEG[0], _THUMB_RANGE_DEG[1], (count, 4))[roams]
    return keys


def _unusual(rng: np.random.Generator, keys: Array) -> Array:
    """Free poses with one person's quirks: a smaller range about one pose, and joints that move independently."""
    ranges = rng.uniform(0.4, 1.1) * rng.uniform(0.7, 1.1, (5, 1))
    center = (keys[0] + keys.mean(axis=0)) / 2
    sds = np.array([(8, 10, 12, 18), *[(8, 6, 10, 8)] * 4])
    return np.asarray(center + ranges * (keys - center) + rng.normal(0, sds) + rng.normal(0, 0.8 * sds, keys.shape))


def _personal(rng: np.random.Generator, style: np.random.Generator, keys: Array) -> Array:
    """Everyone performs a pose in a way of their own, with some pull between neighbours, and never twice alike."""
    reach = style.normal(1, 0.07, (5, 4))
    habit = style.normal(0, [5, 2, 4, 4], (5, 4))
    coupling = style.uniform(0, 0.2)
    keys = _OPEN + reach * (keys - _OPEN) + habit + rng.normal(0, [3.5, 1.5, 3.5, 3.5], keys.shape)
    flexions = keys[:, 1:, ::2]
    flexions += coupling * (flexions[:, [1, 2, 3, 2]] + flexions[:, [1, 0, 1, 2]] - 2 * flexions) / 2
    return keys


def _eased(key_times: Array, keys: Array, times: Array) -> Array:
    """Each digit's angles at its own `times` (time, digit), starting and stopping smoothly at every key."""
    index, fraction = np.divmod(np.interp(times, key_times, np.arange(len(keys))).clip(max=len(keys) - 1.001), 1)
    before, after = (keys[index.astype(int) + step, np.arange(5)] for step in (0, 1))
    return np.asarray(before + (fraction**2 * (3 - 2 * fraction))[..., None] * (after - before))


def _all_in_turn(rng: np.random.Generator, seconds: float) -> tuple[Array, Array]:
    """Poses, and the seconds between them. A take that is too short for every movement has briefer ones."""
    each = min(max((seconds - OPEN_SECONDS) / len(MOVEMENTS), 1.5), SECONDS_EACH)
    poses, spans = [_OPEN], []
    for cycle, pace in [*_CYCLES.values()] * (int(seconds / each / len(MOVEMENTS)) + 1):
        fractions = rng.uniform(0.6, 1.4, max(round(each / pace), 2))
        poses += (cycle * len(fractions))[: len(fractions)]
        spans += [*(each * fractions / fractions.sum())]
    return np.array(poses), np.array(spans)


def perform(
    rng: np.random.Generator, style: np.random.Generator, movement: str, times: Array, starts_open: bool = True
) -> Array:
    """(time, 20) angles. `style` draws the person's habits, so seed it alike for all of one person's takes."""
    cycle, pace = _CYCLES.get(movement, ([], 0.7))
    spans = pace * rng.uniform(0.75, 1.3) * rng.uniform(0.6, 1.4, int(times[-1] / (0.45 * pace)) + 3)
    script = np.array([_OPEN, *cycle * (len(spans) // max(len(cycle), 1) + 1)])[: len(spans) + 1]
    if movement == ALL:
        script, spans = _all_in_turn(rng, times[-1])
    keys = _personal(rng, style, script)
    if movement in (FREE, UNUSUAL):
        free = _free_keys(rng, len(spans))
        keys = np.concatenate([keys, free if movement == FREE else _unusual(rng, free)])
    lags = rng.uniform(0, 0.12, 5)
    start = OPEN_SECONDS if starts_open else -spans[0] - rng.uniform(0.12, spans[1] + 0.12)
    degrees = _eased(start + np.r_[0, np.cumsum(spans)], keys, times[:, None] - lags)
    for finger in (2, 3, 4):  # neighbours do not cross
        degrees[:, finger, 1] = np.minimum(degrees[:, finger, 1], degrees[:, finger - 1, 1] + 3)
    return within_limits(np.radians(degrees).reshape(-1, ANGLE_COUNT))


def curled(curls: Sequence[float], spread: float) -> Array:
    """(20,) angles with each digit a fraction of the way from open to closed."""
    opened = _hand("00000", 1.25 * spread)
    return within_limits(np.radians(opened + np.array(curls)[:, None] * (_CLOSED - opened)).ravel())


def after_opening(times: Array, given_times: Array, given_angles: Array) -> Array:
    """(time, 20): an open hand, then motion from a table, played back and forth for as long as it takes."""
    span = given_times[-1] - given_times[0]
    elapsed = (times - OPEN_SECONDS).clip(min=0)
    played = given_times[0] + span - np.abs(elapsed % max(2 * span, 1e-9) - span)
    angles = np.array([np.interp(played, given_times, column) for column in given_angles.T]).T
    opened = np.radians(_OPEN).ravel()
    return within_limits(opened + (elapsed / 0.3).clip(max=1)[:, None] * (angles - opened))
