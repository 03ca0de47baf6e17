"""The figure of captions: the picture, each caption with its marks, and how much each wanted to stop."""

from matplotlib.ticker import MaxNLocator

from vlmcd.cases.types import CaptionCase
from vlmcd.render.captions import colour_of, pieces
from vlmcd.render.figure import sheet as ink
from vlmcd.render.figure.sheet import HEADING, SMALL, WIDTH, Sheet, Type

SIDE, GAP, CHART_HEIGHT = 2.1, 0.2, 0.75
WRITTEN, ADDED = Type(8), "#e2e0fd"


def draw(sheet: Sheet, case: CaptionCase, top: float) -> float:
    *_, height = sheet.picture(case.image, 0, top, SIDE, SIDE)
    x, y = SIDE + GAP, top
    for name, caption in case.captions.items():
        start = y
        length = f"{caption.words} word{'s' * (caption.words != 1)}, "
        sheet.text(x + 0.1, y + 0.06, caption.variant.title, HEADING)
        sheet.text(
            WIDTH, y + 0.06, length + ("ended by itself" if caption.ended else "hit the cap"), SMALL, "right"
        )
        y = marked(sheet, case, name, x + 0.1, y + 0.14)
        sheet.bar(x, start, 0.03, y - start, colour_of(case, name))
        y += 0.1
    key = [("not in the base caption", ADDED)] if "base" in case.captions and len(case.captions) > 1 else []
    if case.objects is not None:
        key.append(("a COCO object that is not in the picture", ink.BAD_SOFT))
    sheet.legend(x, y + 0.02, key)
    return end_curves(sheet, case, max(y + 0.1, top + height) + 0.08)


def marked(sheet: Sheet, case: CaptionCase, name: str, x: float, y: float) -> float:
    text = case.captions[name].text
    for start, line in sheet.lines(text, WRITTEN, WIDTH - x):
        end = -start
        for piece in pieces(case, name):
            begin, end = end, end + len(piece.text)
            if (piece.added or piece.false) and end > 0 and begin < len(line):
                left, right = (x + sheet.width(line[: max(0, place)], WRITTEN) for place in (begin, end))
                sheet.bar(left, y + 0.012, right - left, 0.125, ink.BAD_SOFT if piece.false else ADDED)
                if piece.false:  # for print in grey
                    sheet.line([left, right], [y + 0.135] * 2, ink.BAD, lw=0.9, zorder=2)
        sheet.text(x, y + WRITTEN.leading / 2, line, WRITTEN)
        y += WRITTEN.leading
    return y


def end_curves(sheet: Sheet, case: CaptionCase, y: float) -> float:
    title = "Probability of the end token, before any blocking (★ marks where a caption ended)"
    sheet.text(0, y + 0.06, title, HEADING)
    left, base = 0.34, y + 0.22 + CHART_HEIGHT
    longest = max(len(caption.steps) for caption in case.captions.values())
    scale = (WIDTH - left - 0.1) / longest
    for level in (0, 0.5, 1):
        sheet.line([left, WIDTH], [base - level * CHART_HEIGHT] * 2)
        sheet.text(left - 0.05, base - level * CHART_HEIGHT, f"{level:.0%}", SMALL, "right")
    for tick in MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(0, longest):
        if 0 < tick <= longest:
            sheet.text(left + tick * scale, base + 0.09, f"{tick:.0f}", SMALL, "center")
    sheet.text(0, base + 0.09, "token", SMALL)
    for name, caption in reversed(case.captions.items()):
        xs = [left + place * scale for place in range(1, len(caption.steps) + 1)]
        ys = [base - step.end_probability * CHART_HEIGHT for step in caption.steps]
        sheet.line(xs, ys, colour_of(case, name), lw=1.1, zorder=2)
        if caption.ended:
            sheet.line(xs[-1:], ys[-1:], colour_of(case, name), marker="*", ms=8, mew=0, zorder=3)
    return base + 0.16
