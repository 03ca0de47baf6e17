"""Cards in rows: one case's views, or the contrast that each of several methods used."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from PIL import Image

from vlmcd.cases.types import AskCase
from vlmcd.render import cards
from vlmcd.render.cards import Card, SharedToken, percent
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
from vlmcd.render.figure.sheet import BODY, SMALL, Type
from vlmcd.render.figure.text import line, paragraph
from vlmcd.render.study import Shown
from vlmcd.settings import Box

GUTTER, PAD, GAP = 0.42, 0.035, 0.025
NARROWEST_VIEW, NARROWEST_METHOD, WIDEST = 0.68, 0.98, 1.3
STRONG = Type(7, ink.ACCENT, True)


def _height(pictures: Sequence[Image.Image], side: float) -> float:
    return max(0.3, *(fitted(picture, side, side)[1] for picture in pictures))


def _outlines(boxes: Sequence[Box]) -> Callable[[Axes], None]:
    def draw(axes: Axes) -> None:
        for left, top, right, bottom in boxes:
            axes.add_patch(
                Rectangle((left, top), right - left, bottom - top, fc="none", ec="#ffd43b", lw=1.5)
            )

    return draw


def _token_meters(tokens: Sequence[SharedToken], shares: Sequence[float]) -> list[Meter]:
    return [Meter(p, token.colour, percent(p)) for token, p in zip(tokens, shares, strict=True)]


def visible_tokens(case: AskCase) -> list[SharedToken]:
    tokens = cards.shared_tokens(case)
    seen = [t for t in tokens if max(view.probabilities[t.index] for view in case.views) >= 0.05]
    return seen if len(seen) > 1 else tokens[:2]


def _evidence(case: AskCase) -> tuple[str, list[Meter]]:
    """What the method selects by, for each view."""
    if cards.adds_evidence(case):
        name, values = "yes", [cards.yes_share(case, view) for view in case.views]
        found = [Meter(value, ink.MUTED, percent(value), BODY) for value in values]
    else:
        name, farthest = (
            cards.DISTANCE_LABELS[case.settings.distance],
            max(v.distance for v in case.views) or 1,
        )
        found = [Meter(v.distance / farthest, ink.MUTED, f"{v.distance:.3f}"[:5], BODY) for v in case.views]
    chosen = [view.name == case.selected for view in case.views]
    return name, [
        replace(m, colour=ink.ACCENT, style=STRONG) if c else m for m, c in zip(found, chosen, strict=True)
    ]


def title(case: AskCase, with_tokens: bool) -> str:
    if len(case.views) == 1:
        return "The first token"
    if cards.adds_evidence(case):
        return "Yes in each view, as a share of yes and no"
    distance = f"{cards.DISTANCE_LABELS[case.settings.distance]} distance"
    return (
        f"Each view's first token and {distance}"
        if with_tokens
        else f"Each view's {distance} at the first token"
    )


def view_cards(case: AskCase, width: float, with_tokens: bool) -> Block:
    """As wide as its cards need."""
    tokens = visible_tokens(case) if with_tokens and not cards.adds_evidence(case) else []
    name, evidence = _evidence(case)
    labels = [token.label for token in tokens] + [name] * (len(case.views) > 1)
    lines = in_lines(
        list(zip(cards.cards(case, tokens), evidence, strict=True)), int((width - GUTTER) / NARROWEST_VIEW)
    )
    side = min((width - GUTTER + PAD) / len(lines[0]), WIDEST) - 2 * PAD
    height = _height([view.picture for view in case.views], side)

    def block(card: Card, found: Meter, first: bool) -> Block:
        bars = [*_token_meters(tokens, card.probabilities), found][: len(labels)]
        body = column(
            line(card.name, replace(STRONG, size=7.5) if card.selected else Type(7.5), side, 0.5),
            photo(card.picture, side, height, _outlines(card.outlines)),
            meters(bars, side, labels if first else ()) if bars else None,
            line("selected", replace(STRONG, size=6.5), side, 0.5) if card.selected else None,
            gap=GAP,
        )
        return framed(body, PAD, ink.ACCENT_SOFT, ink.ACCENT) if card.selected else framed(body, PAD)

    rows = [
        row(
            space(GUTTER - PAD),
            *(block(card, found, place == 0) for place, (card, found) in enumerate(shown)),
            gap=0,
        )
        for shown in lines
    ]
    notes = [paragraph(f"{view.name}: {view.note}", rows[0].width, SMALL) for view in case.views if view.note]
    return rigid(column(*rows, *notes, gap=0.03))


def method_cards(texts: Sequence[Shown], width: float, panels: frozenset[str]) -> Block:
    """For each answer: the view that it was contrasted with, its final first token, and the answer."""
    decoded = [shown.case.model_copy(update={"contrasted": shown.case.texts[shown.name]}) for shown in texts]
    cases = [case for case in decoded if isinstance(case, AskCase)]
    tokens, finals = _first_tokens(cases)
    used = [next(view for view in case.views if view.name == (case.selected or "original")) for case in cases]
    lines = in_lines(list(range(len(texts))), int((width + 0.05) / NARROWEST_METHOD))
    side = min(share(width, len(lines[0]), 0.05), WIDEST + 0.4) - 3 * PAD
    height = _height([view.picture for view in used], side)
    gutter = min(0.42, max(ink.text_width(token, BODY) for token in tokens) + 0.06)

    def parts(place: int) -> list[Block | None]:
        case, view, passage = cases[place], used[place], texts[place].passage
        role = "Evidence" if cards.adds_evidence(case) else "Contrast"
        how = f"{role}: {view.name}" if case.selected else "No contrast"
        colour = ink.ACCENT if passage.colour == ink.ACCENT else ink.INK
        bars = [Meter(p, hue, percent(p)) for p, hue in zip(finals[place], cards.TOKEN_COLOURS, strict=False)]
        return [
            paragraph(passage.title, side, Type(7.5, colour, True)),
            paragraph(passage.setup, side, SMALL),
            photo(view.picture, side, height) if "views" in panels else None,
            paragraph(how, side, SMALL) if "views" in panels else None,
            meters(bars, side, tokens, gutter) if "tokens" in panels else None,
            paragraph(passage.runs, side, Type(10, colour, True)) if "texts" in panels else None,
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


def _first_tokens(cases: Sequence[AskCase]) -> tuple[list[str], list[list[float]]]:
    """The likeliest first tokens, and each case's final probabilities for them.

    They are matched by their text, since another model has other ids.
    """
    finals: list[dict[str, float]] = [{} for _ in cases]
    for case, final in zip(cases, finals, strict=True):
        for candidate in case.contrasted.steps[0].candidates:
            (label,) = cards.token_labels([candidate.text])
            final[label] = final.get(label, 0) + candidate.final
    peaks = {label: max(each.get(label, 0) for each in finals) for final in finals for label in final}
    ranked = sorted(peaks, key=lambda label: -peaks[label])
    labels = ranked[:2] + [label for label in ranked[2:4] if peaks[label] >= 0.05]
    labels.sort(key=lambda label: -finals[0].get(label, 0))
    return labels, [[final.get(label, 0) for label in labels] for final in finals]
