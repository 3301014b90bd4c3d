"""From a source's name to its reader."""

from pathlib import Path
from typing import TYPE_CHECKING

from handfit.controller.layout import Controller
from handfit.errors import HandfitError
from handfit.extras import require
from handfit.io.addresses import Address
from handfit.io.depth_folder import DepthFolder
from handfit.io.live import LiveSource
from handfit.io.npy_stack import NpyStack
from handfit.io.recording import Overrides, Recording
from handfit.io.signals_table import SignalsTable
from handfit.io.tum_folder import TumFolder

if TYPE_CHECKING:
    from handfit.io.realsense import RealSense

_TABLES, _BAGS = (".csv", ".tsv", ".txt"), (".bag", ".db3", ".mcap")


def is_controller(name: str) -> bool:
    return Address.of(name).scheme == "serial" or (Path(name).suffix.lower() in _TABLES and not Path(name).is_dir())


def open_signals(name: str, controller: Controller) -> SignalsTable | LiveSource:
    if (address := Address.of(name)).scheme != "serial":
        return SignalsTable(Path(name), controller)
    require("devices", "serial")
    from handfit.io.serial_port import SerialController

    return SerialController(address, controller)


def open_depth(name: str, overrides: Overrides) -> "Recording | RealSense":
    path, suffix = Path(name), Path(name).suffix.lower()
    is_bag = (path / "metadata.yaml").is_file() or (suffix in _BAGS and path.is_file())
    if overrides.topic is not None and not is_bag:
        raise HandfitError(f"--topic picks from a ROS bag, which {name} is not. Leave it out.")
    if ":" in name and (address := Address.of(name)).scheme == "realsense":
        address.allow([])
        require("devices", "pyrealsense2")
        from handfit.io.realsense import RealSense

        return RealSense(address.place, overrides)
    if is_bag:
        require("recordings", "rosbags")
        from handfit.io.ros_bag import RosBag

        return RosBag(path, overrides)
    if path.is_dir():
        return (TumFolder if (path / "depth.txt").is_file() else DepthFolder)(path, overrides)
    if suffix == ".mkv" and path.is_file():
        require("recordings", "av")
        from handfit.io.kinect_video import KinectVideo

        return KinectVideo(path, overrides)
    if suffix == ".npy" and path.is_file():
        return NpyStack(path, overrides)
    raise HandfitError(
        f"{name} {'is of no known kind' if path.exists() else 'does not exist'}. A source is a folder of depth images, "
        f"a {', '.join(_BAGS)}, .mkv or .npy recording, a .csv of signals, realsense: or serial:PORT."
    )
