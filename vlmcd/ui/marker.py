"""Marking any words of an answer or a caption true or false, under a result and in the Cases tab."""

import re
from collections.abc import Callable

import gradio as gr

from vlmcd.cases.annotate import mark
from vlmcd.cases.document import AnyCase
from vlmcd.errors import VlmcdError
from vlmcd.render.macros import saved_note
from vlmcd.ui import macros
from vlmcd.ui.marks import spans_of
from vlmcd.ui.screen import BySubject, Reply, Screen
from vlmcd.ui.site import ElementData, Site, place, static_text

SAID = {"true": True, "false": False}


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """A mouse seldom stops at a word's edge. Scripts without spaces are left as selected."""
    for word in re.finditer(r"[A-Za-zÀ-ɏ\d]+", text):
        start = word.start() if word.start() < start < word.end() else start
        end = word.end() if word.start() < end < word.end() else end
    return start, end


class Marker:
    """`find` gives the case on screen. `keep` stores its marked copy, and returns the fields to change."""

    def __init__(
        self,
        site: Site,
        name: str,
        find: Callable[[Screen], AnyCase],
        keep: Callable[[Screen, AnyCase], BySubject] = lambda screen, case: spans_of(case),
    ) -> None:
        self.name = f"{name}-marker"
        self.find = find
        self.keep = keep
        self.words = site.field(f"{self.name}.words", "")
        self.panel = site.panel(self.name, self.draw)
        site.add_actions(self.name, self.mark)

    def place(self) -> None:
        with gr.Accordion("Mark words true or false", open=False, elem_id=self.name):
            self.panel.place("texts")
            place(macros.cases_marking(self.name), script=static_text("marker.js"))

    def draw(self, screen: Screen) -> Reply:
        try:
            return Reply({"texts": macros.cases_markable_texts(self.find(screen))})
        except VlmcdError as error:
            return Reply({"texts": saved_note(str(error), "quiet")})

    def mark(self, screen: Screen, data: ElementData) -> Reply:
        """Marks the selected words, or else the typed ones wherever they stand."""
        case = self.find(screen)
        true = SAID.get(data.get("said", ""))
        if words := data.get("words"):
            name = data.get("text", "")
            start = len(data.get("before", ""))
            if name not in case.texts or not case.texts[name].text.startswith(data.get("before", "") + words):
                raise VlmcdError("That text has changed: select the words again.")
            start += len(words) - len(words.lstrip())
            span = whole_words(case.texts[name].text, start, start + len(words.strip()))
            case = mark(case, span, true, name)
        elif typed := screen[self.words].strip():
            case = mark(case, typed, true)
        else:
            raise VlmcdError("Select some words in one text first, or type them.")
        return Reply(fields=self.words.to(""), by_subject=self.keep(screen, case))
