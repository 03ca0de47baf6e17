"""A SigLIP encoder's transformer layers as one ONNX graph, in float32."""

from typing import Any

import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

MICROSOFT = "com.microsoft"


class Graph:
    """Collects ONNX nodes. Values are names; tensors passed as inputs become constants."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    @staticmethod
    def supports(config: Any) -> bool:
        return config.hidden_act == "gelu_pytorch_tanh"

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
        return [self.op("MatMul", x, linear.weight.T) for linear in linears]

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

    @torch.no_grad()
    def convert(self, encoder: Any) -> bytes:
        x = "tokens"
        for layer in encoder.layers:
            x = self.layer(x, layer)
        shape: list[int | str] = [1, "count", encoder.config.hidden_size]
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("tokens", x)]
        model = helper.make_model(
            helper.make_graph(self.nodes, "encoder", ends[0], ends[1], self.constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)],
            ir_version=10,
        )
        return model.SerializeToString()
