"""The Ask tab's Compare panel: several methods on one picture and question, sharing their work."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.runs.coreset import PRESETS, read_coreset
from vlmcd.methods.table import METHODS
from vlmcd.render.html import macro
from vlmcd.serving import jobs
from vlmcd.settings import look_up
from vlmcd.ui import inputs
from vlmcd.ui.live import Changes, Live, Request
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import Page, Visitor, fragment

USUAL_METHODS = ("plain", "cutoff", "vscode", "vcd", "icd", "zoom")
BOX_PAD = Path(__file__).with_name("static") / "boxes.js"


def draw(visitor: Visitor) -> dict[str, str]:
    return {"cards": macro("compare", "methods", visitor.compared, picture_url)}


def keep(visitor: Visitor, cases: list[AskCase]) -> None:
    visitor.compared = tuple(case.model_copy(update={"truth": visitor.truth}) for case in cases)


class ComparePanel:
    def __init__(self, page: Page, form: inputs.SettingsForm) -> None:
        self.page, self.form = page, form
        self.live = Live(page, "compare", draw, keep, {})
        with gr.Accordion("Compare methods", open=False, elem_id="compare"):
            self.methods = gr.CheckboxGroup(
                [(method.title, name) for name, method in METHODS.items()],
                value=[name for name in METHODS if name in USUAL_METHODS],
                label="Methods to run on the picture and question above",
            )
            with gr.Accordion("CRG's boxes and the coreset", open=False), gr.Row(elem_classes="settings"):
                with gr.Column(min_width=280):
                    form.place("boxes")
                    self.pad = fragment(
                        inputs.boxes_text(form.first),
                        html_template=macro("page", "box_pad"),
                        js_on_load=BOX_PAD.read_text("utf-8"),
                    )
                with gr.Column(min_width=280):
                    form.place("coreset")
                    self.preset = gr.Dropdown(list(PRESETS), value=None, label="Take the paper's subset for")
                    self.upload = gr.UploadButton(
                        "Load a result of vlmcd coreset", file_types=[".json"], size="md"
                    )
            with gr.Row(elem_classes="actions"):
                self.start = gr.Button("Compare", variant="primary", scale=0, min_width=140)
                self.stop = gr.Button("Stop", scale=0, min_width=80, elem_classes="stop")
                self.live.place("status")
            self.live.place("cards")

    def wire(self, asked: set[Any], read: Callable[[Changes], tuple[Any, str, str]]) -> None:
        """`read` gives the picture, question and style from the values of `asked`."""
        page, boxes, coreset = self.page, self.form.controls["boxes"], self.form.controls["coreset"]

        def compare(values: Changes) -> Iterator[Any]:
            def request() -> Request:
                if not (methods := inputs.ticked(values[self.methods], METHODS, "method")):
                    raise VlmcdError("Tick at least one method.")
                methods.sort(key=lambda name: name != "plain")
                return jobs.compare, *read(values), methods, self.form.read(values)

            yield from self.live.run(values[page.visitor], request)

        def load(upload: Any) -> list[str]:
            return list(
                read_coreset(inputs.uploaded_path(upload, "Choose the file that vlmcd coreset wrote."))
            )

        shown = self.live.outputs
        page.on(
            self.start.click,
            compare,
            {*asked, self.methods},
            shown,
            preprocess=False,
            trigger_mode="multiple",
        )
        page.on(self.stop.click, self.live.stop, page.visitor, shown)
        page.on(self.preset.input, lambda name: list(look_up("coreset", name, PRESETS)), self.preset, coreset)
        page.on(self.upload.upload, load, self.upload, coreset, preprocess=False)
        boxes.change(None, boxes, self.pad, js="(text) => text")
        self.pad.input(None, self.pad, boxes, js="(text) => text")
