"""The Cases tab: what the visitor has saved."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import gradio as gr

from vlmcd.cases.annotate import annotate
from vlmcd.cases.document import MAX_TRUTH, AnyCase
from vlmcd.cases.file import open_case
from vlmcd.cases.store import CaseStore
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.render.export import Exported, export_bytes
from vlmcd.render.html import macro
from vlmcd.render.saved import render_list, render_pair, render_saved
from vlmcd.ui import case_controls as controls
from vlmcd.ui.case_controls import Desk, Values, small_button, styled_fragment
from vlmcd.ui.inputs import ON_BUTTON, event_value, uploaded_path
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import Page, Visitor

if TYPE_CHECKING:
    from vlmcd.model import Model

LANE = "rerun"
MOST_IN_HANDOUT = 30
KINDS = [("All", "all"), ("Answers", "ask"), ("Captions", "caption")]
SHARED = (
    "Only you see these cases, and they are gone when you close or reload this page: download those to keep."
)
NONE_YET = "No cases yet. Press Save case under any answer or caption, or open a case file."
CONFIRM = "(desk, query, kind) => [desk, query, kind, confirm('Delete this case for good?')]"


def rerun_job(model: "Model", case: AnyCase) -> Iterator[AnyCase]:
    from vlmcd.tasks.rerun import rerun

    yield from rerun(model.backend, case)


def build(page: Page) -> None:
    tab = CasesTab(page)
    tab.wire()
    for kind in ("ask", "caption"):
        controls.result_controls(page, tab.desk, kind)


class CasesTab:
    def __init__(self, page: Page) -> None:
        self.page, self.desk, self.tab = page, gr.State(Desk()), gr.context.Context.block
        with gr.Column(elem_classes="sheet"):
            with gr.Row(elem_classes="buttons"):
                self.query = gr.Textbox(
                    label="Filter",
                    show_label=False,
                    placeholder="Filter by title, tag, question, answer or model",
                    max_lines=1,
                    scale=3,
                    min_width=240,
                )
                self.kind = gr.Radio(
                    KINDS, value="all", label="Kind", show_label=False, elem_classes="segments", min_width=240
                )
                self.upload = gr.UploadButton(
                    "Open case files", file_count="multiple", file_types=[".zip"], size="md", scale=0
                )
                self.handout = small_button("Export the list as HTML")
            self.listing = styled_fragment(js_on_load=ON_BUTTON, elem_id="cases-list")
        with gr.Column(visible=False) as self.detail:
            with gr.Row(elem_classes="buttons"):
                self.reopen = small_button("Open in Ask", variant="primary")
                self.rerun, self.delete = small_button("Re-run"), small_button("Delete")
                self.actions = controls.Actions(page, self.desk, lambda v: self.chosen(v[self.desk]), set())
            self.pair = styled_fragment(elem_id="cases-pair")
            self.shown = styled_fragment(elem_id="cases-shown")
            with gr.Accordion("Edit the title, tags and notes", open=False), gr.Row(elem_classes="buttons"):
                self.fields = controls.annotation_fields()
                self.truth = gr.Textbox(label="True answer", max_lines=1, max_length=MAX_TRUTH, scale=2)
                self.update = small_button("Save changes")
        self.sure = gr.Checkbox(visible=False)

    def wire(self) -> None:
        page, listed = self.page, {self.desk, self.query, self.kind}
        shown = [self.listing, self.detail, self.reopen, self.pair, self.shown, self.truth, *self.fields]
        for trigger in (self.tab.select, self.query.change, self.kind.change):
            page.on(trigger, self.list_cases, listed, self.listing, trigger_mode="always_last")
        page.on(self.listing.click, self.choose, {*listed, page.visitor}, shown)
        page.on(self.upload.upload, self.receive, {*listed, self.upload}, shown, preprocess=False)
        page.on(self.update.click, self.edit, {*listed, self.truth, *self.fields}, shown)
        page.on(
            self.delete.click, self.remove, [self.desk, self.query, self.kind, self.sure], shown, js=CONFIRM
        )
        page.on(self.rerun.click, self.run_again, [page.visitor, self.desk], self.pair)
        page.opens_case(self.reopen.click, self.chosen, [self.desk])
        self.actions.wire(self.pair).on(self.handout, self.export_listed, listed)

    def store(self, values: Values) -> CaseStore:
        return values[self.desk].cases(self.page.config)

    def chosen(self, desk: Desk) -> AnyCase:
        if desk.case is None:
            raise VlmcdError("Choose a case first.")
        return desk.case

    def list_cases(self, values: Values) -> str:
        query, kind, store = values[self.query] or "", values[self.kind], self.store(values)
        entries, faults = store.entries(query, kind)
        empty = "No case matches." if query.strip() or kind != "all" else NONE_YET
        where = (SHARED, "warn") if self.page.config.shared else (f"They are kept in {store.folder}", "quiet")
        notes = [macro("saved", "note", *note) for note in (*((fault, "bad") for fault in faults[:3]), where)]
        return render_list(entries, values[self.desk].name, empty, picture_url) + "".join(notes)

    def show(self, values: Values, name: str | None) -> Values:
        desk: Desk = values[self.desk]
        desk.case = case = self.store(values).open(name) if name else None
        desk.name = name
        changes = {self.listing: self.list_cases(values), self.detail: gr.Column(visible=case is not None)}
        if case is None:
            return changes
        asked = isinstance(case, AskCase)
        return changes | {
            self.reopen: f"Open in {case.kind.title()}",
            self.pair: "",
            self.shown: render_saved(case, picture_url),
            self.truth: gr.Textbox(getattr(case, "truth", ""), visible=asked),
            **dict(zip(self.fields, (case.title, ", ".join(case.tags), case.notes), strict=True)),
        }

    def choose(self, values: Values, event: gr.EventData) -> Values:
        self.page.begin(values[self.page.visitor], LANE)
        return self.show(values, event_value(event, "case"))

    def receive(self, values: Values) -> Values:
        """A bad file among several costs the others nothing."""
        name, uploads = values[self.desk].name, values[self.upload]
        for upload in uploads if isinstance(uploads, list) else [uploads]:
            try:
                name = self.store(values).add(open_case(uploaded_path(upload, "Choose a case file.")))
            except VlmcdError as error:
                controls.warn(str(error))
        return self.show(values, name)

    def edit(self, values: Values) -> Values:
        desk: Desk = values[self.desk]
        title, tags, notes = (values[field] or "" for field in self.fields)
        edited = annotate(self.chosen(desk), title, notes, tags, values[self.truth] or "")
        self.store(values).replace(str(desk.name), edited)
        return self.show(values, desk.name)

    def remove(self, desk: Desk, query: str, kind: str, sure: bool) -> Any:
        if not (sure and desk.name):
            return gr.skip()
        values = {self.desk: desk, self.query: query, self.kind: kind}
        self.store(values).delete(desk.name)
        return self.show(values, None)

    def run_again(self, visitor: Visitor, desk: Desk) -> Iterator[Any]:
        case, turn, sent = self.chosen(desk), self.page.begin(visitor, LANE), ""
        try:
            with closing(self.page.run(visitor, LANE, rerun_job, case)) as updates:
                for update in updates:
                    if visitor.turns[LANE] != turn or desk.case is not case:
                        break
                    if update.done:
                        desk.compared = update.result
                        news = render_pair(case, update.result, ("Saved", "Now"), picture_url)
                    else:
                        news = macro(
                            "page", "status", update.status or "Running it again…", "busy", update.share
                        )
                    yield gr.skip() if news == sent else news
                    sent = news
        except VlmcdError as error:
            yield macro("page", "status", str(error), "error")
        yield gr.skip()  # Gradio sends the last value once more, and by then it may be stale

    def export_listed(self, values: Values) -> tuple[str, Exported]:
        store = self.store(values)
        entries, _ = store.entries(values[self.query] or "", values[self.kind])
        if len(entries) > MOST_IN_HANDOUT:
            raise VlmcdError(f"One file takes {MOST_IN_HANDOUT} cases at most: filter the list first.")
        return "cases.html", export_bytes([store.open(entry.name) for entry in reversed(entries)], "html")
