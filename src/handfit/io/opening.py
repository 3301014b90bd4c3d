"""From a source's name to its reader, and a folder that holds both sensors' recordings."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from handfit.core.errors import HandfitError, require
from handfit.core.validation import Name
from handfit.io.depth.folders import DepthFolder, NpyStack, TumFolder
from handfit.io.depth.images import IMAGE_SUFFIXES
from handfit.io.depth.names import natural_key
from handfit.io.depth.reader import Overrides, Recording
from handfit.io.devices.addresses import Address
from handfit.io.devices.live import LiveSource
from handfit.io.devices.sketch_log import SketchLog, has_header
from handfit.io.devices.udp_port import UdpController
from handfit.io.storage.signals_table import SignalsTable, controller_beside
from handfit.tracking.capacitive.layout import Controller

if TYPE_CHECKING:
    from handfit.io.devices.realsense import RealSense

_TABLES, _BAGS = (".csv", ".tsv", ".txt", ".log"), (".bag", ".db3", ".mcap")


def is_controller(name: str) -> bool:
    is_table = Path(name).suffix.lower() in _TABLES and not Path(name).is_dir()
    return is_table or (":" in name and Address.of(name).scheme in ("serial", "udp"))


def open_signals(name: str, controller: Controller) -> SignalsTable | SketchLog | LiveSource:
    """Each sample has the electrodes' counts, and then the inputs'."""
    if (address := Address.of(name)).scheme == "udp":
        return UdpController(address, controller)
    if address.scheme == "serial":
        require("devices", "serial")
        from handfit.io.devices.serial_port import SerialController

        return SerialController(address, controller)
    if has_header(path := Path(name), controller):
        return SignalsTable(path, controller, with_inputs=True)
    return SketchLog(path, controller)


def _bag_files(path: Path) -> list[Path]:
    """A bag's parts in order. A ROS 2 recorder that was killed leaves its folder without metadata.yaml."""
    if (path / "metadata.yaml").is_file():
        return [path]
    files = [*path.glob("*")] if path.is_dir() else [path]
    if len(files) > 1 and any(file.suffix.lower() in IMAGE_SUFFIXES or file.name == "depth.txt" for file in files):
        return []
    bags = [file for file in files if file.name.lower().removesuffix(".active").endswith(_BAGS) and file.is_file()]
    if len({re.sub(r"[0-9]+|\.active$", "", bag.name) for bag in bags}) > 1:
        raise HandfitError(f"{path} holds several bags, which are not parts of one recording. Name one of them.")
    return sorted(bags, key=lambda bag: natural_key(bag.name))


def open_depth(name: str, overrides: Overrides) -> Recording | RealSense:
    path, suffix = Path(name), Path(name).suffix.lower()
    bags, is_tum = _bag_files(path), (path / "depth.txt").is_file()
    if overrides.topic is not None and not (bags or suffix == ".npz" or (path.is_dir() and not is_tum)):
        raise HandfitError(f"`topic=` picks from a bag, a folder or a .npz file, which {name} is not. Leave it out.")
    if ":" in name and (address := Address.of(name)).scheme == "realsense":
        address.allow([])
        require("devices", "pyrealsense2")
        from handfit.io.devices.realsense import RealSense

        return RealSense(address.place, overrides)
    if bags:
        require("recordings", "rosbags", "mcap")
        from handfit.io.depth.ros_bag import RosBag

        return RosBag(path, bags, overrides)
    if path.is_dir():
        if (path / "signals.csv").is_file() and (path / "depth").is_dir():
            raise HandfitError(f"{name} is a paired recording. Name {path / 'depth'}, and its signals with `signals=`.")
        return (TumFolder if is_tum else DepthFolder)(path, overrides)
    if suffix == ".mkv" and path.is_file():
        from handfit.io.depth.kinect_video import KinectVideo

        return KinectVideo(path, overrides)
    if suffix in (".npy", ".npz") and path.is_file():
        return NpyStack(path, overrides)
    raise HandfitError(
        f"{name} {'is of no known kind' if path.exists() else 'does not exist'}. A source is a folder of depth images, "
        f"a {', '.join(_BAGS)}, .mkv, .npy or .npz recording, a .csv of signals, realsense:, serial:PORT "
        "or udp://HOST:PORT."
    )


class PairedRecording(NamedTuple):
    depth: Recording
    signals: SignalsTable
    controller: Controller


def open_paired(source: Path, signals: Name | None, controller: Name | None, overrides: Overrides) -> PairedRecording:
    """`source` is such a folder, or any depth recording if `signals` is given."""
    if source.suffix.lower() in (".csv", ".c3d"):
        raise HandfitError(f"{source} is no depth recording. For motion-capture markers, name a map with `markers=`.")
    signals = Path(signals or source / "signals.csv")
    if not signals.is_file():
        raise HandfitError(f"There is no {signals}. Name a folder from `handfit record --with`, or give `signals=`.")
    is_paired_folder = (source / "signals.csv").is_file() and (source / "depth").is_dir()
    depth = open_depth(str(source / "depth" if is_paired_folder else source), overrides)
    if not isinstance(depth, Recording):
        raise HandfitError("Labels need a recording. Make one with `handfit record realsense: --with serial:PORT`.")
    layout = Controller.load(controller or controller_beside(signals))
    return PairedRecording(depth, SignalsTable(signals, layout), layout)
