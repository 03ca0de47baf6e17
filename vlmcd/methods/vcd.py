"""VCD (Leng et al., 2023): contrast with a noisy copy of the picture."""

from vlmcd.methods.method import Method, fixed
from vlmcd.methods.rules import LOGIT

VCD = Method(
    "VCD",
    fixed("noise"),
    LOGIT,
    reads=("noise_step",),
    summary="Subtracts the logits of a noisy copy of the picture.",
)
