"""A recording of both sensors: `depth/`, `signals.csv` and `controller.toml`."""

from pathlib import Path
from typing import NamedTuple

from handfit.controller.layout import Controller
from handfit.errors import HandfitError
from handfit.io.controller_file import controller_beside
from handfit.io.recording import Overrides, Recording
from handfit.io.signals_table import SignalsTable
from handfit.io.sources import open_depth
from handfit.validation import Name


class PairedRecording(NamedTuple):
    depth: Recording
    signals: SignalsTable
    controller: Controller


def open_paired(source: Path, signals: Name | None, controller: Name | None, overrides: Overrides) -> PairedRecording:
    """`source` is such a folder, or any depth recording if `signals` is given."""
    if source.suffix.lower() in (".csv", ".c3d"):
        raise HandfitError(f"{source} is no depth recording. For motion-capture markers, name a map with --markers.")
    signals = Path(signals or source / "signals.csv")
    if not signals.is_file():
        raise HandfitError(
            f"There is no {signals}. Name a folder from `handfit record --with`, or give --with SIGNALS."
        )
    is_paired_folder = (source / "signals.csv").is_file() and (source / "depth").is_dir()
    depth = open_depth(str(source / "depth" if is_paired_folder else source), overrides)
    if not isinstance(depth, Recording):
        raise HandfitError("Labels need a recording. Make one with `handfit record realsense: --with serial:PORT`.")
    layout = Controller.load(controller or controller_beside(signals))
    return PairedRecording(depth, SignalsTable(signals, layout), layout)
