"""An Azure Kinect recording (`.mkv`), read with PyAV."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np

from handfit.core.errors import HandfitError
from handfit.io.depth.pictures import StoredPicture, TimedPicture, with_nearest
from handfit.io.depth.reader import DepthFrames, Overrides, Recording
from handfit.io.timing import Stamped

# By the image's size: the side of the whole sensor after binning, and the corner of the part that is read out.
_MODES = {(640, 576): (1024, 192, 180), (320, 288): (512, 96, 90), (1024, 1024): (1024, 0, 0), (512, 512): (512, 0, 0)}
_UNIT = 0.001
_MOST_MISSING_SECONDS = 0.5


def _calibrated(calibration: bytes, location: str) -> dict[str, Any]:
    cameras = json.loads(calibration.rstrip(b"\0"))["CalibrationInformation"]["Cameras"]
    (camera,) = (camera for camera in cameras if camera["Location"] == f"CALIBRATION_CameraLocation{location}")
    return dict(camera)


def _lens(
    camera: dict[str, Any], sensor: tuple[float, float], size: tuple[int, int], corner: tuple[float, float]
) -> dict[str, Any]:
    """The image of `size` is read out from `corner` of a sensor of so many pixels."""
    cx, cy, fx, fy, k1, k2, k3, k4, k5, k6, _, _, p2, p1 = camera["Intrinsics"]["ModelParameters"][:14]
    (fx, fy), (cx, cy) = np.multiply([fx, fy], sensor), np.multiply([cx, cy], sensor) - corner - 0.5
    lens = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "width": size[0], "height": size[1]}
    return lens | {"distortion": [k1, k2, p1, p2, k3, k4, k5, k6]}


def _intrinsics(calibration: bytes, width: int, height: int) -> dict[str, Any]:
    side, left, top = _MODES[width, height]
    return _lens(_calibrated(calibration, "D0"), (side, side), (width, height), (left, top))


def _color_camera(calibration: bytes, width: int, height: int) -> dict[str, Any]:
    """Every mode has the sensor's whole width, and the middle of its height."""
    camera = _calibrated(calibration, "PV0")
    whole = width * camera["SensorHeight"] / camera["SensorWidth"]
    pose = {
        "rotation": np.reshape(camera["Rt"]["Rotation"], (3, 3)).tolist(),
        "translation": camera["Rt"]["Translation"],
    }
    return _lens(camera, (width, whole), (width, height), (0, (whole - height) / 2)) | pose


def _track(container: Any, title: str) -> Any:
    return next((stream for stream in container.streams.video if stream.metadata.get("title") == title), None)


def _pictures(container: Any) -> Iterator[TimedPicture]:
    stream = _track(container, "COLOR")
    with suppress(av.FFmpegError):  # depth goes on without the rest
        if stream.codec_context.name == "mjpeg":
            for packet in container.demux(stream):
                if packet.pts is not None:
                    yield float(packet.pts * packet.time_base), StoredPicture.of_file(bytes(packet))
        else:
            for frame in container.decode(stream):
                yield (
                    frame.time,
                    StoredPicture(partial(frame.to_ndarray, format="rgb24"), 3 * frame.width * frame.height),
                )


class KinectVideo(Recording):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path = path
        own: dict[str, Any] = {"depth_scale": _UNIT}
        with self._opened() as (container, stream):
            size = stream.codec_context.height, stream.codec_context.width
            self.has_color = _track(container, "COLOR") is not None
            if overrides.camera is None:
                own |= self._from_calibration(container, stream, _intrinsics) or {}
            own["fps"] = float(stream.average_rate or stream.base_rate or 30)
            if container.duration is None:
                raise HandfitError(
                    f"{path} was not finished: it has no length. Repair it with `ffmpeg -i IN -map 0 -c copy OUT`."
                )
            self._seconds = container.duration / av.time_base
        self._length = max(round(self._seconds * own["fps"]), 1)
        super().__init__(path, overrides, own, np.zeros(size, np.uint16))

    def _from_calibration(
        self, container: Any, stream: Any, read: Callable[[bytes, int, int], dict[str, Any]]
    ) -> dict[str, Any] | None:
        data = next((each.data for each in container.streams.attachments if each.name == "calibration.json"), None)
        try:
            return None if data is None else read(data, stream.codec_context.width, stream.codec_context.height)
        except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            raise HandfitError(f"The calibration in {self.path} is not usable ({error!r}). Give `camera=`.") from error

    def _color_camera(self) -> dict[str, Any] | None:
        with self._opened() as (container, _):
            return self._from_calibration(container, _track(container, "COLOR"), _color_camera)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        try:
            with self.path.open("rb") as file, av.open(file, "r", format="matroska") as container:
                if (stream := _track(container, "DEPTH")) is None:
                    raise HandfitError(f"{self.path} has no track titled DEPTH. Record with a depth mode switched on.")
                yield container, stream
        except (av.FFmpegError, OSError) as error:
            raise HandfitError(f"{self.path} is truncated or is not a Matroska file ({error.strerror}).") from error

    def __len__(self) -> int:
        """About."""
        return self._length

    def frames(self) -> DepthFrames:
        if not self.uses_color:
            yield from self._depth_frames()
            return
        with self._opened() as (container, _), closing(self._depth_frames()) as frames:
            yield from with_nearest(frames, _pictures(container))

    def _depth_frames(self) -> DepthFrames:
        time_s = None
        with self._opened() as (container, stream), av.logging.Capture() as complaints:
            av.logging.set_level(av.logging.ERROR)
            av.logging.set_skip_repeated(False)
            for frame in container.decode(stream):
                if not frame.format.name.startswith("gray16"):
                    raise HandfitError(f"The DEPTH track of {self.path} is {frame.format.name}, not 16-bit depth.")
                time_s = frame.time
                yield Stamped(frame.time, frame.to_ndarray())
        # FFmpeg treats a file that is cut short as one that has ended, and only logs that it was early.
        if (
            time_s is None
            or any("premature" in message for *_, message in complaints)
            or time_s < self._seconds - _MOST_MISSING_SECONDS
        ):
            raise HandfitError(
                f"{self.path} is truncated: its depth ends at {time_s or 0:.2f} s of {self._seconds:.2f} s."
            )
