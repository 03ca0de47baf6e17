"""The sheet that a figure is drawn on, with its colours and fonts.

Positions are in inches from the top left. Text is never parsed as maths or markup.
"""

import io
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from vlmcd.render.figure.fonts import family_with, installed_families

DPI, MARGIN = 300, 0.02
INK, MUTED, LINE, SUNKEN = "#1b1c22", "#5c606c", "#d9d8d3", "#f1f0ec"
ACCENT, ACCENT_SOFT, ORIGINAL, CONTRAST = "#4b43d1", "#efeefe", "#8d93a1", "#c5c1f7"
GOOD, BAD = "#136c42", "#b3261e"
UNKNOWN = "\ufffd"
STYLE = {
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.hinting": "no_hinting",  # hinting would make text another width than was measured
    "text.parse_math": False,
    "svg.hashsalt": "vlmcd",  # the same cases give the same file
    "savefig.dpi": DPI,
    "font.size": 6.5,
    "font.sans-serif": list(installed_families()[:1]),
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), MUTED),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 0.5),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.major.pad", "ytick.major.pad"), 2),
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.labelpad": 1, "axes.facecolor": "none"},
    **{"legend.frameon": False, "legend.borderpad": 0, "legend.borderaxespad": 0},
    **{"legend.handlelength": 1, "legend.handletextpad": 0.4, "legend.columnspacing": 1.1},
}
_drawing = threading.RLock()  # Matplotlib's settings and font objects are shared by all threads


@contextmanager
def our_style() -> Iterator[None]:
    with _drawing, matplotlib.style.context(["default", STYLE]):
        yield


class PrintFigure(Figure):
    """Keeps its fonts and its size whatever Matplotlib's settings are, and shows itself in a notebook."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with our_style():
            super().savefig(*args, **options)

    def draw(self, renderer: Any) -> None:
        with _drawing, matplotlib.rc_context({"text.hinting": "no_hinting", "text.parse_math": False}):
            super().draw(renderer)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=240)
        return file.getvalue(), {"width": round(120 * self.get_figwidth())}


@dataclass(frozen=True)
class TextStyle:
    size: float = 7
    colour: str = INK
    bold: bool = False

    @property
    def leading(self) -> float:
        return self.size * 1.32 / 72


BODY, SMALL, HEADING = TextStyle(), TextStyle(6.5, MUTED), TextStyle(7.5, bold=True)


def _stand_in(character: str) -> str:
    if character.isspace() or unicodedata.category(character) == "Cc":
        return " "
    if family_with(character):
        return character
    invisible = unicodedata.category(character) == "Cf" or character == "\ufe0f"
    return "" if invisible else UNKNOWN


def _typeset(text: str, style: TextStyle) -> tuple[str, FontProperties]:
    """The text with a stand-in for what cannot be drawn, and the fonts that it needs."""
    drawn = "".join(map(_stand_in, text))
    weight = "bold" if style.bold and all(family_with(each, "bold") for each in drawn) else "normal"
    needed = {family_with(character, weight) for character in drawn + " "}
    families = [family for family in installed_families() if family in needed]
    return drawn, FontProperties(family=families, size=style.size, weight=weight)


@lru_cache(maxsize=8192)
def text_width(text: str, style: TextStyle) -> float:
    drawn, font = _typeset(text, style)
    # The text is measured between two bars, because spaces at its ends have no ink and would not count.
    inked = [text_to_path.get_text_width_height_descent(t, font, False)[0] for t in (f"|{drawn}|", "||")]
    return (inked[0] - inked[1]) / 72


class Sheet:
    def __init__(self, width: float) -> None:
        self.figure = PrintFigure((width, 1), facecolor="white")
        self.missing: set[str] = set()  # characters that no installed font has
        self._to_shares = Affine2D()  # from inches to figure coordinates; `finish` fills it in
        self._inches = self._to_shares + self.figure.transFigure
        self._places: dict[Axes, tuple[float, float, float, float]] = {}

    def finish(self, height: float) -> Figure:
        width = self.figure.get_figwidth()
        height += 2 * MARGIN
        self.figure.set_size_inches(width, height)
        self._to_shares.translate(MARGIN, MARGIN).scale(1 / width, -1 / height).translate(0, 1)
        for axes, (x, y, wide, high) in self._places.items():
            left, bottom = self._to_shares.transform((x, y + high))
            axes.set_position((left, bottom, wide / width, high / height))
        return self.figure

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._places[axes] = x, y, width, height
        return axes

    def typeset(self, text: str, style: TextStyle = BODY) -> dict[str, Any]:
        """The properties of a Matplotlib text object that shows `text`."""
        self.missing |= {each for each in text if each != UNKNOWN and _stand_in(each) == UNKNOWN}
        drawn, font = _typeset(text, style)
        return {"text": drawn, "fontproperties": font, "color": style.colour}

    def text(self, x: float, y: float, text: str, style: TextStyle) -> None:
        """Draws one line of text, with its top left corner at x and y."""
        baseline = y + style.leading / 2 + 0.35 * style.size / 72
        self.figure.text(x, baseline, "", transform=self._inches).set(**self.typeset(text, style))

    def box(self, x: float, y: float, width: float, height: float, radius: float = 0, **look: Any) -> None:
        """Draws a rectangle behind the axes and the text, unless `look` has another zorder."""
        shape = f"round,pad=0,rounding_size={radius}" if radius else "square,pad=0"
        look = {"ec": "none", "lw": 1.1, "zorder": -1, "transform": self._inches, **look}
        self.figure.add_artist(FancyBboxPatch((x, y), width, height, shape, **look))

    def rule(self, x: float, y: float, width: float, **look: Any) -> None:
        line = Line2D([x, x + width], [y, y], transform=self._inches, solid_capstyle="butt", **look)
        self.figure.add_artist(line)
