"""Which of a folder's images, an archive's arrays or a bag's topics are the depth."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path
from posixpath import commonpath

from handfit.core.errors import HandfitError
from handfit.io.depth.images import IMAGE_SUFFIXES, read_depth_image
from handfit.io.depth.names import COLOR_FOLDERS

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_OTHER_STREAM = re.compile(r"ir|nir|infra\w*|conf|confidence|amplitude|intensity|masks?|labels?|seg\w*|disp|disparity")
_COLOR = re.compile(r"colou?r\w*|rgba?|aligned|registered|transformed")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def likeliest(names: Collection[str], holds_depth: Callable[[str], bool]) -> list[str]:
    """Infrared and confidence images look like depth, so only their names rule them out.

    A name with the word depth comes first, and depth from its own camera before depth that was warped to another.
    """
    ranks = {
        name: ("depth" not in name.lower(), any(map(_COLOR.fullmatch, _words(name))), "compressed" in name)
        for name in names
        if not any(map(_OTHER_STREAM.fullmatch, _words(name))) and holds_depth(name)
    }
    return [name for name, rank in ranks.items() if rank == min(ranks.values())]


def color_topics(names: Collection[str], depth: str) -> list[str]:
    """Those that are named as colour, with that of the depth's own device first, and raw before compressed."""

    def rank(name: str) -> tuple[int, bool, int]:
        return -len(commonpath([name.strip("/"), depth.strip("/")])), "depth" in name.lower(), len(name)

    return sorted((name for name in names if {"color", "colour", "rgb"} & {*_words(name)}), key=rank)


def chosen(source: Path, kind: str, names: Collection[str], best: list[str], wanted: str | None) -> str:
    """`wanted` is the user's choice among `names`, and `best` is ours. `kind` is what they are called."""
    if wanted in names or (wanted is None and len(best) == 1):
        return wanted or best[0]
    fault = f"no {kind} {wanted}" if wanted else f"more than one {kind} of depth" if best else "no depth images"
    raise HandfitError(f"{source} has {fault}. Name one with `topic=`. It has: {', '.join([*names][:30]) or 'none'}.")


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise HandfitError(f"Cannot open {folder}: {error.strerror}. Name a folder of depth images.") from error


def _series_in(folder: Path, prefix: str = "") -> dict[str, list[Path]]:
    """Files by their name with # for each number."""
    series, spellings = defaultdict(list), dict[str, str]()
    for entry in _entries(folder):
        if entry.suffix.lower() in IMAGE_SUFFIXES:
            name = prefix + _NUMBER.sub("#", entry.stem) + entry.suffix
            series[spellings.setdefault(name.lower(), name)].append(entry)
    return series


def _are_parallel(series: list[list[Path]]) -> bool:
    """Two streams number their frames alike. The parts of one recording do not."""
    numbers = [key for files in series for key in {tuple(_NUMBER.findall(file.stem)) for file in files} if key]
    return len(set(numbers)) < len(numbers)


def depth_files(folder: Path, wanted: str | None) -> tuple[list[Path], list[str]]:
    """The depth images in a folder or in one of its subfolders, and a remark if others were passed over."""
    series, faults = _series_in(folder), []

    def holds_depth(name: str) -> bool:
        for path in (series[name][0], series[name][-1]):  # one damaged file does not disqualify its series
            try:
                return read_depth_image(path, path) is not None
            except HandfitError as error:
                faults.append(error)
        return False

    if not (best := likeliest(series, holds_depth)) or wanted:
        for entry in filter(Path.is_dir, _entries(folder)):
            series |= _series_in(entry, f"{entry.name}/")
        best = likeliest(series, holds_depth)
    if not series:
        raise HandfitError(f"{folder} holds no depth images. They must be {', '.join(IMAGE_SUFFIXES)} files.")
    if faults and not best and not wanted:
        raise faults[0]
    best = [name for name in best if "#" in name] or best  # a background image is no frame
    parts = [series[name] for name in best]
    if wanted or len({files[0].parent for files in parts}) != 1 or _are_parallel(parts):
        best = [chosen(folder, "series", series, best, wanted)]
    others = [name for name in series if name not in best and name.partition("/")[0].lower() not in COLOR_FOLDERS]
    remark = f"The depth is {', '.join(best[:3])}. Passed over: {', '.join(others[:5])}. `topic=` picks another series."
    return [path for name in best for path in series[name]], [remark] if others else []
