"""Heat maps, this project's own: where in a photo the evidence for a word or a yes lies.

A map is [CELLS, CELLS] over the whole photo, from 0 to 1. It is 0 where the model does not see the photo.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd import progress
from vlmcd.cases.why import Word
from vlmcd.errors import VlmcdError
from vlmcd.methods.views import BLANK, BLANK_GREY, View, Views
from vlmcd.models import evidence
from vlmcd.models.backend import Backend, Source
from vlmcd.models.geometry import spread
from vlmcd.tasks.passage import Passage
from vlmcd.text.nouns import claimed_nouns, is_there, with_article

CELLS = 32
BLUR = 1.5  # in cells


def _on_the_photo(backend: Backend, views: Views, values: Tensor) -> np.ndarray:
    layout = backend.encode(views["original"]).features.layout
    places = backend.family.places(views.picture.size, layout)
    seen = spread(torch.ones(len(places)), places, CELLS, CELLS) > 0
    steps = torch.arange(CELLS)
    blur = torch.exp(-((steps[:, None] - steps) ** 2) / (2 * BLUR**2))
    blur /= blur.sum(1, keepdim=True).sqrt()  # a full correction would favour the edges, and none the middle
    heat = blur @ spread(values, places, CELLS, CELLS) @ blur.T
    heat = (heat - heat[seen].median()).clamp(min=0) * seen
    return (heat / heat.max().clamp(min=1e-30)).numpy()


def _combined(backend: Backend, views: Views, source: Source, *values: Tensor) -> np.ndarray:
    """Adds the values up, and shares each among the parts that look alike, as those show the same thing."""
    parts = evidence.parts(backend, source).float().cpu()
    parts = normalize(parts - parts.mean(0), dim=-1)
    total = normalize(torch.stack(values), dim=-1, eps=1e-30).sum(0)
    shared = torch.cat([(rows @ parts.T).clamp(min=0).square() @ total for rows in parts.split(1024)])
    return _on_the_photo(backend, views, shared)


def _grey(backend: Backend, views: Views) -> View:
    """A grey picture with as many tokens as the photo. For most models the usual blank one will do."""
    family, original = backend.family, views["original"]
    if family.layout(family.preprocess(BLANK.draw(), False)) == backend.encode(original).features.layout:
        return BLANK
    size = views.picture.size
    return View(("grey", size), lambda: Image.new("RGB", size, BLANK_GREY), original.tiling)


def _for_word(backend: Backend, passage: Passage, span: tuple[int, int]) -> Tensor:
    progress.report()
    word, tokens = passage.tokens_of(span), passage.tokens
    source = replace(passage.source, opening=tuple(tokens[: word.start]))
    return evidence.for_word(backend, source, tokens[word.start : word.stop], _grey(backend, passage.views))


def yes_map(backend: Backend, views: Views, question: str) -> np.ndarray:
    """What speaks for a yes. It takes one pass, and knows no language."""
    source = Source(views["original"], question)
    return _combined(backend, views, source, evidence.for_yes(backend, source))


def is_yes_or_no(passage: Passage, span: tuple[int, int]) -> bool:
    return span[0] == 0 and passage.text[: span[1]].lower() in ("yes", "no")


def word_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """A yes and a no both get what speaks for a yes. A thing is both asked about and written, as two
    rough maps err in different places.
    """
    views, source = passage.views, passage.source
    if is_yes_or_no(passage, span):
        values = [evidence.for_yes(backend, source)]
        for noun in claimed_nouns(source.prompt)[:1]:
            captioning = replace(source, prompt=backend.family.caption_prompt)
            said = Passage.typed(backend.family, views, captioning, f"There is {with_article(noun.name)}")
            values.append(_for_word(backend, said, (len(said.text) - len(noun.name), len(said.text))))
    else:
        values = [_for_word(backend, passage, span)]
        for noun in [
            noun for noun in claimed_nouns(passage.text) if noun.start < span[1] and span[0] < noun.end
        ][:1]:
            values.append(evidence.for_yes(backend, replace(source, prompt=is_there(noun.name))))
    return _combined(backend, views, source, *values)


def attention_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """Raw attention as the word is written, to compare with."""
    source = replace(passage.source, opening=tuple(passage.tokens[: passage.tokens_of(span).start]))
    return _on_the_photo(backend, passage.views, evidence.attention(backend, source))


MAPS = {"gradient": word_map, "attention": attention_map}


def owes_most_to_the_picture(words: Sequence[Word]) -> tuple[int, int]:
    if not words:
        raise VlmcdError("The model wrote no word, so there is nothing to map.")
    word = max(words, key=lambda w: math.log(w.with_picture + 1e-30) - math.log(w.without_picture + 1e-30))
    return word.start, word.end
