"""The one place that loads an ONNX model."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from handfit.compiled import Array

SHIPPED_MODELS = Path(__file__).parent / "models"

Network = Callable[[Array], list[Array]]


@cache
def load_network(path: Path) -> Network:
    """A function from one float32 input to the model's outputs, on one thread."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda values: session.run(None, {"input": values})
