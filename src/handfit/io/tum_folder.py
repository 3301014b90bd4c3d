"""A folder in the style of the TUM RGB-D benchmark: `depth.txt` lists times and images."""

import math
from pathlib import Path, PureWindowsPath

from handfit.errors import HandfitError
from handfit.io.depth_folder import camera_beside
from handfit.io.depth_image import read_depth_image
from handfit.io.recording import DepthFrames, Overrides, Recording
from handfit.io.tables import LARGEST_TABLE
from handfit.validation import opened_text

_UNIT = 1 / 5000


class TumFolder(Recording):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path, listing = path, path / "depth.txt"
        self._listed: list[tuple[float, Path]] = []
        with opened_text(listing, LARGEST_TABLE) as file:
            for number, line in enumerate(file, 1):
                if not line.strip() or line.lstrip().startswith("#"):
                    continue
                try:
                    stamp, name = line.split(maxsplit=1)
                    if not (self._listed[-1][0] if self._listed else -math.inf) <= float(stamp) < math.inf:
                        raise ValueError
                except ValueError:
                    raise HandfitError(
                        f"{listing}, line {number}: give a rising time in seconds, a space and a path."
                    ) from None
                self._listed.append((float(stamp), path / PureWindowsPath(name.strip()).as_posix()))
        if not self._listed:
            raise HandfitError(f"{listing} lists no images.")
        self.camera = overrides.applied(path, {"depth_scale": _UNIT} | camera_beside(path, overrides))

    def __len__(self) -> int:
        return len(self._listed)

    def frames(self) -> DepthFrames:
        for time_s, image in self._listed:
            yield time_s, read_depth_image(image, image, self.camera)
