"""M3ID (Favero et al., 2024). A model relies less on the picture as it writes, so the contrast grows."""

import math

from vlmcd.methods.method import PRIOR, Contrast, Method
from vlmcd.methods.rules import SUBTRACTING, Moment, Rule
from vlmcd.methods.tensor import Tensor

FORGETTING = 0.02


def growing(original: Tensor, blind: Tensor, now: Moment) -> Tensor:
    g = math.exp(-FORGETTING * now.step)
    return original + (1 - g) / g * (original - blind.clamp(min=-1e30))


M3ID = Method(
    "M3ID",
    lambda scene: [Contrast("no picture", None)],
    Rule(
        growing,
        "Final logits = original + (1 − g) / g × (original − selected), with g = exp(−0.02 t).",
        action=SUBTRACTING,
    ),
    summary="Subtracts what the model says with no picture, more as the text grows.",
    group=PRIOR,
    cause="The model also answered with no picture",
    caveat="Its weight is zero at the first token, so it cannot change a one-word answer.",
)
