"""`handfit evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from handfit.cli.options import Side


def evaluate(
    poses: Annotated[Path, typer.Argument(help="A pose table.")],
    labels: Annotated[Path, typer.Argument(help="The true joints, in the same columns.")],
    hand: Annotated[Side | None, typer.Option(case_sensitive=False, help="For tables of both hands.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a pose table against labels: joint, tip and angle error, PCK and frame PCK."""
    import handfit

    figures = handfit.evaluate(poses, labels, hand.value if hand else None)
    if as_json:
        print(json.dumps(figures))
        return
    for name, value in figures.items():
        print(f"{name:<18}{'unknown' if value is None else round(value, 3):>9}")
