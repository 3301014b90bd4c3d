"""A NumPy array of depth images (frame, height, width), with `camera.json` and perhaps `times.csv` beside it."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from handfit.compiled import Array
from handfit.errors import HandfitError
from handfit.io.depth_folder import camera_beside, even_times
from handfit.io.depth_image import check_float_unit
from handfit.io.recording import DepthFrames, Overrides, Recording
from handfit.io.tables import read_rows


class NpyStack(Recording):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path, listing = path, path.with_name("times.csv")
        stack = self._mapped()
        self.camera = overrides.applied(path, camera_beside(path.parent, overrides))
        check_float_unit(path, stack, self.camera)
        if not listing.is_file():
            self._times = even_times(path, len(stack), self.camera)
            return
        self._times = [row.required_number("time_s") for row in read_rows(listing, ["time_s"])]
        if len(self._times) != len(stack):
            raise HandfitError(f"{listing} has {len(self._times)} rows, but {path} has {len(stack)} frames.")

    def _mapped(self) -> Array:
        try:
            stack: Array = np.lib.format.open_memmap(self.path, mode="r")
        except (OSError, ValueError, OverflowError, TokenError) as error:
            raise HandfitError(
                f"{self.path} is truncated, or is not an array that numpy.save wrote ({error})."
            ) from error
        stack = stack[..., 0] if stack.ndim == 4 and stack.shape[3] == 1 else stack[None] if stack.ndim == 2 else stack
        if stack.ndim != 3 or not stack.size or stack.dtype.kind not in "uif":
            raise HandfitError(f"{self.path} holds {stack.dtype} {stack.shape}. Save depth as (frame, height, width).")
        return stack

    def __len__(self) -> int:
        return len(self._times)

    def frames(self) -> DepthFrames:
        for index, time_s in enumerate(self._times):
            yield time_s, np.array(self._mapped()[index])  # a lasting map would hold every frame that was read
