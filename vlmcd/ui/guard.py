"""Keeps visitors to files that they uploaded, and to their share of the disk.

Left alone, Gradio fetches any web address that it is sent, and takes any number of uploads.
"""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
from cachetools import TTLCache
from gradio.utils import get_upload_folder
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vlmcd.errors import VlmcdError
from vlmcd.serving.config import ServerConfig, is_loopback
from vlmcd.serving.queue import Client

ONLY_UPLOADS = "Upload the file itself: this server reads no paths and fetches no addresses."
UPLOAD_SECONDS = 7200  # how long an upload is kept
UPLOAD_BYTES = 10**9  # from one address in that time, on a shared server
TOO_MANY_UPLOADS = "Your address has uploaded as much as this server takes in two hours: try again later."
# Forwarded, X-Forwarded-For, Via, X-Real-IP, True-Client-IP and the headers of well-known tunnels and proxies.
PROXY_HEADER = re.compile(r"forwarded|^via$|-ip$|^(cf|cdn|ngrok|tailscale|x-envoy|x-original)-")


def _is_upload(path: Any) -> bool:
    if not isinstance(path, str) or "\0" in path or not Path(path).is_absolute():
        return False
    return Path(path).resolve().is_relative_to(Path(get_upload_folder()).resolve())


def uploaded_path(path: Any) -> Path:
    if not _is_upload(path):
        raise VlmcdError(ONLY_UPLOADS)
    if not Path(path).is_file():
        raise VlmcdError("That upload has expired: upload it again.")
    return Path(path)


def names_only_uploads(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(names_only_uploads, value))
    if not isinstance(value, dict):
        return True
    if value.get("path") is not None and not _is_upload(value["path"]):
        return False
    return all(map(names_only_uploads, value.values()))


class GuardedBlocks(gr.Blocks):
    """Checks the inputs of every endpoint, hidden or not, before Gradio touches a file that they name."""

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **options: Any) -> Any:
        if not names_only_uploads(inputs):
            raise gr.Error(ONLY_UPLOADS, print_exception=False)
        return await super().preprocess_data(block_fn, inputs, *args, **options)


def address_of(request: Request) -> str:
    """The nearest public address on the request's way, as proxies have private ones. Or else the sender's."""
    sender = request.client.host if request.client else ""
    for hop in (sender, *reversed(request.headers.get("x-forwarded-for", "").split(","))):
        with suppress(ValueError):
            if ipaddress.ip_address(hop.strip()).is_global:
                return hop.strip()
    return sender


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
    except ValueError:  # a header that is not a valid address
        return False


def identify(request: Request, config: ServerConfig, visitor: str = "") -> Client:
    """The one place that decides whether a request comes from the server's owner."""
    return Client(address_of(request), visitor, not config.shared and _is_direct_and_local(request))


class Guard:
    """Middleware that refuses /gradio_api/file=https://... and its like, and uploads past the cap."""

    def __init__(self, app: ASGIApp, upload_bytes: float) -> None:
        self.app, self.upload_bytes = app, upload_bytes
        self.uploaded: TTLCache[str, list[int]] = TTLCache(
            10_000, UPLOAD_SECONDS
        )  # changed in place, to expire

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and "://" in scope["path"]:
            await PlainTextResponse(ONLY_UPLOADS, 403)(scope, receive, send)
        elif scope["type"] == "http" and scope["path"].rstrip("/").endswith("/upload"):
            await self._upload(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    async def _upload(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        total = self.uploaded.setdefault(address_of(request), [0])

        async def counted() -> Message:
            message = await receive()
            total[0] += len(message.get("body", b""))
            return message if total[0] <= self.upload_bytes else {"type": "http.disconnect"}

        if total[0] + int(request.headers.get("content-length", 0)) > self.upload_bytes:
            await PlainTextResponse(TOO_MANY_UPLOADS, 429)(scope, receive, send)
        else:
            await self.app(scope, counted, send)
