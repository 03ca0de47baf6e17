"""A study as a figure for a paper, drawn with Matplotlib."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from vlmcd.errors import VlmcdError
from vlmcd.render.figure import sections
from vlmcd.render.figure.blocks import Block, column, stripe
from vlmcd.render.figure.sheet import BAD, MARGIN, SMALL, UNKNOWN, Sheet, TextStyle, our_style
from vlmcd.render.figure.text import paragraph
from vlmcd.render.passages import TextRun
from vlmcd.render.study import Study

HIGHEST = 200  # inches, as for any PDF page
PAGE_HEIGHT = 8.5  # a paper's text is about 9 inches high, and the figure needs a caption
# Tried in order until a figure fits: the panels to drop, whether to be compact, and the notice's wording.
SAVINGS: tuple[tuple[set[str], bool, str], ...] = (
    ({"tokens", "end", "layers"}, False, "no charts"),
    (set(), True, "fewer and smaller pictures"),
    ({"verdict"}, True, "no verdicts"),
    ({"maps"}, True, "no maps"),
)
UNDATED = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}  # for reproducible files


class Drawing(NamedTuple):
    figure: Figure
    notice: str  # about panels that were left out, or characters that no installed font has


def draw(study: Study) -> Drawing:
    study, left_out = fitted_to_page(study)
    with our_style():
        figure, missing = _on_sheet(_layout(study), study.width)
    return Drawing(figure, f"{left_out} {missing}".strip())


def fitted_to_page(study: Study) -> tuple[Study, str]:
    """The fullest form of the study that fits a page, or else the smallest, and a notice of what it lacks."""
    left_out = []
    with our_style():
        height = _layout(study).height
        for panels, compact, words in SAVINGS if study.fit else ():
            if height <= PAGE_HEIGHT:
                break
            smaller = replace(study, panels=study.panels - panels, compact=compact)
            if smaller.panels & {"picture", "views", "texts"} and (lower := _layout(smaller).height) < height:
                study, height = smaller, lower
                left_out.append(words)
    if not left_out:
        return study, ""
    return study, f"To fit a page, this figure has {', '.join(left_out)}."


def _layout(study: Study) -> Block:
    width = study.width - 2 * MARGIN
    bodies = [sections.body(section, width, study.panels, study.compact) for section in study.sections]
    if not any(body.height for body in bodies):
        raise VlmcdError(f"These cases have nothing to show in: {', '.join(sorted(study.panels))}.")
    parts = [paragraph(study.title, width, TextStyle(10, bold=True))]
    for section, body in zip(study.sections, bodies, strict=True):
        parts += [column(sections.heading(section, width), body, gap=0.06), stripe(width)]
    unbroken = [TextRun(run.text.replace(" ", "\xa0"), run.kind) for run in study.key]
    key = [TextRun("Key:"), *(run for each in unbroken for run in (TextRun("  "), each))] * bool(unbroken)
    notes = [paragraph(note, width, SMALL) for note in study.footnotes]
    return column(*parts[:-1], paragraph(key, width), column(*notes, gap=0))


def draw_bodies(study: Study, panels: frozenset[str]) -> list[Drawing | None]:
    """A drawing of each section without its heading, or None for a section that has none of these panels."""
    with our_style():
        width = study.width - 2 * MARGIN
        bodies = [sections.body(section, width, panels, study.compact) for section in study.sections]
        return [_on_sheet(body, body.width + 2 * MARGIN) if body.height else None for body in bodies]


def _on_sheet(block: Block, width: float) -> Drawing:
    if block.height > HIGHEST:
        raise VlmcdError(f"The figure would be over {HIGHEST} inches high: choose fewer cases or panels.")
    sheet = Sheet(width)
    block.draw(sheet, 0, 0, block.height)
    notice = _missing_notice(sheet.missing)
    warning = paragraph(notice, width - 2 * MARGIN, TextStyle(6.5, BAD))
    warning.draw(sheet, 0, block.height, warning.height)
    return Drawing(sheet.finish(block.height + warning.height), notice)


def _missing_notice(characters: set[str]) -> str:
    if not characters:
        return ""
    codes = ", ".join(f"U+{ord(character):04X}" for character in sorted(characters)[:5])
    others = f" and {len(characters) - 5} more" if len(characters) > 5 else ""
    return f"No installed font can draw {codes}{others}, so the figure shows {UNKNOWN} there."


def file_bytes(figure: Figure, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=UNDATED[file_format], **options)
    return file.getvalue()


def pdf_pages(figures: Sequence[Figure]) -> bytes:
    file = io.BytesIO()
    with our_style(), PdfPages(file, metadata=UNDATED["pdf"]) as pages:
        for figure in figures:
            pages.savefig(figure)
    return file.getvalue()
