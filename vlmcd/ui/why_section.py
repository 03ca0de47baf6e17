"""The closed Why? section under an answer or a caption: maps, word probabilities, and a text of one's own."""

import json
from dataclasses import replace

import gradio as gr

from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.cases.explained import with_maps_of
from vlmcd.errors import VlmcdError
from vlmcd.serving import why_jobs
from vlmcd.serving.queue import WAITING_POLL_SECONDS
from vlmcd.serving.recent import JobResult
from vlmcd.settings import checked_text
from vlmcd.text.words import word_spans
from vlmcd.ui import adapters
from vlmcd.ui.macros import why_map, why_own_text, why_scores, why_words
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import Job, Site, place
from vlmcd.ui.theme import STATIC

TITLE = "Why? Where it looked, and what it says without the picture"


class WhySection:
    """Its maps are added to the result that `runs` shows, so that they are saved and exported with it."""

    def __init__(self, site: Site, runs: RunPanel) -> None:
        self.site, self.runs, self.name = site, runs, f"{runs.name}-why"
        site.field(f"{self.name}.text", 0)  # the pressed word: its text's place among the case's,
        site.field(f"{self.name}.offset", 0)  # and that of one of its letters
        site.field(f"{self.name}.hide", False)
        site.field(f"{self.name}.opening", label="text")
        site.fields[f"{runs.name}.result"] = replace(site.fields[f"{runs.name}.result"], label="result above")
        self.panel = site.panel(self.name, self.draw)
        self.mapping = RunPanel(site, f"{self.name}-map", "a word", self.map_job, lambda *_: Reply())
        self.own = RunPanel(site, f"{self.name}-own", "Score and go on", self.own_job, self.draw_own)
        runs.annotators.append(self.explained)

    def place(self) -> None:
        script = f"const name = {json.dumps(self.name)};\n{(STATIC / 'why.js').read_text('utf-8')}"
        place(script=script, elem_classes="vl-no-room")
        with gr.Accordion(TITLE, open=False, elem_id=self.name):
            self.mapping.place_status()
            self.panel.place("map")
            self.panel.place("words")
            place(why_own_text(self.name))
            self.own.place("scores")
            self.own.place_status()

    def explained(self, screen: Screen, result: JobResult, case: AnyCase) -> AnyCase:
        mapped = self.mapping.find(screen, screen[f"{self.mapping.name}.result"])
        return with_maps_of(case, mapped.value) if mapped and mapped.value else case

    def draw(self, screen: Screen) -> Reply:
        """From the result that is drawn above, and again until that is finished."""
        result = self.runs.find(screen, screen[f"{self.runs.name}.result"])
        case = result.value if result and result.value and result.value.done else None
        chosen = screen[f"{self.name}.text"]
        parts = {"words": why_words(self.name, case, chosen), "map": why_map(self.name, case, chosen)}
        return Reply(parts, again=WAITING_POLL_SECONDS if result and result.busy and not case else None)

    def _subject(self, screen: Screen) -> tuple[AnyCase, Adapter | None]:
        """What was said of the result, its maps included, is no input of these jobs."""
        result = self.runs.shown(screen.changed({}))
        check_finished(result.value)
        uploads, folder = (result.inputs.get(f"{self.runs.name}.{name}") for name in ("files", "folder"))
        own = adapters.own_stages(screen.client, uploads, folder)
        return result.value, own[-1] if own else None

    def map_job(self, screen: Screen) -> Job:
        (case, adapter), pressed = self._subject(screen), screen.changed({})
        for number, (name, text) in enumerate(case.texts.items()):
            for word in word_spans(text.text) if number == pressed[f"{self.name}.text"] else []:
                if pressed[f"{self.name}.offset"] in range(*word):
                    return why_jobs.explain, case, name, word, pressed[f"{self.name}.hide"], adapter
        raise VlmcdError("Press a word first.")

    def own_job(self, screen: Screen) -> Job:
        screen.read.add(f"{self.runs.name}.result")
        case, adapter = self._subject(screen)
        return why_jobs.go_on, case, checked_text(screen[f"{self.name}.opening"], "text"), adapter

    def draw_own(self, screen: Screen, result: JobResult) -> Reply:
        return Reply({"scores": why_scores(result.value)})
