"""Tells the server's owner from visitors, and limits everybody to the files that they uploaded.

Without these checks, Gradio fetches any web address that it is sent, and accepts any number of uploads.
"""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
from cachetools import TTLCache
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vlmcd.errors import VlmcdError
from vlmcd.serving.config import ServerConfig, is_loopback
from vlmcd.serving.queue import Client
from vlmcd.ui.gradio_internals import CheckedBlocks, upload_folder

ONLY_UPLOADS = "Upload the file itself: this server does not read paths or fetch web addresses."
UPLOAD_SECONDS = 7200  # how long an upload is kept
UPLOAD_BYTES = 10**9  # how much the visitors at one address may upload in that time
TOO_MANY_UPLOADS = "Your address has reached this server's upload limit for two hours: try again later."
# Forwarded, X-Forwarded-For, Via, X-Real-IP and the like, and the headers of well-known tunnels and proxies.
PROXY_HEADER = re.compile(r"forwarded|^via$|-ip$|^(cf|cdn|ngrok|tailscale|x-envoy|x-original)-")


def identify(request: Request, config: ServerConfig, visitor: str = "") -> Client:
    """Says who sent a request. This is the only place that grants the owner's rights."""
    return Client(address_of(request), visitor, not config.shared and _is_direct_and_local(request))


def _is_direct_and_local(request: Request) -> bool:
    """Whether a request came from this machine, with no sign of a proxy, a tunnel or another site's page."""
    host = request.headers.get("host", "")
    pages = [request.headers[name] for name in ("origin", "referer") if name in request.headers]
    try:
        return (
            request.client is not None
            and is_loopback(request.client.host)
            and is_loopback(urlsplit(f"//{host}").hostname or "")
            and all(urlsplit(page).netloc == host for page in pages)
            and not any(PROXY_HEADER.search(name) for name in request.headers)
            # A bare `proxy_pass` in nginx adds no header and rewrites Host, but it speaks HTTP/1.0.
            and request.scope["http_version"] != "1.0"
        )
    except ValueError:  # one of the headers is not a valid address
        return False


def address_of(request: Request) -> str:
    """The last public IP address that a request passed through, or else its sender's.

    A host's own proxies have private addresses. A client can forge the addresses before its own.
    """
    sender = request.client.host if request.client else ""
    for hop in (sender, *reversed(request.headers.get("x-forwarded-for", "").split(","))):
        with suppress(ValueError):
            if ipaddress.ip_address(hop.strip()).is_global:
                return hop.strip()
    return sender


def uploaded_path(path: Any) -> Path:
    """Checks that a path from a browser names an uploaded file."""
    if not _is_upload(path):
        raise VlmcdError(ONLY_UPLOADS)
    if not Path(path).is_file():
        raise VlmcdError("That upload has expired: upload it again.")
    return Path(path)


def _is_upload(path: Any) -> bool:
    if not isinstance(path, str) or "\0" in path or not Path(path).is_absolute():
        return False
    return Path(path).resolve().is_relative_to(upload_folder())


class GuardedBlocks(CheckedBlocks):
    """Refuses a call to any Gradio endpoint whose inputs, at any depth, name a file that is not an upload."""

    def check_inputs(self, inputs: Any) -> None:
        if isinstance(inputs, dict):
            if inputs.get("path") is not None and not _is_upload(inputs["path"]):
                raise gr.Error(ONLY_UPLOADS, print_exception=False)
            inputs = list(inputs.values())
        if isinstance(inputs, list):
            for value in inputs:
                self.check_inputs(value)


class Guard:
    """Middleware that limits how much visitors upload, and refuses two of Gradio's routes.

    /gradio_api/file=https://... leads to another site, and /gradio_api/process_recording stores a video
    outside the upload folder.
    """

    def __init__(self, app: ASGIApp, config: ServerConfig) -> None:
        self.app = app
        self.config = config
        # Bytes by address. Each count is a list that is changed in place, as assigning would renew its time.
        self.uploaded: TTLCache[str, list[int]] = TTLCache(10_000, UPLOAD_SECONDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/") if scope["type"] == "http" else ""
        if "://" in path or path.endswith("/process_recording"):
            await PlainTextResponse(ONLY_UPLOADS, 403)(scope, receive, send)
        elif path.endswith("/upload") and not (client := identify(Request(scope), self.config)).is_owner:
            await self._limited_upload(client, scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _limited_upload(self, client: Client, scope: Scope, receive: Receive, send: Send) -> None:
        total = self.uploaded.setdefault(client.address, [0])

        async def counted() -> Message:
            message = await receive()
            total[0] += len(message.get("body", b""))
            return message if total[0] <= UPLOAD_BYTES else {"type": "http.disconnect"}

        if total[0] + int(Request(scope).headers.get("content-length", 0)) > UPLOAD_BYTES:
            await PlainTextResponse(TOO_MANY_UPLOADS, 429)(scope, receive, send)
        else:
            await self.app(scope, counted, send)
