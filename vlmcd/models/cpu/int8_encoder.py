"""A SigLIP encoder's transformer layers as one int8 ONNX Runtime graph.

A few huge channels make naive int8 too coarse for the rest. So every product first mixes blocks of
channels with a Hadamard matrix H, which spreads them out and changes nothing, as (xH)(WH)' = xW'.
Activations are then scaled per token and weights per output. This needs no calibration pictures.
"""

from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

BLOCK = 32
MICROSOFT = "com.microsoft"


def hadamard(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / size**0.5


def quantise(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[out, in] float -> [out, in] int8 and [out] scales.

    Without VNNI, x86 adds each two neighbouring products in 16 bits, so their weights may sum to 128 at most.
    """
    pairs = weight.unflatten(1, (-1, 2)).sum(-1)
    scale = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp(min=1e-12) / 127
    return (weight / scale[:, None]).round().to(torch.int8), scale


class Graph:
    """Collects ONNX nodes. Values are names; tensors passed as inputs become constants."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Tensor, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: Tensor) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value.detach().contiguous().numpy(), name))
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, torch.tensor(shape))

    def norm(self, x: str, norm: Any) -> str:
        return self.op("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)

    def products(self, x: str, *linears: Any) -> list[str]:
        """x W' for each layer, without its bias. x is [1, tokens, in]."""
        mix, width = hadamard(BLOCK), linears[0].in_features
        x = self.reshape(self.op("MatMul", self.reshape(x, -1, BLOCK), mix), 1, -1, width)
        last = torch.tensor([-1])
        peak = self.op("Max", self.op("ReduceMax", x, last), self.op("Neg", self.op("ReduceMin", x, last)))
        step = self.op("Max", self.op("Div", peak, torch.tensor(127.0)), torch.tensor(1e-12))
        zero = torch.tensor(128, dtype=torch.uint8)
        steps = self.reshape(step, -1)
        zeros = self.op("Expand", zero, self.op("Shape", steps))
        x = self.op("QuantizeLinear", x, steps, zeros, axis=1)
        outputs = []
        for linear in linears:
            weight, scale = quantise((linear.weight.reshape(-1, BLOCK) @ mix).reshape(-1, width))
            y = self.op("MatMulIntegerToFloat", x, weight.T, torch.tensor(1.0), scale, zero, domain=MICROSOFT)
            outputs.append(self.op("Mul", y, step))
        return outputs

    def residual(self, x: str, branch: str, linear: Any) -> str:
        return self.op("Add", x, self.op("Add", *self.products(branch, linear), linear.bias))

    def layer(self, x: str, layer: Any) -> str:
        attention, mlp = layer.self_attn, layer.mlp
        projections = attention.q_proj, attention.k_proj, attention.v_proj
        attended = self.op(
            "MultiHeadAttention",
            *self.products(self.norm(x, layer.layer_norm1), *projections),
            torch.cat([projection.bias for projection in projections]),
            num_heads=attention.num_heads,
            domain=MICROSOFT,
        )
        x = self.residual(x, attended, attention.out_proj)
        hidden = self.products(self.norm(x, layer.layer_norm2), mlp.fc1)
        return self.residual(x, self.op("FastGelu", *hidden, mlp.fc1.bias, domain=MICROSOFT), mlp.fc2)


def supports(config: Any) -> bool:
    widths = config.hidden_size, config.intermediate_size
    return config.hidden_act == "gelu_pytorch_tanh" and all(width % BLOCK == 0 for width in widths)


@torch.no_grad()
def convert(encoder: Any) -> bytes:
    graph, x = Graph(), "tokens"
    for layer in encoder.layers:
        x = graph.layer(x, layer)
    shape: list[int | str] = [1, "count", encoder.config.hidden_size]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("tokens", x)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "encoder", ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)],
        ir_version=10,
    )
    return model.SerializeToString()


class Int8Encoder(nn.Module):
    """Stands in for the `encoder` of a vision model whose tiles are never padded."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Idle threads that spin would take the cores from the language model.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(convert(encoder), options, ["CPUExecutionProvider"])

    def forward(self, inputs_embeds: Tensor, **_: Any) -> Any:
        tiles = [
            self.session.run(None, {"tokens": tile.numpy()})[0] for tile in inputs_embeds.detach().split(1)
        ]
        return BaseModelOutput(last_hidden_state=torch.from_numpy(np.concatenate(tiles)))
