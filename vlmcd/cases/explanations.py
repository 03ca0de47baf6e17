"""The explanations that a case stores for its words: their maps, their probabilities and their support."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from vlmcd.settings import Box, Record

Share = Annotated[float, Field(ge=0, le=1)]
Heat = Annotated[
    tuple[Annotated[tuple[Share, ...], Field(min_length=1, max_length=64)], ...], Field(max_length=64)
]
ClaimKind = Literal["object", "attribute", "count", "relation"]
HOT = 0.25  # a cell is hot if it reaches this share of the map's peak
FLAT = 0.3  # a map whose hot region covers more of the photo than this points nowhere
LITTLE_CHANGE = 0.2  # hiding the hot region should change the word's probability by more than this share
DOUBTFUL = 0.35  # a claim with less support is marked, if marks on its topic are reliable enough
# How many such marks were right for SmolVLM-256M, and of how many. docs/why.md says how they were measured.
MARKS_RIGHT = {
    "objects": (17, 31),
    "denials": (179, 267),
    "attributes": (22, 30),
    "counts": (6, 6),
    "relations": (37, 49),
}


def gets_marks(topic: str) -> bool:
    """Claims on a topic are marked only if at least half of such marks are right."""
    right, marks = MARKS_RIGHT.get(topic, (0, 1))
    return 2 * right >= marks


class Span(Record):
    """Some words of a text: `text[start:end]`."""

    text: str
    start: NonNegativeInt
    end: NonNegativeInt


class Claim(Span):
    """Something that a text says about the picture, and how far the model itself agrees."""

    support: Share
    kind: ClaimKind = "object"
    denied: bool = False  # the text says that this object is not there
    says: str = ""  # the claim in full, such as "the bears are white", where its own words are not enough
    rival: str | None = None  # the word that the model prefers in its place, such as "brown"

    @property
    def topic(self) -> str:
        return "denials" if self.denied else f"{self.kind}s"

    @property
    def doubtful(self) -> bool:
        """Whether the claim is marked."""
        return self.support < DOUBTFUL and gets_marks(self.topic)


class Word(Span):
    """A word's probability after the words before it."""

    with_picture: Share
    without_picture: Share


class Token(Record):
    id: int
    text: str  # with its leading space, if it has one
    probability: float


class Layer(Record):
    """The logit lens at one layer: what the model would write next if this layer were its last."""

    index: NonNegativeInt
    top: tuple[Token, ...] = Field(min_length=1)
    top_without_picture: tuple[Token, ...] = Field(min_length=1)
    written: Token  # the token that the text has at this place, with its probability at this layer
    written_without_picture: Token


class Hidden(Record):
    """The test of a map: the same prompt, with the map's hot region blacked out."""

    probability: Share  # of the word, in its place
    text: str  # what the model writes now
    method: str = ""  # the title of the method that it writes with; empty for plain decoding


class WordMap(Span):
    """Where in the photo the model looks for a word."""

    heat: Heat = Field(repr=False)  # [rows][columns], over the whole photo
    attention: Heat | None = Field(default=None, repr=False)  # the raw attention map, for comparison
    for_yes: bool = False  # the word is a yes or a no, and the map shows what speaks for yes
    probability: Share  # of the word, with the whole picture
    hidden: Hidden | None = None
    by: Literal["heads", "gradient"] = "gradient"
    thing: str = ""  # what the heads were asked to find, if the word or its question names a thing
    layers: tuple[Layer, ...] = Field(default=(), repr=False)  # at the word's first token, if asked for

    @field_validator("heat", "attention")
    @classmethod
    def _is_a_grid(cls, heat: Heat | None) -> Heat | None:
        if heat is not None and len({len(row) for row in heat}) != 1:
            raise ValueError("a map needs rows of one length")
        return heat

    @property
    def peak(self) -> tuple[float, float]:
        """The centre of the hottest cell, as shares of the photo's width and height."""
        rows, columns = np.shape(self.heat)
        row, column = divmod(int(np.argmax(self.heat)), columns)
        return (column + 0.5) / columns, (row + 0.5) / rows

    @property
    def caveats(self) -> list[str]:
        """A sentence for each reason not to trust this map."""
        caveats = []
        if (np.array(self.heat) >= HOT).mean() > FLAT or not np.any(self.heat):
            caveats.append("This map is nearly flat, so it points at nothing in particular.")
        if self.hidden and math.isclose(self.hidden.probability, self.probability, rel_tol=LITTLE_CHANGE):
            caveats.append("Hiding the hot region changes little, so the word does not depend on it alone.")
        return caveats

    @property
    def hot_boxes(self) -> list[Box]:
        rows, columns = np.shape(self.heat)
        cells = np.argwhere(np.array(self.heat) >= HOT).tolist()
        return [(x / columns, y / rows, (x + 1) / columns, (y + 1) / rows) for y, x in cells]
