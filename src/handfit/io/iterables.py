"""A user's own array or iterable as a source."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sized
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import IO, Any

import numpy as np

from handfit.core.clock import as_seconds
from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import writing
from handfit.core.pictures import Rgbd
from handfit.core.validation import number_array
from handfit.geometry.camera import Camera
from handfit.io.depth.reader import Overrides, as_stack
from handfit.io.timing import Stamped, TimeAxis


class IterableSource:
    """Its items are samples, pairs of a time and a sample, or triples of a time, depth and colour.

    `rate_hz` spaces those without a time.

    A recording is read more than once, and a generator cannot be. So while `is_spooling`, its samples are kept in a
    temporary file.
    """

    camera: Camera  # of depth images

    def __init__(self, items: Iterable[Any], rate_hz: float | None, overrides: Overrides = Overrides()) -> None:  # noqa: B008
        self._overrides, self._axis = overrides, TimeAxis(rate_hz, is_forced=overrides.fps is not None)
        self._length, self._rate_hz = len(items) if isinstance(items, Sized) else 0, rate_hz
        self._is_one_shot = isinstance(items, Iterator) or not isinstance(items, Sized)
        self._items = iter(items) if self._is_one_shot else items
        self.is_spooling = True
        self._spooled: list[
            tuple[float, int, bool]
        ] = []  # each sample's time, its place in the file, and if it has colour
        self._seen = 0

    @classmethod
    def of_depth(cls, items: Iterable[Any], overrides: Overrides) -> IterableSource:
        own = getattr(items, "camera", None)
        if not isinstance(own, Camera | None):
            raise HandfitError(f"The source's camera attribute must be a Camera, not {type(own).__name__}.")
        items = as_stack(items, "The source") if isinstance(items, np.ndarray) else items
        size = items.shape[1:] if isinstance(items, np.ndarray) else None
        camera = overrides.applied("The source", own.model_dump(exclude_none=True) if own else {}, size)
        source = cls(items, camera.fps, overrides)
        source.camera = camera
        return source

    def __len__(self) -> int:
        """Zero if it is unknown."""
        return self._length

    @property
    def remarks(self) -> list[str]:
        return self._axis.remarks

    def __bool__(self) -> bool:
        return True

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def _timed(self, index: int, item: Any) -> tuple[float, Any]:
        if isinstance(item, tuple | list) and len(item) == 3 and hasattr(item[1], "__len__"):
            time_s, depth = self._timed(index, item[:2])
            return time_s, depth if item[2] is None else Rgbd(depth, number_array("color", item[2]))
        if isinstance(item, tuple | list) and len(item) == 2 and hasattr(item[1], "__len__"):
            return as_seconds(item[0]), number_array("source", item[1])
        if self._rate_hz is None:
            raise HandfitError("The frame rate is unknown. Give `fps=`, a camera with fps, or (time_s, depth) pairs.")
        return index / self._rate_hz, number_array("source", item)

    def _replayed(self, items: Iterable[Any]) -> Iterator[tuple[float, Any]]:
        for time_s, place, has_color in self._spooled:
            self._file.seek(place)
            yield time_s, Rgbd(np.load(self._file), np.load(self._file)) if has_color else np.load(self._file)
        for time_s, sample in starmap(self._timed, enumerate(items, len(self._spooled))):
            if self.is_spooling:
                with writing(Path(tempfile.gettempdir())):
                    self._spooled.append((time_s, self._file.seek(0, os.SEEK_END), isinstance(sample, Rgbd)))
                    for array in sample if isinstance(sample, Rgbd) else [sample]:
                        np.save(self._file, np.asarray(array))
            yield time_s, sample

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        given, items = 0, self._items
        samples = self._replayed(items) if self._is_one_shot else starmap(self._timed, enumerate(items))
        for time_s, sample in self._axis(starmap(Stamped, samples)):
            given += 1
            self._seen = max(self._seen, given)
            yield time_s, self._overrides.in_camera_unit(sample)
        if not self._seen:
            raise HandfitError("The source has no frames.")
        if given < self._seen:
            raise HandfitError(f"The source gave {self._seen} frames, and {given} when read again. Pass iter(source).")
