"""What a case keeps of why its words were written: their maps, their probabilities and their support."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator

from vlmcd.settings import Box

Share = Annotated[float, Field(ge=0, le=1)]
Heat = Annotated[
    tuple[Annotated[tuple[Share, ...], Field(min_length=1, max_length=64)], ...], Field(max_length=64)
]
HOT = 0.25  # of a map's peak
DOUBTFUL = 0.5  # a claim with less support is marked
RELIABILITY = (
    "With SmolVLM-256M on COCO's objects, about 4 in 10 such marks are right, and they catch about 6 in 10 "
    "false objects."
)


class Span(BaseModel):
    """Some words of a text: `text[start:end]`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    text: str
    start: NonNegativeInt
    end: NonNegativeInt


class Claim(Span):
    """A thing that a text names, and how far the model itself finds it in the picture."""

    support: Share

    @property
    def doubtful(self) -> bool:
        return self.support < DOUBTFUL


class Word(Span):
    """A word's probability after the words before it."""

    with_picture: Share
    without_picture: Share


class Hidden(BaseModel):
    """The test of a map: the same prompt, with the map's hot region blacked out."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    probability: Share  # of the word, in its place
    text: str  # what the model writes now
    method: str = ""  # the title of the method that it writes with; empty for plain decoding


class WordMap(Span):
    """Where in the photo the evidence for a word lies."""

    heat: Heat = Field(repr=False)  # [rows][columns], over the whole photo
    attention: Heat | None = Field(default=None, repr=False)  # to compare with
    for_yes: bool = False  # the word is a yes or a no, and the map shows what speaks for yes
    probability: Share  # of the word, with the whole picture
    hidden: Hidden | None = None

    @field_validator("heat", "attention")
    @classmethod
    def _is_a_grid(cls, heat: Heat | None) -> Heat | None:
        if heat is not None and len({len(row) for row in heat}) != 1:
            raise ValueError("a map needs rows of one length")
        return heat

    @property
    def peak(self) -> tuple[float, float]:
        """Across and down, as shares of the photo."""
        rows, columns = np.shape(self.heat)
        row, column = divmod(int(np.argmax(self.heat)), columns)
        return (column + 0.5) / columns, (row + 0.5) / rows

    @property
    def hot_boxes(self) -> list[Box]:
        rows, columns = np.shape(self.heat)
        cells = np.argwhere(np.array(self.heat) >= HOT).tolist()
        return [(x / columns, y / rows, (x + 1) / columns, (y + 1) / rows) for y, x in cells]
