"""Markdown tables. It imports nothing large, since a child process inherits its parent's peak memory."""

from collections.abc import Sequence


def print_row(cells: Sequence[object], is_header: bool = False) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
    if is_header:
        print("|---" * len(cells) + "|")
