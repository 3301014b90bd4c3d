"""A folder of 16-bit images with `camera.json`, and optionally `times.csv`."""

import csv
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import numpy as np
from PIL import Image

from handfit.compiled import Array
from handfit.depth.camera import Camera
from handfit.errors import HandfitError
from handfit.io.tables import read_rows

_SUFFIXES = (".png", ".tif", ".tiff", ".pgm")
_DEPTH_MODES = ("I;16", "I;16L", "I;16B", "I", "F")


def _natural_key(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name.lower()))]


def _in_order(names: list[str]) -> list[str]:
    # Names that are times in seconds have fractions of uneven length, which natural order would shuffle.
    if all(re.fullmatch(r"[0-9]+(\.[0-9]+)?\.\w+", name) for name in names):
        return sorted(names, key=lambda name: (float(name.rpartition(".")[0]), _natural_key(name)))
    return sorted(names, key=_natural_key)


def _listed_times(path: Path, names: list[str]) -> list[float]:
    listed: dict[str, float] = {}
    known = {name.lower() for name in names}
    for row in read_rows(path, ("file", "time_s")):
        name = PureWindowsPath(row.text("file")).name.lower()
        if name not in known:
            raise row.fault(f"the folder has no image named {row.text('file')!r}. Restore it or remove the row.")
        if name in listed:
            raise row.fault(f"{row.text('file')} is listed twice.")
        listed[name] = row.required_number("time_s")
    times: list[float] = []
    for name in names:
        if name.lower() not in listed:
            raise HandfitError(f"{path} has no row for {name}. Add one, or move the image away.")
        if times and listed[name.lower()] < times[-1]:
            raise HandfitError(f"{path}: time runs backward at {name}. The images' names must sort in time order.")
        times.append(listed[name.lower()])
    return times


class DepthFolder:
    """Iterate over it, as often as you like, for each frame's time and image."""

    def __init__(self, path: Path, camera: Camera | None = None, depth_scale: float | None = None) -> None:
        self.path = path
        try:
            entries = {entry.name for entry in path.iterdir() if not entry.name.startswith(".")}
        except OSError as error:
            raise HandfitError(f"Cannot open {path}: {error.strerror}. Name a folder of depth images.") from error
        self._names = _in_order([name for name in entries if name.lower().endswith(_SUFFIXES)])
        if not self._names:
            raise HandfitError(f"{path} holds no depth images. They must be 16-bit {', '.join(_SUFFIXES)} files.")
        side_files = {name.lower(): path / name for name in entries if not name.lower().endswith(_SUFFIXES)}
        if camera is None and "camera.json" not in side_files:
            raise HandfitError(
                f"{path} has no camera.json, so the intrinsics are unknown. Add one with fx, fy, cx, cy, width, "
                "height, depth_scale and fps, or name one with --camera."
            )
        self.camera = camera or Camera.load(side_files["camera.json"])
        if depth_scale is not None:
            self.camera = self.camera.with_unit(depth_scale)
        if "times.csv" in side_files:
            self._times = np.array(_listed_times(side_files["times.csv"], self._names))
        elif self.camera.fps is not None:
            self._times = np.arange(len(self._names)) / self.camera.fps
        else:
            raise HandfitError(f"The frame rate of {path} is unknown. Add fps to the camera file, or add a times.csv.")
        if self.read(0).dtype.kind == "f" and self.camera.depth_scale not in (None, 1.0):
            raise HandfitError(
                f"{path} holds float images, which must be in metres, but depth_scale is {self.camera.depth_scale:g}. "
                "Convert them to metres and set depth_scale to 1."
            )

    def __len__(self) -> int:
        return len(self._names)

    def read(self, index: int) -> Array:
        path = self.path / self._names[index]
        try:
            with Image.open(path, formats=("PNG", "TIFF", "PPM")) as image:
                if image.mode not in _DEPTH_MODES:
                    kind = "an 8-bit" if image.mode in ("1", "L", "LA") else "a colour"
                    raise HandfitError(
                        f"it is {kind} picture, not depth. Export the raw 16-bit depth, not a colourised or 8-bit view."
                    )
                self.camera.check_size(*image.size)
                return np.asarray(image)
        except HandfitError as error:
            raise HandfitError(f"{path}: {error}") from None
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            raise HandfitError(f"{path} is truncated or damaged ({error}). Restore it or remove it.") from error

    def __iter__(self) -> Iterator[tuple[float, Array]]:
        # Decoding takes about as long as tracking, so the next image is decoded meanwhile.
        with ThreadPoolExecutor(1) as decoder:
            coming = decoder.submit(self.read, 0)
            for index, time_s in enumerate(self._times):
                depth = coming.result()
                if index + 1 < len(self):
                    coming = decoder.submit(self.read, index + 1)
                yield float(time_s), depth


def write_depth_folder(folder: Path, camera: Camera, frames: Iterable[tuple[float, Array]]) -> None:
    (folder / "camera.json").write_text(camera.as_json(), encoding="utf-8")
    with (folder / "times.csv").open("w", encoding="utf-8", newline="") as file:
        times = csv.writer(file, lineterminator="\n")
        times.writerow(["file", "time_s"])
        for index, (time_s, depth) in enumerate(frames):
            name = f"{index:06d}.png"
            Image.fromarray(depth).save(folder / name, compress_level=1)
            times.writerow([name, f"{time_s:.6f}"])
