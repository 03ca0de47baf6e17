"""How far a view's token distribution lies from the original's.

Each function takes the original's probabilities p [vocabulary] and the views' [views, vocabulary].
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from vlmcd.settings import DistanceName


def norm(p: Tensor, views: Tensor, order: float) -> Tensor:
    return torch.linalg.vector_norm(p - views, order, dim=-1)


def cosine(p: Tensor, views: Tensor) -> Tensor:
    """1 - cos(p, p'), in a form that is exactly 0 for equal distributions."""
    return norm(p / p.norm(), views / views.norm(dim=-1, keepdim=True), 2) ** 2 / 2


def kullback_leibler(p: Tensor, views: Tensor) -> Tensor:
    """KL(p || p') in nats."""
    tiny = torch.finfo(p.dtype).tiny
    return (p * (p.clamp(min=tiny).log() - views.clamp(min=tiny).log())).sum(-1).clamp(min=0)


def earth_movers(p: Tensor, views: Tensor) -> Tensor:
    """Tokens stand in a row, the original's likeliest first. Moving mass one place costs 1."""
    surplus = (p - views)[..., p.argsort(descending=True, stable=True)]
    return surplus.flip(-1).cumsum(-1).abs().sum(-1)  # from the tail, where rounding is smallest


DISTANCES: dict[DistanceName, Callable[[Tensor, Tensor], Tensor]] = {
    "l2": partial(norm, order=2),
    "l1": partial(norm, order=1),
    "l3": partial(norm, order=3),
    "linf": partial(norm, order=torch.inf),
    "cosine": cosine,
    "kl": kullback_leibler,
    "emd": earth_movers,
}
