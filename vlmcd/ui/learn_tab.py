"""The Learn tab. Its controls call the server directly, so they never wait for a model or in a queue."""

from typing import Any

import gradio as gr

from vlmcd.cases.document import AnyCase
from vlmcd.errors import VlmcdError
from vlmcd.learn.lessons import lesson_case, read_knobs, render_course, render_lesson, render_stage
from vlmcd.render.html import macro
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import Page, fragment
from vlmcd.ui.theme import STATIC


def draw(request: Any) -> str:
    """A whole lesson if the request only names it, or else the part that follows its controls."""
    try:
        knobs = read_knobs(request)
    except VlmcdError as error:
        return macro("saved", "note", str(error), "bad")
    if request == {"lesson": knobs.lesson}:
        return render_lesson(knobs.lesson, picture_url)
    return render_stage(knobs, picture_url)


def shown_case(event: gr.EventData) -> AnyCase:
    return lesson_case(read_knobs(event._data))


def build(page: Page) -> None:
    course = fragment(
        render_course(picture_url),
        head=f"<style>{(STATIC / 'learn.css').read_text('utf-8')}</style>",
        js_on_load=(STATIC / "learn.js").read_text("utf-8"),
        server_functions=[draw],
    )
    page.opens_case(course.click, shown_case)
