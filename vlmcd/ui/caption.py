"""The Caption tab."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.examples import caption_examples
from vlmcd.methods.variants import DEFAULT_VARIANTS, VARIANTS
from vlmcd.render.captions import named_objects
from vlmcd.render.html import macro
from vlmcd.serving import jobs
from vlmcd.settings import CAPTION_PRESETS, checked_text, look_up
from vlmcd.text.vocabulary import Vocabulary
from vlmcd.ui import adapters, inputs
from vlmcd.ui.live import STORED, Changes, Live, Request
from vlmcd.ui.shared import Opener, Page, Visitor, fragment

PRESETS = [("Greedy, no repeated 3-gram", "default"), ("The paper's: 5 beams, penalty 1.5", "paper")]


def draw(visitor: Visitor) -> dict[str, str]:
    case = visitor.caption
    assert case
    stages = adapters.stages_behind(case, visitor)
    return {
        "summary": macro("page", "caption_summary", case),
        "details": macro("page", "caption_details", case) if case.done else "",
        "curves": macro("page", "training", stages, case.adapter),
    }


def keep(visitor: Visitor, case: CaptionCase) -> None:
    visitor.caption = case.model_copy(update={"objects": visitor.objects})


def object_choices(case: CaptionCase) -> dict[str, Any]:
    """What the captions name and what is known to be there, with the latter ticked."""
    known = sorted(case.objects or ())
    named = [named_objects(caption.text) for caption in case.captions.values()]
    return {"choices": sorted(set(known).union(*named)), "value": known}


def stage_range(visitor: Visitor) -> dict[str, Any]:
    case = visitor.caption
    digests = [stage.digest for stage in adapters.stages_behind(case, visitor)]
    place = digests.index(case.adapter.digest) + 1 if case and case.adapter and digests else 1
    return {"maximum": max(len(digests), 2), "value": place, "visible": len(digests) > 1}


def ticked_objects(values: Any) -> tuple[str, ...]:
    return tuple(inputs.ticked(values, dict.fromkeys(Vocabulary.default().classes), "object"))


def build(page: Page) -> None:
    tab = CaptionTab(page)
    tab.lay_out()
    tab.wire()


class CaptionTab:
    def __init__(self, page: Page) -> None:
        assert page.first.caption
        self.page, self.first = page, page.first.caption
        self.form = inputs.SettingsForm(self.first.settings)
        self.live = Live(page, "caption", draw, keep, draw(page.first) | STORED)

    def lay_out(self) -> None:
        with gr.Row(elem_classes="top"):
            with gr.Column(scale=1, min_width=320, elem_classes="sheet"):
                self.picture = inputs.picture_input(self.first.image, "caption-picture", 250)
                self.variants = gr.CheckboxGroup(
                    [(variant.title, name) for name, variant in VARIANTS.items()],
                    value=list(DEFAULT_VARIANTS),
                    label="Captions to write",
                )
                with gr.Row():
                    self.start = gr.Button("Caption", variant="primary", scale=3, min_width=100)
                    self.stop = gr.Button("Stop", scale=1, min_width=70, elem_classes="stop")
                self.examples = inputs.example_strip(caption_examples())
            with gr.Column(scale=3, min_width=320, elem_classes=["sheet", "result"]):
                self.live.place("summary")
                with gr.Row(elem_classes="settings"):
                    self.objects = gr.CheckboxGroup(
                        label="Tick what is really in the picture",
                        scale=2,
                        min_width=260,
                        **object_choices(self.first),
                    )
                    self.stage = gr.Slider(
                        1,
                        step=1,
                        label="Training stage",
                        buttons=[],
                        min_width=240,
                        **stage_range(self.page.first),
                    )
                self.live.place("status")
        fragment(macro("page", "about_captions"))
        self.live.place("details")
        self.live.place("curves")
        with gr.Accordion(
            "Settings: the paper's decoding, the prompt and more",
            open=False,
            elem_id="caption-settings",
        ):
            self._lay_out_settings()
        self.page.slots["caption"] = gr.Column(elem_classes="slot")

    def _lay_out_settings(self) -> None:
        with gr.Row(elem_classes="settings"):
            self.preset = gr.Radio(PRESETS, value="default", label="Preset")
            self.prompt = gr.Textbox(label="Prompt", placeholder="The one that the adapter was trained with")
        self.form.row("max_new_tokens", "no_repeat_ngram", "repetition_penalty", "beams")
        with gr.Accordion("Sampling and VSCoDe", open=False):
            self.form.row("sample", "temperature", "top_k", "top_p")
            self.form.row("seed", "alpha", "beta", "distance")
            self.form.row("views", "tiling")
            self.form.row("crop_side", "erase_side", "sharpness", "noise_step")
        with (
            gr.Accordion("Your own adapter", open=False, visible=not self.page.config.shared),
            gr.Row(elem_classes="settings"),
        ):
            self.files = gr.File(
                label="adapter.json and adapter.safetensors",
                file_count="multiple",
                file_types=[".json", ".safetensors"],
                height=150,
            )
            self.folder = gr.Textbox(
                label="Or a folder from vlmcd debias, with its stages",
                max_lines=1,
            )

    def wire(self) -> None:
        page, shown, settings = self.page, self.live.outputs, list(self.form.controls.values())
        options = {page.visitor, self.variants, self.prompt, self.objects, *settings}
        everything = {self.picture, self.files, self.folder, *options}
        raw = {"preprocess": False, "trigger_mode": "multiple"}

        example = page.on(self.examples.click, self.choose_example, None, [self.picture, self.objects])
        for start in ([self.start.click, self.prompt.submit, self.folder.submit], example.success):
            written = page.on(start, self.caption, everything, shown, **raw)
            page.on(written.success, self.offer_choices, page.visitor, [self.objects, self.stage], **raw)
        restaged = page.on(self.stage.input, self.restage, {self.stage, *options}, shown, **raw)
        page.on(restaged.success, self.offer_objects, page.visitor, self.objects, **raw)
        page.on(self.stop.click, self.live.stop, page.visitor, shown)
        page.on(self.objects.input, self.mark, [page.visitor, self.objects], shown, **raw)
        page.on(self.picture.upload, self.receive, self.picture, [self.picture, self.objects, *shown], **raw)
        page.on(self.preset.input, self.use_preset, self.preset, settings)
        filled = [self.picture, self.preset, self.variants, self.prompt, self.objects, self.stage]
        page.openers["caption"] = Opener([*filled, *settings, *shown], self.open)

    def _request(self, values: Changes, picture: Any, adapter: Adapter | None) -> Request:
        if not (variants := inputs.ticked(values[self.variants], VARIANTS, "caption")):
            raise VlmcdError("Tick at least one caption to write.")
        prompt = (
            checked_text(values[self.prompt], "prompt") if str(values[self.prompt] or "").strip() else None
        )
        visitor, ticked = values[self.page.visitor], ticked_objects(values[self.objects])
        # No tick means "unknown", unless the last one was taken away for this very picture.
        unticked = visitor.objects == () and visitor.caption.image == picture
        visitor.objects = ticked if ticked or unticked else None
        return jobs.caption_or_baselines, picture, variants, adapter, prompt, self.form.read(values)

    def _own_stages(self, values: Changes) -> adapters.Stages:
        return adapters.own_stages(self.page.config, values[self.files], values[self.folder])

    def caption(self, values: Changes) -> Iterator[Any]:
        visitor: Visitor = values[self.page.visitor]

        def request() -> Request:
            picture, visitor.adapters = inputs.read_picture(values[self.picture]), self._own_stages(values)
            return self._request(values, picture, visitor.adapters[-1] if visitor.adapters else None)

        yield from self.live.run(visitor, request)

    def restage(self, values: Changes) -> Iterator[Any]:
        visitor: Visitor = values[self.page.visitor]

        def request() -> Request:
            stages = dict(enumerate(adapters.stages_behind(visitor.caption, visitor), 1))
            if visitor.caption is None or values[self.stage] not in list(stages):
                raise VlmcdError("The adapter has no such stage.")
            return self._request(values, visitor.caption.image, stages[values[self.stage]])

        yield from self.live.run(visitor, request, settle=True)

    def offer_objects(self, visitor: Visitor) -> Any:
        case = visitor.caption
        finished = case and case.done and case.objects == visitor.objects
        return gr.update(**object_choices(case)) if case and finished else gr.skip()

    def offer_choices(self, visitor: Visitor) -> tuple[Any, Any]:
        return self.offer_objects(visitor), gr.update(**stage_range(visitor))

    def mark(self, visitor: Visitor, objects: Any) -> Changes:
        visitor.objects = ticked_objects(objects)
        if visitor.caption:
            keep(visitor, visitor.caption)
        return self.live.redraw(visitor)

    def receive(self, upload: Any) -> Changes:
        forgotten = {self.objects: gr.update(choices=[], value=[])}
        try:
            preview = {self.picture: inputs.preview(upload, inputs.read_picture(upload))}
        except VlmcdError as error:
            return forgotten | self.live.status(str(error), "error")
        return forgotten | preview | self.live.status("New picture: press Caption.", "waiting")

    def choose_example(self, event: gr.EventData) -> tuple[Any, Any]:
        example = inputs.clicked(caption_examples(), event)
        known = sorted(example.objects)
        return inputs.example_picture(example.picture), gr.update(choices=known, value=known)

    def use_preset(self, name: str) -> Changes:
        return self.form.fill(look_up("preset", name, CAPTION_PRESETS))

    def open(self, visitor: Visitor, case: CaptionCase) -> Changes:
        visitor.objects = case.objects
        shown = self.live.show(visitor, case)
        chosen = {self.picture: case.image, self.variants: list(case.captions), self.prompt: case.prompt}
        offered = {
            self.objects: gr.update(**object_choices(case)),
            self.stage: gr.update(**stage_range(visitor)),
        }
        chosen[self.preset] = next((name for name, s in CAPTION_PRESETS.items() if s == case.settings), None)
        return shown | chosen | offered | self.form.fill(case.settings)
