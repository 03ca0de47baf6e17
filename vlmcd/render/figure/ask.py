"""The figure of an answer: the views with their bars and distances, the rule at work, and both answers."""

from collections.abc import Sequence

from vlmcd.cases.types import AskCase, Text
from vlmcd.render import cards, verdict
from vlmcd.render.cards import Card, SharedToken, percent
from vlmcd.render.figure import sheet as ink
from vlmcd.render.figure.sheet import BODY, HEADING, SMALL, WIDTH, Sheet, Type

GUTTER, PAD, ROW = 0.46, 0.04, 0.115
PER_ROW, WIDEST_CARD = 8, 1.3
CHART_WIDTH, CHART_HEIGHT, GAP = 3.45, 0.85, 0.25
VISIBLE = 0.005


def draw(sheet: Sheet, case: AskCase, y: float) -> float:
    tokens = visible_tokens(case)
    all_cards = cards.cards(case, tokens)
    if len(all_cards) <= 2:  # there is room for the answers beside the views
        bottom = views(sheet, case, all_cards, tokens, y)
        x = GUTTER + len(all_cards) * WIDEST_CARD + GAP
        y = answers(sheet, case, x, y, "(b)")
        return max(bottom, y if case.about.is_plain else rule(sheet, case, x, y + 0.08, WIDTH - x, "(c)"))
    y = views(sheet, case, all_cards, tokens, y) + 0.1
    return max(rule(sheet, case, 0, y, CHART_WIDTH, "(b)"), answers(sheet, case, CHART_WIDTH + GAP, y, "(c)"))


def visible_tokens(case: AskCase) -> list[SharedToken]:
    tokens = cards.shared_tokens(case)
    seen = [t for t in tokens if max(view.probabilities[t.index] for view in case.views) >= 10 * VISIBLE]
    return seen if len(seen) > 1 else tokens[:2]


def views(
    sheet: Sheet, case: AskCase, all_cards: Sequence[Card], tokens: Sequence[SharedToken], y: float
) -> float:
    sheet.text(0, y + 0.06, "(a) First-token probabilities in each view", HEADING)
    y += 0.17
    width = min((WIDTH - GUTTER) / min(len(all_cards), PER_ROW), WIDEST_CARD)
    side = width - 2 * PAD
    tall = min(side, max(side * card.picture.height / card.picture.width for card in all_cards))
    farthest = max(card.distance for card in all_cards) or 1
    for start in range(0, len(all_cards), PER_ROW):
        bars = y + 0.17 + tall + 0.09
        distance = bars + len(tokens) * ROW + 0.05
        bottom = distance + 0.21
        for row, token in enumerate(tokens):
            label = sheet.shortened(token.label, BODY, GUTTER - 0.05)
            sheet.text(GUTTER - 0.03, bars + row * ROW, label, align="right")
        name = cards.DISTANCE_LABELS[case.settings.distance]
        sheet.text(GUTTER - 0.03, distance, name, Type(bold=True), "right")
        sheet.text(GUTTER - 0.03, distance + 0.1, "distance", SMALL, "right")
        for column, card in enumerate(all_cards[start : start + PER_ROW]):
            x = GUTTER + column * width + PAD
            style = Type(7.5, ink.ACCENT, True) if card.selected else Type(7.5)
            if card.selected:
                sheet.box(x - PAD + 0.005, y, width - 0.01, bottom - y, ink.ACCENT_SOFT, ink.ACCENT)
                sheet.text(x + side / 2, distance + 0.125, "selected", Type(6.5, ink.ACCENT, True), "center")
            sheet.text(x + side / 2, y + 0.09, sheet.shortened(card.name, style, side), style, "center")
            outline(sheet, card, *sheet.picture(card.picture, x, y + 0.17, side, tall))
            for row, (token, share) in enumerate(zip(tokens, card.probabilities, strict=True)):
                meter(sheet, x, bars + row * ROW, side, share, token.colour, percent(share), SMALL)
            sheet.line([x, x + side], [distance - 0.08] * 2)
            colour, number = (ink.ACCENT, Type(7, ink.ACCENT, True)) if card.selected else (ink.MUTED, BODY)
            meter(sheet, x, distance, side, card.distance / farthest, colour, f"{card.distance:.3f}", number)
        y = bottom + 0.04
    return y - 0.04


def outline(sheet: Sheet, card: Card, x: float, y: float, width: float, height: float) -> None:
    for left, top, right, bottom in card.outlines:
        size = (right - left) * width, (bottom - top) * height
        sheet.bar(x + left * width, y + top * height, *size, "none", ec="#ffd43b", lw=1.5)


def meter(
    sheet: Sheet, x: float, y: float, width: float, share: float, colour: str, label: str, style: Type
) -> None:
    track = width - 0.28
    sheet.bar(x, y - 0.035, track, 0.07, "#e6e5e1")
    sheet.bar(x, y - 0.035, track * share, 0.07, colour)
    sheet.text(x + width, y, label, style, "right")


def rule(sheet: Sheet, case: AskCase, x: float, y: float, width: float, letter: str) -> float:
    step, method = case.contrasted.steps[0], case.about
    important = sorted(step.candidates, key=lambda c: max(c.original, c.contrast or 0, c.final), reverse=True)
    shown = [c for c in important[:4] if max(c.original, c.contrast or 0, c.final) >= VISIBLE]
    rows = sorted(shown if len(shown) > 1 else important[:2], key=lambda c: c.original, reverse=True)
    series = [
        ("original", ink.ORIGINAL, [row.original for row in rows]),
        (f"{step.view} view"[:24], ink.CONTRAST, [row.contrast or 0 for row in rows]),
        ("final", ink.ACCENT, [row.final for row in rows]),
    ][:: 1 if step.view else 2]
    sheet.text(x, y + 0.06, f"{letter} The first token, before and after {method.title}", HEADING)
    left = x + GUTTER
    sheet.legend(left + PAD, y + 0.23, [(name, colour) for name, colour, _ in series])
    base = y + 0.42 + CHART_HEIGHT
    sheet.line([left + PAD] * 2, [base, base - CHART_HEIGHT], ink.MUTED)
    for level in (0, 0.5, 1):
        end = left + PAD if level else x + width  # ticks only, as a grid would cross the bars' labels
        sheet.line([left, end], [base - level * CHART_HEIGHT] * 2, ink.MUTED)
        sheet.text(left - 0.03, base - level * CHART_HEIGHT, f"{level:.0%}", SMALL, "right")
    slot = (width - GUTTER) / len(rows)
    thick = min(0.3, 0.86 * slot / len(series))
    for place, (row, label) in enumerate(zip(rows, cards.token_labels([r.text for r in rows]), strict=True)):
        middle = left + (place + 0.5) * slot
        for number, (_, colour, values) in enumerate(series):
            start, height = middle + (number - len(series) / 2) * thick, values[place] * CHART_HEIGHT
            sheet.bar(start + 0.01, base - height, thick - 0.02, height, colour)
            if values[place] >= VISIBLE:
                sheet.text(
                    start + thick / 2, base - height - 0.055, f"{values[place]:.0%}", Type(6.5), "center"
                )
        style, suffix = Type(bold=row.id == step.token), "" if row.kept else " (cut off)"
        label = sheet.shortened(label, style, slot - 0.04 - sheet.width(suffix, style))
        sheet.text(middle, base + 0.09, label + suffix, style, "center")
    return base + 0.16


def answers(sheet: Sheet, case: AskCase, x: float, y: float, letter: str) -> float:
    sheet.text(x, y + 0.06, f"{letter} Answer{'s' * (not case.about.is_plain)}", HEADING)
    texts = [("Plain decoding", case.plain, ink.SUNKEN, ink.INK)]
    if not case.about.is_plain:
        texts.append((case.about.title, case.contrasted, ink.ACCENT_SOFT, ink.ACCENT))
    y, width = y + 0.19, (WIDTH - x + 0.08) / len(texts) - 0.08
    longest = max(len(case.plain_answer), len(case.answer))
    size = 16 if longest <= 10 else 9 if longest <= 50 else 7
    bottom = y + 0.3
    for place, (title, text, _, colour) in enumerate(texts):
        left = x + place * (width + 0.08) + 0.08
        sheet.text(left, y + 0.12, title, Type(7, colour, True))
        mark(sheet, case, text, left + width - 0.16, y + 0.12)
        style = Type(size, colour if size > 7 else ink.INK, size > 7)
        said = (text.text or "(nothing)") + ("" if text.ended else " …")
        bottom = max(bottom, sheet.paragraph(left, y + 0.23, width - 0.16, said, style) + 0.08)
    for place, (_, _, fill, _) in enumerate(texts):
        sheet.box(x + place * (width + 0.08), y, width, bottom - y, fill)
    truth = f"True answer: {case.truth}\n" if case.truth else ""
    return sheet.paragraph(x, bottom + 0.08, WIDTH - x, truth + verdict.sentence(case))


def mark(sheet: Sheet, case: AskCase, text: Text, x: float, y: float) -> None:
    if case.truth:
        right = verdict.is_right(case, text)
        sheet.text(
            x,
            y,
            verdict.MARKS[right],
            Type(7, {True: ink.GOOD, False: ink.BAD}.get(right, ink.MUTED), True),
            "right",
        )
