"""Rules turn the original's logits and a contrast's, each [vocabulary], into the next token's distribution.

A banned token has the logit -inf, and never comes back.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

Rule = Callable[[Tensor, Tensor, float, float], Tensor]  # original, contrast, alpha, beta


def plausible(logits: Tensor, beta: float) -> Tensor:
    """The cutoff: p >= beta max p, in logarithms."""
    return (logits - logits.max() >= (math.log(beta) if beta else -math.inf)) & logits.isfinite()


def softmax_over(logits: Tensor, kept: Tensor) -> Tensor:
    return logits.masked_fill(~kept, -torch.inf).softmax(-1)


def original_only(original: Tensor, contrast: Tensor, alpha: float, beta: float) -> Tensor:
    """q = p on the tokens that pass the cutoff."""
    return softmax_over(original, plausible(original, beta))


def probability(original: Tensor, contrast: Tensor, alpha: float, beta: float) -> Tensor:
    """VSCoDe: q = (1 + alpha) p - alpha p'."""
    return subtract(original.softmax(-1), contrast.softmax(-1), plausible(original, beta), alpha)


def subtract(p: Tensor, contrast: Tensor, kept: Tensor, alpha: float) -> Tensor:
    q = ((1 + alpha) * p - alpha * contrast).clamp(min=0) * kept
    if q.sum() <= 0:  # the contrast cancelled every plausible token
        q = p * kept
    return q / q.sum()


def logit(original: Tensor, contrast: Tensor, alpha: float, beta: float) -> Tensor:
    """VCD, ICD and CRG: q = softmax((1 + alpha) l - alpha l')."""
    contrast = contrast.clamp(min=-1e30)  # keeps -inf from turning into NaN
    return softmax_over((1 + alpha) * original - alpha * contrast, plausible(original, beta))


RULES: dict[str, Rule] = {"original": original_only, "probability": probability, "logit": logit}
