"""The one frame rate that BVH, C3D and TRC files have."""

import numpy as np

from handfit.core.compiled import Array

LONGEST_PAUSE = 600.0  # seconds; a longer one is shortened to this
_BURST = 12  # frames over which the interval is averaged


def even_times(times: Array) -> tuple[Array, Array, float]:
    """`times` from zero and with long pauses shortened, even times over the same span, and their period."""
    times = np.r_[0, np.diff(times).clip(max=LONGEST_PAUSE).cumsum()]
    if not times[-1] > 0:
        return (times := np.arange(len(times)) / 30), times, 1 / 30
    steps, span = np.diff(times), min(_BURST, max(len(times) // 4, 1))
    usual, mean = np.median(steps), np.median(times[span:] - times[:-span]) / span
    period = usual if usual > mean / 2.5 and (steps < usual / 2).mean() < 0.1 else mean or times[-1] / len(steps)
    count = max(round(times[-1] / period), 1)
    return times, np.linspace(0, times[-1], count + 1), float(times[-1] / count)
