"""Which frame a page shows. It knows nothing of browsers, and any thread may call it."""

import threading
from array import array
from bisect import bisect_right


class Playback:
    """Frames are numbered by their order of arrival. A live one shows the newest of the last `limit`.

    A recording plays by its own times, and starts again at its end once it `is_finished`.
    """

    LONGEST_PAUSE = 1.0  # seconds between two frames that are waited out

    def __init__(self, is_live: bool, limit: int | None = None) -> None:
        self.is_live, self._limit = is_live, limit
        self.is_playing, self.is_finished = True, False
        self.cursor = self.end = 0
        self._times, self._last_time, self._clock = array("d"), 0.0, 0.0  # without the long pauses
        self._lock = threading.Lock()

    @property
    def start(self) -> int:
        return 0 if self._limit is None else max(self.end - self._limit, 0)

    def arrive(self, time_s: float) -> None:
        with self._lock:
            if not self.is_live:
                step = min(max(time_s - self._last_time, 1e-6), self.LONGEST_PAUSE)
                self._times.append(self._times[-1] + step if self._times else 0.0)
            self._last_time, self.end = time_s, self.end + 1
            self.cursor = max(self.cursor, self.start)

    def seek(self, number: int) -> None:
        """Pause there, or at the nearest frame that is kept."""
        with self._lock:
            self.is_playing, self.cursor = False, max(min(number, self.end - 1), self.start)
            self._clock = self._times[self.cursor] if self._times else 0.0

    def tick(self, seconds: float) -> None:
        with self._lock:
            if not (self.is_playing and self.end):
                return
            if self.is_live:
                self.cursor = self.end - 1
            elif self.is_finished and self.cursor == self.end - 1:
                self.cursor, self._clock = 0, 0.0
            else:
                self._clock = min(self._clock + seconds, self._times[-1])
                self.cursor = bisect_right(self._times, self._clock) - 1
