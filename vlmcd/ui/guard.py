"""Keeps visitors to files that they uploaded. Left alone, Gradio fetches any web address that it is sent."""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.utils import get_upload_folder
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

ONLY_UPLOADS = "Upload the file itself: this server reads no paths and fetches no addresses."


def names_only_uploads(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(names_only_uploads, value))
    if not isinstance(value, dict):
        return True
    if (path := value.get("path")) is not None:
        if not isinstance(path, str) or "\0" in path or not Path(path).is_absolute():
            return False
        if not Path(path).resolve().is_relative_to(Path(get_upload_folder()).resolve()):
            return False
    return all(map(names_only_uploads, value.values()))


class GuardedBlocks(gr.Blocks):
    """Checks the inputs of every endpoint, hidden or not, before Gradio touches a file that they name."""

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **options: Any) -> Any:
        if not names_only_uploads(inputs):
            raise gr.Error(ONLY_UPLOADS, print_exception=False)
        return await super().preprocess_data(block_fn, inputs, *args, **options)


class NoProxy:
    """Middleware that refuses /gradio_api/file=https://... and its like."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = scope["type"] == "http" and "://" in scope["path"]
        await (PlainTextResponse(ONLY_UPLOADS, 403) if refused else self.app)(scope, receive, send)
