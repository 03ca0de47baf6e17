"""Lays out answers and captions, either in boxes side by side or as the rows of a table."""

from collections.abc import Sequence

from vlmcd.render.figure import sheet as ink
from vlmcd.render.figure.blocks import Block, column, framed, rigid, row, share, stripe
from vlmcd.render.figure.sheet import HEADING, SMALL, TextStyle
from vlmcd.render.figure.text import paragraph, spread
from vlmcd.render.passages import ShownText

PAD, BAR, TITLES = 0.06, 0.025, 0.9
WRITTEN = TextStyle(7.5)


def remark_style(passage: ShownText) -> TextStyle:
    return SMALL if passage.right is None else TextStyle(7, ink.GOOD if passage.right else ink.BAD, True)


def _heading(passage: ShownText, width: float, style: TextStyle = HEADING) -> Block:
    return spread(passage.title, style, passage.remark, remark_style(passage), width)


def boxes(passages: Sequence[ShownText], width: float) -> Block:
    """A box for each short answer, in large type."""
    inner = share(width, len(passages)) - 2 * PAD
    longest = max(sum(len(run.text) for run in passage.runs) for passage in passages)
    found = []
    for passage in passages:
        accented = passage.colour == ink.ACCENT
        colour = ink.ACCENT if accented else ink.INK
        said = paragraph(passage.runs, inner, TextStyle(14 if longest <= 8 else 9, colour, True))
        body = column(
            _heading(passage, inner, TextStyle(7, colour, True)),
            paragraph(passage.setup, inner, SMALL),
            said,
            gap=0.03,
        )
        found.append(framed(body, PAD, ink.ACCENT_SOFT if accented else ink.SUNKEN))
    return row(*found)


def table(passages: Sequence[ShownText], width: float) -> Block:
    """Titles stand beside their texts where there is room, and otherwise above them."""
    inner = width - BAR - PAD
    rows = []
    for passage in passages:
        if inner > 4 * TITLES:
            remark = paragraph(passage.remark, TITLES, remark_style(passage))
            titles = column(paragraph(passage.title, TITLES, HEADING), remark, gap=0)
            body = row(titles, paragraph(passage.runs, inner - TITLES - PAD, WRITTEN), gap=PAD)
        else:
            body = column(_heading(passage, inner), paragraph(passage.runs, inner, WRITTEN), gap=0)
        if passage.setup:
            setup = paragraph(passage.setup, width, TextStyle(7, ink.MUTED, True))
            rows.append(column(setup, stripe(width), gap=0.015))
        rows.append(row(stripe(BAR, colour=passage.colour), body, gap=PAD))
    return rigid(column(*rows, gap=0.06))
