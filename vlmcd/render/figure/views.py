"""Cards in rows: one case's views, or the contrast that each of several methods used."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from PIL import Image

from vlmcd.cases.types import AskCase, ViewResult
from vlmcd.render import cards
from vlmcd.render.cards import Card, TokenBar, percent
from vlmcd.render.figure import prose
from vlmcd.render.figure import sheet as ink
from vlmcd.render.figure.blocks import (
    Block,
    column,
    fitted,
    framed,
    in_lines,
    photo,
    rigid,
    row,
    share,
    space,
)
from vlmcd.render.figure.charts import Meter, meters
from vlmcd.render.figure.sheet import BODY, SMALL, TextStyle
from vlmcd.render.figure.text import line, paragraph
from vlmcd.render.study import StudyText
from vlmcd.settings import Box

GUTTER, PAD, GAP = 0.42, 0.035, 0.025
NARROWEST_VIEW, NARROWEST_METHOD, WIDEST = 0.68, 0.98, 1.3
STRONG = TextStyle(7, ink.ACCENT, True)


def _height(pictures: Sequence[Image.Image], side: float) -> float:
    return max(0.3, *(fitted(picture, side, side)[1] for picture in pictures))


def _outlines(boxes: Sequence[Box]) -> Callable[[Axes], None]:
    def draw(axes: Axes) -> None:
        for left, top, right, bottom in boxes:
            outline = Rectangle((left, top), right - left, bottom - top, fc="none", ec="#ffd43b", lw=1.5)
            axes.add_patch(outline)

    return draw


def _token_meters(bars: Sequence[TokenBar]) -> list[Meter]:
    return [Meter(bar.probability, bar.colour, percent(bar.probability)) for bar in bars]


def title(case: AskCase, with_tokens: bool) -> str:
    if len(case.views) == 1:
        return "The first token"
    if cards.adds_evidence(case):
        return "Yes in each view, as a share of yes and no"
    distance = f"{cards.score_name(case)} distance"
    if with_tokens:
        return f"Each view's first token and {distance}"
    return f"Each view's {distance} at the first token"


def view_cards(case: AskCase, width: float, with_tokens: bool, only_used: bool = False) -> Block:
    """A card for each view, or only for the original and the selected one. The block may be narrower."""
    every = [card for card in cards.cards(case) if not only_used or card.name in ("original", case.selected)]
    if cards.adds_evidence(case) or not with_tokens:
        every = [replace(card, bars=[]) for card in every]
    labels = [bar.label for bar in every[0].bars] + [cards.score_name(case)] * (len(every) > 1)
    full_bar = 1 if cards.adds_evidence(case) else max(card.score for card in every) or 1
    lines = in_lines(every, int((width - GUTTER) / NARROWEST_VIEW))
    side = min((width - GUTTER + PAD) / len(lines[0]), WIDEST) - 2 * PAD
    height = _height([view.picture for view in case.views], side)

    def block(card: Card, first: bool) -> Block:
        colour, style = (ink.ACCENT, STRONG) if card.selected else (ink.MUTED, BODY)
        score = Meter(card.score / full_bar, colour, card.score_text[:5], style)
        bars = [*_token_meters(card.bars), score][: len(labels)]
        body = column(
            line(card.name, replace(STRONG, size=7.5) if card.selected else TextStyle(7.5), side, 0.5),
            photo(card.picture, side, height, _outlines(card.outlines)),
            meters(bars, side, labels if first else ()) if bars else None,
            line("selected", replace(STRONG, size=6.5), side, 0.5) if card.selected else None,
            gap=GAP,
        )
        return framed(body, PAD, ink.ACCENT_SOFT, ink.ACCENT) if card.selected else framed(body, PAD)

    rows = [
        row(space(GUTTER - PAD), *(block(card, card is shown[0]) for card in shown), gap=0) for shown in lines
    ]
    notes = [paragraph(f"{card.name}: {card.note}", rows[0].width, SMALL) for card in every if card.note]
    return rigid(column(*rows, *notes, gap=0.03))


def method_cards(texts: Sequence[StudyText], width: float, panels: frozenset[str]) -> Block:
    """For each answer: the view that it was contrasted with, its final first token, and the answer."""
    bars = cards.compared_bars(shown.text for shown in texts)
    tokens = [bar.label for bar in bars[0]]
    used = [_contrast_view(shown) for shown in texts]
    lines = in_lines(list(range(len(texts))), int((width + 0.05) / NARROWEST_METHOD))
    side = min(share(width, len(lines[0]), 0.05), WIDEST + 0.4) - 3 * PAD
    height = _height([view.picture for view in used], side)
    gutter = min(0.42, max(ink.text_width(token, BODY) for token in tokens) + 0.06)

    def parts(place: int) -> list[Block | None]:
        view, passage = used[place], texts[place].passage
        how = "No other view" if view.name == "original" else f"Selected view: {view.name}"
        colour = ink.ACCENT if passage.colour == ink.ACCENT else ink.INK
        return [
            paragraph(passage.title, side, TextStyle(7.5, colour, True)),
            paragraph(passage.setup, side, SMALL),
            photo(view.picture, side, height) if "views" in panels else None,
            paragraph(how, side, SMALL) if "views" in panels else None,
            meters(_token_meters(bars[place]), side, tokens, gutter) if "tokens" in panels else None,
            paragraph(passage.runs, side, TextStyle(10, colour, True)) if "texts" in panels else None,
            paragraph(passage.remark, side, prose.remark_style(passage)) if "texts" in panels else None,
        ]

    rows = []
    for places in lines:
        built = [[part or space() for part in parts(place)] for place in places]
        heights = [max(part.height for part in level) for level in zip(*built, strict=True)]
        level = [
            [replace(part, height=high) for part, high in zip(card, heights, strict=True)] for card in built
        ]
        rows.append(row(*(framed(column(*card, gap=GAP), 1.5 * PAD, ink.SUNKEN) for card in level), gap=0.05))
    notes = [
        paragraph(f"{shown.passage.title}: {view.note}", width, SMALL)
        for shown, view in zip(texts, used, strict=True)
        if view.note and "views" in panels
    ]
    return rigid(column(*rows, column(*notes, gap=0), gap=0.05))


def _contrast_view(shown: StudyText) -> ViewResult:
    """The view that this answer's first token was contrasted with, or else the original."""
    return next(view for view in shown.case.views if view.name == (shown.text.steps[0].view or "original"))
