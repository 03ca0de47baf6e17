"""Places a chart's labels by their own dots, clear of other dots and labels on a phone and on a desktop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

FONT_SIZE = 11
_WIDTHS, _HEIGHT = (270, 400, 530), 280  # of the plotting area, in pixels
_CHARACTER, _LINE, _DOT = 5.8, 15, 6

Dot = tuple[float, float]  # from the top left corner, as shares of the plotting area
Rectangle = tuple[float, float, float, float]  # left, top, right and bottom, in pixels


class Label(NamedTuple):
    dot: Dot
    characters: int
    across: float  # from the dot to the label's middle, in pixels
    down: float

    def box(self, width: int) -> Rectangle:
        x, y, half = self.dot[0] * width + self.across, self.dot[1] * _HEIGHT + self.down, self.half_width
        return x - half, y - _LINE / 2, x + half, y + _LINE / 2

    @property
    def half_width(self) -> float:
        return self.characters * _CHARACTER / 2 + 2

    def leader(self, width: int) -> list[Rectangle]:
        """Points along the line from its dot."""
        x, y = self.dot[0] * width, self.dot[1] * _HEIGHT
        points = (
            (x + self.across * share, y + self.down * share) for share in (0.25, 0.35, 0.45, 0.55, 0.65, 0.75)
        )
        return [(x - 1, y - 1, x + 1, y + 1) for x, y in points]


def _overlap(first: Rectangle, second: Rectangle) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def _faults(label: Label, placed: Sequence[Label], dots: Sequence[Dot]) -> float:
    count = 0.0
    for width in _WIDTHS:
        box = label.box(width)
        others = [(x * width, y * _HEIGHT) for x, y in dots if (x, y) != label.dot]
        near = [(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in others]
        count += 4 * (box[0] < 0 or box[2] > width or box[1] < 0 or box[3] > _HEIGHT)
        count += 4 * sum(_overlap(box, other.box(width)) for other in placed)
        count += 2 * sum(_overlap(box, dot) for dot in near)
        count += 2 * sum(any(_overlap(box, point) for point in other.leader(width)) for other in placed)
        leader = label.leader(width)
        count += 2 * sum(any(_overlap(other.box(width), point) for point in leader) for other in placed)
        count += 0.3 * sum(any(_overlap(dot, point) for point in leader) for dot in near)
    return count


def place(named: Sequence[tuple[Dot, str]], dots: Sequence[Dot]) -> list[Label]:
    """For each in turn, the nearest place around its dot with the fewest faults."""
    placed: list[Label] = []
    for dot, text in named:
        half = Label(dot, len(text), 0, 0).half_width
        choices = [
            Label(
                dot,
                len(text),
                round((half + gap) * math.sin(turn)),
                -round((_LINE / 2 + gap) * math.cos(turn)),
            )
            for gap in (12, 24, 40, 60, 80)
            for turn in (math.radians(degrees) for degrees in (0, 90, 270, 180, 40, 320, 140, 220, 65, 295))
        ]
        placed.append(min(choices, key=lambda label: _faults(label, placed, dots)))
    return placed
