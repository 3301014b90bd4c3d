"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Side(StrEnum):
    left = "left"
    right = "right"


class Backend(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


ControllerFile = Annotated[Path | None, typer.Option(help="A controller file (.toml). The built-in one by default.")]
NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
HandLength = Annotated[float | None, typer.Option(help="110 to 280. A random adult's by default.")]
