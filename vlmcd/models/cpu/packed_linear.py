"""Linear layers that keep their weights in float16, packed for FBGEMM, and compute in float32.

The time for a token goes to reading the weights, so half the bytes take about half the time. A layer is
packed only if float16 can hold its weights.
"""

from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

ROWS_CHECKED_AT_ONCE = 256  # few enough to stay in the processor's cache


def available() -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return has_vectors and "fbgemm" in torch.backends.quantized.supported_engines


def fits_float16(weight: Tensor) -> bool:
    """Whether float16 changes each row by less than one float32 rounding does.

    Weights published in bfloat16 pass: only those under 2^-17 are rounded, by 2^-25 at most.
    """
    return all(
        ((rows.half().float() - rows).norm(dim=1) <= torch.finfo(torch.float32).eps * rows.norm(dim=1)).all()
        for rows in weight.split(ROWS_CHECKED_AT_ONCE)
    )


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach(), linear.bias)

    @cached_property
    def transposed(self) -> Any:
        """The weights for the backward pass, which only training and gradient maps need."""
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


def packed(linear: nn.Linear) -> nn.Module:
    """The packed layer, or the layer in float32 if float16 cannot hold its weights."""
    return PackedLinear(linear) if fits_float16(linear.float().weight) else linear


class PackedInBackground(nn.Module):
    """FBGEMM's packed weights cannot be saved, and packing them takes seconds. So it runs on other threads,
    and the layer's first call waits for it.
    """

    def __init__(self, linear: nn.Linear, threads: Executor) -> None:
        super().__init__()
        self.layer = threads.submit(packed, linear)

    def forward(self, x: Tensor) -> Tensor:
        return self.layer.result().forward(x)
