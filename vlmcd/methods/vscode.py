"""VSCoDe, and the variants that its paper compares.

Its Algorithm 1: make every view, select the one whose first token lies farthest from the original's, and
subtract that view's probabilities at every token.
"""

import random
from dataclasses import replace

from vlmcd.methods.method import ALTERED, SINGLE_VIEWS, Method, fixed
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
    summary="Subtracts the altered copy of the picture that sways the model most.",
    group=ALTERED,
    cause="Of the altered pictures, “{view}” sways the model most",
)
CORESET = replace(
    VSCODE,
    title="VSCoDe Coreset",
    contrasts=lambda scene: scene.contrasts(*scene.settings.coreset),
    reads=("coreset",),
    summary="VSCoDe with only the altered pictures that it selects often.",
)
VSCODE_E = replace(
    VSCODE,
    title="VSCoDe-E",
    select=FARTHEST_EACH_TOKEN,
    summary="VSCoDe, choosing the altered picture again for every word.",
)
RANDOM_CD = Method(
    "Random CD",
    contrasts=lambda scene: scene.contrasts(random.Random(scene.seed).choice(scene.settings.views)),
    reads=("views",),
    summary="Subtracts one of VSCoDe's altered pictures, drawn at random.",
    group=ALTERED,
    cause="The altered picture “{view}” was drawn at random",
)


ALTERATIONS = {
    OWN_VIEW: "a picture that you paint or upload",
    "color": "the picture with its colours inverted",
    "flip": "the picture turned upside down",
    "crop": "a random part of the picture, enlarged",
    "erase": "the picture with a random box blacked out",
    "sharp": "the picture strongly sharpened",
    "edge": "the picture's outlines",
    "noise": "the picture with noise added",
}


def single_view(name: str) -> Method:
    return Method(
        "Your own view" if name == OWN_VIEW else f"Single view: {name}",
        fixed(name),
        reads=settings_of(name),
        summary=f"Always subtracts {ALTERATIONS.get(name, 'the picture that your plug-in draws')}.",
        group=SINGLE_VIEWS,
        cause="The model also saw the altered picture “{view}”",
        single_view=True,
    )
