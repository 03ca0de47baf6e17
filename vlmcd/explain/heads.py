"""Finds a thing in a picture from the language model's attention, with no gradient.

While the model reads "Is there a dog", a few heads attend from "dog" to the image tokens that show one
(Kang et al., 2025). Which heads do so differs between models. So each head gets a weight, fitted once per
model by ridge regression on 26 things in the example pictures, whose boxes are known.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from platformdirs import user_cache_path
from torch import Tensor

from vlmcd import progress
from vlmcd.cases.credit import PICTURES
from vlmcd.errors import VlmcdError
from vlmcd.files import write_atomically
from vlmcd.images import load_image
from vlmcd.methods.probes import Attention, Probe
from vlmcd.methods.views import Views
from vlmcd.models.geometry import coverage
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.text.nouns import is_there

SHIPPED = Path(__file__).with_name("head_weights")  # the default model's, so that its first map is quick too
RIDGE = 1.0
FLOOR = 0.01  # of an even share, added before the logarithm so that the smallest weights do not dominate


def attention(backend: Backend, source: Source, unread: int = 0) -> Tensor:
    """Every head's attention on the picture [heads, image tokens], from the source's last token.

    The last `unread` tokens of the prompt are left out, which makes an earlier token the last.
    """
    family = backend.family
    if not family.tokens_have_places:
        raise VlmcdError(f"{family.name}'s image tokens have no place, so attention gives no map.")
    tap = Attention(family.decoder.heads)
    return backend.stream(replace(source, probe=Probe(taps=(tap,)), unread=unread)).tapped[tap]


def attention_on(backend: Backend, source: Source, thing: str) -> Tensor:
    """Asks whether the thing is in the source's view, and reads the attention at its name's last token."""
    asked, other = (backend.family.text_tokens(is_there(name)) for name in (thing, "%"))
    after_the_name = next(count for count in range(len(asked)) if asked[-1 - count] != other[-1 - count])
    return attention(backend, Source(source.view, is_there(thing), source.adapter), after_the_name)


def _features(weights: Tensor) -> Tensor:
    """The logarithm of each head's shares, centred, so that a sum over heads finds where all agree."""
    shares = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)
    logs = (shares + FLOOR / shares.shape[1]).log()
    return logs - logs.mean(-1, keepdim=True)


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std().clamp(min=1e-30)


def _known_things(backend: Backend) -> Iterator[tuple[Tensor, Tensor]]:
    """For each thing: the features [heads, image tokens], and how much of each token its boxes cover."""
    pictures = json.loads((PICTURES.parent / "boxes.json").read_text("utf-8"))["boxes"]
    for done, (file, things) in enumerate(pictures.items()):
        progress.report("Finding the heads that point, once for this model…", done / len(pictures))
        views = Views(load_image(PICTURES / file), Settings())
        source = Source(views["original"], "")
        places = backend.family.places(views.picture.size, backend.encode(views["original"]).features.layout)
        for thing, boxes in things.items():
            yield _features(attention_on(backend, source, thing)), _standardised(coverage(places, boxes))


def fit_weights(backend: Backend) -> Tensor:
    """Solves the ridge regression's normal equations, which are summed one thing at a time."""
    count = len(backend.family.decoder.heads)
    products = torch.zeros(count, count)
    targets = torch.zeros(count)
    tokens = 0
    for features, covered in _known_things(backend):
        products += features @ features.T
        targets += features @ covered
        tokens += len(covered)
    return torch.linalg.solve(products + RIDGE * tokens * torch.eye(count), targets)


def head_weights(backend: Backend) -> Tensor:
    """The model's weights for its heads. They are fitted on first use, and kept in the cache folder."""
    digest = backend.digest()
    cached = user_cache_path("vlmcd") / "head_weights" / f"{digest}.json"
    for path in (SHIPPED / cached.name, cached):
        with suppress(OSError, ValueError):
            return torch.tensor(json.loads(path.read_bytes()))
    weights = fit_weights(backend)
    if digest:
        with suppress(VlmcdError):  # a read-only disk costs only time
            write_atomically(cached, json.dumps(weights.tolist()).encode())
    return weights


def pointing(backend: Backend, weights: Tensor) -> Tensor:
    """Combines every head's attention into one share for each image token."""
    return _standardised(head_weights(backend) @ _features(weights)).softmax(0)
