"""VSCoDe, and the variants that its paper compares.

Its Algorithm 1: make every view, select the one whose first token lies farthest from the original's, and
subtract that view's probabilities at every token.
"""

import random
from dataclasses import replace

from vlmcd.methods.method import Method, fixed
from vlmcd.methods.rules import PROBABILITY
from vlmcd.methods.selection import FARTHEST, FARTHEST_EACH_TOKEN
from vlmcd.methods.views import settings_of
from vlmcd.settings import OWN_VIEW

VSCODE = Method(
    "VSCoDe",
    contrasts=lambda scene: scene.contrasts(*scene.settings.views),
    select=FARTHEST,
    rule=PROBABILITY,
    reads=("views",),
    summary="Subtracts the altered copy of the picture that moves the first token most.",
)
CORESET = replace(
    VSCODE,
    title="VSCoDe Coreset",
    contrasts=lambda scene: scene.contrasts(*scene.settings.coreset),
    reads=("coreset",),
    summary="VSCoDe with only the views that it selects often.",
)
VSCODE_E = replace(
    VSCODE, title="VSCoDe-E", select=FARTHEST_EACH_TOKEN, summary="VSCoDe, selecting again at every token."
)
RANDOM_CD = Method(
    "Random CD",
    contrasts=lambda scene: scene.contrasts(random.Random(scene.seed).choice(scene.settings.views)),
    reads=("views",),
    summary="Subtracts one of VSCoDe's views, drawn at random.",
)


def single_view(name: str) -> Method:
    return Method(
        "Your own view" if name == OWN_VIEW else f"Single view: {name}",
        fixed(name),
        reads=settings_of(name),
        summary="Always subtracts this one altered copy of the picture.",
        single_view=True,
    )
