"""From a PyTorch network to an ONNX file, and its weights back again."""

import logging
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from handfit.core.files import atomic_file
from handfit.core.inference import import_onnxruntime


def _save(model: onnx.ModelProto, path: Path, metadata: dict[str, str]) -> None:
    onnx.helper.set_model_props(model, {"format_version": "1"} | metadata)
    with atomic_file(path) as draft:
        onnx.save(model, draft, format="protobuf")


def export(
    network: nn.Module, example: Tensor, path: Path, *, any_size: bool = False, metadata: dict[str, str] | None = None
) -> None:
    """`any_size` leaves an image's height and width open.

    With `metadata`, every weight keeps its name for `load_weights`. ONNX Runtime then folds them as it loads.
    """
    from onnxscript import optimizer  # slow to import, and calibration has no use for it

    shapes = (dict.fromkeys((2, 3), torch.export.Dim.AUTO),) if any_size else None
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        options: dict[str, Any] = {"input_names": ["input"], "dynamic_shapes": shapes, "optimize": not metadata}
        program = torch.onnx.export(network.eval(), (example,), verbose=False, **options)
    assert program is not None
    # A split is exported as a sequence of tensors, which is slow to run. Folding makes it a plain one.
    optimizer.fold_constants(program.model, input_size_limit=0)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    # The exporter records stack traces, which hold the paths of the machine that trained the network.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    _save(model, path, metadata or {})


def quantize(path: Path, examples: Tensor) -> None:
    """Turn an exported network to 8 bits, over the range of values that `examples` give. It then runs twice as fast."""
    quantization, model = import_onnxruntime(".quantization"), onnx.load(path)
    inputs = ({"input": example[None].contiguous().numpy()} for example in examples)
    with atomic_file(path) as draft:
        quantization.quantize_static(
            path,
            draft,
            SimpleNamespace(get_next=lambda: next(inputs, None)),
            op_types_to_quantize=["Conv", "Gemm", "Relu"],
            nodes_to_exclude=[node.name for node in model.graph.node if node.op_type == "Conv"][-1:],
            per_channel=True,
            reduce_range=True,  # processors without VNNI overflow on full 8-bit weights
            activation_type=quantization.QuantType.QUInt8,
        )


def load_weights(network: nn.Module, path: Path) -> None:
    """Take every weight that still fits. A layer whose size has changed with the hardware is initialised anew."""
    own, stored = network.state_dict(), onnx.load(path, format="protobuf").graph.initializer
    weights = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in stored if each.name in own}
    fitting = {name: weight for name, weight in weights.items() if weight.shape == own[name].shape}
    network.load_state_dict(fitting, strict=False)


def with_weights(original: Path, network: nn.Module, path: Path, metadata: dict[str, str]) -> None:
    """A copy of an exported model with the weights of `network`, which is far quicker than exporting that."""
    model, weights = onnx.load(original, format="protobuf"), network.state_dict()
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name].numpy(force=True), stored.name))
    _save(model, path, metadata)
