"""The method table. A method names its contrast streams, a selector and a rule: the loop does the rest."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from vlmcd.settings import VIEWS, ZOOMS, Settings

ICD_PREFIX = "You are a confused object detector. "

Contrasts = Callable[[Settings, int], tuple[str, ...]]  # settings and the question's seed -> view names


@dataclass(frozen=True)
class Method:
    title: str
    contrasts: Contrasts
    rule: Literal["original", "probability", "logit", "evidence"]
    cutoff: bool = True
    every_token: bool = False  # select again at each token, instead of dropping the other streams

    def beta(self, settings: Settings) -> float:
        return settings.beta if self.cutoff else 0.0


def fixed(*names: str) -> Contrasts:
    return lambda settings, seed: names


def chosen_views(settings: Settings, seed: int) -> tuple[str, ...]:
    return settings.views


def coreset_views(settings: Settings, seed: int) -> tuple[str, ...]:
    return settings.coreset


def one_at_random(settings: Settings, seed: int) -> tuple[str, ...]:
    return (random.Random(seed).choice(settings.views),)


METHODS: dict[str, Method] = {
    "vscode": Method("VSCoDe", chosen_views, "probability"),
    "plain": Method("Plain", fixed(), "original", cutoff=False),
    "cutoff": Method("Cutoff only", fixed(), "original"),
    **{view: Method(f"Single view: {view}", fixed(view), "probability") for view in VIEWS},
    "random": Method("Random CD", one_at_random, "probability"),
    "coreset": Method("VSCoDe Coreset", coreset_views, "probability"),
    "vscode-e": Method("VSCoDe-E", chosen_views, "probability", every_token=True),
    "vcd": Method("VCD", fixed("noise"), "logit"),
    "icd": Method("ICD", fixed("confused"), "logit"),
    "crg": Method("CRG", fixed("masked"), "logit", cutoff=False),
    "zoom": Method("Zoom", fixed(*ZOOMS, "blank"), "evidence", cutoff=False),
}
