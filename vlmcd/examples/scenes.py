"""Draw the example scenes, whose counts, colours and positions are beyond dispute. The drawings are CC0.

`python -m vlmcd.examples.scenes` writes them again.
"""

import math
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

WIDTH, HEIGHT = 768, 576
_OVERSAMPLING = 3  # Pillow does not smooth edges, so draw large and reduce

Point = tuple[float, float]


class Canvas:
    """A picture that starts as a gradient from top to bottom."""

    def __init__(self, top: str, bottom: str) -> None:
        ramp = Image.linear_gradient("L").resize((WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING))
        self._picture = ImageOps.colorize(ramp, top, bottom)
        self._draw = ImageDraw.Draw(self._picture, "RGBA")

    def oval(self, x: float, y: float, x_radius: float, y_radius: float, colour: str) -> None:
        self._draw.ellipse(_scaled((x - x_radius, y - y_radius), (x + x_radius, y + y_radius)), colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        self.oval(x, y, radius, radius, colour)

    def box(self, x: float, y: float, width: float, height: float, colour: str, rounding: float = 0) -> None:
        self._draw.rounded_rectangle(
            _scaled((x, y), (x + width, y + height)), rounding * _OVERSAMPLING, colour
        )

    def shape(self, colour: str, *corners: Point) -> None:
        self._draw.polygon(_scaled(*corners), colour)

    def line(self, colour: str, width: int, *points: Point) -> None:
        self._draw.line(_scaled(*points), colour, width * _OVERSAMPLING, joint="curve")

    def finished(self) -> Image.Image:
        return self._picture.reduce(_OVERSAMPLING)


def _scaled(*points: Point) -> list[Point]:
    return [(x * _OVERSAMPLING, y * _OVERSAMPLING) for x, y in points]


def _cloud(canvas: Canvas, x: float, y: float) -> None:
    canvas.box(x - 65, y, 130, 34, "white", 17)
    canvas.disc(x - 22, y + 2, 24, "white")
    canvas.disc(x + 14, y - 4, 32, "white")


def _sun(canvas: Canvas, x: float, y: float) -> None:
    for radius in (74, 60):
        canvas.disc(x, y, radius, "#fff3b050")
    canvas.disc(x, y, 46, "#ffd93b")


def _hills(canvas: Canvas) -> None:
    canvas.oval(600, 560, 460, 170, "#93cf72")
    canvas.oval(150, 610, 520, 190, "#6cb85a")


def balloons() -> Image.Image:
    """Five balloons: three red, one yellow, and a blue one highest."""
    canvas = Canvas("#a5d8f7", "#f3faff")
    _cloud(canvas, 110, 70)
    _cloud(canvas, 660, 90)
    _hills(canvas)
    red, blue, yellow = "#e0312f", "#1f5fd6", "#fbc916"
    for x, y, colour in [
        (115, 270, yellow),
        (250, 200, red),
        (385, 115, blue),
        (520, 205, red),
        (655, 280, red),
    ]:
        canvas.line("#5b6470", 2, *((x + 6 * math.sin(step / 5), y + 70 + 4 * step) for step in range(42)))
        canvas.shape(colour, (x, y + 60), (x - 10, y + 80), (x + 10, y + 80))
        canvas.oval(x, y, 55, 68, colour)
        canvas.oval(x - 22, y - 28, 10, 17, "#ffffff70")
    return canvas.finished()


def _apple(canvas: Canvas, x: float, y: float, colour: str) -> None:
    canvas.oval(x, y + 50, 52, 10, "#00000030")
    canvas.line("#5a3a1e", 6, (x, y - 38), (x + 2, y - 58), (x + 8, y - 72))
    canvas.shape("#2f8a3a", (x + 5, y - 58), (x + 18, y - 76), (x + 42, y - 76), (x + 29, y - 58))
    canvas.oval(x - 17, y, 39, 52, colour)
    canvas.oval(x + 17, y, 39, 52, colour)
    canvas.oval(x - 29, y - 18, 8, 14, "#ffffff60")


def apples() -> Image.Image:
    """Two red apples and a green one on a table, a blue cup to their right, and a clock on the wall."""
    canvas = Canvas("#fdf4e3", "#ead6b4")
    for x in (60, 672):
        canvas.box(x, 470, 36, 110, "#85532b")
    canvas.shape("#c98f56", (70, 350), (698, 350), (752, 460), (16, 460))
    canvas.box(16, 460, 736, 26, "#a46c39")
    for x, colour in [(140, "#d62b2b"), (275, "#7cc233"), (410, "#d62b2b")]:
        _apple(canvas, x, 365, colour)
    canvas.oval(582, 418, 66, 11, "#00000030")
    handle = ((632 + 40 * math.sin(step / 10), 357 - 32 * math.cos(step / 10)) for step in range(32))
    canvas.line("#2563c9", 13, *handle)
    canvas.box(524, 300, 112, 60, "#2563c9")
    canvas.box(524, 330, 112, 90, "#2563c9", 22)
    canvas.oval(580, 300, 56, 13, "#6d9bea")
    canvas.oval(580, 301, 48, 9, "#4a2c17")
    canvas.disc(250, 135, 82, "#30343c")
    canvas.disc(250, 135, 73, "white")
    for hour in range(12):
        east, south = math.sin(hour * math.pi / 6), math.cos(hour * math.pi / 6)
        canvas.line("#30343c", 3, (250 + 58 * east, 135 + 58 * south), (250 + 68 * east, 135 + 68 * south))
    canvas.line("#30343c", 5, (250, 82), (250, 135), (288, 135))
    return canvas.finished()


def _tree(canvas: Canvas, x: float, ground: float) -> None:
    canvas.box(x - 10, ground - 100, 20, 100, "#7a4e2a", 3)
    for east, up, radius in [(-28, 115, 38), (28, 115, 38), (0, 155, 46)]:
        canvas.disc(x + east, ground - up, radius, "#2c8444")


def street() -> Image.Image:
    """A yellow house on the left, two trees on the right, and a red car on the road."""
    canvas = Canvas("#8fcdf5", "#f3faff")
    _sun(canvas, 660, 90)
    _cloud(canvas, 400, 85)
    canvas.box(0, 370, WIDTH, 210, "#7cc462")
    canvas.box(0, 450, WIDTH, 110, "#565c66")
    for x in range(10, WIDTH, 110):
        canvas.box(x, 532, 60, 6, "#f4f4f4")
    canvas.box(70, 240, 240, 165, "#fbd44b")
    canvas.shape("#7b4a32", (45, 244), (190, 130), (335, 244))
    canvas.box(165, 310, 50, 95, "#1f5fd6", 4)
    canvas.disc(205, 360, 4, "white")
    for x in (90, 236):
        canvas.box(x, 275, 54, 54, "white", 3)
        canvas.box(x + 5, 280, 44, 44, "#a9dcf7")
    _tree(canvas, 510, 400)
    _tree(canvas, 675, 405)
    canvas.shape("#dd2c2c", (350, 450), (385, 398), (480, 398), (525, 450))
    canvas.box(305, 442, 270, 54, "#dd2c2c", 18)
    canvas.shape("#d4eefc", (370, 443), (392, 408), (428, 408), (428, 443))
    canvas.shape("#d4eefc", (437, 443), (437, 408), (474, 408), (504, 443))
    canvas.oval(566, 460, 7, 8, "#fff3b0")
    for x in (365, 515):
        canvas.disc(x, 495, 27, "#1d2026")
        canvas.disc(x, 495, 12, "#c9ced6")
    return canvas.finished()


def _boat(canvas: Canvas, x: float, y: float, sail: str) -> None:
    canvas.oval(x, y + 36, 88, 8, "#0b3d6b50")
    canvas.line("#4a3320", 5, (x, y), (x, y - 175))
    canvas.shape(sail, (x + 6, y - 170), (x + 6, y - 12), (x + 84, y - 12))
    canvas.shape(sail, (x - 6, y - 145), (x - 6, y - 12), (x - 64, y - 12))
    canvas.shape("#7a4526", (x - 88, y), (x + 92, y), (x + 60, y + 36), (x - 62, y + 36))


def boats() -> Image.Image:
    """Two boats, with red sails on the left and yellow in the middle, and a lighthouse on the right."""
    canvas = Canvas("#8fcdf5", "#ffffff")
    _sun(canvas, 105, 90)
    _cloud(canvas, 400, 90)
    canvas.oval(660, 360, 130, 50, "#7d858f")
    canvas.box(0, 355, WIDTH, 225, "#2a86cf")
    for x, y in [(40, 390), (250, 385), (560, 400), (660, 460), (560, 530), (300, 545), (50, 535)]:
        canvas.line("#ffffff90", 2, *((x + 4 * step, y + 3 * math.sin(step)) for step in range(18)))
    for band in range(5):
        top, half_width = 145 + 36 * band, 22 + 3 * band
        left, right = 660 - half_width, 660 + half_width
        corners = (left, top), (right, top), (right + 3, top + 36), (left - 3, top + 36)
        canvas.shape("white" if band % 2 else "#d62b2b", *corners)
    canvas.box(643, 112, 34, 30, "#ffe680")
    canvas.box(630, 139, 60, 8, "#30343c", 2)
    canvas.shape("#30343c", (634, 113), (660, 86), (686, 113))
    _boat(canvas, 170, 450, "#e0312f")
    _boat(canvas, 420, 470, "#fbc916")
    return canvas.finished()


SCENES: dict[str, Callable[[], Image.Image]] = {
    "balloons.png": balloons,
    "apples.png": apples,
    "street.png": street,
    "boats.png": boats,
}

if __name__ == "__main__":
    for name, draw in SCENES.items():
        draw().save(Path(__file__).with_name("pictures") / name, optimize=True)
