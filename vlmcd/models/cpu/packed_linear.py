"""Linear layers with float16 weights, packed for FBGEMM, and float32 arithmetic.

Writing a token is bound by reading the weights, so half the bytes is about half the time. The models'
weights are published in 16 bits, so next to nothing is lost.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn


def available() -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return has_vectors and "fbgemm" in torch.backends.quantized.supported_engines


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach(), linear.bias)

    @cached_property
    def transposed(self) -> Any:
        """Only training needs it."""
        weight, _ = torch.ops.quantized.linear_unpack_fp16(self.packed)
        return torch.ops.quantized.linear_prepack_fp16(weight.T.contiguous(), None)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return FrozenProduct.apply(x, self)
        return torch.ops.quantized.linear_dynamic_fp16(x, self.packed)


class FrozenProduct(torch.autograd.Function):
    """Passes gradients through a packed layer, whose own weights never train."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        ctx.layer = layer
        return layer(x.detach())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.ops.quantized.linear_dynamic_fp16(gradients[0], ctx.layer.transposed), None


def pack(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, PackedLinear(child))
        else:
            pack(child)
