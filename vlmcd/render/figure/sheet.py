"""A sheet of paper to draw on, in inches from its top left corner. Text on it is never read as markup."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.textpath import text_to_path
from PIL import Image

from vlmcd.render.figure.fonts import family_with, installed_families

WIDTH = 7.0  # both columns of a two-column paper
MARGIN = 0.03
INK, MUTED, LINE, SUNKEN = "#1b1c22", "#5c606c", "#d9d8d3", "#f1f0ec"
ACCENT, ACCENT_SOFT, ORIGINAL, CONTRAST = "#4b43d1", "#efeefe", "#8d93a1", "#c5c1f7"
GOOD, BAD, BAD_SOFT = "#136c42", "#b3261e", "#fbd5d1"
UNKNOWN = "\ufffd"


@dataclass(frozen=True)
class Type:
    size: float = 7
    colour: str = INK
    bold: bool = False

    @property
    def leading(self) -> float:
        return self.size * 1.32 / 72


BODY, SMALL, HEADING = Type(), Type(6.5, MUTED), Type(7.5, bold=True)


class Sheet:
    def __init__(self) -> None:
        self.figure = Figure(facecolor="white")
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.missing: set[str] = set()  # characters that no installed font has

    def finish(self, height: float) -> Figure:
        self.figure.set_size_inches(WIDTH, height + 2 * MARGIN)
        self.axes.set(xlim=(-MARGIN, WIDTH + MARGIN), ylim=(height + MARGIN, -MARGIN))
        return self.figure

    def _typeset(self, text: str, style: Type) -> tuple[str, FontProperties]:
        """The text with a stand-in for what cannot be drawn, and the fonts that it needs."""
        drawn = ""
        for character in text:
            if character.isspace() or unicodedata.category(character) == "Cc":
                drawn += " "
            elif family_with(character):
                drawn += character
            elif unicodedata.category(character) != "Cf" and character != "\ufe0f":  # those are invisible
                self.missing.add(character)
                drawn += UNKNOWN
        weight = "bold" if style.bold and all(family_with(each, "bold") for each in drawn) else "normal"
        needed = {family_with(character, weight) for character in drawn + " "}
        families = [family for family in installed_families() if family in needed]
        return drawn, FontProperties(family=families, size=style.size, weight=weight)

    def width(self, text: str, style: Type) -> float:
        drawn, font = self._typeset(text, style)
        # Between two bars, because spaces at either end have no ink to measure.
        inked = [text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{drawn}|", "||")]
        return (inked[0] - inked[1]) / 72 * (WIDTH + 2 * MARGIN) / WIDTH

    def text(self, x: float, y: float, text: str, style: Type = BODY, align: str = "left") -> None:
        """One line, with the middle of its capitals at y."""
        drawn, font = self._typeset(text, style)
        baseline = y + 0.35 * style.size / 72
        self.axes.text(x, baseline, drawn, font=font, color=style.colour, ha=align, parse_math=False)

    def shortened(self, text: str, style: Type, width: float) -> str:
        if self.width(text[:200], style) <= width:
            return text
        return text[: self._fitting(text, style, width - self.width("…", style))] + "…"

    def _fitting(self, text: str, style: Type, width: float) -> int:
        """How many of the first characters fit, and at least one."""
        low, high = 1, min(len(text), 300)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self.width(text[:middle], style) <= width else (low, middle - 1)
        return low

    def lines(self, text: str, style: Type, width: float) -> Iterator[tuple[int, str]]:
        """Each line, with its place in the text. Scripts without spaces break anywhere."""
        for paragraph in re.finditer(r"[^\n]+", text):
            start, end = paragraph.span()
            while start < end:
                stop = start + self._fitting(text[start:end], style, width)
                if stop < end and (space := text.rfind(" ", start + 1, stop + 1)) > 0:
                    stop = space
                yield start, text[start:stop]
                start = stop + (text[stop : stop + 1] == " ")

    def paragraph(self, x: float, y: float, width: float, text: str, style: Type = BODY) -> float:
        """From its top edge. Returns its bottom edge."""
        for _, line in self.lines(text, style, width):
            self.text(x, y + style.leading / 2, line, style)
            y += style.leading
        return y

    def bar(self, x: float, y: float, width: float, height: float, colour: str, **options: Any) -> None:
        self.axes.add_patch(Rectangle((x, y), width, height, **{"fc": colour, "lw": 0, **options}))

    def box(self, x: float, y: float, width: float, height: float, fill: str, edge: str = "none") -> None:
        """Rounded, and behind all else."""
        shape = "round,pad=0,rounding_size=0.045"
        self.axes.add_patch(FancyBboxPatch((x, y), width, height, shape, fc=fill, ec=edge, lw=1.1, zorder=-1))

    def line(self, xs: Sequence[float], ys: Sequence[float], colour: str = LINE, **options: Any) -> None:
        self.axes.plot(xs, ys, **{"color": colour, "lw": 0.5, "zorder": 0.5, "clip_on": False, **options})

    def picture(
        self, picture: Image.Image, x: float, y: float, width: float, height: float
    ) -> tuple[float, float, float, float]:
        """As large as fits, at the top and centred. Returns where it is: x, y, width and height."""
        scale = min(width / picture.width, height / picture.height)
        wide, high = max(picture.width * scale, 0.01), max(picture.height * scale, 0.01)
        x += (width - wide) / 2
        small = picture.resize((round(wide * 400), round(high * 400)), Image.Resampling.LANCZOS)
        self.axes.imshow(small, extent=(x, x + wide, y + high, y), aspect="auto", zorder=0)
        return x, y, wide, high

    def legend(self, x: float, y: float, entries: Sequence[tuple[str, str]]) -> None:
        for label, colour in entries:
            self.bar(x, y - 0.035, 0.07, 0.07, colour)
            self.text(x + 0.1, y, label)
            x += 0.22 + self.width(label, BODY)
