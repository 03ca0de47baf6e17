"""VAF (Yin et al., 2025): in the middle layers, rescale attention on the picture and on the system prompt."""

from dataclasses import dataclass

from vlmcd.methods.method import INSIDE, Contrast, Method, Scene, layer_range
from vlmcd.methods.probes import Edit, KeyMasks
from vlmcd.methods.rules import INSTEAD
from vlmcd.methods.tensor import Tensor
from vlmcd.settings import Setting

PICTURE = Setting("vaf_picture", 1.15, 0, 3, "The factor on attention scores for the picture.")
SYSTEM = Setting("vaf_system", 0.95, 0, 3, "The factor on attention scores for the text before the picture.")
START, END = layer_range("vaf", 0.28, 0.47)  # of 32 layers, 9 to 14


@dataclass(frozen=True)
class Rescale(Edit):
    picture: float
    system: float

    def scores(self, scores: Tensor, keys: KeyMasks) -> Tensor:
        """As in the authors' code, this multiplies the scores before the softmax, even negative ones."""
        return scores * (1 + (self.picture - 1) * keys.picture + (self.system - 1) * keys.system)


def rescaled(scene: Scene) -> list[Contrast]:
    settings = scene.settings
    edit = Rescale(scene.layers(settings[START], settings[END]), settings[PICTURE], settings[SYSTEM])
    return [Contrast("rescaled", scene.views["original"], edits=(edit,))]


VAF = Method(
    "VAF",
    rescaled,
    INSTEAD,
    cutoff=False,
    settings=(PICTURE, SYSTEM, START, END),
    group=INSIDE,
    summary="Rescales attention on the picture in the middle layers, with no contrast.",
    cause="Attention on the picture was rescaled in the middle layers",
)
