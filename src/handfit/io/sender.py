"""Sending smoothed frames from a thread, so that no receiver can hold up the tracker."""

import threading
from collections import Counter
from dataclasses import replace
from typing import Self

from handfit.frames import Frame
from handfit.hand.smoothing import Smoother
from handfit.io.links import open_link


class Sender:
    """A context manager. `send` returns at once; a frame that is still waiting gives way to the newer one."""

    def __init__(self, address: str, space: str = "camera", smooth: bool = True) -> None:
        self.address, self._link = address, open_link(address, space)
        self.counts: Counter[str] = Counter()
        self.last_failure = ""
        self._smoother = Smoother() if smooth else None
        self._newest: Frame | None = None
        self._is_closing = False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def send(self, frame: Frame) -> None:
        with self._change:
            self.counts["skipped"] += self._newest is not None
            self._newest = frame
            self._change.notify()

    def _carry(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._newest or self._is_closing)
                frame, self._newest = self._newest, None
            if frame is None:
                return self._link.close()
            try:
                self._link.send(
                    replace(frame, hands=self._smoother(frame.hands, frame.time_s)) if self._smoother else frame
                )
                self.counts["sent"] += 1
            except OSError as error:
                self.counts["failed"] += 1
                self.last_failure = "nothing listens there" if isinstance(error, ConnectionError) else str(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._change:
            self._is_closing = True
            self._change.notify()
        self._thread.join(timeout=1)

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {event}" for event, count in self.counts.items() if count) or "nothing sent"
        return f"{self.address}: {counts}{f' ({self.last_failure})' if self.last_failure else ''}."
