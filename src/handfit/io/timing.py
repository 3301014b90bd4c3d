"""One sound time axis from any source's stamps: in seconds, always rising, and without the jumps of a faulty clock."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from handfit.core.errors import HandfitError

_LONGEST_PAUSE = 1e6  # seconds; a longer step is a change of clock, such as from uptime to the date
_MOST_LEAD = 1.0  # seconds by which a stamp may gain on the time of receipt
_PAST = 32  # samples from which the usual interval is taken
_UNITS = {1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}
_UNIT_TOLERANCE = 3.3  # the factor by which the stamps' rate may differ from the stated one, and still show their unit
_SLOWEST = 2.0  # seconds between frames, past which the unit is in doubt


class Stamped(NamedTuple):
    stamp: float  # by the source's own clock
    sample: Any  # an array, or depth with its colour
    received: float = math.nan  # by a second clock, such as a bag recorder's


def _usual_step(times: Sequence[float]) -> float:
    """NaN if the times do not show one. Samples that come in bursts share a stamp, so then it is the mean."""
    steps = np.diff(times)
    rising = np.flatnonzero((steps > 0) & (steps < _LONGEST_PAUSE))
    if len(rising) > 0.75 * len(steps):
        return float(np.median(steps[rising]))
    return float(np.median(steps[rising[1:]] / np.diff(rising))) if len(rising) > 1 else math.nan


class TimeAxis:
    """Sound stamps pass unchanged. The others are replaced from their neighbours, the time of receipt or the rate.

    Args:
        rate_hz: The rate that the source states, if any.
        is_forced: Space the samples evenly at that rate, whatever their stamps.
        window: Samples that are looked at together. With 1, as a live source needs, none is held back.
    """

    def __init__(self, rate_hz: float | None, is_forced: bool = False, window: int = 1) -> None:
        self._period, self._is_forced, self._window = 1 / rate_hz if rate_hz else math.nan, is_forced, window
        self._unit_remark, self._repairs = "", 0

    @property
    def remarks(self) -> list[str]:
        repairs = (
            f"{self._repairs} time stamps were unset, repeated, out of order or on another clock, and were repaired."
        )
        return [*filter(None, [self._unit_remark]), *[repairs][: self._repairs]]

    def _unit(self, first: Sequence[Stamped]) -> float:
        step = float(np.median(np.diff([each.stamp for each in first]))) if len(first) > 1 else 0.0
        for unit, name in _UNITS.items():
            if step >= 1 and 1 / _UNIT_TOLERANCE < unit * step / self._period < _UNIT_TOLERANCE:
                self._unit_remark = f"The times are {step:g} apart, so they were read as {name}."
                return unit
        if step >= _SLOWEST:
            self._unit_remark = f"The times are {step:g} s apart. If they are milliseconds, divide them by 1000."
        return 1.0

    def __call__(self, samples: Iterable[Stamped]) -> Iterator[tuple[float, Any]]:
        if self._is_forced:
            yield from ((index * self._period, each.sample) for index, each in enumerate(samples))
            return
        samples = iter(samples)
        first = list(islice(samples, self._window))
        unit = self._unit(first)
        ahead = deque(each._replace(stamp=unit * each.stamp) for each in first)
        repair = _Repair(self._period, is_live=self._window == 1)
        while ahead:
            yield repair.time_of(ahead), ahead.popleft().sample
            self._repairs = max(self._repairs, repair.count)
            if (each := next(samples, None)) is not None:
                ahead.append(each if unit == 1 else each._replace(stamp=unit * each.stamp))


class _Repair:
    """The state of one pass over a source."""

    def __init__(self, stated_period: float, is_live: bool) -> None:
        self._stated_period, self._is_live = stated_period, is_live
        self._stamps, self._receipts = deque[float](maxlen=_PAST), deque[float](maxlen=_PAST)
        self._last, self._offset = math.nan, 0.0
        self._lead = -math.inf  # the most by which the axis has been ahead of the times of receipt
        self._stamp_step = math.nan  # the usual one, as the stamps last showed it
        self.count = 0

    def time_of(self, ahead: deque[Stamped]) -> float:
        """The time of the first of `ahead`."""
        if not self._stamps:
            self._start(ahead)
        stamp, _, received = ahead[0]
        time_s = stamp + self._offset
        if not math.isnan(self._last) and not self._is_sound(time_s, ahead):
            time_s, self.count = self._replacement(ahead), self.count + 1
        self._stamps.append(stamp)
        self._receipts.append(received)
        self._last, self._lead = time_s, max(self._lead, time_s - received)
        return time_s

    def _start(self, ahead: deque[Stamped]) -> None:
        """If the first few stamps are on another clock than the rest, keep that of the rest."""
        jumps = np.flatnonzero(np.abs(np.diff([each.stamp for each in ahead])) >= _LONGEST_PAUSE) + 1
        if len(jumps) and jumps[-1] < len(ahead) / 2:
            self._last = ahead[jumps[-1]].stamp - (jumps[-1] + 1) * self._period(ahead)

    def _steps(self, ahead: deque[Stamped]) -> tuple[float, float]:
        """The usual step of the stamps, and of the times of receipt."""
        stamps, _, receipts = zip(*ahead, strict=True)
        if (step := _usual_step([*self._stamps, *stamps])) > 0:
            self._stamp_step = step
        return self._stamp_step, _usual_step([*self._receipts, *receipts])

    def _period(self, ahead: deque[Stamped]) -> float:
        for period in (*self._steps(ahead), self._stated_period):
            if period > 0:
                return period
        raise HandfitError("The source's times never advance, and its rate is unknown. Give `fps=`.")

    def _has_receipts(self, ahead: deque[Stamped]) -> bool:
        """A bag that was converted from another format was received at the converter's pace, which says nothing."""
        stamped, received = self._steps(ahead)
        return received > 0 and (self._is_live or not (received < stamped / 2 or received > 2 * stamped))

    def _is_sound(self, time_s: float, ahead: deque[Stamped]) -> bool:
        if not 0 < time_s - self._last < _LONGEST_PAUSE:
            return False
        if len(ahead) > 2 and self._last < ahead[1].stamp + self._offset <= ahead[2].stamp + self._offset < time_s:
            return False  # it alone is ahead
        return not (time_s - ahead[0].received - self._lead > _MOST_LEAD and self._stamps and self._has_receipts(ahead))

    def _replacement(self, ahead: deque[Stamped]) -> float:
        period, (stamp, _, received) = self._period(ahead), ahead[0]
        for count, later in enumerate(islice(ahead, 1, None), 2):
            step = (later.stamp + self._offset - self._last) / count
            if 0.6 * period < step < 1.5 * period:  # the clock comes back into line
                return self._last + step
        step = received - self._receipts[-1] if self._receipts and self._has_receipts(ahead) else period
        time_s = self._last + (step if 0 < step < _LONGEST_PAUSE else period)
        if not self._stamps or stamp != self._stamps[-1]:  # a clock that stands still may go on from the right time
            self._offset = time_s - stamp
        return time_s
