"""The API's two endpoints, /ask and /caption. They wait in the same queue as the page."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any

import gradio as gr
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import find_variant
from vlmcd.serving import jobs
from vlmcd.serving.jobs import Job
from vlmcd.serving.rights import Rights
from vlmcd.settings import (
    ASK_PRESETS,
    CAPTION_PRESETS,
    Settings,
    checked_history,
    checked_text,
    look_up,
    with_style,
)
from vlmcd.ui.gradio_internals import current_request
from vlmcd.ui.guard import identify, uploaded_path
from vlmcd.ui.site import Site


def _settings(presets: Mapping[str, Settings], preset: Any, changes: Any) -> Settings:
    if not isinstance(changes, dict | None):
        raise VlmcdError('The settings are an object, such as {"alpha": 0.5}.')
    return Settings.checked(**dict(look_up("preset", preset, presets)) | (changes or {}))


def _picture(image: Any) -> Image.Image:
    if not isinstance(image, dict) or "path" not in image:
        raise VlmcdError("There is no picture: upload one with handle_file.")
    return load_image(uploaded_path(image["path"]))


def build(site: Site) -> None:
    def respond(model: Any, make_job: Callable[[], Job]) -> Iterator[dict[str, Any]]:
        """Yields the job's status until it is done, and then its result. `make_job` checks the inputs."""
        request = current_request()
        try:
            client = identify(request.request, site.config, request.session_hash or "")
            name = Rights(site.config, client.is_owner).check_model(model)
            job = make_job()
            ticket = site.queue.submit(lambda: site.manager.run(name, None, job.function, *job.args), client)
            with closing(site.queue.follow(ticket)) as updates:
                for now in updates:
                    yield now.value.summary() if now.over else {"status": now.status or "Running."}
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
        history: list[list[str]] | None = None,
    ) -> Iterator[dict]:
        """Ask about a picture. The last output is the object that `vlmcd ask --json` prints."""

        def make_job() -> Job:
            look_up("method", method, METHODS)
            text = checked_text(question)
            with_style(text, style)  # refuses an unknown style
            chosen = _settings(ASK_PRESETS, preset, settings)
            inputs = jobs.AskInputs(
                _picture(image), text, style or None, chosen, None, checked_history(history)
            )
            return Job(jobs.ask, inputs, method, ())

        yield from respond(model, make_job)

    def caption(
        image: gr.FileData,
        variants: list[str] | None = None,
        prompt: str = "",
        preset: str = "default",
        settings: dict | None = None,
        model: str = "",
    ) -> Iterator[dict]:
        """Caption a picture. The last output is the object that `vlmcd caption --json` prints."""

        def make_job() -> Job:
            if not isinstance(variants, list | None) or len(variants or ()) > jobs.MOST_CAPTIONS:
                raise VlmcdError(f"The variants are a list of up to {jobs.MOST_CAPTIONS} names.")
            for name in variants or ():
                find_variant(name)
            text = checked_text(prompt, "prompt") if prompt else None
            chosen = _settings(CAPTION_PRESETS, preset, settings)
            return Job(jobs.caption, _picture(image), variants, None, text, chosen)

        yield from respond(model, make_job)

    for endpoint in (ask, caption):
        gr.api(endpoint, api_name=endpoint.__name__, concurrency_limit=None)
