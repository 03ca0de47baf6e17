"""Your own view: the picture with a part painted over, or a second picture."""

import gradio as gr
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, ValidationError

from vlmcd.errors import VlmcdError
from vlmcd.settings import OWN_VIEW, Fraction
from vlmcd.ui.macros import ask_painter, ask_second_picture
from vlmcd.ui.screen import Screen
from vlmcd.ui.site import Site, place
from vlmcd.ui.theme import STATIC
from vlmcd.ui.uploads import PictureInput

SECOND, STROKES = "ask.contrast", "ask.strokes"


class Stroke(BaseModel):
    """As static/paint.js records it, in shares of the picture. The width is a share of its longer side."""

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


class OwnView:
    """Both its fields belong to the picture, so another picture starts with no own view."""

    def __init__(self, site: Site) -> None:
        self.site, self.second = site, PictureInput(site, SECOND, "own view", about=("ask.picture",))
        site.field(STROKES, [], "own view", about=("ask.picture",))
        site.field("ask.brush", 0.12)

    def lay_out(self) -> None:
        with gr.Accordion("Your own view", open=False, elem_id="own-view"), gr.Row():
            with gr.Column(scale=3, min_width=280):
                place(ask_painter(OWN_VIEW), script=(STATIC / "paint.js").read_text("utf-8"))
            with gr.Column(scale=2, min_width=240):
                place(ask_second_picture())
                self.second.place(height=200)

    def read(self, screen: Screen, picture: Image.Image) -> Image.Image | None:
        second = self.site.picture(screen, SECOND) if screen[SECOND] else None
        try:
            strokes = Painting(strokes=screen[STROKES]).strokes
        except ValidationError:
            raise VlmcdError("The painting has too many strokes: clear it, and use a wider brush.") from None
        return painted(second or picture, strokes) if strokes else second
