"""What the Ask tab shows of a visitor's case, and what it can redraw without the model."""

from vlmcd.cases.types import AskCase
from vlmcd.render.cards import adds_evidence
from vlmcd.render.html import macro
from vlmcd.settings import Settings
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


def pickable(case: AskCase) -> tuple[str, ...]:
    return case.pickable


def replayed(case: AskCase, method: str, settings: Settings) -> AskCase:
    from vlmcd.cases import replay

    return replay.replayed(case, method, settings)
