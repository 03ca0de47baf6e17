"""What the page loads beside Gradio's own files: Plotly, and the cards' pictures."""

from PIL import Image
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from vlmcd.render import thumbnails
from vlmcd.render.html import PLOTLY


def picture_url(picture: Image.Image) -> str:
    """An address that works while the picture is in memory, so that no update has to carry it again.

    It is the hash of the contents, which nobody can name without having the picture.
    """
    return f"vlmcd/pictures/{thumbnails.thumbnail(picture).digest}"


async def _picture(request: Request) -> Response:
    if found := thumbnails.by_digest.get(request.path_params["digest"]):
        return Response(
            found.jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"}
        )
    return Response(status_code=404)


async def _plotly(request: Request) -> Response:
    return FileResponse(PLOTLY, media_type="text/javascript", headers={"Cache-Control": "max-age=86400"})


ROUTES = [Route("/vlmcd/pictures/{digest}", _picture), Route("/vlmcd/plotly.js", _plotly)]
