"""Focus, this project's own method: one closer look, at the place where the model's own map is hottest."""

from itertools import product

import numpy as np

from vlmcd.methods.method import CLOSER, Contrast, LeftAlone, Method, Scene
from vlmcd.methods.rules import Moment, Rule
from vlmcd.methods.selection import Selection
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.views import BLANK
from vlmcd.methods.zoom import SIDE, add_evidence, strongest_yes
from vlmcd.settings import Box

# A finer grid of crops covers no more of the object, and a coarse one lets questions share their crops.
STARTS = (0, (1 - SIDE) / 2, 1 - SIDE)
CROPS: tuple[Box, ...] = tuple((x, y, min(x + SIDE, 1), min(y + SIDE, 1)) for y, x in product(STARTS, STARTS))


def hottest(heat: np.ndarray) -> Box:
    rows, columns = heat.shape

    def inside(box: Box) -> float:
        left, top, right, bottom = box
        return heat[
            round(top * rows) : round(bottom * rows), round(left * columns) : round(right * columns)
        ].mean()

    return max(CROPS, key=inside)


def closer_look(scene: Scene) -> list[Contrast]:
    if not scene.question:
        raise LeftAlone("Focus looks at what a question is about, so its caption is the plain one.")
    return [Contrast("focus", scene.views.part(hottest(scene.tools.look()))), Contrast("blank", BLANK)]


def both_looks(original: Tensor, closer: Tensor, now: Moment) -> Tensor:
    """A yes or no is weighed as zoom weighs it. Any other token gets the mean of its two probabilities."""
    if now.step == 0 and strongest_yes(now):
        return add_evidence(original, closer, now)
    return original.log_softmax(-1).logaddexp(closer.log_softmax(-1))


FOCUS = Method(
    "Focus",
    closer_look,
    Rule(
        both_looks,
        "Log-odds of yes = (original + focus − blank) / 2. Other tokens get the mean.",
        action="adding its evidence",
        any_contrast=False,
    ),
    Selection(lambda now: "focus"),
    cutoff=False,
    summary="Our own method: enlarges the part that the model's map points to.",
    group=CLOSER,
    cause="The model also saw an enlarged part of the picture",
    caveat="A part can mislead on counts and positions, and focus does not read the question to find out.",
)
