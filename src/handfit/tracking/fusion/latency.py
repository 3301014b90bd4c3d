"""How late a live camera's frames arrive, from the finger motion that the controller sensed before them."""

from collections import deque

import numpy as np

from handfit.core.compiled import Array
from handfit.tracking.fusion.views import View

_STEP = 0.01
LATENCY_RANGE = -0.1, 0.4  # below zero, the controller's link is the slower one
_LATENCIES = np.arange(LATENCY_RANGE[0] - _STEP, LATENCY_RANGE[1] + 1.5 * _STEP, _STEP)
_SPAN = 0.15  # seconds over which the two sensors' changes are compared, so that their biases drop out
_HISTORY_SECONDS = 1.0
_LOSS_SCALE = 0.004  # metres by which the two changes of a joint differ at the right latency
_MEMORY = 4000.0  # of evidence, after which older evidence fades. A still hand adds none, and so erases none
_LEAST_EVIDENCE = 25.0


class JointHistory:
    """The joints (63,) that the controller alone gave in the last second."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        self._joints: deque[Array] = deque()

    def add(self, time_s: float, joints: Array) -> None:
        if self._times and time_s - self._times[-1] < _STEP / 2:
            return
        self._times.append(time_s)
        self._joints.append(joints.copy())
        while self._times[0] < time_s - _HISTORY_SECONDS:
            self._times.popleft()
            self._joints.popleft()

    @property
    def end(self) -> float:
        return self._times[-1] if self._times else -np.inf

    def covers(self, time_s: float) -> bool:
        return self._times[0] <= time_s

    def at(self, times: Array | float) -> Array:
        """(..., 21, 3), interpolated."""
        joints = np.reshape(self._joints, (len(self._times), -1, 3))
        index, fraction = np.divmod(np.interp(times, self._times, np.arange(len(joints))), 1)
        before, after = joints[index.astype(int)], joints[np.minimum(index + 1, len(joints) - 1).astype(int)]
        return np.asarray(before + fraction[..., None, None] * (after - before))


class LatencyEstimator:
    """`seconds` is None until the fingers have moved enough to tell."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        self._costs, self._used_until = np.zeros(len(_LATENCIES)), -np.inf

    def update(self, views: list[View], history: JointHistory, time_s: float) -> None:
        """Take in the newest view that the samples up to `time_s` cover at every latency."""
        last = next((view for view in reversed(views) if view.time_s - _LATENCIES[0] <= time_s), None)
        if last is None or last.time_s <= self._used_until:
            return
        self._used_until = last.time_s
        first = next((view for view in reversed(views) if view.time_s <= last.time_s - _SPAN), None)
        if first is None or not history.covers(first.time_s - _LATENCIES[-1]):
            return
        sensed = history.at(np.array([[first.time_s], [last.time_s]]) - _LATENCIES)
        misses = (sensed[1] - sensed[0] - (last.hand.joints - first.hand.joints))[:, first.hand.seen & last.hand.seen]
        costs = np.log1p((misses**2).sum(axis=2) / _LOSS_SCALE**2).sum(axis=1)
        self._costs += costs - costs.min()
        self._costs -= self._costs.min()
        evidence, best = self._costs.mean(), int(self._costs.argmin())
        self._costs *= _MEMORY / max(evidence, _MEMORY)
        if evidence > _LEAST_EVIDENCE and 0 < best < len(_LATENCIES) - 1:
            before, _, after = self._costs[best - 1 : best + 2]
            self.seconds = float(_LATENCIES[best] + _STEP * (before - after) / (2 * (before + after) + 1e-9))
