"""The layout of one section: one answer in detail, several answers side by side, or captions."""

from collections.abc import Callable
from itertools import count, groupby
from string import ascii_lowercase

from vlmcd.cases.types import AskCase
from vlmcd.render import passages, verdict
from vlmcd.render.figure import charts, prose, views
from vlmcd.render.figure.blocks import Block, column, fitted, photo, row
from vlmcd.render.figure.maps import lenses, maps
from vlmcd.render.figure.sheet import HEADING, SMALL, TextStyle
from vlmcd.render.figure.text import paragraph
from vlmcd.render.study import StudySection

WIDE = 4.8  # from this width on, panels stand side by side
GAP = 0.2
FigurePanel = Callable[[float], Block]  # lays out a panel at a given width


def heading(section: StudySection, width: float) -> Block:
    size = 9 if width >= WIDE else 8
    first, *others = filter(None, (section.title, section.prompt))
    return column(
        paragraph(section.letter + first, width, TextStyle(size, bold=True)),
        *(paragraph(text, width, TextStyle(size - 0.5)) for text in others),
        paragraph(section.setup, width, SMALL),
        gap=0,
    )


def body(section: StudySection, width: float, panels: frozenset[str], compact: bool) -> Block:
    in_full = _answer if len(section.asked) == 1 else _methods if section.asked else _captions
    layout = _compact if compact else in_full
    return column(
        layout(section, width, panels),
        maps(section, width, compact) if "maps" in panels else None,
        lenses(section, width) if "layers" in panels else None,
    )


def _beside(left: Block | None, right: list[FigurePanel], width: float, narrowest: float = 2.6) -> Block:
    """The panels stand to the right of a block that leaves them room, and otherwise below it."""
    if left and right and width - left.width - GAP >= narrowest:
        return row(left, column(*(panel(width - left.width - GAP) for panel in right)), gap=GAP)
    return column(left, *(panel(width) for panel in right))


def _picture(section: StudySection, width: float, panels: frozenset[str]) -> Block | None:
    if "picture" not in panels:
        return None
    picture = section.cases[0].image
    wide, high = fitted(picture, *((0.28 * width, 0.28 * width) if width >= WIDE else (width, 0.45 * width)))
    return photo(picture, wide if width >= WIDE else width, high)


def _words(section: StudySection, panels: frozenset[str], boxed: bool = False) -> list[FigurePanel]:
    found: list[FigurePanel] = []
    if "texts" in panels:
        answers = [shown.passage for shown in section.texts] if boxed else []
        others = section.passages[: len(section.passages) - len(answers)]
        found.append(
            lambda width: column(prose.table(others, width), prose.boxes(answers, width) if boxed else None)
        )
    if "verdict" in panels and section.verdict:
        found.append(lambda width: paragraph(section.verdict, width))
    return found


def _compact(section: StudySection, width: float, panels: frozenset[str]) -> Block:
    """A small picture, or one answer's original and selected views, with the texts beside it."""
    side = 0.27 * width if width < WIDE else 0.18 * width
    picture = section.cases[0].image
    has_maps = "maps" in panels and any(shown.text.maps for shown in section.texts)
    needs_picture = panels & {"picture", "views"} and not has_maps  # a map shows the picture too
    left = photo(picture, *fitted(picture, side, side)) if needs_picture else None
    if "views" in panels and len(section.asked) == 1 and section.asked[0].selected:
        left = views.view_cards(
            section.asked[0], 1.9 if width < WIDE else 2.4, with_tokens=True, only_used=True
        )
    words = _words(section, panels)
    # Long texts would make a tall, thin column, so they go below the picture.
    layouts = [_beside(left, words, width, narrowest) for narrowest in (1.1, width)]
    return min(layouts, key=lambda layout: layout.height)


def _captions(section: StudySection, width: float, panels: frozenset[str]) -> Block:
    top = _beside(_picture(section, width, panels), _words(section, panels), width)
    if "end" not in panels:
        return top
    title = "p(EOS) before any blocking; ★ is where a caption ended"
    curves = [paragraph(title, width, HEADING)]
    for _, of_one_case in groupby(section.texts, lambda shown: id(shown.case)):
        texts = list(of_one_case)
        curves += [paragraph(texts[0].passage.setup, width, SMALL), charts.end_chart(texts, width)]
    return column(top, column(*curves, gap=0.04))


def _methods(section: StudySection, width: float, panels: frozenset[str]) -> Block:
    """A card for each method's answer. Long answers go into a table under the cards."""
    on_cards = panels & ({"views"} if passages.is_long(section.asked) else {"views", "tokens", "texts"})
    words = _words(section, panels - on_cards)
    if section.reference and "texts" in on_cards:
        words.insert(0, lambda room: prose.table(section.passages[:1], room))
    if on_cards:
        words.insert(0, lambda room: views.method_cards(section.texts, room, on_cards))
    return _beside(None if "views" in panels else _picture(section, width, panels), words, width)


def _deciding_step(case: AskCase) -> tuple[int | None, str]:
    """The step that is worth a chart, and its title. Long answers that never part have none."""
    steps = case.contrasted.steps
    place = verdict.parting_step(case)
    if place:
        opening = " ".join(case.plain_answer[: case.plain.offset(place)].split()[-2:])
        return place, f"Where they part: token {place + 1}" + f", after “{opening}”" * bool(opening)
    if case.about.is_plain or (place is None and passages.is_long([case])):
        return None, ""
    if forced := case.contrasted.forced_steps:
        return (forced, "The first token after the forced opening") if forced < len(steps) else (None, "")
    place = place if place == 0 else int(len(steps) > 1 and steps[0].text in verdict.EMPTY_OPENINGS)
    return place, f"The {('first', 'second')[place]} token, before and after {case.about.title}"


def _answer(section: StudySection, width: float, panels: frozenset[str]) -> Block:
    (case,) = section.asked
    numbers = count()
    long = passages.is_long([case])
    place, chart_title = _deciding_step(case)

    def titled(title: str, *parts: FigurePanel) -> FigurePanel:
        letter = "" if section.letter else f"({ascii_lowercase[next(numbers)]}) "
        return lambda room: column(
            paragraph(letter + title, room, HEADING), column(*(p(room) for p in parts)), gap=0.04
        )

    left = _picture(section, width, panels)
    if "views" in panels and not (long and len(case.views) == 1):
        with_tokens = place == 0 or not long
        cards = views.view_cards(case, width, with_tokens)
        title = views.title(case, with_tokens)
        left = cards if section.letter else titled(title, lambda _: cards)(cards.width)
    rest = []
    if "tokens" in panels and place is not None:
        rest.append(titled(chart_title, lambda room: charts.step_chart(case.contrasted.steps[place], room)))
    words = _words(section, panels, boxed=not long)
    if section.letter and not rest and not long:
        rest = words  # with no chart, the verdict can stand beside the answers
    elif words:
        plural = "s" * (len(section.texts) > 1)
        rest += (
            [titled(f"Answer{plural}", *words)]
            if "texts" in panels and not section.letter
            else [lambda room: column(*(panel(room) for panel in words))]
        )
    if len(rest) == 2 and width >= WIDE and (left is None or left.width > width - GAP - 2.6):
        chart_width = (0.4 if long else 0.48) * width
        return column(left, row(rest[0](chart_width), rest[1](width - chart_width - GAP), gap=GAP))
    return _beside(left, rest, width)
