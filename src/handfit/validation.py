"""Text and settings files, checked once at the boundary."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

import pydantic

from handfit.errors import HandfitError

Model = TypeVar("Model", bound=pydantic.BaseModel)
LARGEST_SETTINGS_FILE = 4 << 20


@contextmanager
def opened_text(path: Path, limit: int) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > limit:
            raise HandfitError(f"{path} is over {limit >> 20} MB, the limit for such a file. Is it the right one?")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise HandfitError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise HandfitError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def column_name(text: str) -> str:
    """The form in which names from a table's header are compared."""
    return re.sub(r"[\s-]+", "_", text.strip().lower())


def explained(error: pydantic.ValidationError) -> str:
    def one(fault: Any) -> str:
        place = ".".join(map(str, fault["loc"]))
        if fault["type"] == "missing":
            return f"{place} is missing"
        if fault["type"] == "extra_forbidden":
            return f"{place} is not a known key"
        message: str = fault["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message

    return "; ".join(one(fault) for fault in error.errors()[:8])


def read_json(path: Path, model: type[Model], expected: str) -> Model:
    """`expected` completes the sentence "It is not ..." when the file does not fit the model."""
    try:
        with opened_text(path, LARGEST_SETTINGS_FILE) as file:
            return model.model_validate_json(file.read())
    except pydantic.ValidationError as error:
        raise HandfitError(f"{path} is not {expected}: {explained(error)}.") from error
