"""The network as an int8 ONNX graph, and its weights back out of one.

The graph reads one window and gives logits for every token. Activations are scaled over a whole input,
so a batch would make each prediction depend on its neighbours; one window at a time never does.
"""

import contextlib
import copy
import io
import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn


def export_int8(network: Any, path: Path) -> None:
    graph = _TokenLogits(
        _with_int8_layers(copy.deepcopy(network.encoder).cpu()), copy.deepcopy(network.head).cpu()
    )
    example = torch.full((1, 7), network.windows.format.cls_id)
    length = torch.export.Dim("tokens", min=2, max=network.windows.format.max_length)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        program = torch.onnx.export(
            graph.eval(), (example,), input_names=["ids"], dynamic_shapes=({1: length},), opset_version=20
        )
    model = program.model_proto
    for item in (*model.graph.node, *model.graph.value_info, *model.graph.input, model.graph):
        del item.metadata_props[:]  # stack traces, with this machine's paths
    onnx.save(model, path)


def dequantized_weights(path: Path, network: nn.Module) -> dict[str, torch.Tensor]:
    stored = {
        tensor.name: torch.from_numpy(onnx.numpy_helper.to_array(tensor).copy())
        for tensor in onnx.load(path).graph.initializer
    }
    weights = {}
    for name in network.state_dict():
        module = name.removesuffix(".weight")
        if f"{module}.columns" in stored:
            weights[name] = (stored[f"{module}.columns"] * stored[f"{module}.scale"]).T
        elif f"{module}.rows" in stored:
            weights[name] = stored[f"{module}.rows"] * stored[f"{module}.scale"]
        else:
            weights[name] = stored[name]
    return weights


class _TokenLogits(nn.Module):
    """The head is linear, so the mean of two tokens' logits equals the logits of their mean."""

    def __init__(self, encoder: nn.Module, head: nn.Linear) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(input_ids=ids).last_hidden_state[0])


def _quantized(weight: torch.Tensor, largest: int) -> tuple[torch.Tensor, torch.Tensor]:
    scale = weight.detach().abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / largest
    return (weight.detach() / scale).round().to(torch.int8), scale


class _Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        rows, scale = _quantized(linear.weight, 63)  # a full byte would overflow on CPUs that lack VNNI
        self.register_buffer("columns", rows.T.contiguous())
        self.register_buffer("scale", scale[:, 0].clone())
        self.bias = linear.bias

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul",
            (vectors, self.columns, self.scale, None, self.bias),
            dtype=torch.float32,
            shape=(*vectors.shape[:-1], self.columns.shape[1]),
            version=1,
        )


class _Int8Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        rows, scale = _quantized(embedding.weight, 127)
        self.register_buffer("rows", rows)
        self.register_buffer("scale", scale)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return nn.functional.embedding(ids, self.rows).float() * nn.functional.embedding(ids, self.scale)


def _with_int8_layers(encoder: Any) -> nn.Module:
    encoder.set_attn_implementation("eager")
    tables = [encoder.get_input_embeddings(), getattr(encoder.embeddings, "position_embeddings", None)]
    for name, module in list(encoder.named_modules()):
        if isinstance(module, nn.Linear):
            encoder.set_submodule(name, _Int8Linear(module))
        elif module in tables:
            encoder.set_submodule(name, _Int8Embedding(module))
    return encoder
