"""Sending frames to a receiver from a thread, so that no receiver can hold up the tracker."""

import platform
import socket
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol, Self

from handfit.core.errors import HandfitError, require
from handfit.core.validation import checked
from handfit.hand.pose import SIDES, Side
from handfit.hand.state import Frame, Space
from handfit.io.devices.addresses import Address
from handfit.io.streaming import opengloves
from handfit.io.streaming.openxr_json import json_packets
from handfit.tracking.smoothing import Smoother

_WRITE_SECONDS = 0.25


class Link(Protocol):
    def send(self, frame: Frame) -> None:
        """It may block, and raises OSError if the receiver is not there."""

    def close(self) -> None: ...


class _Datagrams:
    def __init__(
        self,
        address: Address,
        usual_port: int | None,
        space: str,
        encode: Callable[[Frame, str, float], Iterable[bytes]],
    ) -> None:
        self._space, self._encode = space, encode
        self._start: float | None = None
        try:
            self._socket = address.udp_socket(socket.socket.connect, usual_port)
        except (OSError, ValueError) as error:
            raise HandfitError(
                f"Cannot send to {address.text} ({error}). Write {address.scheme}://HOST:PORT."
            ) from error

    def send(self, frame: Frame) -> None:
        self._start = frame.time_s if self._start is None else self._start
        for packet in self._encode(frame, self._space, frame.time_s - self._start):
            self._socket.send(packet)

    def close(self) -> None:
        self._socket.close()


class _Gloves:
    """A stream that breaks is opened again at the next frame."""

    def __init__(self, address: Address, holds: bool) -> None:
        address.allow(["hand", "invert_splay", "max", "baud"])
        self._address, self._is_pipe = address, address.place.lower() == "pipe"
        sign = 1 - 2 * address.number("invert_splay", 0, 0, 1)
        self._gloves = {side: opengloves.Glove(sign, holds) for side in SIDES}
        self._top = address.number("max", 4095, 1, 65535)
        self._side = address.options.get("hand")
        if self._side not in (None, *SIDES):
            raise HandfitError(f"In {address.text}, hand is left or right.")
        self._streams: dict[Side | None, BinaryIO] = {}
        if not self._is_pipe:
            self._stream(None)
        elif platform.system() != "Windows":
            raise HandfitError("OpenGloves' named pipe exists only on Windows. Use opengloves:PORT with a serial port.")

    def _stream(self, side: Side | None) -> BinaryIO:
        if side not in self._streams:
            if side is not None:
                self._streams[side] = Path(opengloves.PIPE.format(side=side)).open("wb", buffering=0)  # noqa: SIM115
            else:
                require("devices", "serial")
                from handfit.io.devices.serial_port import open_port

                self._streams[side] = open_port(self._address, _WRITE_SECONDS)  # type: ignore[assignment]
        return self._streams[side]

    def send(self, frame: Frame) -> None:
        for hand in frame.hands:
            if not self._is_pipe:  # a port carries one hand: the first to appear, unless one is named
                self._side = self._side or hand.side
            if self._side not in (None, hand.side):
                continue
            key = hand.side if self._is_pipe else None
            try:
                stream = self._stream(key)
                encode = opengloves.pipe_message if key else partial(opengloves.alpha_line, top=self._top)
                stream.write(encode(self._gloves[hand.side].reading(hand)))
                stream.flush()  # a slow line then skips frames, and does not queue them
            except Exception as error:  # pyserial lets the terminal library's own errors through
                self.close()
                raise OSError(str(error)) from error

    def close(self) -> None:
        with ExitStack() as streams:
            while self._streams:
                streams.enter_context(self._streams.popitem()[1])


def open_link(text: str, space: str, holds: bool) -> Link:
    address = Address.of(text)
    if address.scheme == "vmc":
        from handfit.io.streaming.vmc import USUAL_PORT, VmcEncoder

        return _Datagrams(address, USUAL_PORT, space, VmcEncoder(address, space))
    if address.scheme == "udp":
        address.allow([])
        return _Datagrams(address, None, space, json_packets)
    if address.scheme == "opengloves":
        return _Gloves(address, holds)
    raise HandfitError(
        f"Cannot send to {text}. Use vmc://HOST:PORT, udp://HOST:PORT, opengloves:PORT or opengloves:pipe."
    )


class Sender:
    """A context manager that sends frames to one receiver, from a thread of its own.

    Args:
        address: `vmc://HOST:PORT`, `udp://HOST:PORT`, `opengloves:PORT` or `opengloves:pipe`.
        space: The frame that the hands are in, as `Run.space` gives it.
        smooth: Pass the poses through a 1-euro filter.
        holds: The hand holds a controller, so a grip goes to OpenGloves as a fist. By default, if that is the space.

    Attributes:
        counts: The number of frames that were `sent`, `skipped` and `failed`.
    """

    @checked
    def __init__(self, address: str, space: Space = "camera", smooth: bool = True, holds: bool | None = None) -> None:
        self.address, self._link = address, open_link(address, space, space == "controller" if holds is None else holds)
        self.counts: Counter[str] = Counter()
        self.last_failure = ""
        self._smoother = Smoother() if smooth else None
        self._newest: Frame | None = None
        self._is_closing = False
        self._change = threading.Condition()
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    @checked
    def send(self, frame: Frame) -> None:
        """Queue `frame` and return at once. A frame that is still waiting gives way to this one."""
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
                hands = self._smoother(frame.hands, frame.time_s) if self._smoother else frame.hands
                self._link.send(replace(frame, hands=hands))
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
