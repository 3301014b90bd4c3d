"""What every depth recording shares: the user's overrides, and decoding ahead of the tracker."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.errors import HandfitError
from handfit.io.depth_image import read_depth_image
from handfit.threads import in_order
from handfit.validation import Name, explained

_FRAMES_AHEAD = 16  # in one batch, since waking the decoder costs a tenth of a frame's tracking
DepthFrames = Generator[tuple[float, Array], None, None]


class Overrides(NamedTuple):
    camera: Camera | None = None
    depth_scale: float | None = None
    fps: float | None = None
    topic: str | None = None

    @classmethod
    def of(
        cls, camera: Camera | Name | None, depth_scale: float | None, fps: float | None = None, topic: str | None = None
    ) -> "Overrides":
        return cls(Camera.load(camera) if isinstance(camera, Name) else camera, depth_scale, fps, topic)

    def applied(self, source: object, own: dict[str, Any]) -> Camera:
        """`own` is what the source says. A camera file replaces its lens, and its unit and rate if it has them."""
        keys = {key: value for key, value in own.items() if self.camera is None or key in ("depth_scale", "fps")}
        if self.camera is not None:
            keys |= self.camera.model_dump(exclude_none=True)
        elif not keys.keys() - {"depth_scale", "fps"}:
            raise HandfitError(
                f"{source} has no intrinsics. Add a camera.json with fx, fy, cx, cy, width, height, depth_scale and "
                "fps to a folder, record camera_info in a bag, or name a camera file with --camera."
            )
        keys |= {
            key: value for key, value in self._asdict().items() if key in ("depth_scale", "fps") and value is not None
        }
        try:
            return Camera.model_validate(keys)
        except pydantic.ValidationError as error:
            raise HandfitError(f"The camera of {source} is not usable: {explained(error)}.") from error


class Recording(ABC):
    """Iterate over it, as often as you like, for each frame's time and image."""

    path: Path
    camera: Camera

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def frames(self) -> DepthFrames:
        """Decoded in the caller's thread."""

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        # Decoding can take as long as tracking, so it runs meanwhile. One thread does all of it, as SQLite demands.
        frames = self.frames()
        with ThreadPoolExecutor(1) as decoder:
            coming: Future[list[tuple[float, Array]]] = decoder.submit(list, islice(frames, 1))
            try:
                while batch := coming.result():
                    coming = decoder.submit(list, islice(frames, min(2 * len(batch), _FRAMES_AHEAD)))
                    yield from batch
            finally:
                with suppress(RuntimeError):  # the interpreter is ending, and starts no more work
                    decoder.submit(frames.close)


class ImageFiles(Recording):
    """Each frame is a file of its own, so several can be decoded at once."""

    listing: list[tuple[float, Path]]

    def __len__(self) -> int:
        return len(self.listing)

    def read(self, index: int) -> tuple[float, Array]:
        time_s, path = self.listing[index]
        return time_s, read_depth_image(path, path, self.camera)

    def frames(self) -> DepthFrames:
        yield from map(self.read, range(len(self)))

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        return in_order(self.read, range(len(self)))
