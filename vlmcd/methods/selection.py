"""How a method picks one of its contrasts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vlmcd.methods.rules import Moment

Evidence = Literal["distance", "yes"]  # what a view's card shows: its distance, or its probability of yes


@dataclass(frozen=True)
class Selection:
    pick: Callable[[Moment], str | None]  # a contrast's name, or None to leave the token alone
    # Which contrasts go on to the next token: the picked one, all of them, or none.
    then: Literal["picked", "all", "none"] = "picked"
    reads: tuple[str, ...] = ()
    evidence: Evidence = "distance"
    declined: str = ""  # the notice for the reader when it picks no contrast


def only(now: Moment) -> str:
    return next(iter(now.contrasts))


def farthest(now: Moment) -> str:
    if len(now.contrasts) == 1:
        return only(now)
    distances = now.distances()
    return max(now.contrasts, key=distances.__getitem__)


ONLY = Selection(only)
FARTHEST = Selection(farthest, reads=("distance",))
FARTHEST_EACH_TOKEN = Selection(farthest, "all", ("distance",))
