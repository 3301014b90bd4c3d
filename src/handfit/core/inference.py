"""The one place that loads an ONNX model."""

import os
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from handfit.core.compiled import Array
from handfit.core.errors import HandfitError

SHIPPED_MODELS = Path(__file__).parents[1] / "models"


def import_onnxruntime(part: str = "") -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at import
    return import_module(f"onnxruntime{part}")


class Network:
    """A function from one float32 input to the model's outputs, on one thread."""

    def __init__(self, path: Path) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            fault = "is not an ONNX model, or is damaged" if path.is_file() else "does not exist"
            raise HandfitError(f"{path} {fault}. Name a model that `handfit train` wrote.") from error
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __deepcopy__(self, _: object) -> Network:
        return self  # it has no state

    def __call__(self, values: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(self._outputs, {"input": values})
        return outputs

    def bound(self, values: Array, outputs: Array) -> Callable[[], None]:
        """A function that runs the network from `values` into `outputs`, which must outlive it. It is the quicker."""
        binding = self._session.io_binding()
        binding.bind_cpu_input("input", values)
        binding.bind_output(self._outputs[0], "cpu", 0, outputs.dtype, outputs.shape, outputs.ctypes.data)
        return partial(self._session.run_with_iobinding, binding)


@cache
def shipped_network(name: str) -> Network:
    return Network(SHIPPED_MODELS / f"{name}.onnx")
