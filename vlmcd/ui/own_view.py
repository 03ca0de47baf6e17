"""Your own view: the picture with a part painted over, or a second picture."""

import gradio as gr
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, ValidationError

from vlmcd.errors import VlmcdError
from vlmcd.settings import OWN_VIEW, Fraction
from vlmcd.ui import macros
from vlmcd.ui.fields import SECOND_PICTURE, STROKES
from vlmcd.ui.screen import Screen
from vlmcd.ui.site import Site, place, static_text
from vlmcd.ui.uploads import place_picture


class Stroke(BaseModel):
    """A stroke from static/paint.js. Its width is a share of the picture's longer side."""

    width: float = Field(gt=0, le=1)
    points: list[tuple[Fraction, Fraction]] = Field(min_length=1, max_length=500)


class Painting(BaseModel):
    strokes: list[Stroke] = Field(max_length=100)


def painted(picture: Image.Image, strokes: list[Stroke]) -> Image.Image:
    picture = picture.copy()
    canvas = ImageDraw.Draw(picture)
    for stroke in strokes:
        radius = stroke.width * max(picture.size) / 2
        points = [(x * picture.width, y * picture.height) for x, y in stroke.points]
        canvas.line(points, "black", round(2 * radius))
        for point in points:
            canvas.circle(point, radius, "black")
    return picture


def lay_out(site: Site) -> None:
    with gr.Accordion("Your own view", open=False, elem_id="own-view"), gr.Row():
        with gr.Column(scale=3, min_width=280):
            place(macros.ask_painter(OWN_VIEW), script=static_text("paint.js"))
        with gr.Column(scale=2, min_width=240):
            place(macros.ask_second_picture())
            place_picture(site, SECOND_PICTURE, height=200)


def read(site: Site, screen: Screen, picture: Image.Image) -> Image.Image | None:
    """The visitor's own view of this picture, if they have made one."""
    second = site.picture(screen, SECOND_PICTURE) if screen[SECOND_PICTURE] else None
    try:
        strokes = Painting(strokes=screen[STROKES]).strokes
    except ValidationError:
        raise VlmcdError("The painting has too many strokes: clear it, and use a wider brush.") from None
    return painted(second or picture, strokes) if strokes else second
