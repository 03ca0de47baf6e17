"""A case as a figure for a paper, drawn with Matplotlib at two-column width."""

import io
import threading
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase
from vlmcd.render.figure import ask, caption
from vlmcd.render.figure.sheet import BAD, SMALL, UNKNOWN, WIDTH, Sheet, Type

DPI = 300
# Publishers refuse Type 3 fonts, and hinting would make text another width than was measured.
STYLE: list[Any] = ["default", {"pdf.fonttype": 42, "text.hinting": "no_hinting"}]
_drawing = threading.Lock()  # Matplotlib's settings and font objects are shared by all threads


def figure_bytes(cases: Sequence[AnyCase], file_format: str) -> tuple[bytes, str]:
    """A PNG of the first case or a PDF with a page for each, and a notice if a character had no font."""
    file, missing = io.BytesIO(), set[str]()
    with _drawing, matplotlib.style.context(STYLE):
        if file_format == "png":
            figure, missing = draw(cases[0])
            figure.savefig(file, format="png", dpi=DPI)
        else:
            with PdfPages(file, metadata={"CreationDate": None}) as pages:
                for case in cases:
                    figure, unknown = draw(case)
                    pages.savefig(figure, dpi=DPI)
                    missing |= unknown
    return file.getvalue(), missing_notice(missing)


def missing_notice(characters: set[str]) -> str:
    if not characters:
        return ""
    codes = ", ".join(f"U+{ord(character):04X}" for character in sorted(characters)[:5])
    others = f" and {len(characters) - 5} more" if len(characters) > 5 else ""
    return f"No installed font can draw {codes}{others}, so the figure shows {UNKNOWN} there."


def draw(case: AnyCase) -> tuple[Figure, set[str]]:
    sheet = Sheet()
    y = sheet.paragraph(0, 0, WIDTH, case.title, Type(10, bold=True))
    y = sheet.paragraph(0, y, WIDTH, f"“{case.prompt}”", Type(9, bold=not case.title)) + 0.08
    y = ask.draw(sheet, case, y) if isinstance(case, AskCase) else caption.draw(sheet, case, y)
    y = sheet.paragraph(0, y + 0.04, WIDTH, provenance(case), SMALL)
    y = sheet.paragraph(0, y, WIDTH, missing_notice(sheet.missing), Type(6.5, BAD))
    return sheet.finish(y), sheet.missing


def provenance(case: AnyCase) -> str:
    settings = case.settings
    facts = [case.model.id, case.model.arithmetic]
    if isinstance(case, AskCase):
        if case.selected:
            facts += [f"α = {settings.alpha:g}", f"β = {case.about.beta(settings):g}"]
    elif case.adapter:
        facts.append(f"adapter {case.adapter.name}, step {case.adapter.step}")
    search = f"{settings.beams} beams" if settings.beams > 1 else "greedy"
    facts.append(f"sampled at temperature {settings.temperature:g}" if settings.sample else search)
    return " · ".join([*facts, f"seed {settings.seed}"])
