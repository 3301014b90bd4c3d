"""MediaPipe's hand networks: where the user keeps them, and running them in LiteRT. The weights are Google's."""

import hashlib
import threading
from functools import cache
from pathlib import Path

from handfit.core.compiled import Array
from handfit.core.errors import EXTRAS, HandfitError, require

CHECKSUMS = {  # SHA-256
    "hand_landmark_full.tflite": "11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
    "palm_detection_full.tflite": "1b14e9422c6ad006cde6581a46c8b90dd573c07ab7f3934b5589e7cea3f89a54",
}
_HOW_TO_GET = "Run: pip install 'handfit[color]' && handfit fetch-models"


def cache_folder() -> Path:
    require("color", *EXTRAS["color"])
    from platformdirs import user_cache_path

    return user_cache_path("handfit", appauthor=False) / "models"


def is_published(name: str, data: bytes) -> bool:
    return hashlib.sha256(data).hexdigest() == CHECKSUMS[name]


def cached_weights(name: str) -> bytes:
    try:
        data = (path := cache_folder() / name).read_bytes()
    except (HandfitError, OSError) as error:
        raise HandfitError(f"Colour needs MediaPipe's hand networks. {_HOW_TO_GET}") from error
    if not is_published(name, data):
        raise HandfitError(f"{path} is damaged. Run: handfit fetch-models")
    return data


class ColorNetwork:
    """A function from one image (height, width, 3), in 0..1, to the model's outputs. It uses one thread."""

    def __init__(self, weights: bytes) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter, self._lock = Interpreter(model_content=weights, num_threads=1), threading.Lock()
        self._interpreter.allocate_tensors()
        (details,) = self._interpreter.get_input_details()
        self._input, self.size = details["index"], int(details["shape"][1])
        self._outputs = [each["index"] for each in self._interpreter.get_output_details()]

    def __call__(self, image: Array) -> list[Array]:
        with self._lock:  # an interpreter holds its tensors
            self._interpreter.set_tensor(self._input, image[None])
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


@cache
def color_network(name: str) -> ColorNetwork:
    return ColorNetwork(cached_weights(f"{name}.tflite"))


def load_networks() -> None:
    """Raise `HandfitError` unless all are in place."""
    for name in CHECKSUMS:
        color_network(name.removesuffix(".tflite"))
