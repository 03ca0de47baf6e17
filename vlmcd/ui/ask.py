"""The Ask tab."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from vlmcd.cases.document import MAX_TRUTH
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import ask_examples
from vlmcd.methods.table import METHODS
from vlmcd.render.html import macro
from vlmcd.serving import jobs
from vlmcd.settings import STYLE_SUFFIXES, VIEWS, checked_text, look_up, with_style
from vlmcd.ui import ask_result, inputs
from vlmcd.ui.compare import ComparePanel
from vlmcd.ui.live import STORED, Changes, Live, Request
from vlmcd.ui.shared import IDLE_LANE, Opener, Page, Visitor, fragment

STYLES = [("Yes / no", "yes-no"), ("One word", "one-word"), ("Letter", "letter"), ("Free", "free")]
REDRAWN = ("alpha", "beta", "distance")


def build(page: Page) -> None:
    tab = AskTab(page)
    tab.lay_out()
    tab.wire()


class AskTab:
    def __init__(self, page: Page) -> None:
        assert page.first.ask
        self.page, self.first = page, page.first.ask
        self.form = inputs.SettingsForm(self.first.settings)
        self.live = Live(
            page, "ask", ask_result.draw, ask_result.keep, ask_result.first_paint(self.first) | STORED
        )

    def lay_out(self) -> None:
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=10, min_width=320, elem_classes="sheet"):
                self._lay_out_inputs(self.first)
            with gr.Column(scale=11, min_width=320, elem_classes=["sheet", "result"]):
                self.live.place("summary")
                self.live.place("status")
        self.cards = self.live.place("cards", inputs.ON_BUTTON)
        with gr.Accordion("Settings: α, β, distance, views and sampling", open=False, elem_id="ask-settings"):
            self.form.row(*REDRAWN)
            with gr.Accordion("Views", open=False):
                self.form.row("views", "tiling")
                self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
            with gr.Accordion("Choosing each token", open=False):
                self.form.row("sample", "temperature", "top_k", "top_p")
                self.form.row("seed", "max_new_tokens", "no_repeat_ngram", "repetition_penalty")
        self.live.place("details")
        self.compare = ComparePanel(self.page, self.form)
        self.page.slots["ask"] = gr.Column(elem_classes="slot")

    def _lay_out_inputs(self, first: AskCase) -> None:
        with gr.Row(elem_classes="fields"):
            with gr.Column(scale=2, min_width=200):
                self.picture = inputs.picture_input(first.image, "ask-picture", 250)
            with gr.Column(scale=3, min_width=290):
                self.question = gr.Textbox(
                    first.question,
                    label="Question",
                    placeholder="Is there a dog in the image?",
                    max_lines=6,
                )
                style = first.style or "free"
                self.style = gr.Radio(
                    STYLES, value=style, label="Answer style", show_label=False, elem_classes="segments"
                )
                fragment(macro("page", "suffixes", STYLE_SUFFIXES))
                with gr.Row():
                    methods = [(method.title, name) for name, method in METHODS.items()]
                    self.method = gr.Dropdown(methods, value=first.method, label="Method", min_width=120)
                    self.truth = gr.Textbox(
                        first.truth,
                        label="True answer",
                        placeholder="Optional",
                        max_lines=1,
                        max_length=MAX_TRUTH,
                        min_width=120,
                    )
                with gr.Row():
                    self.ask = gr.Button("Ask", variant="primary", scale=3, min_width=100)
                    self.stop = gr.Button("Stop", scale=1, min_width=70, elem_classes="stop")
        self.examples = inputs.example_strip(ask_examples())

    def wire(self) -> None:
        page, shown, settings = self.page, self.live.outputs, list(self.form.controls.values())
        asked = [self.picture, self.question, self.style, self.truth]
        everything = {page.visitor, *asked, self.method, *settings}
        tuning = {page.visitor, *settings}
        raw = {"preprocess": False, "trigger_mode": "multiple"}
        newest = raw | {"trigger_mode": "always_last"}

        example = page.on(
            self.examples.click, self.choose_example, None, [*asked, self.form.controls["boxes"]]
        )
        for start in ([self.ask.click, self.question.submit, self.truth.submit], example.success):
            page.on(start, self.answer, everything, shown, **raw)
        page.on(self.stop.click, self.live.stop, page.visitor, shown)
        page.on(page.blocks.load, self.live.redraw, page.visitor, shown)
        page.on(self.truth.input, self.judge, [page.visitor, self.truth], shown, **newest)
        page.on(self.picture.upload, self.receive, {self.picture, *tuning}, [self.picture, *shown], **raw)

        tuned = page.on(
            [self.form.controls[name].input for name in REDRAWN], self.tune, tuning, shown, **newest
        )
        picked = page.on(self.cards.click, self.pick, tuning, shown, **raw)
        for redrawn in (tuned, picked):
            page.on(redrawn.success, self.follow, page.visitor, shown, **raw)

        # A true answer belongs to one question on one picture, and boxes to one picture.
        self.question.input(None, None, self.truth, js="() => ''")
        for changed in (self.picture.upload, self.picture.clear):
            changed(None, None, [self.truth, self.form.controls["boxes"]], js="() => ['', '']")
        self.compare.wire({page.visitor, *asked, *settings}, self.read)
        page.openers["ask"] = Opener([*asked, self.method, *settings, *shown], self.open)

    def read(self, values: Changes) -> tuple[Any, str, str]:
        """The picture, the question and its style."""
        picture, question = inputs.read_picture(values[self.picture]), checked_text(values[self.question])
        with_style(question, values[self.style])
        values[self.page.visitor].truth = typed_truth(values[self.truth])
        return picture, question, values[self.style]

    def answer(self, values: Changes) -> Iterator[Any]:
        def request() -> Request:
            method, settings = values[self.method], self.form.read(values)
            look_up("method", method, METHODS)
            show = settings.views if method in VIEWS else ()
            return jobs.ask, *self.read(values), method, settings, show

        yield from self.live.run(values[self.page.visitor], request)

    def receive(self, values: Changes) -> Changes:
        """Says at once if an upload is no picture. On the user's own machine, starts on its views."""
        visitor = values[self.page.visitor]
        try:
            picture = inputs.read_picture(values[self.picture])
            if not self.page.config.shared:
                self.page.submit(visitor, IDLE_LANE, jobs.look_ahead, picture, self.form.read(values))
        except VlmcdError as error:
            return self.live.status(str(error), "error")
        waiting = self.live.status("New picture: press Ask.", "waiting")
        return {self.picture: inputs.preview(values[self.picture], picture)} | waiting

    def _replay(self, values: Changes, method: str | None = None) -> Changes:
        visitor: Visitor = values[self.page.visitor]
        settings, case = self.form.read(values), visitor.ask
        if case is None or case.pending:
            return self.live.redraw(visitor)
        if method not in (None, "vscode", *ask_result.pickable(case)):
            raise VlmcdError("That view is not among the cards.")
        if method == "vscode":  # over the views that are on show
            on_show = case.settings.changed(views=ask_result.pickable(case))
            case = case.model_copy(update={"settings": on_show})
        case = ask_result.replayed(case, method or case.method, settings)
        if not self.live.busy(visitor):
            return self.live.show(visitor, case)
        ask_result.keep(visitor, case)  # a new question keeps its place in the queue
        return self.live.redraw(visitor)

    def tune(self, values: Changes) -> Any:
        try:
            return self._replay(values)
        except VlmcdError as error:  # such as a number that is half typed
            return self.live.status(str(error), "error")

    def pick(self, values: Changes, event: gr.EventData) -> Changes:
        return self._replay(values, inputs.event_value(event, "method"))

    def follow(self, visitor: Visitor) -> Iterator[Any]:
        """Writes the rest of an answer whose first token was just redrawn."""
        case = visitor.ask
        if case is None or case.done or case.pending or self.live.busy(visitor):
            yield gr.skip()
            return
        request = jobs.ask_again, case, case.method, case.settings, ask_result.pickable(case)
        yield from self.live.run(visitor, lambda: request, settle=True)

    def judge(self, visitor: Visitor, truth: Any) -> Changes:
        visitor.truth = typed_truth(truth)
        ask_result.keep(visitor, visitor.ask)
        return self.live.redraw(visitor)

    def choose_example(self, event: gr.EventData) -> tuple[Any, ...]:
        example = inputs.clicked(ask_examples(), event)
        return inputs.example_picture(example.picture), example.question, example.style, example.truth, ""

    def open(self, visitor: Visitor, case: AskCase) -> Changes:
        visitor.truth = case.truth
        typed = {self.question: case.question, self.style: case.style or "free", self.truth: case.truth}
        chosen = {self.picture: case.image, self.method: case.method, **self.form.fill(case.settings)}
        return typed | chosen | self.live.show(visitor, case)


def typed_truth(text: Any) -> str:
    return checked_text(text, "true answer").strip() if isinstance(text, str) and text.strip() else ""
