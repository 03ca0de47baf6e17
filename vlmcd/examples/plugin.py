"""A view, a rule and a whole method. Load them with `--plugin`, or import this file."""

from PIL import ImageFilter, ImageOps

import vlmcd
from vlmcd.methods import FARTHEST, LOGIT, Contrast, Method, Scene

vlmcd.register_view("blur", lambda picture, seed: picture.filter(ImageFilter.GaussianBlur(8)))
vlmcd.register_rule("fading", lambda original, contrast, step: original + (original - contrast) / (1 + step))


def spoiled(scene: Scene) -> list[Contrast]:
    return [
        Contrast("grey", scene.views.drawn(ImageOps.grayscale(scene.picture))),
        Contrast("top half", scene.views.without([(0, 0.5, 1, 1)])),
        Contrast("careless", scene.views["original"], system="Guess, and do not look closely."),
    ]


vlmcd.register_method("spoiled", Method("Spoiled", spoiled, rule=LOGIT, select=FARTHEST))
