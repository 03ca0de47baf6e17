"""Heat maps, this project's own: where in a photo the model looks for a word.

A map is [CELLS, CELLS] over the whole photo, from 0 to 1. It is 0 where the model does not see the photo.
"""

import re
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.explain import gradients, heads
from vlmcd.explain.passage import Passage, scored_words
from vlmcd.methods.views import BLANK, BLANK_GREY, View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.geometry import spread
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.text.nouns import named_nouns
from vlmcd.text.words import find_span, word_spans

ANSWER_TOKENS = 16
YES_OR_NO = 0.1  # of the first token's probability
CELLS = 32
LEAST_BLUR = 1.5  # in cells
BLUR_PER_TOKEN = 0.7  # of a token's width, so that a coarse map peaks between two hot tokens


def _on_the_photo(backend: Backend, views: Views, values: Tensor) -> np.ndarray:
    """Spreads one value for each image token over the photo's cells, and blurs them."""
    layout = backend.encode(views["original"]).features.layout
    places = backend.family.places(views.picture.size, layout)
    seen = spread(torch.ones(len(places)), places, CELLS, CELLS) > 0
    width = max(LEAST_BLUR, BLUR_PER_TOKEN * CELLS * float((places[:, 2] - places[:, 0]).median()))
    steps = torch.arange(CELLS)
    blur = torch.exp(-((steps[:, None] - steps) ** 2) / (2 * width**2))
    blur /= blur.sum(1, keepdim=True).sqrt()  # a full correction would favour the edges, and none the middle
    heat = blur @ spread(values, places, CELLS, CELLS) @ blur.T
    heat = (heat - heat[seen].median()).clamp(min=0) * seen
    return (heat / heat.max().clamp(min=1e-30)).numpy()


def _grey(backend: Backend, views: Views) -> View:
    """A grey picture with as many tokens as the photo. For most models the usual blank one will do."""
    family = backend.family
    original = views["original"]
    if family.layout(family.preprocess(BLANK.draw(), False)) == backend.encode(original).features.layout:
        return BLANK
    size = views.picture.size
    return View(("grey", size), lambda: Image.new("RGB", size, BLANK_GREY), original.tiling)


def _expects_yes_or_no(backend: Backend, source: Source) -> bool:
    """The model may still answer in a sentence, such as "There is no dog"."""
    answers = YesNo.of(backend.family.tokenizer)
    p = backend.stream(source).logits.softmax(-1)
    return float(p[[*answers.yes, *answers.no]].sum()) >= YES_OR_NO


def is_yes_or_no(backend: Backend, passage: Passage, span: tuple[int, int]) -> bool:
    """Whether these words open the answer to a yes/no question."""
    spelled = passage.text[: span[1]].lower() in ("yes", "no")
    return span[0] == 0 and (spelled or _expects_yes_or_no(backend, passage.source))


def thing_of(backend: Backend, passage: Passage, span: tuple[int, int]) -> str:
    """The thing that these words name, or for a yes or a no the first thing in its question. May be empty."""
    if is_yes_or_no(backend, passage, span):
        nouns = named_nouns(passage.source.prompt)
    else:
        nouns = [noun for noun in named_nouns(passage.text) if noun.start < span[1] and span[0] < noun.end]
    return nouns[0].name if nouns else ""


def best_kind(backend: Backend, passage: Passage, span: tuple[int, int]) -> Literal["heads", "gradient"]:
    """Heads find things. Other words get the gradient, if its backward pass fits in the memory."""
    if backend.family.tokens_have_places and thing_of(backend, passage, span):
        return "heads"
    return "gradient" if gradients.fits_in_memory(backend, passage.source) else "heads"


def heads_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """Where the fitted heads look for the word's thing, or else as they read the word in its text."""
    if thing := thing_of(backend, passage, span):
        weights = heads.attention_on(backend, passage.source, thing)
    else:
        weights = heads.attention(backend, passage.source_before(passage.tokens_of(span).stop))
    return _on_the_photo(backend, passage.views, heads.pointing(backend, weights))


def gradient_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """What speaks for the word. A yes and a no both get what speaks for a yes."""
    if not gradients.fits_in_memory(backend, passage.source):
        raise VlmcdError("A gradient needs more memory than is set aside for this model: map by heads.")
    progress.report("Finding where it looked…")
    if is_yes_or_no(backend, passage, span):
        values = gradients.for_yes(backend, passage.source)
    else:
        word = passage.tokens_of(span)
        tokens = passage.tokens[word.start : word.stop]
        values = gradients.for_word(
            backend, passage.source_before(word.start), tokens, _grey(backend, passage.views)
        )
    # Each value is shared among the parts that look alike, as those probably show the same thing.
    parts = gradients.parts(backend, passage.source).float().cpu()
    parts = normalize(parts - parts.mean(0), dim=-1)
    shared = torch.cat([(rows @ parts.T).clamp(min=0).square() @ values for rows in parts.split(1024)])
    return _on_the_photo(backend, passage.views, shared)


def attention_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """Raw attention as the word is written, averaged over all heads, to compare with."""
    weights = heads.attention(backend, passage.source_before(passage.tokens_of(span).start))
    return _on_the_photo(backend, passage.views, weights.mean(0))


def word_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    return MAPS[best_kind(backend, passage, span)](backend, passage, span)


MAPS = {"auto": word_map, "heads": heads_map, "gradient": gradient_map, "attention": attention_map}


def span_to_map(backend: Backend, passage: Passage, word: str | tuple[int, int] | None) -> tuple[int, int]:
    """The span of `word`. By default, the yes or no, or else the word that depends most on the picture."""
    if word is not None:
        return find_span(passage.text, word)
    spans = word_spans(passage.text)
    if not spans:
        raise VlmcdError("The text has no word, so there is nothing to map.")
    if len(spans) == 1 or is_yes_or_no(backend, passage, spans[0]):
        return spans[0]
    # With no picture the model words its answer differently, so a sentence's first word would often win.
    asked = passage.source.prompt.lower()
    words = scored_words(backend, passage)
    new = [
        word
        for word in words[len(words) > 3 :]
        if not re.search(rf"\b{re.escape(word.text.lower())}\b", asked)
    ]
    best = max(new or words, key=lambda w: (w.with_picture + 1e-30) / (w.without_picture + 1e-30))
    return best.start, best.end


def answer_map(backend: Backend, views: Views, source: Source) -> np.ndarray:
    """For the start of the plain answer. If that has no word, it shows what speaks for a yes."""
    text = ""
    if not _expects_yes_or_no(backend, source):
        tokens = backend.beam_search(source, Settings(max_new_tokens=ANSWER_TOKENS), 0)  # one beam is greedy
        text = backend.family.tokenizer.decode(tokens, skip_special_tokens=True).strip()
    passage = Passage.typed(backend.family, views, source, text if word_spans(text) else "Yes")
    return word_map(backend, passage, span_to_map(backend, passage, None))
