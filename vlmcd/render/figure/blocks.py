"""Layout in inches. A block knows its size before it is drawn, and blocks combine into rows and columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from PIL import Image

from vlmcd.grouping import batched
from vlmcd.render.figure.sheet import DPI, LINE, Sheet

GAP = 0.08


@dataclass(frozen=True)
class Block:
    width: float
    height: float
    draw: Callable[[Sheet, float, float, float], None]  # (sheet, x, y, the height of its row)


def space(width: float = 0, height: float = 0) -> Block:
    return Block(width, height, lambda *_: None)


def column(*blocks: Block | None, gap: float = GAP) -> Block:
    """Stacks the blocks, skipping empty ones. The last one gets any height that is left over."""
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
    """Splits the items evenly over as few lines as possible, with at most `most` on a line."""
    lines = -(-len(items) // max(1, most))
    return batched(items, -(-len(items) // lines))


def framed(block: Block, pad: float, fill: str = "none", edge: str = "none") -> Block:
    def draw(sheet: Sheet, x: float, y: float, height: float) -> None:
        sheet.box(x, y, block.width + 2 * pad, height, 0.045, fc=fill, ec=edge, zorder=-2)
        block.draw(sheet, x + pad, y + pad, height - 2 * pad)

    return Block(block.width + 2 * pad, block.height + 2 * pad, draw)


def rigid(block: Block) -> Block:
    """A copy of the block that does not stretch to the height of its row."""
    return Block(block.width, block.height, lambda sheet, x, y, _: block.draw(sheet, x, y, block.height))


def stripe(width: float, height: float = 0.007, colour: str = LINE) -> Block:
    """A filled rectangle: a horizontal rule in a column, or a vertical bar in a row."""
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
    """The picture, scaled to fit and centred. `overlay` draws on it in coordinates from 0 to 1."""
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
