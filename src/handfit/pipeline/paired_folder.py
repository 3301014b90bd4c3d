"""A recording of both sensors: `depth/`, `signals.csv` and `controller.toml`."""

from pathlib import Path
from typing import NamedTuple

from handfit.controller.layout import BUILT_IN, Controller
from handfit.errors import HandfitError
from handfit.io.recording import Overrides, Recording
from handfit.io.signals_table import SignalsTable
from handfit.io.sources import open_depth


class PairedRecording(NamedTuple):
    depth: Recording
    signals: SignalsTable
    controller: Controller


def controller_beside(signals: Path, named: Path | None) -> Controller:
    beside = signals.with_name("controller.toml")
    return Controller.load(named or (beside if beside.is_file() else BUILT_IN))


def open_paired(source: Path, signals: Path | None, controller: Path | None, overrides: Overrides) -> PairedRecording:
    """`source` is such a folder, or any depth recording if `signals` is given."""
    if source.suffix.lower() in (".csv", ".c3d"):
        raise HandfitError(f"{source} is no depth recording. For motion-capture markers, name a map with --markers.")
    signals = signals or source / "signals.csv"
    if not signals.is_file():
        raise HandfitError(
            f"There is no {signals}. Name a folder from `handfit record --with`, or give --with SIGNALS."
        )
    depth = open_depth(
        str(source / "depth" if (source / "signals.csv").is_file() and (source / "depth").is_dir() else source),
        overrides,
    )
    if not isinstance(depth, Recording):
        raise HandfitError("Labels need a recording. Make one with `handfit record realsense: --with serial:PORT`.")
    layout = controller_beside(signals, controller)
    return PairedRecording(depth, SignalsTable(signals, layout), layout)
