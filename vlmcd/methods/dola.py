"""DoLa (Chuang et al., 2024): prefer the tokens whose probability grows most in the later layers."""

from vlmcd.methods.distances import jensen_shannon
from vlmcd.methods.method import INSIDE, Contrast, Method, Scene, layer_range
from vlmcd.methods.rules import SUBTRACTING, Moment, Rule
from vlmcd.methods.selection import Selection
from vlmcd.methods.tensor import Tensor

START, END = layer_range("dola", 0.0, 0.44)  # of 32 layers, 1, 3, ... 13


def early_layers(scene: Scene) -> list[Contrast]:
    layers = scene.layers(scene.settings[START], scene.settings[END])
    return scene.lenses(sorted(layers[::-2]))


def most_different(now: Moment) -> str:
    last = now.original.softmax(-1)
    return max(now.contrasts, key=lambda name: float(jensen_shannon(last, now.contrasts[name].softmax(-1))))


def log_ratio(last: Tensor, early: Tensor, now: Moment) -> Tensor:
    return last.log_softmax(-1) - early.log_softmax(-1)


DOLA = Method(
    "DoLa",
    early_layers,
    Rule(log_ratio, "Final logits = log original − log selected.", action=SUBTRACTING),
    Selection(most_different, then="all"),
    settings=(START, END),
    group=INSIDE,
    summary="Subtracts what an early layer of the model would have said.",
    cause="Of the early layers, {view} differs most from the last",
    caveat="It was made for language models, and does nothing to make the model use the picture.",
)
