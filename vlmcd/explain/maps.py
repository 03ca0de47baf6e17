"""Heat maps, this project's own: where in a photo the evidence for a word or a yes lies.

A map is [CELLS, CELLS] over the whole photo, from 0 to 1. It is 0 where the model does not see the photo.
"""

import re
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.explain import attribution
from vlmcd.explain.passage import Passage, scored_words
from vlmcd.methods.views import BLANK, BLANK_GREY, View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.geometry import spread
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.text.nouns import claimed_nouns, is_there, with_article
from vlmcd.text.words import find_span, word_spans

ANSWER_TOKENS = 16
YES_OR_NO = 0.1  # of the first token's probability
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
    parts = attribution.parts(backend, source).float().cpu()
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
    progress.report("Finding where it looked…")
    word, tokens = passage.tokens_of(span), passage.tokens
    source = replace(passage.source, opening=tuple(tokens[: word.start]))
    return attribution.for_word(
        backend, source, tokens[word.start : word.stop], _grey(backend, passage.views)
    )


def _expects_yes_or_no(backend: Backend, source: Source) -> bool:
    """The model may still answer in a sentence, such as "There is no dog"."""
    answers = YesNo.of(backend.family.tokenizer)
    p = next(backend.prefill([source]))[source].stream.logits.softmax(-1)
    return float(p[[*answers.yes, *answers.no]].sum()) >= YES_OR_NO


def is_yes_or_no(backend: Backend, passage: Passage, span: tuple[int, int]) -> bool:
    """Whether these words open the answer to a yes/no question."""
    spelled = passage.text[: span[1]].lower() in ("yes", "no")
    return span[0] == 0 and (spelled or _expects_yes_or_no(backend, passage.source))


def word_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """A yes and a no both get what speaks for a yes. A thing is both asked about and written, as two
    rough maps err in different places.
    """
    views, source = passage.views, passage.source
    if is_yes_or_no(backend, passage, span):
        values = [attribution.for_yes(backend, source)]
        for noun in claimed_nouns(source.prompt)[:1]:
            captioning = replace(source, prompt=backend.family.caption_prompt, history=())
            said = Passage.typed(backend.family, views, captioning, f"There is {with_article(noun.name)}")
            values.append(_for_word(backend, said, (len(said.text) - len(noun.name), len(said.text))))
    else:
        values = [_for_word(backend, passage, span)]
        for noun in [
            noun for noun in claimed_nouns(passage.text) if noun.start < span[1] and span[0] < noun.end
        ][:1]:
            values.append(
                attribution.for_yes(backend, replace(source, prompt=is_there(noun.name), history=()))
            )
    return _combined(backend, views, source, *values)


def attention_map(backend: Backend, passage: Passage, span: tuple[int, int]) -> np.ndarray:
    """Raw attention as the word is written, to compare with."""
    source = replace(passage.source, opening=tuple(passage.tokens[: passage.tokens_of(span).start]))
    return _on_the_photo(backend, passage.views, attribution.attention(backend, source))


MAPS = {"gradient": word_map, "attention": attention_map}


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
    asked, words = passage.source.prompt.lower(), scored_words(backend, passage)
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
