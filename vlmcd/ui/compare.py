"""The Ask tab's Compare panel: several methods on one picture and question, sharing their work."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.runs.coreset import PRESETS, read_coreset
from vlmcd.methods.table import METHODS, grouped_methods
from vlmcd.render.macros import compare_methods
from vlmcd.serving import jobs
from vlmcd.serving.recent import JobResult
from vlmcd.settings import Settings
from vlmcd.ui import fields, macros
from vlmcd.ui.marks import marked_answer
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.settings_form import SettingsForm, particular_to
from vlmcd.ui.site import ElementData, Site, place, static_text
from vlmcd.ui.uploads import chosen_files


def marked(screen: Screen, result: JobResult, answers: list[Any]) -> list[Any]:
    return [marked_answer(screen, result, each) if isinstance(each, AskCase) else each for each in answers]


class ComparePanel:
    def __init__(
        self, site: Site, form: SettingsForm, question: Callable[[Screen, set[str]], jobs.AskInputs]
    ) -> None:
        self.site = site
        self.form = form
        self.question = question
        self.runs = RunPanel(site, "compare", "Compare", self.job, self.draw)
        self.runs.annotators.append(marked)
        site.add_actions("compare", self.load_coreset)

    def lay_out(self) -> None:
        with gr.Accordion("Compare methods", open=False, elem_id="compare"):
            place(macros.ask_compared_methods(grouped_methods()))
            with gr.Accordion("CRG's boxes and the coreset", open=False):
                html = macros.ask_boxes_and_coreset(
                    self.form.control("boxes"), self.form.control("coreset"), PRESETS
                )
                place(html, script=static_text("boxes.js"))
            with gr.Row(elem_classes="actions"):
                place(macros.controls_start_and_stop("compare", "Compare"))
                self.runs.place_status()
            self.runs.place("cards")

    def job(self, screen: Screen) -> jobs.Job:
        """An invalid setting that only some methods read fails only those methods."""
        if not (methods := [name for name in METHODS if name in screen[fields.COMPARED_METHODS]]):
            raise VlmcdError("Tick at least one method.")
        methods.sort(key=lambda name: not METHODS[name].describe(Settings()).is_plain)
        faults = {}
        for name in methods:
            try:
                self.form.read(screen, particular_to([name]))
            except VlmcdError as error:
                faults[name] = str(error)
        question = self.question(screen, particular_to(set(methods) - faults.keys()))
        return jobs.Job(jobs.compare, question, methods, faults)

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        cases = [each for each in result.value if isinstance(each, AskCase)]
        faults = [each for each in result.value if not isinstance(each, AskCase)]
        caveat = (
            macros.page_exact_again(cases[0], "compare", self.site.rights(screen).precisions) if cases else ""
        )
        return Reply({"cards": compare_methods(cases, faults, picture_url, caveat)})

    def load_coreset(self, screen: Screen, data: ElementData) -> Reply:
        views = [view for path in chosen_files(data) for view in read_coreset(path)]
        return Reply(fields=self.form.fields["coreset"].to(views))
