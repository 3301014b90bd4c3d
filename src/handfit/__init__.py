"""Metric 3D hand tracking that learns the hand's shape as it goes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from handfit.controller.layout import Controller as Controller
    from handfit.controller.tracker import ControllerTracker as ControllerTracker
    from handfit.depth.camera import Camera as Camera
    from handfit.depth.particle.settings import ParticleSettings as ParticleSettings
    from handfit.depth.tracker import DepthTracker as DepthTracker
    from handfit.errors import HandfitError as HandfitError
    from handfit.frames import Frame as Frame
    from handfit.fusion.tracker import FusedTracker as FusedTracker
    from handfit.hand.bones import OPENXR_NAMES as OPENXR_NAMES
    from handfit.hand.joints import ANGLE_NAMES as ANGLE_NAMES
    from handfit.hand.joints import JOINT_NAMES as JOINT_NAMES
    from handfit.hand.profile import Profile as Profile
    from handfit.hand.shape import Shape as Shape
    from handfit.hand.state import HandState as HandState
    from handfit.io.profile_file import load_profile as load_profile
    from handfit.io.profile_file import save_profile as save_profile
    from handfit.io.sender import Sender as Sender
    from handfit.physics.playground import Playground as Playground
    from handfit.physics.scenes import Box as Box
    from handfit.pipeline.evaluation import evaluate as evaluate
    from handfit.pipeline.opening import track as track
    from handfit.pipeline.outputs import write_outputs as write_outputs
    from handfit.pipeline.teaching import calibrate as calibrate
    from handfit.pipeline.teaching import label as label
    from handfit.pipeline.teaching import train as train

# Imported on first use, so that `handfit --help` does not wait for NumPy and Numba.
_HOMES = {
    "ANGLE_NAMES": "hand.joints",
    "Box": "physics.scenes",
    "Camera": "depth.camera",
    "Controller": "controller.layout",
    "ControllerTracker": "controller.tracker",
    "DepthTracker": "depth.tracker",
    "Frame": "frames",
    "FusedTracker": "fusion.tracker",
    "HandState": "hand.state",
    "HandfitError": "errors",
    "JOINT_NAMES": "hand.joints",
    "OPENXR_NAMES": "hand.bones",
    "ParticleSettings": "depth.particle.settings",
    "Playground": "physics.playground",
    "Profile": "hand.profile",
    "Sender": "io.sender",
    "Shape": "hand.shape",
    "calibrate": "pipeline.teaching",
    "evaluate": "pipeline.evaluation",
    "label": "pipeline.teaching",
    "load_profile": "io.profile_file",
    "save_profile": "io.profile_file",
    "track": "pipeline.opening",
    "train": "pipeline.teaching",
    "write_outputs": "pipeline.outputs",
}
__all__ = [name for name in _HOMES if name != "Playground"]  # it needs an extra


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'handfit' has no attribute {name!r}")
    if name == "Playground":
        import_module("handfit.extras").require("physics", "mujoco")
    return getattr(import_module(f"handfit.{_HOMES[name]}"), name)
