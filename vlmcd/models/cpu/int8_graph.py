"""The encoder's graph with int8 matrix products. This is precision `fast`, and it is approximate.

A few huge channels make naive int8 too coarse for the rest. So every product first mixes blocks of
channels with a Hadamard matrix H, which spreads them out and changes nothing, as (xH)(WH)' = xW'.
Activations are then scaled per token and weights per output. This needs no calibration pictures.
"""

from typing import Any

import torch
from torch import Tensor

from vlmcd.models.cpu.onnx_graph import MICROSOFT, OnnxGraph

BLOCK = 32  # `fast_layers.supports` checks that the widths are multiples of this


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


class Int8Graph(OnnxGraph):
    def products(self, x: str, *linears: Any) -> list[str]:
        mix = hadamard(BLOCK)
        width = linears[0].in_features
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
            weight, scale = quantise((linear.weight.float().reshape(-1, BLOCK) @ mix).reshape(-1, width))
            y = self.op("MatMulIntegerToFloat", x, weight.T, torch.tensor(1.0), scale, zero, domain=MICROSOFT)
            outputs.append(self.op("Mul", y, step))
        return outputs
