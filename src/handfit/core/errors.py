"""The error that bad input and missing extras raise."""

from importlib import import_module


class HandfitError(ValueError):
    """Bad input. The message names the cause and the remedy, and is fit to show to a user.

    A message names an argument by its keyword, between backticks. The command line prints the flag in its place.
    """


EXTRAS = {
    "recordings": ("rosbags", "mcap", "ezc3d"),
    "devices": ("serial", "pyrealsense2"),
    "color": ("ai_edge_litert", "platformdirs"),
    "cluster": ("distributed",),
    "physics": ("mujoco",),
    "simulate": ("cv2",),
    "train": ("torch", "onnx", "onnxscript"),
}


def require(extra: str, *modules: str) -> None:
    for module in modules:
        try:
            import_module(module)
        except ImportError as error:
            if not isinstance(error, ModuleNotFoundError):
                raise HandfitError(
                    f"{module} is installed but does not load ({error}). Install that library."
                ) from error
            raise HandfitError(f"This needs {module}. Run: pip install 'handfit[{extra}]'") from error
