"""What the names of image files say: their order, their times, and which colour image goes with which depth."""

import re
from pathlib import Path

import numpy as np

from handfit.io.depth.pictures import LONGEST_LAG

DATE = re.compile(r"(?<![0-9.])1[0-9]{9}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?(?![0-9])")  # from 2001 to 2033
_SECONDS = re.compile(r"^[0-9]+(?:\.[0-9]+)?(?=\.\w+$)")
COLOR_FOLDERS = "color", "colour", "rgb"
_PICTURE_SUFFIXES = ".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".tif", ".tiff", ".webp"


def natural_key(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name.lower()))]


def times_in(names: list[str]) -> list[float] | None:
    """From names that are decimal seconds, or that hold a date in seconds or a smaller unit."""
    found = [DATE.findall(name) or _SECONDS.findall(name) for name in names]
    if any(len(each) != 1 for each in found) or len({each[0] for each in found}) < len(found):
        return None
    digits = len(found[0][0].partition(".")[0])
    return [float(each[0]) / 10 ** max(digits - 10, 0) for each in found]


def in_order(names: list[str]) -> list[str]:
    # Times in seconds have fractions of uneven length, which natural order would shuffle.
    times = times_in(names)
    return [name for _, name in sorted(zip(times, names, strict=True))] if times else sorted(names, key=natural_key)


def pictures_in(folder: Path) -> list[Path]:
    return [each for each in folder.glob("[!.]*") if each.suffix.lower() in _PICTURE_SUFFIXES]


def nearest_in_time(times: list[float], pictures: list[tuple[float, Path]]) -> list[Path | None]:
    if not pictures:
        return [None] * len(times)
    stamps, paths = zip(*sorted(pictures), strict=True)
    nearest = np.searchsorted((np.array(stamps[1:]) + stamps[:-1]) / 2, times).tolist()
    return [
        paths[at] if abs(stamps[at] - time) <= LONGEST_LAG else None for at, time in zip(nearest, times, strict=True)
    ]


def matching(files: list[Path], pictures: list[Path]) -> list[Path | None]:
    """For each depth file, the picture with the nearest time in its name, or else with the same name or numbers."""
    if all(DATE.search(each.name) for each in (files[0], pictures[0])):
        times, stamps = (times_in([each.name for each in paths]) for paths in (files, pictures))
        if times and stamps:
            return nearest_in_time(times, [*zip(stamps, pictures, strict=True)])

    def numbers(path: Path) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"[0-9]+", path.stem)))

    by_name, by_numbers = {each.stem.lower(): each for each in pictures}, {numbers(each): each for each in pictures}
    by_numbers = by_numbers if len(by_numbers) == len(pictures) else {}
    return [by_name.get(file.stem.lower()) or by_numbers.get(numbers(file)) for file in files]
