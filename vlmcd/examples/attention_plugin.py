"""A method that edits attention and has a setting of its own."""

import vlmcd
from vlmcd.methods import LOGIT, Contrast, Method, ScaleAttention, Scene, Setting

FACTOR = Setting("glance_factor", 0.2, low=0.01, high=1, description="Scales attention on the picture.")


def glancing(scene: Scene) -> list[Contrast]:
    edit = ScaleAttention(scene.layers(0, 0.5), scene.settings[FACTOR])  # in the first half of the layers
    return [Contrast("glance", scene.views["original"], edits=(edit,))]


SUMMARY = "Subtracts what the model says when it barely looks at the picture."
vlmcd.register_method("glance", Method("Glance", glancing, LOGIT, settings=(FACTOR,), summary=SUMMARY))
