"""A text file that is whole after every line, whatever stops the program."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def growing(path: Path) -> Iterator[Callable[[str], None]]:
    """Each line is one write, which a kill cannot split. A line that meets a full disk is taken back."""
    with path.open("xb", buffering=0) as file:

        def append(line: str) -> None:
            before, rest = file.tell(), line.encode()
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError:
                file.truncate(before)
                raise

        yield append
