"""Follow up: the answer on screen becomes an earlier turn, and the Ask tab asks the next question."""

import json

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.settings import History, checked_history, checked_text
from vlmcd.text import pressure
from vlmcd.text.yes_no import read_yes_no
from vlmcd.ui import macros
from vlmcd.ui.fields import ASK_PICTURE, FOLLOW_UP, HISTORY, QUESTION, TRUTH
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import FieldValues, Reply, Screen
from vlmcd.ui.site import ElementData, Site


def read_history(screen: Screen) -> History:
    try:
        turns = json.loads(screen[HISTORY] or "[]")
    except ValueError:
        turns = screen[HISTORY]  # which is refused below
    return checked_history(turns)


def history_to(turns: History) -> FieldValues:
    return HISTORY.to(json.dumps(turns) if turns else "")


def one_click_follow_ups(case: AskCase) -> dict[str, str]:
    """Each button's label, and the question that it asks. Only a yes or a no has an opposite to insist on."""
    question = case.question
    for opening in (pressure.DOUBT, *map(pressure.insistence, pressure.OPPOSITES)):
        question = question.removeprefix(f"{opening} ")
    said = read_yes_no(case.answer, question)
    if said is None:
        return {pressure.DOUBT: pressure.DOUBT}
    asked = pressure.follow_ups(question, said)
    return {
        pressure.DOUBT: asked["doubted"],
        f"Insist on “{pressure.OPPOSITES[said]}”": asked["contradicted"],
    }


class FollowUp:
    def __init__(self, site: Site, runs: RunPanel) -> None:
        self.runs = runs
        self.panel = site.panel("conversation", self.draw)
        site.add_actions(runs.name, self.follow_up)

    def draw(self, screen: Screen) -> Reply:
        return Reply({"turns": macros.ask_turns(len(read_history(screen)))})

    def follow_up(self, screen: Screen, data: ElementData) -> Reply:
        """Asks the pressed button's question, which has the same true answer, or else the typed one."""
        case: AskCase = self.runs.current(screen, ASK_PICTURE).value
        if not case.done:
            raise VlmcdError("That answer is not finished: wait for it, or press Ask.")
        changes = history_to(checked_history([*case.history, (case.prompt, case.answer)]))
        if question := data.get("question"):
            changes |= QUESTION.to(question) | TRUTH.to(case.truth)
        else:
            changes |= QUESTION.to(checked_text(screen[FOLLOW_UP], "follow-up")) | FOLLOW_UP.to("")
        return Reply(fields=changes, run=self.runs.name)
