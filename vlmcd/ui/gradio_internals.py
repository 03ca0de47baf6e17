"""Every use in Python of a name that Gradio does not document.

static/gradio.js and static/gradio.css do the same for Gradio's HTML. After an upgrade of Gradio, run
tests/browser/test_gradio_internals.py, which checks all three files.
"""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from gradio.utils import get_upload_folder
from starlette.requests import Request


def upload_folder() -> Path:
    return Path(get_upload_folder()).resolve()


def current_request() -> gr.Request:
    return LocalContext.request.get()


def set_current_request(request: Request) -> None:
    """Gradio does this for its own routes only. ZeroGPU reads the visitor's quota from that request."""
    LocalContext.request.set(gr.Request(request))


async def is_logged_in(request: Request) -> bool:
    """Also true when the server has no login."""
    return await request.app.is_authenticated(request)


class CheckedBlocks(gr.Blocks):
    """Blocks that call `check_inputs` for every endpoint, before Gradio opens a file that an input names."""

    def check_inputs(self, inputs: list[Any]) -> None:
        """Override it, and raise `gr.Error` to refuse the call."""

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **options: Any) -> Any:
        self.check_inputs(inputs)
        return await super().preprocess_data(block_fn, inputs, *args, **options)
