"""How far a view's token distribution lies from the original's.

Each function takes the original's probabilities p [vocabulary] and the views' [views, vocabulary].
"""

import math
from collections.abc import Callable
from functools import partial

from vlmcd.methods.tensor import Tensor
from vlmcd.settings import DistanceName

TINY = 2.0**-126  # the smallest normal float32


def norm(p: Tensor, views: Tensor, order: float) -> Tensor:
    return (p - views).norm(order, dim=-1)


def cosine(p: Tensor, views: Tensor) -> Tensor:
    """1 - cos(p, p'), in a form that is exactly 0 for equal distributions."""
    return norm(p / p.norm(), views / views.norm(dim=-1, keepdim=True), 2) ** 2 / 2


def kullback_leibler(p: Tensor, views: Tensor) -> Tensor:
    """KL(p || p') in nats."""
    return (p * (p.clamp(min=TINY).log() - views.clamp(min=TINY).log())).sum(-1).clamp(min=0)


def jensen_shannon(p: Tensor, views: Tensor) -> Tensor:
    middle = (p + views) / 2
    return (kullback_leibler(p, middle) + kullback_leibler(views, middle)) / 2


def earth_movers(p: Tensor, views: Tensor) -> Tensor:
    """Tokens stand in a row, the original's likeliest first. Moving mass one place costs 1."""
    surplus = (p - views)[..., p.argsort(descending=True, stable=True)]
    return surplus.flip(-1).cumsum(-1).abs().sum(-1)  # from the tail, where rounding is smallest


DISTANCES: dict[DistanceName, Callable[[Tensor, Tensor], Tensor]] = {
    "l2": partial(norm, order=2),
    "l1": partial(norm, order=1),
    "l3": partial(norm, order=3),
    "linf": partial(norm, order=math.inf),
    "cosine": cosine,
    "kl": kullback_leibler,
    "emd": earth_movers,
}
