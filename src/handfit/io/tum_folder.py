"""A folder in the style of the TUM RGB-D benchmark: `depth.txt` lists times and images."""

import math
from pathlib import Path, PureWindowsPath

from handfit.errors import HandfitError
from handfit.io.depth_folder import camera_beside
from handfit.io.recording import ImageFiles, Overrides
from handfit.io.tables import LARGEST_TABLE
from handfit.validation import opened_text

_UNIT = 1 / 5000


class TumFolder(ImageFiles):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path, index = path, path / "depth.txt"
        self.listing = []
        with opened_text(index, LARGEST_TABLE) as file:
            for number, line in enumerate(file, 1):
                if not line.strip() or line.lstrip().startswith("#"):
                    continue
                try:
                    stamp, name = line.split(maxsplit=1)
                    if not (self.listing[-1][0] if self.listing else -math.inf) <= float(stamp) < math.inf:
                        raise ValueError
                except ValueError:
                    raise HandfitError(
                        f"{index}, line {number}: give a rising time in seconds, a space and a path."
                    ) from None
                self.listing.append((float(stamp), path / PureWindowsPath(name.strip()).as_posix()))
        if not self.listing:
            raise HandfitError(f"{index} lists no images.")
        self.camera = overrides.applied(path, {"depth_scale": _UNIT} | camera_beside(path, overrides))
