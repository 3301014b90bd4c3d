"""`handfit report`."""

from pathlib import Path
from typing import Annotated

import typer

import handfit
from handfit.cli import options


def report(
    sources: Annotated[list[Path], typer.Argument(help="Recordings, pose tables, or folders that hold them.")],
    output: options.NewFolder,
    hand: options.HandOption = "both",
    camera: options.CameraFile = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    mirrored: options.Mirrored = False,
    color: options.Color = None,
    cluster: options.Cluster = None,
) -> None:
    """Measure ranges of motion, apertures and tapping, and write report.html and measures.csv."""
    from handfit.cli.console import progress_bar, say

    with progress_bar() as progress:
        measured, failures = handfit.report(**options.taken_by(handfit.report, locals()))
    for name, reason in failures.items():
        say(f"{name} was not measured. {reason}")
    count = len(measured) + len(failures)
    say(f"Measured {len(measured)} of {count}. Wrote {output / 'report.html'} and {output / 'measures.csv'}.")
    if failures:
        raise typer.Exit(1)
