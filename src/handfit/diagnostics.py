"""What is installed and plugged in, and how well each link works."""

import platform
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from handfit.core.errors import EXTRAS, HandfitError, require
from handfit.core.progress import no_progress
from handfit.hand.state import Frame
from handfit.io.devices.live import LiveSource
from handfit.io.streaming.sender import Sender
from handfit.pipeline.run import Run
from handfit.tracking.color.networks import CHECKSUMS, cache_folder, cached_weights


class Finding(NamedTuple):
    subject: str
    text: str
    is_fault: bool = False


def _serial_ports() -> str:
    require("devices", "serial")
    from serial.tools.list_ports import comports

    return ", ".join(f"{port.device} ({port.description})" for port in comports())


def _cameras() -> str:
    require("devices", "pyrealsense2")
    from handfit.io.devices.realsense import connected_cameras

    return ", ".join(connected_cameras())


def _color_networks() -> str:
    for name in CHECKSUMS:
        cached_weights(name)
    return f"in {cache_folder()}"


def _gpus() -> str:
    from numba import cuda

    return f"{len(cuda.gpus)} usable" if cuda.is_available() else ""


def survey() -> Iterator[Finding]:
    yield Finding("handfit", f"{version('handfit')} on Python {platform.python_version()}, {platform.platform()}")
    for extra, modules in EXTRAS.items():
        try:
            require(extra, *modules)
            yield Finding(f"extra {extra}", "installed")
        except HandfitError as error:
            yield Finding(f"extra {extra}", str(error))
    finders = {
        "colour networks": _color_networks,
        "serial ports": _serial_ports,
        "RealSense": _cameras,
        "CUDA GPU": _gpus,
    }
    for subject, find in finders.items():
        try:
            yield Finding(subject, find() or "none found")
        except (HandfitError, RuntimeError) as error:
            yield Finding(subject, f"unknown: {error}")


def _rate(times: Sequence[float]) -> str:
    if len(times) < 2 or times[-1] == times[0]:
        return f"{len(times)} frames"
    rate, gap = (len(times) - 1) / (times[-1] - times[0]), 1000 * np.diff(times).max()
    return f"{len(times)} frames at {rate:.1f} Hz, longest gap {gap:.0f} ms"


def check_links(run: Run | None, addresses: Sequence[str], seconds: float) -> Iterator[Finding]:
    """Run for a while. Without a source, empty frames show whether anything listens."""
    with ExitStack() as stack:
        senders = [stack.enter_context(Sender(address, run.space if run else "camera")) for address in addresses]
        for frame in range(0 if run else 5):
            for sender in senders:
                sender.send(Frame(frame, frame / 50, ()))
            time.sleep(0.02)
        if run is not None:
            yield from _check_source(run, senders, seconds)
    for sender in senders:
        yield Finding("receiver", str(sender), bool(sender.counts["failed"]))


def _check_source(run: Run, senders: Sequence[Sender], seconds: float) -> Iterator[Finding]:
    run.pipeline.prepare(no_progress)  # so that compiling does not use up the time
    alarm, times = threading.Timer(seconds, run.stop), []
    alarm.start()
    try:
        for frame in run:
            times.append(frame.time_s)
            for sender in senders:
                sender.send(frame)
    finally:
        alarm.cancel()
    source = run.pipeline.source
    yield Finding("source", _rate(times), not times)
    if isinstance(source, LiveSource):
        yield Finding("link", str(source), bool(source.status))
    if times:
        yield Finding("tracker", f"{1000 * run.tracking_seconds / len(times):.2f} ms a frame")
        yield Finding("hand", " ".join([run.summary.outcome(), *run.summary.remarks()]))
