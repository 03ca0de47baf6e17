"""DeCo (Wang et al., 2025): the last layers can overrule what earlier ones saw, so add one of those back."""

from vlmcd.methods.method import INSIDE, Method, layer_range
from vlmcd.methods.rules import Moment, Rule
from vlmcd.methods.selection import Selection
from vlmcd.methods.tensor import Tensor
from vlmcd.settings import Setting

ALPHA = Setting("deco_alpha", 0.6, 0, 5, "How much of the selected layer's logits is added.")
TOP_K = Setting("deco_top_k", 20, 1, 100, "At most this many tokens are candidates.")
TOP_P = Setting("deco_top_p", 0.9, 0, 1, "The candidates are the likeliest tokens that hold this much mass.")
START, END = layer_range("deco", 0.59, 0.88)  # of 32 layers, 19 to 27


def candidates(now: Moment) -> Tensor:
    """A mask of the last layer's likeliest tokens, up to the one at which their mass reaches top-p."""
    top = now.original.softmax(-1).topk(min(now.settings[TOP_K], len(now.original)))
    count = 1 + int((top.values.cumsum(-1) < now.settings[TOP_P]).sum())
    return now.original.new_zeros(len(now.original)).index_fill(0, top.indices[:count], 1).bool()


def surest_layer(now: Moment) -> str:
    mask = candidates(now)
    return max(now.contrasts, key=lambda name: float(now.contrasts[name].softmax(-1)[mask].max()))


def add_layer(last: Tensor, layer: Tensor, now: Moment) -> Tensor:
    """l + alpha m l', where m is the highest probability that the layer gives any candidate."""
    return last + now.settings[ALPHA] * layer.softmax(-1)[candidates(now)].max() * layer


DECO = Method(
    "DeCo",
    lambda scene: scene.lenses(scene.layers(scene.settings[START], scene.settings[END])),
    Rule(
        add_layer,
        "Final logits = original + {deco_alpha} × m × selected, with m its best candidate's probability.",
        action="adding it",
        any_contrast=False,
    ),
    Selection(surest_layer, then="all"),
    cutoff=candidates,
    settings=(ALPHA, TOP_K, TOP_P, START, END),
    group=INSIDE,
    summary="Adds what a late layer would have said, before the last ones overrule it.",
    cause="Of the late layers, {view} is surest of a likely word",
)
