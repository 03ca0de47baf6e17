"""VCD (Leng et al., 2023): contrast with a noisy copy of the picture."""

from vlmcd.methods.method import ALTERED, Method, fixed
from vlmcd.methods.rules import LOGIT

VCD = Method(
    "VCD",
    fixed("noise"),
    LOGIT,
    reads=("noise_step",),
    summary="Subtracts what the model says about a noisy copy of the picture.",
    group=ALTERED,
    cause="The model also saw a noisy copy of the picture",
)
