"""Colour images as a recording holds them, and their pairing with its depth frames."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from handfit.core.compiled import Array
from handfit.core.pictures import Picture, Rgbd
from handfit.geometry.camera import LARGEST_SIDE
from handfit.io.timing import Stamped

LONGEST_LAG = 0.04  # seconds between a depth frame and the colour image that is taken for it
TimedPicture = tuple[float, Picture]


def read_picture(data: bytes) -> Array:
    with Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "PPM", "BMP", "TIFF", "WEBP")) as image:
        if max(image.size) > LARGEST_SIDE:
            raise ValueError(f"it is over {LARGEST_SIDE} pixels a side")
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


@dataclass(frozen=True)
class StoredPicture:
    """Call it to decode it. A damaged one gives None, because depth can go on without it."""

    decode: Callable[[], Array]
    nbytes: int  # that it holds meanwhile

    @classmethod
    def of_file(cls, data: bytes) -> StoredPicture:
        return cls(lambda: read_picture(data), len(data))

    def __call__(self) -> Array | None:
        try:
            return self.decode()
        except OSError, SyntaxError, ValueError, TypeError, Image.DecompressionBombError:
            return None


def with_nearest(frames: Iterable[Stamped], pictures: Iterator[TimedPicture]) -> Iterator[Stamped]:
    """Both are on one clock and in order. A frame that has no picture near it in time stays as it is."""
    nearest, coming = next(pictures, None), next(pictures, None)
    for frame in frames:
        while nearest and coming and (coming[0] <= nearest[0] or coming[0] - frame.stamp < frame.stamp - nearest[0]):
            nearest, coming = coming, next(pictures, None)
        is_near = nearest is not None and abs(nearest[0] - frame.stamp) <= LONGEST_LAG
        yield frame._replace(sample=Rgbd(frame.sample, nearest[1])) if nearest and is_near else frame
