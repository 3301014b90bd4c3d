"""Storing a source as it arrives. What is stored opens, whatever stops the program."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import check_empty, writing
from handfit.core.progress import Progress, no_progress
from handfit.io.depth.folders import write_depth_folder
from handfit.io.devices.live import LiveSource
from handfit.io.storage.signals_table import write_controller, write_signals
from handfit.simulate.motion.movements import MOVEMENTS, OPEN_SECONDS, PROMPTS, SECONDS_EACH

_BACKLOG = 300  # frames that may wait while the disk is slow


class Recorder:
    """A depth camera becomes a depth folder, and a controller becomes `signals.csv` with `controller.toml`."""

    def __init__(self, source: Any, folder: Path, seconds: float | None = None, color: bool = True) -> None:
        if seconds is not None and not seconds > 0:
            raise HandfitError(f"A recording cannot last {seconds:g} seconds.")
        check_empty(folder)
        self.source, self.folder, self._seconds = source, folder, seconds or math.inf
        self.stored, self.remarks = 0, list[str]()
        if color and getattr(source, "has_color", False):
            try:
                source.use_color()
            except HandfitError as error:
                self.remarks.append(f"The colour was not stored. {error}")
        self._is_stopped = False
        if isinstance(source, LiveSource):
            source.backlog_limit = max(source.backlog_limit, _BACKLOG)

    def stop(self) -> None:
        self._is_stopped = True
        if isinstance(self.source, LiveSource):
            self.source.stop()

    def _samples(self, progress: Progress) -> Iterator[tuple[float, Array]]:
        start = None
        for time_s, sample in self.source:
            start = time_s if start is None else start
            if time_s - start >= self._seconds or (self._is_stopped and len(self.source)):
                return
            yield time_s, sample
            self.stored += 1
            progress("Recording", self.stored, len(self.source), f"{time_s - start:.0f} s")

    def run(self, progress: Progress = no_progress) -> None:
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            if hasattr(self.source, "camera"):
                write_depth_folder(self.folder, self.source.camera, self._samples(progress))
            else:
                write_controller(self.folder, self.source.controller)
                write_signals(self.folder / "signals.csv", self.source.controller.channels, self._samples(progress))


def prompt_at(seconds: float) -> str | None:
    """What the person should do so long into a paired recording. None when it is over."""
    if seconds < OPEN_SECONDS:
        return "Hold your hand open."
    number = int((seconds - OPEN_SECONDS) / SECONDS_EACH)
    return f"{number + 1} of {len(MOVEMENTS)}: {PROMPTS[MOVEMENTS[number]]}" if number < len(MOVEMENTS) else None


class PairedRecorder:
    """A camera into `depth/` and a controller beside it, each on its own clock, while the movements are prompted."""

    def __init__(
        self,
        depth: Any,
        signals: Any,
        folder: Path,
        seconds: float | None,
        prompt: Callable[[str], None],
        color: bool = True,
    ) -> None:
        seconds = OPEN_SECONDS + SECONDS_EACH * len(MOVEMENTS) if seconds is None else seconds
        self.parts = (Recorder(signals, folder, seconds), Recorder(depth, folder / "depth", seconds, color))
        self._prompt = prompt

    def stop(self) -> None:
        for part in self.parts:
            part.stop()

    def run(self, progress: Progress = no_progress) -> None:
        began = shown = None
        with ThreadPoolExecutor(2) as pool:
            running = [pool.submit(self.parts[0].run), pool.submit(self.parts[1].run, progress)]
            while len((state := wait(running, 0.05)).done) < len(running):
                if any(future.exception() for future in state.done):
                    self.stop()
                began = began or (time.monotonic() if all(part.stored for part in self.parts) else None)
                prompt = (
                    (prompt_at(time.monotonic() - began) or "Move freely.") if began else "Waiting for both sensors."
                )
                if prompt != shown:
                    self._prompt(shown := prompt)
        for future in running:
            future.result()
