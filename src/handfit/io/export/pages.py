"""The parts of a report: a self-contained page, its tables and plots, and a CSV file beside it."""

import base64
import csv
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from handfit.core.files import atomic_file

_STYLE = """body{font:16px/1.5 system-ui,sans-serif;max-width:58em;margin:2em auto;padding:0 1em;color:#222}
table{border-collapse:collapse;margin:1em 0}td,th{padding:.25em .8em;border-bottom:1px solid #ddd;text-align:right}
td:first-child,th:first-child{text-align:left}img{max-width:100%}.notice{background:#fff3cd;padding:.6em 1em}"""


def image_html(figure: Figure, description: str) -> str:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return (
        f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
    )


def table_html(cells: dict[str, dict[str, str]], corner: str = "") -> str:
    """`cells` has the text for each row's name and column's name. `corner` heads the rows' names."""
    columns = [*dict.fromkeys(column for row in cells.values() for column in row)]
    rows = [[corner, *columns], *([name, *(row.get(column, "") for column in columns)] for name, row in cells.items())]
    lines = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th", *["td"] * len(cells)], strict=True)
    )
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def write_page(path: Path, title: str, parts: Iterable[str]) -> None:
    """`parts` are HTML."""
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>'
    with atomic_file(path) as draft:
        draft.write_text("\n".join([head, f"<h1>{escape(title)}</h1>", *parts, "</html>"]), "utf-8", "replace")


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    is_risky = is_formula and not str(cell).lstrip("-").isdigit()
    return f"'{cell}" if is_risky else cell


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with atomic_file(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([header, *(map(_as_text, row) for row in rows)])
