"""Save, export and pin: the controls under a result, which the Cases tab uses too."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr
from gradio.processing_utils import save_bytes_to_cache

from vlmcd.cases.annotate import annotate, file_stem
from vlmcd.cases.document import MAX_NOTES, MAX_TITLE, AnyCase, check_finished
from vlmcd.cases.file import case_bytes
from vlmcd.cases.store import CaseStore, VisitorStore
from vlmcd.errors import VlmcdError
from vlmcd.render.export import Exported, export_bytes
from vlmcd.render.saved import render_pair, saved_stylesheet
from vlmcd.serving.config import ServerConfig
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import Page, Visitor, fragment

Values = dict[Any, Any]  # by component

DOWNLOADS = {"zip": "Case file", "html": "HTML", "png": "PNG", "pdf": "PDF", "csv": "CSV"}
START_DOWNLOAD = """(file) => {
  Object.assign(document.createElement("a"), { href: file.url, download: file.orig_name }).click();
}"""
SAVED_HERE = "Saved. It is in the Cases tab."
SAVED_FOR_NOW = "It is in the Cases tab until you close or reload this page: download it to keep it."


@dataclass
class Desk:
    """One visitor's own cases."""

    store: CaseStore | None = None
    pinned: AnyCase | None = None
    name: str | None = None  # of the file that is open in the Cases tab
    case: AnyCase | None = None
    compared: AnyCase | None = None  # held here, as its pictures are served only while it is in memory

    def cases(self, config: ServerConfig) -> CaseStore:
        if self.store is None:
            self.store = VisitorStore() if config.shared else CaseStore(config.data_dir / "cases")
        return self.store


def small_button(label: str, **options: Any) -> gr.Button:
    return gr.Button(label, **{"size": "md", "scale": 0, "min_width": 0, **options})


def styled_fragment(value: str = "", **options: Any) -> gr.HTML:
    return fragment(value, head=f"<style>{saved_stylesheet()}</style>", **options)


def tell(message: str) -> None:
    gr.Info(html.escape(message, quote=False), duration=6)


def warn(message: str) -> None:
    gr.Warning(html.escape(message, quote=False), duration=15)


def annotation_fields() -> list[gr.Textbox]:
    return [
        gr.Textbox(label="Title", max_lines=1, max_length=MAX_TITLE, scale=3),
        gr.Textbox(label="Tags", placeholder="Separated by commas", max_lines=1, scale=2),
        gr.Textbox(label="Notes", max_lines=8, max_length=MAX_NOTES, scale=5),
    ]


class Downloads:
    """Makes a file on a click, and hands it to the browser with no second click."""

    def __init__(self, page: Page) -> None:
        self.page, self.file = page, gr.DownloadButton(visible="hidden")

    def on(self, button: gr.Button, make: Callable[[Values], tuple[str, Exported]], inputs: set[Any]) -> None:
        def prepare(values: Values) -> str:
            name, (data, notice) = make(values)
            if notice:
                warn(notice)
            try:
                return save_bytes_to_cache(data, name, self.file.GRADIO_CACHE)
            except OSError as error:
                raise VlmcdError(f"The download was not made: {str(error.strerror).lower()}.") from error

        made = self.page.on(button.click, prepare, inputs, self.file)
        made.success(None, self.file, js=START_DOWNLOAD)


class Actions:
    """The download and pin buttons for the case that `find` gets from the values of `inputs`."""

    def __init__(
        self, page: Page, desk: gr.State, find: Callable[[Values], AnyCase], inputs: set[Any]
    ) -> None:
        self.page, self.desk, self.find, self.inputs = page, desk, find, {desk, *inputs}
        self.pin, self.compare = small_button("Pin"), small_button("Compare with pinned")
        styled_fragment("<span class='vl vl-eyebrow'>Download</span>", elem_classes="label")
        self.buttons = {kind: small_button(label) for kind, label in DOWNLOADS.items()}

    def wire(self, pair: gr.HTML) -> Downloads:
        """`pair` is where a comparison shows."""
        downloads = Downloads(self.page)
        for kind, button in self.buttons.items():
            downloads.on(button, partial(self._file, kind), self.inputs)
        self.page.on(self.pin.click, self._pin, self.inputs, pair)
        self.page.on(self.compare.click, self._compare, self.inputs, pair)
        return downloads

    def _file(self, kind: str, values: Values) -> tuple[str, Exported]:
        case = self.find(values)
        return f"{file_stem(case)}.{kind}", Exported(case_bytes(case)) if kind == "zip" else export_bytes(
            [case], kind
        )

    def _pin(self, values: Values) -> str:
        values[self.desk].pinned = self.find(values)
        tell("Pinned. Run or open another case, and press Compare with pinned.")
        return ""

    def _compare(self, values: Values) -> str:
        desk: Desk = values[self.desk]
        if desk.pinned is None:
            raise VlmcdError("Nothing is pinned yet: press Pin on the case to compare with.")
        desk.compared = self.find(values)
        return render_pair(desk.pinned, desk.compared, ("Pinned", "This one"), picture_url)


def result_controls(page: Page, desk: gr.State, kind: str) -> None:
    """For what the Ask or the Caption tab shows."""

    def find(values: Values) -> AnyCase:
        visitor: Visitor = values[page.visitor]
        case = visitor.ask if kind == "ask" else visitor.caption
        if case is None:
            raise VlmcdError("There is no result yet: run one first.")
        check_finished(case)
        title, tags, notes = (values[field] for field in fields)
        return annotate(case, title or case.title, notes or case.notes, tags or case.tags)

    def save(values: Values) -> Sequence[str]:
        values[desk].cases(page.config).add(find(values))
        tell(SAVED_FOR_NOW if page.config.shared else SAVED_HERE)
        return [""] * len(fields)

    with page.slots[kind]:
        with gr.Column(elem_classes="sheet"):
            styled_fragment("<div class='vl'><h2 class='vl-section'>Keep this result</h2></div>")
            with gr.Row():
                fields = annotation_fields()
            with gr.Row(elem_classes="buttons"):
                button = small_button("Save case", variant="primary")
                actions = Actions(page, desk, find, {page.visitor, *fields})
        actions.wire(styled_fragment())
    page.on(button.click, save, actions.inputs, fields)
