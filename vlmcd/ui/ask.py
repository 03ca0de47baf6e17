"""The Ask tab."""

from contextlib import suppress
from typing import Any

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import Example, ask_examples, stored_case
from vlmcd.methods.table import METHODS, RULES, resolve
from vlmcd.methods.views import RECIPES
from vlmcd.serving import jobs
from vlmcd.serving.config import on_zerogpu
from vlmcd.serving.recent import JobResult
from vlmcd.settings import OWN_VIEW, STYLE_SUFFIXES, checked_text, with_style
from vlmcd.ui import marks
from vlmcd.ui.case_actions import SaveSheet
from vlmcd.ui.compare import ComparePanel
from vlmcd.ui.examples import place_examples
from vlmcd.ui.macros import ask_details, ask_form, ask_result, ask_view_cards
from vlmcd.ui.own_view import SECOND, STROKES, OwnView
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.settings_form import SettingsForm, particular_to
from vlmcd.ui.site import Job, Site, place
from vlmcd.ui.uploads import PictureInput
from vlmcd.ui.why_section import WhySection

STYLES = {"yes-no": "Yes / no", "one-word": "One word", "letter": "Letter", "free": "Free"}
REDRAWN = ("ask.alpha", "ask.beta", "ask.distance")  # from stored values, before the model has answered
USUAL_METHOD = next(iter(METHODS))


def build(site: Site) -> None:
    AskTab(site).lay_out()


def example_fields(example: Example) -> dict[str, Any]:
    return {
        "ask.question": example.question,
        "ask.style": example.style or "free",
        "ask.truth": example.truth,
    }


class AskTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.picture = PictureInput(site, "ask.picture", on_upload=self.look_ahead)
        site.field("ask.question", label="question")
        site.field("ask.style", "free", "answer style")
        site.field("ask.method", USUAL_METHOD, "method")
        site.field("ask.truth", about=("ask.picture", "ask.question"))
        self.form, self.own = SettingsForm(site, "ask"), OwnView(site)
        live = (*REDRAWN, "ask.rule", SECOND, STROKES)
        self.runs = RunPanel(site, "ask", "Ask", self.job, self.draw, live, self.preview)
        self.runs.annotators.append(marks.marked_answer)
        self.sheet = SaveSheet(site, self.runs, self.fill)
        self.compare = ComparePanel(site, self.form, self.question)

    def lay_out(self) -> None:
        first = stored_case("ask")
        assert isinstance(first, AskCase)
        self.site.recent.add_picture(first.image, lasting=True)
        self.runs.begin_with(first, self.fill(first).fields)
        # Gains need torch, so they only get their place here, and are filled in once the page has loaded.
        self.runs.first_parts = self.parts(first, dict.fromkeys(first.contrasts), True)
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=10, min_width=320, elem_classes="sheet"):
                with gr.Row(elem_classes="fields"):
                    with gr.Column(scale=2, min_width=200):
                        self.picture.place(first.image)
                    with gr.Column(scale=3, min_width=290):
                        methods = {name: method.title for name, method in METHODS.items()}
                        methods[OWN_VIEW] = resolve(OWN_VIEW, first.settings).title
                        place(ask_form(STYLES, STYLE_SUFFIXES, methods))
                place_examples(self.site, ask_examples(), example_fields)
            with gr.Column(scale=11, min_width=320, elem_classes=["sheet", "result"]):
                self.runs.place("summary")
                self.runs.place_status()
        self.runs.place("cards")
        with gr.Accordion("Settings: α, β, distance, views and sampling", open=False, elem_id="ask-settings"):
            self.form.row("alpha", "beta", "distance", "rule")
            with gr.Accordion("Views", open=False):
                self.form.row("views", "tiling")
                self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
            with gr.Accordion("Choosing each token", open=False):
                self.form.row("sample", "temperature", "top_k", "top_p")
                self.form.row("seed", "max_new_tokens", "no_repeat_ngram", "repetition_penalty")
                self.form.row("opening")
        self.runs.place("details")
        WhySection(self.site, self.runs).place()
        self.own.lay_out()
        self.compare.lay_out()
        self.sheet.place()

    def question(self, screen: Screen, particular: set[str]) -> jobs.AskInputs:
        picture, text = self.site.picture(screen, "ask.picture"), checked_text(screen["ask.question"])
        with_style(text, screen["ask.style"])
        settings, own = self.form.read(screen, particular), self.own.read(screen, picture)
        if own:  # as one more view, and not instead of the method's
            settings = settings.changed(views=(*settings.views, OWN_VIEW))
        return jobs.AskInputs(picture, text, screen["ask.style"], settings, own)

    def job(self, screen: Screen) -> Job:
        method = screen["ask.method"]
        question = self.question(screen, particular_to([method]))
        resolve(method, question.settings)
        return jobs.ask, question, method, question.settings.views if method in RECIPES else ()

    def look_ahead(self, screen: Screen) -> None:
        """Starts on an upload's views while its question is being typed. ZeroGPU would keep none of them."""
        with suppress(VlmcdError):  # a setting is half typed
            job = jobs.look_ahead, self.site.picture(screen, "ask.picture"), self.form.read(screen)
            if not on_zerogpu():
                self.site.queue.when_idle(self.site.work(screen, job), screen.client)

    def preview(self, screen: Screen, earlier: JobResult, changed: set[str]) -> AskCase | None:
        """The cards and the first token for another slider or card, from the earlier case's values."""
        case, method = earlier.value, screen["ask.method"]
        on_cards = case.method in (USUAL_METHOD, *case.pickable) and method in (USUAL_METHOD, *case.pickable)
        if case.pending or case.settings.opening or not changed <= {*REDRAWN, *["ask.method"] * on_cards}:
            return None
        from vlmcd.cases import replay

        return replay.replayed(case, method, self.form.read(screen)) if replay.can_replay(case) else None

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        case, gains = result.value, {}
        if case.truth and len(case.views) > 1:
            from vlmcd.cases import replay

            gains = replay.gains(case, case.truth)
        return Reply(self.parts(case, gains, not result.busy, self.site.rights(screen).precisions))

    def parts(
        self, case: AskCase, gains: dict[str, Any], at_rest: bool, precisions: tuple[str, ...] = ()
    ) -> dict[str, str]:
        subjects = {name: marks.text_subject(case, text) for name, text in case.texts.items()}
        return {
            "summary": ask_result(case, subjects, precisions),
            "cards": ask_view_cards(case, picture_url, gains, USUAL_METHOD),
            "details": ask_details(case, at_rest),
        }

    def fill(self, case: AskCase) -> Reply:
        method, settings, name = case.method, case.settings, self.site.recent.add_picture
        if case.contrast and case.contrasts == (OWN_VIEW,) and method != OWN_VIEW:  # Python's `contrast=`
            with suppress(VlmcdError):
                rule = resolve(method, settings, True).rule
                settings = settings.changed(rule=next((n for n, each in RULES.items() if each is rule), None))
            method = OWN_VIEW
        fields = {
            "ask.picture": name(case.image),
            "ask.question": case.question,
            "ask.style": case.style or "free",
            "ask.method": method,
            "ask.truth": case.truth,
            SECOND: name(case.contrast) if case.contrast else "",
            STROKES: [],
        }
        return Reply(fields=fields | self.form.fields(settings), by_subject=marks.spans_of(case))
