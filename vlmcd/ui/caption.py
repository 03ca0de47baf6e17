"""The Caption tab."""

from contextlib import suppress

import gradio as gr

from vlmcd.cases.types import CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import CAPTION_EXAMPLES, stored_case
from vlmcd.methods.table import grouped_methods
from vlmcd.methods.variants import BASES, VARIANTS, find_variant
from vlmcd.serving import jobs
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.settings import CAPTION_PRESETS, Settings, checked_text
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.ui import adapters, fields, macros, marks
from vlmcd.ui.case_actions import SaveSheet
from vlmcd.ui.examples import place_examples
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen, subject
from vlmcd.ui.settings_form import SettingsForm, particular_to
from vlmcd.ui.site import ElementData, Site, place
from vlmcd.ui.uploads import chosen_files, place_picture
from vlmcd.ui.why_section import WhySection

PRESETS = {"default": "Greedy, no repeated 3-gram", "paper": "The paper's: 5 beams, penalty 1.5"}


class CaptionTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.form = SettingsForm(site, fields.CAPTION_PICTURE)
        self.runs = RunPanel(site, "caption", "Caption", self.job, self.draw, live=[fields.STAGE])
        self.runs.annotators.append(marks.marked_captions)
        site.add_actions("caption", self.add_object, self.take_adapter)

        first = stored_case("caption")
        assert isinstance(first, CaptionCase)
        self.site.recent.add_picture(first.image, lasting=True)
        self.runs.first_parts = self.draw(*self.runs.begin_with(first, self.fill(first).fields)).parts
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=1, min_width=320, elem_classes="sheet"):
                place_picture(self.site, fields.CAPTION_PICTURE, first.image)
                place(macros.caption_form({name: variant.title for name, variant in VARIANTS.items()}))
                place_examples(self.site, fields.CAPTION_PICTURE, CAPTION_EXAMPLES)
            with gr.Column(scale=3, min_width=320, elem_classes=["sheet", "result"]):
                self.runs.place("summary")
                with gr.Row(elem_classes="judging"):
                    self.runs.place("objects")
                    self.runs.place("stage")
                    place(macros.caption_another_object())
                self.runs.place_status()
        place(macros.caption_about())
        self.runs.place("details")
        WhySection(self.site, self.runs).place()
        with gr.Accordion("Token inspector", open=False):
            self.runs.place("inspector")
        with gr.Accordion("How the adapter was trained", open=False):
            self.runs.place("curves")
        title = "Settings: the paper's decoding, other methods, the prompt and more"
        with gr.Accordion(title, open=False, elem_id="caption-settings"):
            self.lay_out_settings()
        SaveSheet(self.site, self.runs, self.fill).place()

    def lay_out_settings(self) -> None:
        place(
            macros.caption_decoding({title: self.form.to(CAPTION_PRESETS[n]) for n, title in PRESETS.items()})
        )
        self.form.row("max_new_tokens", "no_repeat_ngram", "repetition_penalty", "beams")
        place(macros.caption_check_switch())
        self.form.row("opening")
        with gr.Accordion("Captions by any method", open=False):
            methods = {
                group: {
                    name: each for name, each in members.items() if not each.describe(Settings()).is_plain
                }
                for group, members in grouped_methods().items()
            }
            for name, base in BASES.items():
                place(macros.caption_by_method(base.title, f"{name}-", methods))
            self.form.row("alpha", "beta", "distance", "rule")
            self.form.row("views", "coreset", "boxes")
            self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
            self.form.own_settings()
        with gr.Accordion("Sampling", open=False):
            self.form.row("sample", "temperature", "top_k", "top_p")
            self.form.row("seed", "tiling")
        if not self.site.config.shared:
            with gr.Accordion("Your own adapter", open=False):
                self.site.panel("adapter", self.draw_adapter).place("choice")

    def job(self, screen: Screen) -> Job:
        picture = self.site.picture(screen, fields.CAPTION_PICTURE)
        ticked = screen[fields.VARIANTS]
        methods = [find_variant(name).method for name in ticked]
        if not 0 < len(ticked) <= jobs.MOST_CAPTIONS:
            raise VlmcdError(f"Tick from 1 to {jobs.MOST_CAPTIONS} captions to write.")
        variants = [*(name for name in VARIANTS if name in ticked), *sorted(set(ticked) - VARIANTS.keys())]
        prompt = checked_text(screen[fields.PROMPT], "prompt") if screen[fields.PROMPT].strip() else None
        own = adapters.own_stages(screen.client, screen[fields.ADAPTER_FILES], screen[fields.ADAPTER_FOLDER])
        if (back := -screen[fields.STAGE]) < 0:
            raise VlmcdError("The adapter has no such stage.")
        settings = self.form.read(screen, particular_to(methods))
        return Job(
            jobs.caption_at_stage, picture, variants, own, back, prompt, settings, screen[fields.CHECK]
        )

    def draw(self, screen: Screen, result: JobResult) -> Reply:
        case: CaptionCase = result.value
        own = adapters.Stages()
        with suppress(VlmcdError):  # the adapter has been moved since the run
            own = adapters.stages_used(screen.client, result)
        stages = adapters.stages_behind(case, own)
        picture = fields.CAPTION_PICTURE.among(result.inputs)
        parts = {
            "summary": macros.caption_result(case, self.site.rights(screen).precisions),
            "objects": macros.caption_objects(marks.offered_objects(case), picture),
            "stage": macros.caption_stage(len(stages)),
            "details": "" if result.busy else macros.caption_details(case),
            "inspector": "" if result.busy else macros.caption_inspector(case),
            "curves": macros.caption_training(stages, case.adapter),
        }
        return Reply(parts)

    def add_object(self, screen: Screen, data: ElementData) -> Reply:
        """Says that the typed object is in the picture on screen."""
        if not (word := " ".join(screen[fields.NEW_OBJECT].lower().split())):
            raise VlmcdError("Type an object first, such as dog or tree.")
        name = Vocabulary.default().class_of(word) or word[: marks.LONGEST_OBJECT]
        result = self.runs.current(screen, fields.CAPTION_PICTURE)
        about = subject(fields.CAPTION_PICTURE.among(result.inputs), name)
        return Reply(fields=fields.NEW_OBJECT.to(""), by_subject=fields.OBJECTS.to_for(about, "yes"))

    def take_adapter(self, screen: Screen, data: ElementData) -> Reply:
        files = [str(path) for path in chosen_files(data)]
        adapters.own_stages(screen.client, files, "")  # refuses files that are not an adapter
        return Reply(fields=fields.ADAPTER_FILES.to(files))

    def draw_adapter(self, screen: Screen) -> Reply:
        return Reply({"choice": macros.caption_own_adapter(bool(screen[fields.ADAPTER_FILES]))})

    def fill(self, case: CaptionCase) -> Reply:
        """Sets the inputs and marks that a case was made with."""
        digests = [stage.digest for stage in reversed(adapters.stages_behind(case, ()))]
        inputs = fields.CAPTION_PICTURE.to(self.site.recent.add_picture(case.image))
        inputs |= self.form.to(case.settings)
        inputs |= fields.VARIANTS.to(list(case.captions)) | fields.PROMPT.to(case.prompt)
        inputs |= fields.STAGE.to(-digests.index(case.adapter.digest) if case.adapter and digests else 0)
        inputs |= fields.ADAPTER_FILES.to([]) | fields.ADAPTER_FOLDER.to("")
        return Reply(fields=inputs, by_subject=marks.spans_of(case) | marks.objects_of(case))
