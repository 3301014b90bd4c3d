"""ROS 1 and ROS 2 bags, MCAP files, and the RealSense SDK's own `.bag` and `.db3`."""

import re
import struct
from collections import Counter
from collections.abc import Generator, Iterator
from compression import zstd
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path, PurePosixPath
from typing import Any

from rosbags.serde import SerdeError

from handfit.core.errors import HandfitError
from handfit.geometry.transform import RigidTransform
from handfit.io.depth.bag_files import IndexedBag, RawMessage, SequentialBag, opened_bag
from handfit.io.depth.pictures import TimedPicture, with_nearest
from handfit.io.depth.reader import DepthFrames, Overrides, Recording
from handfit.io.depth.ros_messages import depth_of, holds_color, holds_depth, intrinsics_of, picture_of
from handfit.io.depth.series import chosen, color_topics, likeliest
from handfit.io.timing import Stamped

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_SDK_TOPIC = re.compile(r"(?P<stream>(?P<sensor>/device_\d+/sensor_\d+)/(Depth|Color)_\d+)/image/data(/compressed\w*)?")
_ZSTD_MAGIC = bytes.fromhex("28b52ffd")
_APPENDED_UNIT = struct.Struct("<f")
_ROS_UNIT = 0.001
_MOST_TF = 200  # messages of a topic that are searched for the cameras' frames


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in text.split(";"))


class _Bag:
    """The parts of one recording, in order."""

    def __init__(self, parts: list[IndexedBag | SequentialBag]) -> None:
        self.parts, self.is_ros2 = parts, parts[0].is_ros2
        self.appended_unit = 0.0

    @cached_property
    def counts(self) -> Counter[tuple[str, str]]:
        """Messages by topic and type."""
        return sum((Counter(part.counts) for part in self.parts), Counter())

    def messages(self, topic: str) -> Iterator[tuple[Any, float]]:
        """Each with the time at which it was received."""
        for part in self.parts:
            for message in part.messages(topic):
                yield self._decoded(part.typestore, message), message.received

    def first(self, *topics: str) -> Any:
        known = [topic for topic in topics if any(topic == name for name, _ in self.counts)]
        return next((message for topic in known for message, _ in self.messages(topic)), None)

    def _decoded(self, typestore: Any, message: RawMessage) -> Any:
        raw, deserialize = message.data, typestore.deserialize_cdr if self.is_ros2 else typestore.deserialize_ros1
        if self.is_ros2 and raw[: len(_ZSTD_MAGIC)] == _ZSTD_MAGIC:  # SDK 2.58 compresses each message whole
            raw = zstd.ZstdDecompressor().decompress(raw)
        try:
            return deserialize(raw, message.kind)
        except SerdeError:
            if not _SDK_TOPIC.fullmatch(message.topic) or self.is_ros2:
                raise
        # Newer SDKs append the depth unit to a standard Image, and do not declare it.
        (self.appended_unit,) = _APPENDED_UNIT.unpack(raw[-_APPENDED_UNIT.size :])
        return deserialize(raw[: -_APPENDED_UNIT.size], message.kind)


def _sdk_camera(bag: _Bag, stream: str, sensor: str) -> dict[str, Any]:
    """The SDK's pixels are in the device's own unit, whatever their encoding is called."""
    option = bag.first(f"{sensor}/option/Depth_Units/value", f"{sensor}/option/Depth Units/value")
    unit = bag.appended_unit or (option and float(option.data))
    own: dict[str, Any] = {"depth_scale": float(f"{unit:.6g}")} if unit else {}
    if info := bag.first(f"{stream}/info/camera_info"):
        return own | intrinsics_of(info, is_rectified=False)
    if text := bag.first(f"{stream}/camera_info"):
        keys = _pairs(text.data)
        return own | keys | {"coeffs": keys.get("coeffs", "0").split(",")}
    return own


def _is_rectified(topic: str) -> bool:
    return bool(re.search(r"(?<![a-z])rect", topic.lower()))


def _ros_camera(bag: _Bag, topic: str, is_float: bool) -> dict[str, Any]:
    info = bag.first(
        *(str(parent / "camera_info") for parent in (PurePosixPath(topic), *PurePosixPath(topic).parents[:2]))
    )
    return {"depth_scale": 1.0 if is_float else _ROS_UNIT} | (intrinsics_of(info, _is_rectified(topic)) if info else {})


def _stated_camera(bag: _Bag, topic: str, is_float: bool = False) -> dict[str, Any]:
    sdk = _SDK_TOPIC.fullmatch(topic)
    return _sdk_camera(bag, **sdk.groupdict()) if sdk else _ros_camera(bag, topic, is_float)


def _color_from_depth(bag: _Bag, color: str, depth: str) -> RigidTransform | None:
    from handfit.io.depth.ros_transforms import between_frames, sdk_transform, transform_of  # SciPy is slow to import

    if all(streams := [_SDK_TOPIC.fullmatch(topic) for topic in (color, depth)]):
        # Each stream has the transform into it from one reference frame.
        names = [[name for name, _ in bag.counts if name.startswith(f"{sdk['stream']}/tf/")] for sdk in streams if sdk]
        if not all(messages := [bag.first(*each) for each in names]):
            return None
        first, second = (sdk_transform(_pairs(m.data)) if bag.is_ros2 else transform_of(m) for m in messages)
        return first @ second.inverse
    topics = [name for name, kind in bag.counts if kind.endswith("/TFMessage")]
    links = (link for name in topics for each, _ in islice(bag.messages(name), _MOST_TF) for link in each.transforms)
    return between_frames(bag.first(color).header.frame_id, bag.first(depth).header.frame_id, links)


def _stamped(bag: _Bag, topic: str) -> Iterator[Stamped]:
    # In the SDK's .db3, an image's stamp is the time of writing, and its own time is in the metadata.
    sdk = _SDK_TOPIC.fullmatch(topic)
    metadata = bag.messages(f"{sdk['stream']}/image/metadata") if sdk and bag.is_ros2 else iter(())
    for (message, received), entry in zip(bag.messages(topic), chain(metadata, repeat(None)), strict=False):
        stamp = message.header.stamp.sec + message.header.stamp.nanosec / 1e9
        yield Stamped(stamp if entry is None else float(_pairs(entry[0].data)["timestamp"]) / 1000, message, received)


class RosBag(Recording):
    def __init__(self, path: Path, files: list[Path], overrides: Overrides) -> None:
        self.path, self._files = path, files
        with self._opened() as bag:
            images = {name: count for (name, kind), count in bag.counts.items() if kind in _IMAGE_TYPES}
            depths = [name for name in images if holds_depth(bag.first(name))]
            self._topic = topic = chosen(path, "image topic", images, likeliest(depths, bool), overrides.topic)
            self._length, depth = images[topic], depth_of(bag.first(topic), f"{topic} in {path}")
            own = _stated_camera(bag, topic, depth.dtype.kind == "f")
            colors = (name for name in color_topics(images, topic) if images[name] and holds_color(bag.first(name)))
            self._color_topic = next(colors, None)
        super().__init__(path, overrides, own, depth, _is_rectified(topic))
        if overrides.topic is None and (others := [name for name in depths if name != topic]):
            self._remarks.append(f"The depth is {topic}. Passed over: {', '.join(others)}. `topic=` picks another.")
        self.has_color = self._color_topic is not None
        if not all(part.is_whole for part in bag.parts):
            self._remarks.append(f"{path} is truncated or damaged. The {self._length} frames before that are used.")

    @contextmanager
    def _opened(self) -> Iterator[_Bag]:
        try:
            with ExitStack() as stack:
                yield _Bag([stack.enter_context(opened_bag(file)) for file in self._files])
        except HandfitError:
            raise
        except Exception as error:  # a damaged bag can fail in any of the storage and compression libraries
            raise HandfitError(
                f"{self.path} is truncated or damaged ({error}). `rosbag reindex`, `ros2 bag reindex` or "
                "`mcap recover` may repair it."
            ) from error

    def __len__(self) -> int:
        return self._length

    def _color_camera(self) -> dict[str, Any] | None:
        assert self._color_topic is not None
        with self._opened() as bag:
            if "width" not in (lens := _stated_camera(bag, self._color_topic)):
                return None
            if (pose := _color_from_depth(bag, self._color_topic, self._topic)) is None:
                self._remarks.append(
                    f"No transform leads to {self._color_topic}, so it is taken to be at the depth's place."
                )
                return lens
        return lens | {"rotation": pose.rotation.tolist(), "translation": pose.translation.tolist()}

    def _pictures(self, topic: str) -> Generator[TimedPicture]:
        """Through a reader of its own, since two topics that are read in turn would evict each other's chunks."""
        with suppress(HandfitError), self._opened() as bag:  # depth goes on without the rest
            yield from ((each.stamp, picture_of(each.sample)) for each in _stamped(bag, topic))

    def frames(self) -> DepthFrames:
        with self._opened() as bag:
            name = f"{self._topic} in {self.path}"
            frames = (each._replace(sample=depth_of(each.sample, name)) for each in _stamped(bag, self._topic))
            if self.uses_color and self._color_topic:
                with closing(self._pictures(self._color_topic)) as pictures:
                    yield from with_nearest(frames, pictures)
            else:
                yield from frames
