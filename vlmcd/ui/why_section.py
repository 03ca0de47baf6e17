"""The folded Why? section under an answer or a caption: maps, word probabilities, and a text of one's own."""

import json

import gradio as gr

from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.errors import VlmcdError
from vlmcd.serving import jobs
from vlmcd.serving.jobs import Job
from vlmcd.serving.recent import JobResult
from vlmcd.settings import checked_text
from vlmcd.text.words import word_spans
from vlmcd.ui import adapters, macros
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import Site, place, static_text

TITLE = "Why? Where it looked, and what it says without the picture"


class WhySection:
    """Its maps are added to the result that `runs` shows, so that they are saved and exported with it."""

    def __init__(self, site: Site, runs: RunPanel) -> None:
        self.site = site
        self.runs = runs
        self.name = f"{runs.name}-why"
        self.text_index = site.field(f"{self.name}.text", 0)  # which text holds the pressed word
        self.offset = site.field(f"{self.name}.offset", 0)  # the position of one of the word's letters
        self.extra = site.field(f"{self.name}.extra", "")  # "hide" or "layers", to add to the word's map
        self.opening = site.field(f"{self.name}.opening", "", "text")
        self.panel = site.panel(self.name, self.draw)
        about = (runs.result_id,)
        self.mapping = RunPanel(
            site, f"{self.name}-map", "a word", self.map_job, lambda *_: Reply(), about=about
        )
        self.own = RunPanel(
            site, f"{self.name}-own", "Score and go on", self.own_job, self.draw_own, about=about
        )
        runs.add_dependents(self.panel, self.mapping.panel, self.own.panel)
        runs.annotators.append(self.explained)

    def place(self) -> None:
        script = f"const name = {json.dumps(self.name)};\n{static_text('why.js')}"
        place(script=script, elem_classes="vl-no-room")
        with gr.Accordion(TITLE, open=False, elem_id=self.name):
            self.mapping.place_status()
            self.panel.place("map")
            self.panel.place("words")
            place(macros.why_own_text(self))
            self.own.place("scores")
            self.own.place_status()

    def explained(self, screen: Screen, result: JobResult, case: AnyCase) -> AnyCase:
        mapped = self.mapping.find(screen, screen.of(self.mapping.result_id, result.id))
        return case.with_maps_of(mapped.value) if mapped and mapped.value else case

    def draw(self, screen: Screen) -> Reply:
        result = self.runs.find(screen, screen[self.runs.result_id])
        case = result.value if result and result.value and result.value.done else None
        chosen = screen[self.text_index]
        parts = {"words": macros.why_words(self, case, chosen), "map": macros.why_map(self, case, chosen)}
        return Reply(parts)

    def case_and_adapter(self, screen: Screen) -> tuple[AnyCase, Adapter | None]:
        """The case above, which must be finished and made from the inputs on screen."""
        result = self.runs.current(screen)
        case = check_finished(result.value)
        own = adapters.stages_used(screen.client, result)
        return case, own[-1] if own else None

    def map_job(self, screen: Screen) -> Job:
        case, adapter = self.case_and_adapter(screen)
        pressed = screen.unrecorded()  # a map stays valid when another word is pressed
        for index, (name, text) in enumerate(case.texts.items()):
            for word in word_spans(text.text):
                if index == pressed[self.text_index] and pressed[self.offset] in range(*word):
                    return Job(jobs.explain, case, name, word, pressed[self.extra], adapter)
        raise VlmcdError("Press a word first.")

    def own_job(self, screen: Screen) -> Job:
        case, adapter = self.case_and_adapter(screen)
        return Job(jobs.continue_text, case, checked_text(screen[self.opening], "text"), adapter)

    def draw_own(self, screen: Screen, result: JobResult) -> Reply:
        return Reply({"scores": macros.why_scores(result.value)})
