"""The Caption tab."""

from contextlib import suppress
from typing import Any

import gradio as gr

from vlmcd.cases.types import CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import caption_examples, stored_case
from vlmcd.methods.table import METHODS, describe
from vlmcd.methods.variants import BASES, DEFAULT_VARIANTS, VARIANTS, find_variant
from vlmcd.serving import jobs
from vlmcd.serving.queue import Client
from vlmcd.serving.recent import JobResult
from vlmcd.settings import CAPTION_PRESETS, Settings, checked_text
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.ui import adapters, marks
from vlmcd.ui.case_actions import SaveSheet
from vlmcd.ui.examples import place_examples
from vlmcd.ui.macros import (
    caption_about,
    caption_another_object,
    caption_check_switch,
    caption_decoding,
    caption_details,
    caption_form,
    caption_objects,
    caption_own_adapter,
    caption_result,
    caption_stage,
    caption_training,
    controls_choices,
    controls_row,
)
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen, subject
from vlmcd.ui.settings_form import SettingsForm, particular_to
from vlmcd.ui.site import Job, Site, place
from vlmcd.ui.uploads import PictureInput, chosen_files
from vlmcd.ui.why_section import WhySection

PRESETS = {"default": "Greedy, no repeated 3-gram", "paper": "The paper's: 5 beams, penalty 1.5"}


def build(site: Site) -> None:
    CaptionTab(site).lay_out()


class CaptionTab:
    def __init__(self, site: Site) -> None:
        self.site, self.picture = site, PictureInput(site, "caption.picture")
        site.field("caption.variants", list(DEFAULT_VARIANTS), "captions to write")
        site.field("caption.prompt", label="prompt")
        site.field("caption.stage", 0, "training stage")  # counted back from the last, so it fits any adapter
        site.field("caption.files", [], "adapter")
        site.field("caption.folder", label="adapter")
        site.field("caption.object")
        site.field("caption.check", True, "check")
        self.form = SettingsForm(site, "caption")
        self.runs = RunPanel(site, "caption", "Caption", self.job, self.draw, ["caption.stage"])
        self.runs.annotators.append(marks.marked_captions)
        self.sheet = SaveSheet(site, self.runs, self.fill)
        for action in (self.add_object, self.take_adapter):
            site.actions[f"caption.{action.__name__}"] = action

    def lay_out(self) -> None:
        first = stored_case("caption")
        assert isinstance(first, CaptionCase)
        self.site.recent.add_picture(first.image, lasting=True)
        example = self.runs.begin_with(first, self.fill(first).fields)
        self.runs.first_parts = self.parts(Screen(self.site.fields, {}, Client()), example)
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=1, min_width=320, elem_classes="sheet"):
                self.picture.place(first.image)
                place(caption_form({name: v.title for name, v in VARIANTS.items()}))
                place_examples(self.site, caption_examples())
            with gr.Column(scale=3, min_width=320, elem_classes=["sheet", "result"]):
                self.runs.place("summary")
                with gr.Row(elem_classes="judging"):
                    self.runs.place("objects")
                    place(caption_another_object())
                    self.runs.place("stage")
                self.runs.place_status()
        place(caption_about())
        WhySection(self.site, self.runs).place()
        self.runs.place("details")
        self.runs.place("curves")
        title = "Settings: the paper's decoding, other methods, the prompt and more"
        with gr.Accordion(title, open=False, elem_id="caption-settings"):
            self._lay_out_settings()
        self.sheet.place()

    def _lay_out_settings(self) -> None:
        presets = {title: self.form.fields(CAPTION_PRESETS[name]) for name, title in PRESETS.items()}
        place(caption_decoding(presets))
        self.form.row("max_new_tokens", "no_repeat_ngram", "repetition_penalty", "beams")
        place(caption_check_switch())
        self.form.row("opening")
        with gr.Accordion("Captions by any method", open=False):
            methods = {n: m.title for n, m in METHODS.items() if not describe(n, Settings()).is_plain}
            for name, base in BASES.items():
                options = {f"{name}-{method}": title for method, title in methods.items()}
                label = f"{base.title} caption with"
                place(
                    controls_row(
                        controls_choices("caption.variants", label, options, "checkbox"),
                    )
                )
            self.form.row("alpha", "beta", "distance", "rule")
            self.form.row("views", "coreset", "boxes")
            self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
        with gr.Accordion("Sampling", open=False):
            self.form.row("sample", "temperature", "top_k", "top_p")
            self.form.row("seed", "tiling")
        if not self.site.config.shared:
            with gr.Accordion("Your own adapter", open=False):
                self.site.panel("adapter", self.draw_adapter).place("choice")

    def job(self, screen: Screen) -> Job:
        picture, ticked = self.site.picture(screen, "caption.picture"), screen["caption.variants"]
        methods = [find_variant(name).method for name in ticked]
        if not 0 < len(ticked) <= jobs.MOST_CAPTIONS:
            raise VlmcdError(f"Tick from 1 to {jobs.MOST_CAPTIONS} captions to write.")
        variants = [*(name for name in VARIANTS if name in ticked), *sorted(set(ticked) - VARIANTS.keys())]
        prompt = (
            checked_text(screen["caption.prompt"], "prompt") if screen["caption.prompt"].strip() else None
        )
        own = adapters.own_stages(screen.client, screen["caption.files"], screen["caption.folder"])
        if not isinstance(stage := screen["caption.stage"], int) or stage > 0:
            raise VlmcdError("The adapter has no such stage.")
        settings = self.form.read(screen, particular_to(methods))
        return (
            jobs.caption_at_stage,
            picture,
            variants,
            own,
            -stage,
            prompt,
            settings,
            screen["caption.check"],
        )

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        return Reply(self.parts(screen, result))

    def parts(self, screen: Screen, result: JobResult) -> dict[str, str]:
        case, own = result.value, adapters.Stages()
        with suppress(VlmcdError):  # it has been moved since
            uploads, folder = (result.inputs.get(f"caption.{name}") for name in ("files", "folder"))
            own = adapters.own_stages(screen.client, uploads, folder)
        stages = adapters.stages_behind(case, own)
        return {
            "summary": caption_result(case, self.site.rights(screen).precisions),
            "objects": caption_objects(marks.offered_objects(case), result.inputs["caption.picture"]),
            "stage": caption_stage(len(stages)),
            "details": "" if result.busy else caption_details(case),
            "curves": caption_training(stages, case.adapter),
        }

    def add_object(self, screen: Screen, data: dict[str, str]) -> Reply:
        """To the picture of the result that is drawn."""
        if not (word := " ".join(screen["caption.object"].lower().split())):
            raise VlmcdError("Type an object first, such as dog or tree.")
        name = Vocabulary.default().class_of(word) or word[: marks.LONGEST_OBJECT]
        about = subject(self.runs.shown(screen).inputs["caption.picture"], name)
        return Reply(fields={"caption.object": ""}, by_subject={marks.OBJECTS: {about: "yes"}})

    def take_adapter(self, screen: Screen, data: dict[str, str]) -> Reply:
        files = [str(path) for path in chosen_files(data.get("files", ""))]
        adapters.own_stages(screen.client, files, "")
        return Reply(fields={"caption.files": files})

    def draw_adapter(self, screen: Screen) -> Reply:
        return Reply({"choice": caption_own_adapter(bool(screen["caption.files"]))})

    def fill(self, case: CaptionCase) -> Reply:
        digests = [stage.digest for stage in adapters.stages_behind(case, ())]
        fields: dict[str, Any] = {
            "caption.picture": self.site.recent.add_picture(case.image),
            "caption.variants": list(case.captions),
            "caption.prompt": case.prompt,
            "caption.stage": digests.index(case.adapter.digest) + 1 - len(digests)
            if case.adapter and digests
            else 0,
            "caption.files": [],
            "caption.folder": "",
        }
        by_subject = marks.spans_of(case) | marks.objects_of(case)
        return Reply(fields=fields | self.form.fields(case.settings), by_subject=by_subject)
