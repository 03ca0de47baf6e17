"""Converts the transformer layers of a SigLIP encoder to one ONNX graph in float32."""

from pathlib import Path
from typing import Any, BinaryIO

import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own operators
SMALLEST_IN_FILE = 1024  # bytes; smaller constants, such as shapes, have to be inside the graph
ALIGNMENT = 64


class OnnxGraph:
    """Collects ONNX nodes. A value is known by its name, and a tensor given as an input becomes a constant.

    Large constants go straight to the weights file, so the conversion never holds all of them in memory.
    """

    def __init__(self, weights_file: BinaryIO) -> None:
        self.weights_file = weights_file
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Tensor, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: Tensor) -> str:
        array = (value.float() if value.is_floating_point() else value).detach().contiguous().numpy()
        constant = numpy_helper.from_array(array, f"constant{len(self.constants)}")
        if array.nbytes >= SMALLEST_IN_FILE:
            file = self.weights_file
            place = {"location": Path(file.name).name, "offset": file.tell(), "length": array.nbytes}
            file.write(constant.raw_data + bytes(-array.nbytes % ALIGNMENT))
            constant = TensorProto(
                name=constant.name,
                dims=constant.dims,
                data_type=constant.data_type,
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
            )
        self.constants.append(constant)
        return constant.name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, torch.tensor(shape))

    def norm(self, x: str, norm: Any) -> str:
        return self.op("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)

    def products(self, x: str, *linears: Any) -> list[str]:
        """Multiplies x [1, tokens, in] by each layer's weights, without adding the bias."""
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
