"""Find a mistake, on the Ask tab: the suspects for the picture, and the verdict on the one that is open."""

from dataclasses import dataclass

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.serving import jobs
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.tasks.hunt.suspects import NOTHING_FOUND, Suspect
from vlmcd.ui import macros
from vlmcd.ui.fields import ASK_PICTURE, HISTORY, QUESTION, STYLE, TRUTH
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import FieldValues, Reply, Screen, subject
from vlmcd.ui.site import ElementData, Site, place
from vlmcd.ui.uploads import chosen_files

OPENED_BY = ASK_PICTURE, HISTORY, QUESTION  # a suspect is open while these fields hold its inputs
SCROLL_TO_A_NEW_HUNT = """vlmcd.watch((changed) => changed.has("hunt.run") && setTimeout(
  () => element.closest("#hunt").scrollIntoView({ behavior: "smooth", block: "nearest" }), 200));"""


@dataclass(frozen=True)
class SuspectCard:
    suspect: Suspect
    inputs: FieldValues  # the fields that open it in Ask
    verdict: str  # "confirmed", "rejected" or empty
    is_open: bool


def suspects_of(result: JobResult) -> list[Suspect]:
    """Reads what `jobs.hunt` yields."""
    summary, *cases = result.value
    return [Suspect(**fields, case=case) for fields, case in zip(summary["suspects"], cases, strict=True)]


class HuntPanel:
    """Opening a suspect starts the panels `asking` and `comparing`, whose results this one then reads."""

    def __init__(self, site: Site, asking: RunPanel, comparing: RunPanel) -> None:
        self.site = site
        self.asking = asking
        self.comparing = comparing
        self.runs = RunPanel(site, "hunt", "Find a mistake", self.job, self.draw)
        self.opened = site.panel("suspect", self.draw_opened)
        self.verdict = site.field("hunt.verdict", "", about=(ASK_PICTURE, QUESTION))
        site.add_actions("hunt", self.confirm, self.receive)

    def place(self) -> None:
        """The stylesheet hides all of this until the first hunt."""
        with gr.Column(elem_id="hunt"):
            place(macros.hunt_heading(), script=SCROLL_TO_A_NEW_HUNT)
            self.runs.place_status()
            self.runs.place("suspects")
            self.opened.place("verdict")

    def job(self, screen: Screen) -> Job:
        return Job(jobs.hunt, self.site.picture(screen, ASK_PICTURE))

    def cards(self, screen: Screen, result: JobResult) -> list[SuspectCard]:
        picture = ASK_PICTURE.among(result.inputs)
        cards = []
        for suspect in suspects_of(result):
            inputs = result.inputs | QUESTION.to(suspect.question) | STYLE.to("free") | HISTORY.to("")
            verdict = screen.of(self.verdict, subject(picture, suspect.question))
            cards.append(SuspectCard(suspect, inputs, verdict, self.shows(screen, inputs)))
        return cards

    def shows(self, screen: Screen, inputs: FieldValues) -> bool:
        return all(screen[field] == field.among(inputs) for field in OPENED_BY)

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        summary = result.value[0]
        empty = NOTHING_FOUND if result.state == "done" else ""
        html = macros.hunt_suspects(
            self.cards(screen, result), summary["questions"], summary["notice"], empty
        )
        return Reply({"suspects": html})

    def open_card(self, screen: Screen) -> SuspectCard | None:
        result = self.runs.find(screen, screen[self.runs.result_id])
        cards = self.cards(screen, result) if result and result.value else []
        return next((card for card in cards if card.is_open), None)

    def draw_opened(self, screen: Screen) -> Reply:
        """Asks to be drawn again while the methods are still being compared."""
        # A hunt may have no suspect yet, and opening one that comes later must still redraw this.
        screen.read |= {field.name for field in OPENED_BY}
        if not (card := self.open_card(screen)):
            return Reply({"verdict": ""})
        compared = self.comparing.find(screen, screen[self.comparing.run_id])
        compared = compared if compared and self.shows(screen, compared.inputs) else None
        answers = [each for each in (compared.value or () if compared else ()) if isinstance(each, AskCase)]
        methods = [case for case in answers if case.done and not case.about.is_plain]
        # A run that was just started may not have reached the server yet, so this follows its result too.
        screen.read.add(self.comparing.result_id.name)
        picture = picture_url(self.site.picture(screen, ASK_PICTURE))
        html = macros.hunt_verdict(card, self.verdict, picture, methods, compared)
        return Reply({"verdict": html}, again=compared.poll_seconds if compared else None)

    def confirm(self, screen: Screen, data: ElementData) -> Reply:
        """Saves the result above if it is this suspect's, and otherwise the hunt's own plain answer."""
        if not (card := self.open_card(screen)) or not (case := card.suspect.case):
            raise VlmcdError("That suspect is no longer open: press it again.")
        above = self.asking.find(screen, screen[self.asking.result_id])
        if above and above.state == "done" and self.shows(screen, above.inputs):
            case = case if card.suspect.is_fixed_by(above.value.plain_answer) else above.value
        self.site.cases(screen).add(card.suspect.confirmed(case))
        confirmed = self.verdict.to("confirmed") | TRUTH.to(card.suspect.expected)
        return Reply(fields=confirmed, message="Confirmed, and saved in the Cases tab.")

    def receive(self, screen: Screen, data: ElementData) -> Reply:
        """Hunts in a photo that was chosen on another tab, as at the end of the first lesson."""
        fields: FieldValues = {}
        for path in chosen_files(data)[:1]:
            fields = ASK_PICTURE.to(self.site.recent.add_picture(load_image(path)))
        return Reply(fields=fields, tab=self.runs.panel.tab, run=self.runs.name)
