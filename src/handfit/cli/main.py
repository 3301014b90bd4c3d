"""The `handfit` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from handfit.cli import devices, report, simulation, studies, tracking, training, view
from handfit.cli.options import with_flags
from handfit.core.errors import HandfitError

_RARE_COLLECTIONS = 20_000  # new objects between two

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(tracking.demo, tracking.track, tracking.evaluate, training.dataset, training.train, devices.record),
    *(devices.probe, devices.locate, devices.fetch_models, report.report),
    *(training.label, training.calibrate, view.view, view.playground, studies.study, devices.doctor),
):
    app.command()(command)
app.add_typer(simulation.app, name="simulate")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"handfit {version('handfit')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Track a hand in 3D, and learn its shape."""


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its compiled helpers would print every object that is left as a leak
        gc.freeze()


def main() -> None:
    # Every matrix here is small, and starting BLAS's threads costs more than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's imports make very many lasting objects. Searching them for garbage slows the start.
    gc.set_threshold(_RARE_COLLECTIONS)
    atexit.register(_skip_last_collection)
    try:
        app(prog_name="handfit")
    except HandfitError as error:
        sys.exit(f"handfit: {with_flags(str(error))}")
