"""The Cases tab: what the visitor has saved."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import gradio as gr

from vlmcd.cases.document import AnyCase
from vlmcd.cases.edits import edits_of, retyped
from vlmcd.cases.file import open_case
from vlmcd.cases.store import KEPT_DAYS, ListedCase
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.render import verdict
from vlmcd.render.export import export_bytes
from vlmcd.render.macros import saved_note
from vlmcd.render.saved import render_list, render_pair, render_saved
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.ui import macros
from vlmcd.ui.case_actions import DOWNLOADS, CaseActions, download
from vlmcd.ui.drafts import Drafts
from vlmcd.ui.figure_builder import FigureBuilder
from vlmcd.ui.marker import Marker
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site, place
from vlmcd.ui.uploads import chosen_files

if TYPE_CHECKING:
    from vlmcd.model import Model

MOST_IN_HANDOUT = 30
SHARED = f"Only this browser sees these cases. They are kept until {KEPT_DAYS} days after your last visit."
NONE_YET = "No cases yet. Press Save case under any answer or caption, or open a case file."


def rerun_job(model: "Model", case: AnyCase) -> Iterator[AnyCase]:
    from vlmcd.tasks.rerun import rerun

    yield from rerun(model.backend, case)


def outcome(case: AnyCase) -> str:
    return (isinstance(case, AskCase) and verdict.outcome(case)) or ""


def build(site: Site) -> None:
    CasesTab(site).lay_out()


class CasesTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.query = site.field("cases.query", "")
        self.kind = site.field("cases.kind", "all")
        self.chosen = site.field("cases.chosen", "")  # the file that was clicked
        self.shown = site.field("cases.shown", "", "case")  # the file that is drawn and acted on
        self.drafts = Drafts(site, "cases", self.shown)
        self.actions = CaseActions(site, "cases", self.shown, self.edited)
        self.listing = site.panel("cases", self.draw_list)
        self.detail = site.panel("case", self.draw_case)
        self.reruns = RunPanel(site, "rerun", "Re-run", self.rerun, self.draw_rerun)
        self.figure = FigureBuilder(site, self.edited)
        self.marker = Marker(site, "cases", self.saved, self.mark)
        site.add_actions("cases", self.receive, self.save, self.delete, self.open, self.handout)

    def lay_out(self) -> None:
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

    def saved(self, screen: Screen) -> AnyCase:
        if not screen[self.shown]:
            raise VlmcdError("Choose a case first.")
        return self.site.cases(screen).open(screen[self.shown])

    def rerun(self, screen: Screen) -> Job:
        return Job(rerun_job, self.saved(screen))

    def edited(self, screen: Screen, name: str = "") -> AnyCase:
        """The case in this file, or else the one that is shown, with its unsaved edits."""
        case = self.site.cases(screen).open(name) if name else self.saved(screen)
        return retyped(case, self.drafts.unsaved(screen).get(name or screen[self.shown], {}))

    def mark(self, screen: Screen, marked: AnyCase) -> None:
        self.site.cases(screen).save(marked, screen[self.shown], edits_of(self.saved(screen)))

    def listed(self, screen: Screen) -> tuple[list[ListedCase], list[str]]:
        return self.site.cases(screen).listed(screen[self.query], screen[self.kind], outcome)

    def draw_list(self, screen: Screen) -> Reply:
        cases, faults = self.listed(screen)
        empty = "No case matches." if screen[self.query].strip() or screen[self.kind] != "all" else NONE_YET
        where = f"They are kept in {self.site.cases(screen).folder}" if screen.client.is_owner else SHARED
        notes = [*((fault, "bad") for fault in faults[:3]), (where, "quiet")]
        listing = render_list(cases, screen[self.chosen], self.drafts.unsaved(screen), empty, picture_url)
        return Reply({"list": listing + "".join(saved_note(*note) for note in notes)})

    def draw_case(self, screen: Screen) -> Reply:
        """Texts that are not being edited follow the file, which another tab may have changed."""
        store, name = self.site.cases(screen), screen[self.chosen]
        if not store.has(name):
            return Reply({"shown": "", "pair": ""}, self.shown.to(""))
        case, edits = store.open(name), self.drafts.unsaved(screen)
        drafts = self.drafts.forgotten(*(screen.by_subject(self.drafts.start).keys() - edits.keys()))
        for field, values in ({} if name in edits else self.drafts.begun(name, case, name)).items():
            drafts[field] |= values
        pair = self.actions.pair(screen) if screen[self.shown] == name else ""
        parts = {"buttons": macros.cases_buttons(case.kind, DOWNLOADS), "pair": pair}
        return Reply(parts | {"shown": render_saved(case, picture_url)}, self.shown.to(name), drafts)

    def draw_rerun(self, screen: Screen, result: JobResult) -> Reply:
        name, store = self.shown.among(result.inputs), self.site.cases(screen)
        if result.state != "done" or name != screen[self.shown] or not store.has(name):
            return Reply({"pair": ""})
        return Reply({"pair": render_pair(store.open(name), result.value, ("Saved", "Now"), picture_url)})

    def receive(self, screen: Screen, data: ElementData) -> Reply:
        """A bad file among several costs the others nothing."""
        reply = Reply()
        for path in chosen_files(data.get("files", "")):
            try:
                name, _ = self.site.cases(screen).add(open_case(path))
                reply.fields |= self.chosen.to(name)
            except VlmcdError as error:
                reply.warnings.append(str(error))
        return reply

    def save(self, screen: Screen, data: ElementData) -> Reply:
        return Reply(by_subject=self.drafts.save(screen, self.saved(screen))[1], message="Saved.")

    def delete(self, screen: Screen, data: ElementData) -> Reply:
        self.site.cases(screen).delete(screen[self.shown])
        return Reply(by_subject=self.drafts.forgotten(screen[self.shown]))

    def open(self, screen: Screen, data: ElementData) -> Reply:
        case = self.saved(screen)
        return self.site.openers[case.kind](screen, case, screen[self.shown], self.edited(screen))

    def handout(self, screen: Screen, data: ElementData) -> Reply:
        cases, _ = self.listed(screen)
        if len(cases) > MOST_IN_HANDOUT:
            raise VlmcdError(f"One file takes {MOST_IN_HANDOUT} cases at most: filter the list first.")
        store = self.site.cases(screen)
        return download(
            "cases.html", export_bytes([store.open(each.name) for each in reversed(cases)], "html")
        )
