"""Layout. A block knows its size before it is drawn, and rows and columns make larger blocks of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from PIL import Image

from vlmcd.render.figure.sheet import DPI, LINE, Sheet

GAP = 0.08


@dataclass(frozen=True)
class Block:
    width: float
    height: float
    draw: Callable[[Sheet, float, float, float], None]  # at x and y, with the height of its row


def space(width: float = 0, height: float = 0) -> Block:
    return Block(width, height, lambda *_: None)


def column(*blocks: Block | None, gap: float = GAP) -> Block:
    """Empty blocks take no gap. The last block gets the height that is left."""
    shown = [block for block in blocks if block and block.height]

    def draw(sheet: Sheet, x: float, y: float, height: float) -> None:
        bottom = y + height
        for place, block in enumerate(shown, 1):
            block.draw(sheet, x, y, bottom - y if place == len(shown) else block.height)
            y += block.height + gap

    total = sum(block.height + gap for block in shown) - gap * bool(shown)
    return Block(max((block.width for block in shown), default=0), total, draw)


def row(*blocks: Block | None, gap: float = GAP) -> Block:
    shown = [block for block in blocks if block and block.width]

    def draw(sheet: Sheet, x: float, y: float, height: float) -> None:
        for block in shown:
            block.draw(sheet, x, y, height)
            x += block.width + gap

    total = sum(block.width + gap for block in shown) - gap * bool(shown)
    return Block(total, max((block.height for block in shown), default=0), draw)


def share(width: float, count: int, gap: float = GAP) -> float:
    """The width of each of `count` blocks in a row."""
    return (width + gap) / count - gap


def in_lines(items: list[Any], most: int) -> list[list[Any]]:
    """As few lines as hold the items, filled evenly."""
    lines = -(-len(items) // max(1, most))
    size = -(-len(items) // lines)
    return [items[start : start + size] for start in range(0, len(items), size)]


def framed(block: Block, pad: float, fill: str = "none", edge: str = "none") -> Block:
    def draw(sheet: Sheet, x: float, y: float, height: float) -> None:
        sheet.box(x, y, block.width + 2 * pad, height, 0.045, fc=fill, ec=edge, zorder=-2)
        block.draw(sheet, x + pad, y + pad, height - 2 * pad)

    return Block(block.width + 2 * pad, block.height + 2 * pad, draw)


def rigid(block: Block) -> Block:
    """It keeps its height in a higher row."""
    return Block(block.width, block.height, lambda sheet, x, y, _: block.draw(sheet, x, y, block.height))


def stripe(width: float, height: float = 0.007, colour: str = LINE) -> Block:
    """A rule in a column, or a bar as high as its row."""
    return Block(width, height, lambda sheet, x, y, high: sheet.box(x, y, width, high, fc=colour))


def chart(
    width: float, height: float, plot: Callable[[Sheet, Axes], None], margins: Iterable[float] = (0, 0, 0)
) -> Block:
    """Axes, with room at their left, top and bottom for labels. They grow by up to half to fill a row."""
    left, top, bottom = margins

    def draw(sheet: Sheet, x: float, y: float, room: float) -> None:
        plot(sheet, sheet.axes(x + left, y + top, width - left, min(room, 1.5 * height) - top - bottom))

    return Block(width, height, draw)


def fitted(picture: Image.Image, width: float, height: float) -> tuple[float, float]:
    scale = min(width / picture.width, height / picture.height)
    return max(picture.width * scale, 0.01), max(picture.height * scale, 0.01)


def photo(
    picture: Image.Image, width: float, height: float, overlay: Callable[[Axes], None] | None = None
) -> Block:
    """As large as fits, and centred. An overlay draws in shares of the picture, from its top left."""
    wide, high = fitted(picture, width, height)

    def draw(sheet: Sheet, x: float, y: float, _: float) -> None:
        axes = sheet.axes(x + (width - wide) / 2, y + (height - high) / 2, wide, high)
        small = picture.resize((round(wide * DPI), round(high * DPI)), Image.Resampling.LANCZOS)
        axes.imshow(small, extent=(0, 1, 1, 0), aspect="auto", interpolation="none")
        if overlay:
            overlay(axes)
        axes.set(xlim=(0, 1), ylim=(1, 0))
        axes.set_axis_off()

    return Block(width, height, draw)
