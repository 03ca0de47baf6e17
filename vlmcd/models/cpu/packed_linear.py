"""Linear layers with float16 weights, packed for FBGEMM, and float32 arithmetic.

Writing a token is bound by reading the weights, so half the bytes is about half the time. The models'
weights are published in 16 bits, so next to nothing is lost.
"""

import torch
from torch import Tensor, nn


def available() -> bool:
    has_vectors = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return has_vectors and "fbgemm" in torch.backends.quantized.supported_engines


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = nn.Parameter(linear.weight.detach().half(), requires_grad=False)
        self.bias = linear.bias
        self.packed = torch.ops.quantized.linear_prepack_fp16(linear.weight.detach(), linear.bias)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:  # the packed product has no gradient
            return nn.functional.linear(x, self.weight.float(), self.bias)
        return torch.ops.quantized.linear_dynamic_fp16(x, self.packed)


def pack(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, PackedLinear(child))
        else:
            pack(child)
