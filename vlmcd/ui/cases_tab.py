"""The Cases tab: what the visitor has saved."""

from collections import defaultdict

import gradio as gr

from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import TYPED, edits_of, joined
from vlmcd.cases.file import open_case
from vlmcd.cases.store import KEPT_DAYS, ListedCase
from vlmcd.errors import VlmcdError
from vlmcd.render import verdict
from vlmcd.render.export import export_bytes
from vlmcd.render.macros import saved_note
from vlmcd.render.saved import render_list, render_pair, render_saved
from vlmcd.serving import jobs
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.ui import macros
from vlmcd.ui.case_actions import DOWNLOADS, CaseActions, download
from vlmcd.ui.drafts import Drafts
from vlmcd.ui.fields import LAST_SAVE
from vlmcd.ui.figure_builder import FigureBuilder
from vlmcd.ui.hunt_review import HuntReview
from vlmcd.ui.marker import Marker
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import BySubject, Reply, Screen
from vlmcd.ui.site import ElementData, Site, place
from vlmcd.ui.uploads import chosen_files

MOST_IN_HANDOUT = 30  # for a visitor to a shared server
SHARED = f"Only this browser sees these cases. They are kept until {KEPT_DAYS} days after your last visit."
NONE_YET = "No cases yet. Save any answer or caption, or open a case file."
IMPORTED = {
    "added": "Added {}.",
    "beside": "Added {} separately, as another case here has the same result with other notes or marks.",
    "duplicate": "Skipped {}, as an exact copy is already here.",
}


def _named(files: list[str]) -> str:
    return ", ".join(files) if len(files) <= 3 else f"{len(files)} files"


def outcome(case: AnyCase) -> str:
    return verdict.outcome(case) or ""


class CasesTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.query = site.field("cases.query", "")
        self.kind = site.field("cases.kind", "all")
        self.chosen = site.field("cases.chosen", "")  # the file that was clicked
        self.shown = site.field("cases.shown", "", "case")  # the file that is drawn and acted on
        self.drafts = Drafts(site, "cases", TYPED, self.shown, self.chosen, self.in_file)
        self.actions = CaseActions(site, "cases", self.shown, self.edited)
        self.listing = site.panel("cases", self.draw_list)
        self.detail = site.panel("case", self.draw_case)
        self.reruns = RunPanel(site, "rerun", "Re-run", self.rerun, self.draw_rerun, about=(self.shown,))
        self.figure = FigureBuilder(site, self.in_file)
        self.marker = Marker(site, "cases", self.saved, self.mark)
        site.add_actions("cases", self.receive, self.delete, self.open, self.handout)

        HuntReview(self.site).place()  # above the list, which grows with every confirmed suspect
        with gr.Column(elem_classes="sheet"):
            place(macros.cases_filter())
            self.listing.place("list")
        self.figure.place()
        with gr.Column(elem_id="case"):
            self.detail.place("buttons")
            self.reruns.place_status()
            self.reruns.place("pair")
            self.detail.place("pair")
            self.detail.place("shown")
            self.marker.place()
            with gr.Accordion("Edit the title, tags and notes", open=False):
                place(macros.cases_notes_form())
        self.drafts.panel.place("saving")

    def saved(self, screen: Screen) -> AnyCase:
        if not screen[self.shown]:
            raise VlmcdError("Choose a case first.")
        return self.in_file(screen, screen[self.shown])

    def in_file(self, screen: Screen, name: str) -> AnyCase:
        screen.read.add(LAST_SAVE.name)
        return self.site.cases(screen).open(name)

    def rerun(self, screen: Screen) -> Job:
        return Job(jobs.rerun, self.site.cases(screen).open(screen[self.shown]))

    def edited(self, screen: Screen) -> AnyCase:
        """The case that is shown, with anything that was typed a moment ago and is not saved yet."""
        saved = self.saved(screen)
        start = edits_of(saved) | screen[self.drafts.start]
        return joined(self.drafts.edited(screen, screen[self.shown]), saved, start)

    def mark(self, screen: Screen, marked: AnyCase) -> BySubject:
        self.site.cases(screen).save(marked, screen[self.shown], edits_of(self.saved(screen)))
        return {}

    def listed(self, screen: Screen) -> tuple[list[ListedCase], list[str]]:
        screen.read.add(LAST_SAVE.name)
        return self.site.cases(screen).listed(screen[self.query], screen[self.kind], outcome)

    def draw_list(self, screen: Screen) -> Reply:
        cases, faults = self.listed(screen)
        empty = "No case matches." if screen[self.query].strip() or screen[self.kind] != "all" else NONE_YET
        where = f"They are kept in {self.site.cases(screen).folder}" if screen.client.is_owner else SHARED
        notes = [*((fault, "bad") for fault in faults[:3]), (where, "quiet")]
        listing = render_list(cases, screen[self.chosen], empty, picture_url)
        return Reply({"list": listing + "".join(saved_note(*note) for note in notes)})

    def draw_case(self, screen: Screen) -> Reply:
        name = screen[self.chosen]
        if not self.site.cases(screen).has(name):
            return Reply({"shown": "", "pair": ""}, self.shown.to(""))
        case = self.in_file(screen, name)
        drafts = {} if screen.of(self.drafts.start, name) else self.drafts.begun(name, case, name)
        pair = self.actions.pair(screen) if screen[self.shown] == name else ""
        parts = {
            "buttons": macros.cases_buttons(case.kind, DOWNLOADS, bool(self.site.hand_ins)),
            "pair": pair,
        }
        return Reply(parts | {"shown": render_saved(case, picture_url)}, self.shown.to(name), drafts)

    def draw_rerun(self, screen: Screen, result: JobResult) -> Reply:
        name = self.shown.among(result.inputs)
        store = self.site.cases(screen)
        if result.state != "done" or name != screen[self.shown] or not store.has(name):
            return Reply({"pair": ""})
        return Reply({"pair": render_pair(store.open(name), result.value, ("Saved", "Now"), picture_url)})

    def receive(self, screen: Screen, data: ElementData) -> Reply:
        """Imports case files, and says what became of each. A bad file does not stop the others."""
        reply = Reply()
        outcomes = defaultdict(list)
        for path in chosen_files(data):
            try:
                imported = self.site.cases(screen).add(open_case(path))
            except VlmcdError as error:
                reply.warnings.append(str(error))
                continue
            reply.fields |= self.chosen.to(imported.name) | self.query.to("") | self.kind.to("all")
            outcomes[imported.outcome].append(path.name)
        reply.message = " ".join(
            IMPORTED[outcome].format(_named(files)) for outcome, files in outcomes.items()
        )
        return reply

    def delete(self, screen: Screen, data: ElementData) -> Reply:
        self.site.cases(screen).delete(screen[self.shown])
        return Reply(by_subject=self.drafts.forgotten(screen[self.shown]))

    def open(self, screen: Screen, data: ElementData) -> Reply:
        case = self.edited(screen)
        return self.site.openers[case.kind](screen, case, screen[self.shown])

    def handout(self, screen: Screen, data: ElementData) -> Reply:
        cases, _ = self.listed(screen)
        if len(cases) > MOST_IN_HANDOUT and not screen.client.is_owner:
            raise VlmcdError(f"One file takes {MOST_IN_HANDOUT} cases at most: filter the list first.")
        store = self.site.cases(screen)
        opened = [store.open(each.name) for each in reversed(cases)]
        return download("cases.html", export_bytes(opened, "html"))
