"""The named endpoints, /ask and /caption. They wait in the same queue as the page."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import gradio as gr

from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import VARIANTS
from vlmcd.serving import jobs
from vlmcd.settings import ASK_PRESETS, CAPTION_PRESETS, Settings, checked_text, look_up, with_style
from vlmcd.ui import inputs
from vlmcd.ui.live import Request
from vlmcd.ui.shared import Page, Visitor


def _settings(presets: Mapping[str, Settings], preset: Any, changes: Any) -> Settings:
    if not isinstance(changes, dict | None):
        raise VlmcdError('The settings are an object, such as {"alpha": 0.5}.')
    return Settings.checked(**dict(look_up("preset", preset, presets)) | (changes or {}))


def build(page: Page) -> None:
    def respond(model: Any, request: Callable[[], Request]) -> Iterator[dict[str, Any]]:
        try:
            visitor = Visitor(model=page.config.check_model(model))
            with closing(page.run(visitor, "api", *request())) as updates:
                for update in updates:
                    yield update.result.summary() if update.done else {"status": update.status or "Running."}
        except VlmcdError as error:
            raise gr.Error(str(error), print_exception=False) from None

    def ask(
        image: gr.FileData,
        question: str,
        method: str = "vscode",
        style: str = "free",
        preset: str = "default",
        settings: dict | None = None,
        model: str = "",
    ) -> Iterator[dict]:
        """Ask about a picture. The last output is the object that `vlmcd ask --json` prints."""

        def request() -> Request:
            look_up("method", method, METHODS)
            with_style(text := checked_text(question), style)
            chosen = _settings(ASK_PRESETS, preset, settings)
            return jobs.ask, inputs.read_picture(image), text, style or None, method, chosen

        yield from respond(model, request)

    def caption(
        image: gr.FileData,
        variants: list[str] | None = None,
        prompt: str = "",
        preset: str = "default",
        settings: dict | None = None,
        model: str = "",
    ) -> Iterator[dict]:
        """Caption a picture. The last output is the object that `vlmcd caption --json` prints."""

        def request() -> Request:
            names = None if variants is None else inputs.ticked(variants, VARIANTS, "caption variant")
            text = checked_text(prompt, "prompt") if prompt else None
            chosen = _settings(CAPTION_PRESETS, preset, settings)
            return jobs.caption, inputs.read_picture(image), names, None, text, chosen

        yield from respond(model, request)

    for endpoint in (ask, caption):
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=None)
