"""The recordings and pose tables in a folder of them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from handfit.core.errors import HandfitError
from handfit.io.depth.images import IMAGE_SUFFIXES
from handfit.io.depth.names import natural_key

_FILES = ".csv", ".tsv", ".bag", ".db3", ".mcap", ".mkv", ".npy", ".npz"
_PARTS = {"depth", "depth.txt", "metadata.yaml", "signals.csv"}  # any of which makes a folder one recording
_FEWEST_IMAGES = 5
_DEEPEST = 8


def _is_stack(path: Path) -> bool:
    """A `.npy` file may be one frame or a whole recording."""
    with suppress(OSError, ValueError, EOFError):
        return path.suffix.lower() == ".npy" and np.load(path, "r").squeeze().ndim == 3
    return False


def _is_one_recording(entries: list[Path]) -> bool:
    images = (each for each in entries if each.suffix.lower() in IMAGE_SUFFIXES and not _is_stack(each))
    return (
        any(each.name.lower() in _PARTS for each in entries) or len([*islice(images, _FEWEST_IMAGES)]) == _FEWEST_IMAGES
    )


def recordings_in(path: Path, depth: int = 0) -> Iterator[Path]:
    """`path` itself if it is one, and otherwise those below it, in order."""
    if not path.is_dir():
        yield path
        return
    try:
        entries = sorted((each for each in path.iterdir() if each.name[0] != "."), key=lambda e: natural_key(e.name))
    except OSError:
        yield path  # opening it will say why it fails
        return
    if _is_one_recording(entries):
        yield path
        return
    if depth == _DEEPEST:
        raise HandfitError(f"{path} is over {_DEEPEST} folders deep, or links back to itself. Name a lower folder.")
    for each in entries:
        is_report = (each / "report.html").is_file()
        if each.suffix.lower() in _FILES or (each.is_dir() and not is_report):
            yield from recordings_in(each, depth + 1)
