"""A map drawn on its photo, and a text cut into the words that can be mapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from PIL import Image, ImageOps

from vlmcd.cases.explanations import Layer, Token, Word, WordMap
from vlmcd.cases.types import AskCase, CaptionCase, Text
from vlmcd.methods.views import black_out
from vlmcd.render.cards import token_labels
from vlmcd.render.claims import claims_of as claims_of
from vlmcd.render.claims import note_on as note_on
from vlmcd.render.thumbnails import data_url as data_url
from vlmcd.render.thumbnails import reduced
from vlmcd.text.words import word_spans

LONGEST_SIDE = 768
COLOURS = "#14122e", "#e8452c", "#fff36b"  # cold to hot, and dark to light for those who see no colours


def overlay(picture: Image.Image, heat: Sequence[Sequence[float]]) -> Image.Image:
    """The photo in grey, under the map's colours."""
    grey = reduced(picture, LONGEST_SIDE).convert("L").convert("RGB")
    cells = Image.fromarray((255 * np.array(heat)).astype(np.uint8))
    levels = cells.resize(grey.size, Image.Resampling.BICUBIC)
    cold, warm, hot = COLOURS
    return Image.blend(grey, ImageOps.colorize(levels, cold, hot, warm), 0.58)


def map_title(found: WordMap) -> str:
    if found.by == "heads":
        return f"Where it looks for “{found.thing or found.text}”"
    return "What speaks for a yes" if found.for_yes else f"The evidence for “{found.text}”"


def takeover(layers: Sequence[Layer]) -> str:
    """A sentence on the layer from which the written token stays the likeliest."""
    written = layers[-1].written

    def since(leaders: list[Token]) -> str:
        leading = len([*takewhile(lambda token: token.id == written.id, reversed(leaders))])
        if not leading:
            return f"ends behind “{token_labels([leaders[-1].text])[0]}”"
        first = [token.id for token in leaders].index(written.id)
        last = len(leaders) - leading
        if first == last:
            return f"leads from layer {last} on"
        return f"first leads at layer {first}, falls behind, and leads again from layer {last}"

    seen = since([layer.top[0] for layer in layers])
    blind = since([layer.top_without_picture[0] for layer in layers])
    return f"With the picture, “{token_labels([written.text])[0]}” {seen}. Without the picture, it {blind}."


def hidden(picture: Image.Image, found: WordMap) -> Image.Image:
    return black_out(reduced(picture, LONGEST_SIDE), found.hot_boxes)


@dataclass(frozen=True)
class ShownWord:
    before: str  # the spaces and punctuation since the last word
    text: str
    start: int
    end: int
    scored: Word | None
    forced: bool


def words(text: Text) -> list[ShownWord]:
    whole = text.text
    forced = len(text.opening)
    scored = {(word.start, word.end): word for word in text.scored_words}
    spans = word_spans(whole)
    return [
        ShownWord(whole[last:start], whole[start:end], start, end, scored.get((start, end)), start < forced)
        for (_, last), (start, end) in zip([(0, 0), *spans], spans, strict=False)
    ]


def ending(text: Text) -> str:
    """What follows the last word."""
    return text.text[max((end for _, end in word_spans(text.text)), default=0) :]


def mapped(case: AskCase | CaptionCase, preferred: int) -> str | None:
    """The name of the text at the index `preferred` if that has a map, or else of the first that has one."""
    names = {place: name for place, (name, text) in enumerate(case.texts.items()) if text.maps}
    return names.get(preferred) or next(iter(names.values()), None)
