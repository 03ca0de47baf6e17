"""The Ask tab."""

from contextlib import suppress
from typing import Any

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import ASK_EXAMPLES, Example, stored_case
from vlmcd.methods.table import RULES, grouped_methods, resolve
from vlmcd.methods.views import RECIPES
from vlmcd.render.saved import gains_of
from vlmcd.serving import jobs
from vlmcd.serving.config import on_zerogpu
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.settings import OWN_VIEW, REPLAYED_SETTINGS, STYLE_SUFFIXES, History, checked_text, with_style
from vlmcd.text.typed_truths import asks_yes_no
from vlmcd.ui import macros, marks, own_view
from vlmcd.ui.case_actions import SaveSheet
from vlmcd.ui.compare import ComparePanel
from vlmcd.ui.examples import place_examples
from vlmcd.ui.fields import ASK_PICTURE, METHOD, QUESTION, SECOND_PICTURE, STROKES, STYLE, TRUTH
from vlmcd.ui.follow_up import FollowUp, history_to, one_click_follow_ups, read_history
from vlmcd.ui.hunt import HuntPanel
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import FieldValues, Reply, Screen
from vlmcd.ui.settings_form import SettingsForm, particular_to
from vlmcd.ui.site import Site, place
from vlmcd.ui.typos import keep_truth
from vlmcd.ui.uploads import place_picture
from vlmcd.ui.why_section import WhySection

STYLES = {"yes-no": "Yes / no", "one-word": "One word", "letter": "Letter", "free": "Free"}


def question_fields(asked: Example | AskCase, history: History = ()) -> FieldValues:
    return (
        history_to(history)
        | QUESTION.to(asked.question)
        | STYLE.to(asked.style or "free")
        | TRUTH.to(asked.truth)
    )


class AskTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.form = SettingsForm(site, ASK_PICTURE)
        live = [*(self.form.fields[name] for name in (*REPLAYED_SETTINGS, "rule")), SECOND_PICTURE]
        self.runs = RunPanel(site, "ask", "Ask", self.job, self.draw, live, self.preview)
        self.runs.annotators.append(marks.marked_answer)
        site.panel("typos", keep_truth)

        first = stored_case("ask")
        assert isinstance(first, AskCase)
        self.site.recent.add_picture(first.image, lasting=True)
        screen, _ = self.runs.begin_with(first, self.fill(first).fields)
        # Gains need torch, which the page does not wait for. They are filled in once the page has loaded.
        self.runs.first_parts = self.parts(screen, first, dict.fromkeys(first.contrasts), at_rest=True)
        methods = grouped_methods(with_own_view=True)
        place(macros.page_purpose(), elem_id="purpose")
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=10, min_width=320, elem_classes="sheet"):
                with gr.Row(elem_classes="fields"):
                    with gr.Column(scale=2, min_width=200, elem_classes="picture-column"):
                        place_picture(self.site, ASK_PICTURE, first.image, on_upload=self.look_ahead)
                    with gr.Column(scale=3, min_width=290, elem_classes="form-column"):
                        FollowUp(self.site, self.runs).panel.place("turns")
                        place(macros.ask_form(STYLES, STYLE_SUFFIXES, methods))
                place_examples(self.site, ASK_PICTURE, ASK_EXAMPLES, question_fields)
            with gr.Column(scale=11, min_width=320, elem_classes=["sheet", "result"]):
                self.runs.place("summary")
                self.runs.place("next")
                self.runs.place_status()
        compare = ComparePanel(self.site, self.form, self.question)
        HuntPanel(self.site, self.runs, compare.runs).place()
        self.runs.place("cards")
        with gr.Accordion("Settings: α, β, distance, views and sampling", open=False, elem_id="ask-settings"):
            self.lay_out_settings()
        self.runs.place("details")
        WhySection(self.site, self.runs).place()
        with gr.Accordion("Token inspector", open=False):
            self.runs.place("inspector")
        own_view.lay_out(self.site)
        compare.lay_out()
        SaveSheet(self.site, self.runs, self.fill).place()

    def lay_out_settings(self) -> None:
        self.form.row("alpha", "beta", "distance", "rule")
        with gr.Accordion("Views", open=False):
            self.form.row("views", "tiling")
            self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
        self.form.own_settings()
        with gr.Accordion("Choosing each token", open=False):
            self.form.row("sample", "temperature", "top_k", "top_p")
            self.form.row("seed", "max_new_tokens", "no_repeat_ngram", "repetition_penalty")
            self.form.row("opening")

    def question(self, screen: Screen, particular: set[str]) -> jobs.AskInputs:
        """Reads and checks all that a question needs, apart from its method."""
        picture = self.site.picture(screen, ASK_PICTURE)
        text = checked_text(screen[QUESTION])
        style = screen[STYLE]
        with_style(text, style)  # refuses an unknown style
        if style == "yes-no" and asks_yes_no(text) is False:
            style = "free"
        settings = self.form.read(screen, particular)
        own = own_view.read(self.site, screen, picture)
        if own:  # it is one more view, beside those of the method
            settings = settings.changed(views=(*settings.views, OWN_VIEW))
        return jobs.AskInputs(picture, text, style, settings, own, read_history(screen))

    def job(self, screen: Screen) -> Job:
        method = screen[METHOD]
        question = self.question(screen, particular_to([method]))
        resolve(method, question.settings)  # refuses an unknown method
        return Job(jobs.ask, question, method, question.settings.views if method in RECIPES else ())

    def look_ahead(self, screen: Screen) -> None:
        """Encodes an upload's views while its question is being typed. ZeroGPU would not keep them."""
        with suppress(VlmcdError):  # a setting is half typed
            job = Job(jobs.look_ahead, self.site.picture(screen, ASK_PICTURE), self.form.read(screen))
            if not on_zerogpu():
                self.site.queue.when_idle(self.site.work(screen, job), screen.client)

    def preview(self, screen: Screen, earlier: JobResult, changed: set[str]) -> AskCase | None:
        """The cards and the first token after a slider or a card has changed, from the earlier logits."""
        case: AskCase = earlier.value
        replayable = {self.form.fields[name].name for name in REPLAYED_SETTINGS}
        if {case.method, screen[METHOD]} <= {METHOD.default, *case.pickable}:
            replayable.add(METHOD.name)
        if case.pending or case.settings.opening or not changed <= replayable:
            return None
        from vlmcd.cases import replay  # it imports torch

        return (
            replay.replayed(case, screen[METHOD], self.form.read(screen)) if replay.can_replay(case) else None
        )

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        return Reply(self.parts(screen, result.value, gains_of(result.value), at_rest=not result.busy))

    def parts(self, screen: Screen, case: AskCase, gains: dict[str, Any], at_rest: bool) -> dict[str, str]:
        subjects = {name: marks.text_subject(case, name) for name in case.texts}
        parts = {
            "summary": macros.ask_result(case, subjects, self.site.rights(screen).precisions),
            "cards": macros.ask_view_cards(case, picture_url, gains),
            "details": macros.ask_details(case),
            "inspector": macros.ask_inspector(case) if at_rest else "",
        }
        return parts | ({"next": macros.ask_next(one_click_follow_ups(case))} if case.done else {})

    def fill(self, case: AskCase) -> Reply:
        """Sets the inputs and marks that a case was made with."""
        method = case.method
        settings = case.settings
        if case.contrast and case.contrasts == (OWN_VIEW,) and method != OWN_VIEW:  # Python's `contrast=`
            with suppress(VlmcdError):
                rule = resolve(method, settings, True).rule
                settings = settings.changed(rule=next((n for n, each in RULES.items() if each is rule), None))
            method = OWN_VIEW
        inputs = ASK_PICTURE.to(self.site.recent.add_picture(case.image))
        inputs |= question_fields(case, case.history)
        inputs |= SECOND_PICTURE.to(self.site.recent.add_picture(case.contrast) if case.contrast else "")
        inputs |= STROKES.to([]) | METHOD.to(method) | self.form.to(settings)
        return Reply(fields=inputs, by_subject=marks.spans_of(case))
