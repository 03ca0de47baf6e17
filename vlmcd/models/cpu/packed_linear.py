"""Linear layers with float16 weights, packed for FBGEMM, and float32 arithmetic.

Writing a token is bound by reading the weights, so half the bytes is about half the time. Only layers
whose weights float16 can hold are packed.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn


def available() -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return has_vectors and "fbgemm" in torch.backends.quantized.supported_engines


def holds(weight: Tensor) -> bool:
    """Whether float16 changes each row by less than one float32 rounding does.

    Weights published in bfloat16 pass: only those under 2^-17 are rounded, by 2^-25 at most.
    """
    error = (weight.half().float() - weight).norm(dim=1)
    return bool((error <= torch.finfo(torch.float32).eps * weight.norm(dim=1)).all())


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


def packed(module: nn.Module) -> nn.Module:
    """The module, with each linear layer that `holds` swapped for a packed one."""
    if isinstance(module, nn.Linear):
        return PackedLinear(module) if available() and holds(module.weight) else module
    for name, child in module.named_children():
        setattr(module, name, packed(child))
    return module
