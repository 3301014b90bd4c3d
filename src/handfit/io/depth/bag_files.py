"""The messages in one bag file: by its index through rosbags, or else by reading it from start to end.

The second way serves the file of a recorder that was killed, which has no index, and MCAP with the ROS 1 profile.
"""

import bz2
import io
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_ROS1_MAGIC, _MCAP_MAGIC = b"#ROSBAG V2.0\n", b"\x89MCAP0\r\n"
_MESSAGE, _CHUNK, _CONNECTION = b"\x02", b"\x05", b"\x07"
_LARGEST_RECORD = 1 << 30
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {b"bz2": bz2.decompress, b"lz4": lz4.frame.decompress}


class RawMessage(NamedTuple):
    topic: str
    kind: str  # as in sensor_msgs/msg/Image
    received: float  # seconds, by the recorder's clock
    data: bytes


class IndexedBag:
    is_whole = True

    def __init__(self, reader: AnyReader) -> None:
        self._reader, self.is_ros2, self.typestore = reader, reader.is2, reader.typestore
        self.counts = {(name, topic.msgtype or ""): topic.msgcount for name, topic in reader.topics.items()}

    def messages(self, topic: str) -> Iterator[RawMessage]:
        if connections := [each for each in self._reader.connections if each.topic == topic]:
            for connection, nanoseconds, data in self._reader.messages(connections):
                yield RawMessage(topic, connection.msgtype, nanoseconds / 1e9, data)


def _sized(file: BinaryIO) -> bytes:
    (size,) = struct.unpack("<I", file.read(4))
    if size > _LARGEST_RECORD or len(data := file.read(size)) < size:
        raise EOFError
    return data


def _fields(header: bytes) -> dict[bytes, bytes]:
    file, fields = io.BytesIO(header), {}
    while file.tell() < len(header):
        name, _, fields[name] = _sized(file).partition(b"=")
    return fields


def _ros2_name(kind: str) -> str:
    return kind if "/msg/" in kind else kind.replace("/", "/msg/")


def _ros1_messages(file: BinaryIO, connections: dict[bytes, tuple[str, str]], end: int) -> Iterator[RawMessage]:
    while file.tell() < end:
        header = _fields(_sized(file))
        if header[b"op"] == _CHUNK and header[b"compression"] == b"none":
            file.read(4)  # its records follow; the last chunk's size was never filled in
            continue
        data = _sized(file)
        if header[b"op"] == _CHUNK:
            data = _DECOMPRESSORS[header[b"compression"]](data)
            yield from _ros1_messages(io.BytesIO(data), connections, len(data))
        elif header[b"op"] == _CONNECTION:
            connections[header[b"conn"]] = header[b"topic"].decode(), _ros2_name(_fields(data)[b"type"].decode())
        elif header[b"op"] == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<II", header[b"time"])
            yield RawMessage(*connections[header[b"conn"]], seconds + nanoseconds / 1e9, data)


def _mcap_messages(file: BinaryIO) -> Iterator[RawMessage]:
    schemas, channels = {0: ""}, {}
    for record in StreamReader(file, record_size_limit=_LARGEST_RECORD).records:
        if isinstance(record, records.Schema):
            schemas[record.id] = _ros2_name(record.name)
        elif isinstance(record, records.Channel):
            channels[record.id] = record.topic, schemas[record.schema_id]
        elif isinstance(record, records.Message):
            yield RawMessage(*channels[record.channel_id], record.log_time / 1e9, record.data)


def ros1_typestore() -> Typestore:
    """The library's own lacks TF's message."""
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
    return store


class SequentialBag:
    def __init__(self, path: Path) -> None:
        self._path, self.is_whole = path, True
        with path.open("rb") as file:
            start = file.read(64)
        if not start.startswith((_ROS1_MAGIC, _MCAP_MAGIC)):
            raise ValueError("it starts as neither a ROS 1 bag nor an MCAP file does")
        self._is_mcap = start.startswith(_MCAP_MAGIC)
        self.is_ros2 = self._is_mcap and b"\4\0\0\0ros1" not in start  # the profile, in the first record
        self.typestore = get_typestore(Stores.ROS2_HUMBLE) if self.is_ros2 else ros1_typestore()

    def _all(self) -> Iterator[RawMessage]:
        with self._path.open("rb") as file:
            file.seek(0 if self._is_mcap else len(_ROS1_MAGIC))
            try:
                yield from (
                    _mcap_messages(file) if self._is_mcap else _ros1_messages(file, {}, self._path.stat().st_size)
                )
            except EOFError, McapError, struct.error, KeyError, ValueError, OSError, RuntimeError:
                self.is_whole = False

    @cached_property
    def counts(self) -> dict[tuple[str, str], int]:
        return Counter(message[:2] for message in self._all())

    def messages(self, topic: str) -> Iterator[RawMessage]:
        return (message for message in self._all() if message.topic == topic)


@contextmanager
def opened_bag(path: Path) -> Iterator[IndexedBag | SequentialBag]:
    with ExitStack() as stack:
        bag: Any
        try:
            bag = IndexedBag(
                stack.enter_context(AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)))
            )
        except Exception:  # each storage library has errors of its own
            if path.is_dir() or path.suffix.lower() == ".db3":
                raise
            bag = SequentialBag(path)
        yield bag
