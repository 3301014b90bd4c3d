"""From a PyTorch network to an ONNX file."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from handfit.io.atomic import replacing


def export(network: nn.Module, example: Tensor, path: Path, *, any_batch: bool = False) -> None:
    shapes = ({0: torch.export.Dim("batch")},) if any_batch else None
    program = torch.onnx.export(network.eval(), (example,), input_names=["input"], dynamic_shapes=shapes, verbose=False)
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter records stack traces, which hold the paths of the machine that trained the network.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {"format_version": "1"})
    with replacing(path) as draft:
        onnx.save(model, draft)
