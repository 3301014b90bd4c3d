"""What every depth recording shares: the user's overrides, the time axis, and decoding ahead of the tracker."""

import atexit
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydantic

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.pictures import Rgbd, decoded, split
from handfit.core.validation import Name, explained
from handfit.geometry.camera import Camera
from handfit.geometry.camera_files import read_camera_file
from handfit.io.timing import Stamped, TimeAxis

_FRAMES_AHEAD = 16  # in one batch, since waking the decoder costs a tenth of a frame's tracking
_STAMP_WINDOW = 16
_BESIDE_LENS = {"depth_scale", "fps", "color"}
_FIRST_FRAMES = 90  # among which the first colour image is looked for
DepthFrames = Generator[Stamped]


class Overrides(NamedTuple):
    camera: Camera | Name | None = None
    depth_scale: float | None = None
    fps: float | None = None
    topic: str | None = None

    def _camera_keys(self, size: tuple[int, ...] | None, is_rectified: bool) -> dict[str, Any]:
        if isinstance(self.camera, Camera):
            return self.camera.model_dump(exclude_none=True)
        keys = read_camera_file(Path(self.camera or ""), is_rectified)
        if size is None:
            return keys
        if (
            isinstance(keys.get("w"), int)
            and keys["w"] > size[1]
            and keys["w"] * size[0] == keys.get("height", 0) * size[1]
        ):
            zoom = size[1] / keys.pop("width")  # Record3D's matrix is that of its colour image, which is larger
            keys |= {name: zoom * keys[name] for name in ("fx", "fy") if name in keys} | {"height": size[0]}
            keys |= {name: zoom * (keys[name] + 0.5) - 0.5 for name in ("cx", "cy") if name in keys}
        return {"height": size[0], "width": size[1]} | keys

    def applied(
        self, source: object, own: dict[str, Any], size: tuple[int, ...] | None = None, is_rectified: bool = False
    ) -> Camera:
        """`own` is what the source says. A camera file replaces its lens, and all else that it has.

        `size` is the images' height and width, for a camera file that gives none.
        """
        keys = {key: value for key, value in own.items() if self.camera is None or key in _BESIDE_LENS}
        if self.camera is not None:
            keys |= self._camera_keys(size, is_rectified)
        elif not keys.keys() - _BESIDE_LENS:
            raise HandfitError(
                f"{source} has no intrinsics. Give `camera=`, record camera_info in a bag, or add a camera.json with "
                "fx, fy, cx, cy, width, height, depth_scale and fps to a folder."
            )
        given = {"depth_scale": self.depth_scale, "fps": self.fps}
        keys |= {key: value for key, value in given.items() if value is not None}
        try:
            return Camera.model_validate(keys)
        except pydantic.ValidationError as error:
            raise HandfitError(f"The camera of {source} is not usable: {explained(error)}.") from error

    def in_camera_unit(self, sample: Any) -> Any:
        """Float depth is metres everywhere else, so floats in the unit that the user gave are converted."""
        if isinstance(sample, Rgbd):
            return sample._replace(depth=self.in_camera_unit(sample.depth))
        if sample.dtype.kind != "f" or not self.depth_scale:
            return sample
        return (sample * np.float64(self.depth_scale)).astype(np.float32)  # rounded once, as integer depth is


def with_color_camera(source: object, camera: Camera, own: Callable[[], dict[str, Any] | None]) -> Camera:
    """`own` gives the keys of the source's colour camera, or None. One in the user's camera file comes first."""
    try:
        return camera if camera.color else Camera.model_validate(camera.model_dump() | {"color": own()})
    except pydantic.ValidationError as error:
        raise HandfitError(f"The colour camera of {source} is not usable: {explained(error)}.") from error


class Recording(ABC):
    """Iterate over it, as often as you like, for each frame's time and image."""

    has_color = uses_color = False

    def __init__(
        self, path: Path, overrides: Overrides, own: dict[str, Any], first: Array, is_rectified: bool = False
    ) -> None:
        """`own` holds the camera's keys as the recording states them, and `first` is its first image."""
        self.path, self._overrides = path, overrides
        self.camera = overrides.applied(path, own, first.shape, is_rectified)
        if first.dtype.kind == "f" and overrides.depth_scale:
            self.camera = self.camera.model_copy(update={"depth_scale": 1.0})
        self._axis = TimeAxis(self.camera.fps, overrides.fps is not None, _STAMP_WINDOW)
        self._remarks: list[str] = []

    @property
    def remarks(self) -> list[str]:
        """What was chosen or repaired."""
        return self._remarks + self._axis.remarks

    def _color_camera(self) -> dict[str, Any] | None:
        """As the recording states it. None if the colour is registered to the depth."""
        return None

    def use_color(self) -> None:
        """From now on, a frame that has colour is an `Rgbd`. If it raises, nothing has changed."""
        camera, self.uses_color = with_color_camera(self.path, self.camera, self._color_camera), True
        try:
            with closing(self.frames()) as frames:
                pictures = (decoded(split(frame.sample)[1]) for frame in islice(frames, _FIRST_FRAMES))
                if (first := next((each for each in pictures if each is not None), None)) is not None:
                    camera.color_camera(first.shape[1], first.shape[0])
        except HandfitError:
            self.uses_color = False
            raise
        self.camera = camera

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frames(self) -> DepthFrames:
        """As stored, and decoded in the caller's thread."""

    def _decoded_ahead(self) -> Iterator[Stamped]:
        # Decoding can take as long as tracking, so it runs meanwhile. One thread does all of it, as SQLite demands.
        frames = self.frames()
        close = atexit.register(frames.close)  # a bag that is left open cannot be closed once modules are torn down
        with ThreadPoolExecutor(1) as decoder:
            coming: Future[list[Stamped]] = decoder.submit(list, islice(frames, 1))
            try:
                while batch := coming.result():
                    coming = decoder.submit(list, islice(frames, min(2 * len(batch), _FRAMES_AHEAD)))
                    yield from batch
            finally:
                with suppress(RuntimeError):  # the interpreter is ending, and starts no more work
                    decoder.submit(frames.close)
                    atexit.unregister(close)

    def __iter__(self) -> Iterator[tuple[float, Any]]:
        return ((time_s, self._overrides.in_camera_unit(depth)) for time_s, depth in self._axis(self._decoded_ahead()))


def as_stack(array: Array, name: object) -> Array:
    """(frame, height, width), also from one image or from images with one channel."""
    stack = array[..., 0] if array.ndim == 4 and array.shape[3] == 1 else array[None] if array.ndim == 2 else array
    if stack.ndim != 3 or not stack.size or stack.dtype.kind not in "uif":
        raise HandfitError(f"{name} holds {array.dtype} {array.shape}. Depth is numbers, as (frame, height, width).")
    return stack
