"""The Learn tab. Its controls call the server directly, so they never wait for a model or in a queue."""

from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.learn.lessons import (
    Knobs,
    lesson_case,
    lesson_changes,
    read_knobs,
    render_course,
    render_lesson,
    render_stage,
)
from vlmcd.render.html import macro
from vlmcd.ui.routes import picture_url
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import Site, place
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


def build(site: Site) -> None:
    def open_lesson(screen: Screen, data: dict[str, str]) -> Reply:
        """Opens the stored run. If the lesson's controls have moved, it is then asked again as they stand."""
        knobs = {name: value for name, value in data.items() if name in Knobs.model_fields}
        case = lesson_case(read_knobs(knobs))
        reply = site.open(screen, case)
        if changes := lesson_changes(knobs):
            reply.fields |= {f"{case.kind}.{name}": value for name, value in changes.items()}
            reply.run = case.kind
        return reply

    site.actions["learn.open"] = open_lesson
    place(
        render_course(picture_url),
        script=(STATIC / "learn.js").read_text("utf-8"),
        head=f"<style>{(STATIC / 'learn.css').read_text('utf-8')}</style>",
        server_functions=[draw],
    )
