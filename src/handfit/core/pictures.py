"""A colour image that is decoded only if it is needed."""

from collections.abc import Callable
from typing import NamedTuple

from handfit.core.compiled import Array

Picture = Array | Callable[[], Array | None]  # (height, width, 3) uint8 RGB. The function gives None for a damaged one.


def decoded(picture: Picture | None) -> Array | None:
    return picture() if callable(picture) else picture


class Rgbd(NamedTuple):
    """A depth source's sample, when its colour has been asked for and this frame has any."""

    depth: Array
    color: Picture


def split(sample: Array | Rgbd) -> tuple[Array, Picture | None]:
    return sample if isinstance(sample, Rgbd) else (sample, None)
