"""Finds the prose in a text that may be Markdown, by its place in the text as written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token as MarkdownToken

# Escapes and entities stay as written, so that the prose can be found in the source. Indenting is not code.
_PARSER = MarkdownIt().enable(["table", "strikethrough"]).disable(["code", "escape", "entity", "html_block"])


class Paragraph(NamedTuple):
    """A paragraph, heading, list item or table cell."""

    start: int
    text: str  # as long as its source, with spaces in place of the markup
    lead_in: "Paragraph | None"  # for a list item, what introduces its list, such as "Not visible:"


def paragraphs(text: str) -> Iterator[Paragraph]:
    line_starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text))]
    lead_ins: list[Paragraph | None] = [None]  # one for each list that is open
    last = None
    cursor = 0
    for token in _PARSER.parse(text):
        if token.type.endswith("list_open"):
            lead_ins.append(last)
        elif token.type.endswith("list_close"):
            lead_ins.pop()
        elif token.type == "inline" and token.map:
            start = max(cursor, line_starts[token.map[0]])
            last = Paragraph(start, _without_markup(token, text, start), lead_ins[-1])
            cursor = start + len(last.text)
            yield last


def _without_markup(inline: MarkdownToken, source: str, start: int) -> str:
    """The parser gives no offsets within a line, so each piece of prose is looked up in the source."""
    prose = ""
    for child in inline.children or ():
        if child.type in ("text", "code_inline") and child.content:
            found = source.find(child.content, start + len(prose))
            if found >= 0:
                prose += re.sub(r"[^\n]", " ", source[start + len(prose) : found]) + child.content
    return prose
