"""PAI (Liu et al., 2024): amplify attention on the picture, then contrast with having no picture."""

from dataclasses import dataclass

from vlmcd.methods.method import INSIDE, Contrast, Method, Scene, layer_range
from vlmcd.methods.probes import Edit, KeyMasks
from vlmcd.methods.rules import Moment, Rule, plausible
from vlmcd.methods.selection import Selection
from vlmcd.methods.tensor import Tensor
from vlmcd.settings import Setting

ALPHA = Setting("pai_alpha", 0.2, 0, 2, "How much attention on the picture is amplified.")
GAMMA = Setting("pai_gamma", 1.1, 1, 5, "How hard to push away from having no picture; 1 is off.")
START, END = layer_range("pai", 0.06, 1.0)  # of 32 layers, 2 to 31


@dataclass(frozen=True)
class Amplify(Edit):
    alpha: float

    def scores(self, scores: Tensor, keys: KeyMasks) -> Tensor:
        """s + alpha |s| on the picture"""
        return scores + self.alpha * scores.abs() * keys.picture


def streams(scene: Scene) -> list[Contrast]:
    layers = scene.layers(scene.settings[START], scene.settings[END])
    edit = Amplify(layers, scene.settings[ALPHA], scope="answer")
    return [Contrast("amplified", scene.views["original"], edits=(edit,)), Contrast("no picture", None)]


def guided(original: Tensor, amplified: Tensor, now: Moment) -> Tensor:
    """gamma log p(amplified) - (gamma - 1) log p(no picture). The unedited original has no part in it."""
    blind = now.contrasts["no picture"].log_softmax(-1)
    return blind + now.settings[GAMMA] * (amplified.log_softmax(-1) - blind)


PAI = Method(
    "PAI",
    streams,
    Rule(
        guided,
        "Final logits = no picture + {pai_gamma} × (amplified − no picture).",
        action="that, less its guess with no picture,",
        any_contrast=False,
    ),
    Selection(lambda now: "amplified", then="all"),
    cutoff=lambda now: plausible(now.contrasts["amplified"], now.settings.beta),
    reads=("beta",),
    settings=(ALPHA, GAMMA, START, END),
    group=INSIDE,
    summary="Turns up attention on the picture, and subtracts the guess with no picture.",
    cause="The model was made to attend more to the picture",
)
