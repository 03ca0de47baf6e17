"""Text as blocks: lines that are cut to fit, and paragraphs with marked words."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from vlmcd.errors import VlmcdError
from vlmcd.render.figure.blocks import Block, row, space
from vlmcd.render.figure.sheet import BODY, Sheet, TextStyle, text_width
from vlmcd.render.passages import MARK_STYLES, TextRun

LONGEST_TEXT = 20_000
LONGEST_LINE = 400  # characters: no more fit on the widest figure


def _fitting(text: str, style: TextStyle, width: float) -> int:
    """How many of the first characters fit, and at least one."""
    widths = accumulate(text_width(character, style) for character in text[:LONGEST_LINE])
    count = bisect_right(list(widths), width + 1e-6)
    while count > 1 and text_width(text[:count], style) > width + 0.005:  # kerning and joining can add width
        count -= 1
    return max(1, count)


def shortened(text: str, style: TextStyle, width: float) -> str:
    if _fitting(text, style, width) >= len(text):
        return text
    return text[: _fitting(text, style, width - text_width("…", style))] + "…"


def _lines(text: str, style: TextStyle, width: float) -> Iterator[tuple[int, int]]:
    """Where each line starts and ends. Scripts without spaces break anywhere."""
    for found in re.finditer(r"[^\n]+", text):
        start, end = found.span()
        while start < end:
            stop = start + _fitting(text[start:end], style, width)
            if stop < end and (gap := text.rfind(" ", start + 1, stop + 1)) > 0:
                stop = gap
            yield start, stop
            start = stop + (text[stop : stop + 1] == " ")


def line(text: str, style: TextStyle = BODY, width: float | None = None, align: float = 0) -> Block:
    """`align` is 0 for left, 0.5 for centred and 1 for right."""
    room = text_width(text, style) + 0.02 if width is None else width
    shown = shortened(text, style, room)
    indent = align * (room - text_width(shown, style))
    return Block(room, style.leading, lambda sheet, x, y, _: sheet.text(x + indent, y, shown, style))


def spread(left: str, style: TextStyle, right: str, right_style: TextStyle, width: float) -> Block:
    """One line with a text at its left end and another at its right end."""
    end = line(right, right_style)
    return row(line(left, style, width - end.width - 0.04), end if right else space(1e-9), gap=0.04)


def paragraph(
    text: str | Sequence[TextRun], width: float, style: TextStyle = BODY, align: float = 0
) -> Block:
    runs = [TextRun(text)] if isinstance(text, str) else text
    if sum(len(run.text) for run in runs) > LONGEST_TEXT:
        raise VlmcdError(f"A text of over {LONGEST_TEXT:,} characters is too long for a figure.")
    whole = "".join(run.text for run in runs)
    kinds = [run.kind for run in runs for _ in run.text]
    lines = list(_lines(whole, style, width))

    def draw(sheet: Sheet, x: float, y: float, _: float) -> None:
        for start, stop in lines:
            left = x + align * (width - text_width(whole[start:stop], style)) if align else x
            _draw_line(sheet, left, y, whole[start:stop], kinds[start:stop], style)
            y += style.leading

    return Block(width, len(lines) * style.leading, draw)


def _draw_line(sheet: Sheet, x: float, y: float, text: str, kinds: Sequence[str], style: TextStyle) -> None:
    start = 0
    for kind, characters in groupby(kinds):
        end = start + len(list(characters))
        look = MARK_STYLES[kind]
        left = x + text_width(text[:start], style)
        wide = x + text_width(text[:end], style) - left if kind else 0
        sheet.text(left, y, text[start:end], replace(style, colour=look.ink or style.colour))
        if look.fill:
            sheet.box(left, y + 0.07 * style.leading, wide, 0.88 * style.leading, fc=look.fill)
        if look.line:  # lines keep the marks distinct in greyscale print
            level = y + style.leading * (0.56 if look.line == "through" else 0.92)
            dashes = (0, (1, 1.2)) if look.line == "dotted" else "solid"
            sheet.rule(
                left, level, wide, color=look.ink, ls=dashes, lw=0.6 if look.line == "through" else 0.8
            )
        start = end
