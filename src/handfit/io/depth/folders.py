"""Depth in plain files: a folder of images, a folder in the style of the TUM RGB-D benchmark, and NumPy's files."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from PIL import Image

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError
from handfit.core.files import appending
from handfit.core.pictures import Rgbd, decoded, split
from handfit.core.threads import parallel_map
from handfit.core.validation import opened_text
from handfit.geometry.camera import Camera
from handfit.io.depth.images import read_depth_image, viewer_metadata
from handfit.io.depth.names import COLOR_FOLDERS, DATE, in_order, matching, nearest_in_time, pictures_in, times_in
from handfit.io.depth.pictures import StoredPicture
from handfit.io.depth.reader import DepthFrames, Overrides, Recording, as_stack
from handfit.io.depth.series import chosen, depth_files, likeliest
from handfit.io.storage.tables import LARGEST_TABLE, read_rows
from handfit.io.timing import Stamped

_UNFINISHED = ".unfinished"  # the image that is being written; the last row of times.csv may be waiting for it
_MOST_BACKWARD = 0.1  # the fraction of steps past which the order of the names is at fault, and not the clock


def _listed_times(path: Path, names: list[str], remarks: list[str]) -> list[float]:
    """A time for each name, but for the last if its row was cut short."""
    listed: dict[str, float] = {}
    known = {name.lower() for name in names}
    others = {entry.name.lower() for entry in path.parent.iterdir()}
    for row in read_rows(path, ("file", "time_s"), cut := list[str]()):
        name = PureWindowsPath(row.text("file")).name.lower()
        if name not in known:
            if name in others:  # of another series
                continue
            if len(listed) == len(known) and path.with_name(_UNFINISHED).exists():
                break
            raise row.fault(f"the folder has no image named {row.text('file')!r}. Restore it or remove the row.")
        if name in listed:
            raise row.fault(f"{row.text('file')} is listed twice.")
        listed[name] = row.required_number("time_s")
    remarks += cut
    names = names[:-1] if cut and names[-1].lower() not in listed else names
    for name in names:
        if name.lower() not in listed:
            raise HandfitError(f"{path} has no row for {name}. Add one, or move the image away.")
    times = [listed[name.lower()] for name in names]
    if (backward := np.diff(times) < 0).sum() > max(1, _MOST_BACKWARD * len(times)):
        name = names[backward.argmax() + 1]
        raise HandfitError(f"{path}: time runs backward at {name}. The images' names must sort in time order.")
    return times


def _file_named(folder: Path, name: str) -> Path | None:
    return next((entry for entry in folder.iterdir() if entry.name.lower() == name), None)


def camera_beside(folder: Path, overrides: Overrides) -> dict[str, Any]:
    """The keys of the folder's `camera.json`. A faulty one does not matter if the user has named another."""
    if (path := _file_named(folder, "camera.json")) is None:
        return {}
    try:
        return Camera.load(path).model_dump(exclude_none=True)
    except HandfitError:
        if overrides.camera is None:
            raise
        return {}


def even_times(source: Path, count: int, camera: Camera) -> list[float]:
    if camera.fps is None:
        raise HandfitError(
            f"The frame rate of {source} is unknown. Add fps to the camera file, give `fps=`, or add a times.csv."
        )
    return [index / camera.fps for index in range(count)]


def _check_float_unit(name: object, depth: Array, camera: Camera) -> None:
    if depth.dtype.kind == "f" and camera.depth_scale not in (None, 1.0):
        raise HandfitError(
            f"{name} holds float images, which are taken to be in metres, but its depth_scale is "
            f"{camera.depth_scale:g}. Give their unit with `depth_scale=`: 1 for metres, or 0.001 for millimetres."
        )


class _ImageFiles(Recording):
    """Each frame is a file of its own, so several can be decoded at once."""

    listing: list[tuple[float, Path]]

    @abstractmethod
    def _find_pictures(self) -> list[Path | None]:
        """One for each of the listing."""

    def use_color(self) -> None:
        self._pictures = self._find_pictures()
        if not any(self._pictures):
            raise HandfitError(f"No colour image in {self.path} has the name or the time of a depth image.")
        super().use_color()

    def __len__(self) -> int:
        return len(self.listing)

    def _read(self, index: int) -> Stamped:
        stamp, path = self.listing[index]
        depth = read_depth_image(path, path)
        try:
            self.camera.check_size(depth.shape[1], depth.shape[0])
        except HandfitError as error:
            raise HandfitError(f"{path}: {error}") from None
        if self.uses_color and (picture := self._pictures[index]):
            with suppress(OSError):  # depth goes on without it
                return Stamped(stamp, Rgbd(depth, StoredPicture.of_file(picture.read_bytes())))
        return Stamped(stamp, depth)

    def frames(self) -> DepthFrames:
        yield from map(self._read, range(len(self)))

    def _decoded_ahead(self) -> Iterator[Stamped]:
        return parallel_map(self._read, range(len(self)))


def _viewer_camera(raw: Path) -> dict[str, Any]:
    facts = viewer_metadata(raw)
    size = {"width": facts["resolution x"], "height": facts["resolution y"]}
    return size | {name: facts[name] for name in ("fx", "fy", "ppx", "ppy")} if "fx" in facts else {}


def _viewer_times(files: list[Path]) -> list[float] | None:
    try:
        return [float(viewer_metadata(file)["timestamp (ms)"]) / 1000 for file in files]
    except KeyError, ValueError:
        return None


class DepthFolder(_ImageFiles):
    def __init__(self, path: Path, overrides: Overrides = Overrides()) -> None:  # noqa: B008
        found, remarks = depth_files(path, overrides.topic)
        folder, names = found[0].parent, in_order([file.name for file in found])
        files = [folder / name for name in names]
        first, is_snapshots = read_depth_image(files[0], files[0]), files[0].suffix.lower() == ".raw"
        own = camera_beside(folder, overrides) or camera_beside(path, overrides)
        super().__init__(path, overrides, own or (_viewer_camera(files[0]) if is_snapshots else {}), first)
        _check_float_unit(path, first, self.camera)
        self._remarks, times = remarks, None
        if overrides.fps is None and (listing := _file_named(folder, "times.csv") or _file_named(path, "times.csv")):
            times = _listed_times(listing, names, remarks)
        elif is_snapshots:
            times = _viewer_times(files)
        elif any(DATE.search(name) or name.count(".") > 1 for name in names):  # and not plain frame numbers
            times = times_in(names)
        self.listing = [*zip(times or even_times(path, len(files), self.camera), files, strict=False)]
        self._read(0)
        places = dict.fromkeys([folder, path, *[path.resolve().parent] * (path.resolve().name.lower() == "depth")])
        named = (_file_named(place, name) for place in places for name in COLOR_FOLDERS)
        self._color_folder = next((each for each in named if each and pictures_in(each)), None)
        self.has_color = self._color_folder is not None

    def _find_pictures(self) -> list[Path | None]:
        assert self._color_folder is not None
        return matching([file for _, file in self.listing], pictures_in(self._color_folder))


def write_depth_folder(folder: Path, camera: Camera, frames: Iterable[tuple[float, Array | Rgbd]]) -> None:
    """The folder opens after every frame, so a kill or a full disk loses at most the one that is being written."""
    (folder / "camera.json").write_text(camera.as_json(), encoding="utf-8")
    with appending(folder / "times.csv") as append:
        append("file,time_s\n")
        for index, (time_s, sample) in enumerate(frames):
            depth, picture = split(sample)
            if (pixels := decoded(picture)) is not None:
                (pictures := folder / COLOR_FOLDERS[0]).mkdir(exist_ok=True)
                Image.fromarray(pixels).save(pictures / _UNFINISHED, "JPEG", quality=95, subsampling=0)
                (pictures / _UNFINISHED).replace(pictures / f"{index:06d}.jpg")
            name, kind = (f"{index:06d}.tif", "TIFF") if depth.dtype.kind == "f" else (f"{index:06d}.png", "PNG")
            Image.fromarray(depth).save(folder / _UNFINISHED, kind, compress_level=1, compress_type=zlib.Z_RLE)
            append(f"{name},{time_s:.6f}\n")
            (folder / _UNFINISHED).replace(folder / name)


_TUM_UNIT = 1 / 5000
_TIME_ARRAYS = "time_s", "times", "timestamps"


def _tum_listing(index: Path) -> list[tuple[float, Path]]:
    listing = []
    with opened_text(index, LARGEST_TABLE) as file:
        for number, line in enumerate(file, 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            try:
                stamp, name = line.split(maxsplit=1)
                if not math.isfinite(float(stamp)):
                    raise ValueError
            except ValueError:
                raise HandfitError(f"{index}, line {number}: give a time in seconds, a space and a path.") from None
            listing.append((float(stamp), index.parent / PureWindowsPath(name.strip()).as_posix()))
    if not listing:
        raise HandfitError(f"{index} lists no images.")
    return listing


class TumFolder(_ImageFiles):
    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.listing, self.has_color = _tum_listing(path / "depth.txt"), (path / "rgb.txt").is_file()
        own, first = {"depth_scale": _TUM_UNIT} | camera_beside(path, overrides), self.listing[0][1]
        super().__init__(path, overrides, own, read_depth_image(first, first))

    def _find_pictures(self) -> list[Path | None]:
        return nearest_in_time([stamp for stamp, _ in self.listing], _tum_listing(self.path / "rgb.txt"))


@contextmanager
def _reading_numpy(path: Path) -> Iterator[None]:
    try:
        yield
    except HandfitError:
        raise
    except (OSError, ValueError, OverflowError, TokenError, EOFError, BadZipFile, zlib.error, MemoryError) as error:
        raise HandfitError(f"{path} is truncated, or is not an array that NumPy saved ({error}).") from error


class NpyStack(Recording):
    """A `.npy` file, or the depth array of a `.npz` file, which is read whole."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        self.path, listing, times = path, path.with_name("times.csv"), None
        self._array: Array | None = None
        if path.suffix.lower() == ".npz":
            with _reading_numpy(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                best = likeliest(archive.files, lambda name: "depth" in name.lower() or archive[name].ndim > 2)
                best = [name for name in best if archive[name].ndim > 1] if len(best) > 1 else best
                self._array = archive[chosen(path, "array", archive.files, best, overrides.topic)]
                times = next((archive[n].astype(float).ravel().tolist() for n in _TIME_ARRAYS if n in archive), None)
        stack = self._stack()
        super().__init__(path, overrides, camera_beside(path.parent, overrides), stack[0])
        _check_float_unit(path, stack, self.camera)
        if times is None and listing.is_file():
            times = [row.required_number("time_s") for row in read_rows(listing, ["time_s"])]
        self._times: list[float] = (
            even_times(path, len(stack), self.camera) if times is None or overrides.fps else times
        )
        if len(self._times) != len(stack) or not np.isfinite(self._times).all():
            raise HandfitError(f"{path} has {len(stack)} frames, but {np.isfinite(self._times).sum()} rows of times.")

    def _stack(self) -> Array:
        with _reading_numpy(self.path):
            return as_stack(
                np.lib.format.open_memmap(self.path, "r") if self._array is None else self._array, self.path
            )

    def __len__(self) -> int:
        return len(self._times)

    def frames(self) -> DepthFrames:
        for index, time_s in enumerate(self._times):
            yield Stamped(time_s, np.array(self._stack()[index]))  # a lasting map would hold every frame that was read
