"""What the Ask tab shows of a visitor's case, and what it can redraw without the model."""

from vlmcd.cases.types import AskCase, Step, Text
from vlmcd.render.cards import adds_evidence
from vlmcd.render.html import macro
from vlmcd.settings import VIEWS, Settings, ViewName
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import Visitor


def parts(case: AskCase, gains: dict[str, float | None]) -> dict[str, str]:
    return {
        "summary": macro("page", "ask_summary", case),
        "cards": macro("page", "ask_cards", case, picture_url, gains, pickable(case)),
        "details": macro("page", "ask_details", case),
    }


def first_paint(case: AskCase) -> dict[str, str]:
    """Gains need torch, so they only get their place here, and are filled in once the page has loaded."""
    return parts(case, {view.name: None for view in case.views[1:]} if case.truth else {})


def draw(visitor: Visitor) -> dict[str, str]:
    case = visitor.ask
    assert case
    if not case.truth or len(case.views) < 2 or adds_evidence(case):
        return parts(case, {})
    from vlmcd.cases import replay

    return parts(case, dict(replay.gains(case, case.truth)))


def keep(visitor: Visitor, case: AskCase | None) -> None:
    if case is not None:
        visitor.ask = case.model_copy(update={"truth": visitor.truth})


def pickable(case: AskCase) -> tuple[ViewName, ...]:
    """The views on show that could be the contrast instead."""
    names = {view.name for view in case.views}
    return () if case.pending else tuple(view for view in VIEWS if view in names)


def replayed(case: AskCase, method: str, settings: Settings) -> AskCase:
    """The case for another alpha, beta, distance or contrast view, as far as its stored values tell.

    That is its cards and its first token. The rest of the answer needs the model.
    """
    from vlmcd.cases import replay

    live = case.settings.changed(alpha=settings.alpha, beta=settings.beta, distance=settings.distance)
    views = [view.model_copy(update={"distance": view.distances[live.distance]}) for view in case.views]
    case = case.model_copy(update={"method": method, "settings": live, "views": views, "done": False})
    if method in VIEWS:
        selected: str | None = method
        candidates = replay.contrast(case, next(view for view in views if view.name == method), live)
    else:
        first = replay.first_token(case)
        selected, candidates = first.selected, first.candidates
    best = max(candidates, key=lambda candidate: candidate.final)
    step = Step(
        token=best.id,
        text="" if live.sample else best.text,
        view=selected,
        end_probability=0,
        moved=sum(abs(candidate.final - candidate.original) for candidate in candidates) / 2,
        changed=best is not candidates[0],
        candidates=candidates,
    )
    return case.model_copy(update={"contrasted": Text(steps=(step,))})
