"""The routes that we add to Gradio's: for the page's panels, its actions, its pictures and Plotly."""

import base64
import json
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from PIL import Image
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from vlmcd.errors import VlmcdError
from vlmcd.files import text_digest
from vlmcd.render import thumbnails
from vlmcd.render.html import PLOTLY
from vlmcd.serving.queue import UNEXPECTED, Client
from vlmcd.ui.gradio_internals import is_logged_in, set_current_request
from vlmcd.ui.guard import identify
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import Site

MAX_CALL_BYTES = 4 * 10**6

RouteHandler = Callable[[Request], Awaitable[Response]]


class Call(BaseModel):
    key: str = Field(min_length=32)  # a random secret that identifies the browser
    values: dict[str, Any] = {}
    data: dict[str, str] = {}
    drawn: dict[str, str] = {}  # the hash of each part that the browser has, so that it is not sent again


def picture_url(picture: Image.Image) -> str:
    """A URL that works while the picture is in memory, so that replies need not carry the picture.

    It ends in the picture's hash, which nobody can guess without having the picture.
    """
    return f"vlmcd/pictures/{thumbnails.thumbnail(picture).digest}"


def answer(site: Site, kind: str, name: str, call: Call, client: Client) -> dict[str, Any]:
    """Draws a panel, if `kind` is "draw", or else runs an action."""
    screen = Screen(site.fields, call.values, client._replace(visitor=text_digest(call.key)))
    try:
        if name not in (site.panels if kind == "draw" else site.actions):
            raise VlmcdError("This page is older than the server: reload it.")
        reply = site.panels[name].draw(screen) if kind == "draw" else site.actions[name](screen, call.data)
    except VlmcdError as error:
        reply = Reply(warnings=[str(error)])
    except Exception:
        logging.getLogger("vlmcd").exception("%s failed", name)
        reply = Reply(warnings=[UNEXPECTED])
    hashes = {part: text_digest(html) for part, html in reply.parts.items()}
    return vars(reply) | {
        "parts": {part: html for part, html in reply.parts.items() if call.drawn.get(part) != hashes[part]},
        "hashes": hashes,
        "read": sorted(screen.read),
        "download": reply.download and (reply.download[0], base64.b64encode(reply.download[1]).decode()),
    }


def _behind_login(endpoint: RouteHandler) -> RouteHandler:
    async def checked(request: Request) -> Response:
        return await endpoint(request) if await is_logged_in(request) else Response(None, 401)

    return checked


def routes(site: Site) -> list[Route]:
    async def call(request: Request) -> Response:
        if request.headers.get("content-type") != "application/json":  # so another site's form cannot post
            return Response(None, 415)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_CALL_BYTES:
                return Response(None, 413)
        try:
            sent = Call.model_validate_json(body)
        except ValueError:
            return Response(None, 400)
        set_current_request(request)
        kind, name = request.path_params["kind"], request.path_params["name"]
        reply = await run_in_threadpool(answer, site, kind, name, sent, identify(request, site.config))
        return Response(json.dumps(reply), media_type="application/json")

    def jpeg(name: str) -> bytes:
        return (thumbnails.by_digest.get(name) or thumbnails.thumbnail(site.recent.picture(name))).jpeg

    async def picture(request: Request) -> Response:
        try:
            data = await run_in_threadpool(jpeg, request.path_params["name"])
        except VlmcdError:
            return Response(None, 404)
        return Response(data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    async def plotly(request: Request) -> Response:
        return FileResponse(PLOTLY, media_type="text/javascript", headers={"Cache-Control": "max-age=86400"})

    return [
        Route("/vlmcd/pictures/{name}", _behind_login(picture)),
        Route("/vlmcd/plotly.js", plotly),
        Route("/vlmcd/{kind}/{name}", _behind_login(call), methods=["POST"]),
    ]
