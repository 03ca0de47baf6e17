"""The Models tab: each visitor picks their own model, and sees the server's memory."""

import hashlib
from collections.abc import Generator, Iterator
from typing import Any

import gradio as gr

from vlmcd.errors import VlmcdError
from vlmcd.models.memory import PRECISIONS, gigabytes
from vlmcd.render.html import macro
from vlmcd.serving import overview
from vlmcd.settings import look_up
from vlmcd.ui.shared import Page, Visitor, fragment

SECONDS_BETWEEN_READINGS = 2
STOPPED = "Stopped. You keep the model that you had."
ON_BUTTONS = """element.addEventListener("click", (event) => {
    const button = event.target.closest("button[data-action]");
    if (button) trigger("click", {...button.dataset});
});"""


def key(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


def build(page: Page) -> None:
    config, manager = page.config, page.manager
    memory = fragment(macro("models", "progress", "Looking at this machine's memory", None))
    with gr.Row(visible=not config.shared):
        precision = gr.Radio(
            list(PRECISIONS),
            value=config.precision,
            label="Precision",
            info="auto picks the best that fits. It applies to the next model that you load or use.",
            min_width=300,
        )
        other = gr.Textbox(
            label="Another model",
            info="A Hub id or a folder, of one of the families below. Enter loads it.",
            placeholder="OWNER/NAME",
            max_lines=1,
            min_width=300,
        )
    progress = fragment(elem_id="model-progress", js_on_load=ON_BUTTONS)
    catalogue = fragment(js_on_load=ON_BUTTONS)
    timer = gr.Timer(SECONDS_BETWEEN_READINGS, active=False)

    def rows(visitor: Visitor, wanted: str) -> list[overview.Row]:
        checked = look_up("precision", config.check_precision(wanted), PRECISIONS)
        return overview.rows(config, manager.status(), config.check_model(visitor.model), checked)

    def show(visitor: Visitor, wanted: str) -> dict[Any, Any]:
        chosen = config.check_model(visitor.model)
        listed, differs = rows(visitor, wanted), wanted != config.check_precision(visitor.precision)
        return {
            memory: macro("models", "memory", manager.status(), gigabytes),
            catalogue: macro("models", "catalogue", listed, chosen, differs, key, not config.shared),
        }

    def use(visitor: Visitor, wanted: str, name: str) -> Iterator[dict[Any, Any]]:
        """The choice changes only once the model has loaded, so a failure leaves the visitor with theirs."""
        name = config.check_model(name)

        def load() -> Generator[Any, None, None]:
            yield manager.get(name, wanted).info

        page.begin(visitor, "models")
        visitor.tickets["models"] = ticket = page.queue.submit(load, public=True)
        try:
            for update in page.queue.follow(ticket):
                if update.done:
                    visitor.model, visitor.precision = name, wanted
                    message = f"Your model is now {update.result.id} ({update.result.arithmetic})."
                    yield {progress: macro("models", "progress", message, None), **show(visitor, wanted)}
                else:
                    status = update.status or "Loading"
                    yield {progress: macro("models", "progress", status, update.share, stoppable=True)}
        except VlmcdError as error:
            yield {progress: macro("models", "fault", str(error)), **show(visitor, wanted)}

    def act(visitor: Visitor, wanted: str, event: gr.EventData) -> Iterator[dict[Any, Any]]:
        names = [row.name for row in rows(visitor, wanted) if key(row.name) == getattr(event, "key", None)]
        if not names:
            raise VlmcdError("That model is no longer in the list.")
        if getattr(event, "action", None) == "use":
            yield from use(visitor, wanted, names[0])
            return
        if config.shared:
            raise VlmcdError("Only the host can unload a model on this server.")

        def unload() -> Generator[None, None, None]:
            manager.unload(names[0])
            yield

        list(page.queue.follow(page.queue.submit(unload)))
        yield {progress: "", **show(visitor, wanted)}

    def stop(visitor: Visitor) -> str:
        page.begin(visitor, "models")
        return macro("models", "progress", STOPPED, None)

    def watch(visitor: Visitor, wanted: str, event: gr.SelectData) -> dict[Any, Any]:
        """Memory is read only while this tab is open."""
        is_open = event.value == "Models"
        return {timer: gr.Timer(active=is_open), **(show(visitor, wanted) if is_open else {})}

    inputs, outputs = [page.visitor, precision], [memory, catalogue, progress]
    page.on(page.tabs.select, watch, inputs, [timer, *outputs], trigger_mode="always_last")
    page.on([timer.tick, precision.input], show, inputs, [memory, catalogue], trigger_mode="always_last")
    page.on(progress.click, stop, [page.visitor], [progress])
    page.on(other.submit, use, [*inputs, other], outputs)
    page.on(catalogue.click, act, inputs, outputs, trigger_mode="multiple")
