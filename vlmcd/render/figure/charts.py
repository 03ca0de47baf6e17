"""The figure's charts: rows of small bars, one step's probabilities, and the p(EOS) curves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from vlmcd.cases.explanations import Layer
from vlmcd.cases.types import Step
from vlmcd.render.cards import VISIBLE, percent, step_bars, token_labels
from vlmcd.render.figure import sheet as ink
from vlmcd.render.figure.blocks import Block, chart, rigid
from vlmcd.render.figure.sheet import BODY, SMALL, Sheet, TextStyle
from vlmcd.render.figure.text import shortened
from vlmcd.render.study import StudyText

METER, NUMBER = 0.115, 0.28  # the height of a meter's row, and the width of its number
AXIS, LEGEND_LINE = 0.34, 0.14  # the room for the y axis, and for one line of a legend
LENS_LABEL = 0.5  # the width of a token under the lens's chart
STAGE_COLOURS = {"original": ink.ORIGINAL, "contrast": ink.CONTRAST, "final": ink.ACCENT}


@dataclass(frozen=True)
class Meter:
    share: float
    colour: str
    number: str
    style: TextStyle = SMALL


def meters(rows: Sequence[Meter], width: float, labels: Sequence[str] = (), gutter: float = 0) -> Block:
    """Thin bars with their numbers. The labels stand in a gutter at the left."""

    def plot(sheet: Sheet, axes: Axes) -> None:
        track = 1 - NUMBER / (width - gutter)
        places = range(len(rows))
        axes.barh(places, track, 0.6, color="#e6e5e1")
        axes.barh(places, [track * row.share for row in rows], 0.6, color=[row.colour for row in rows])
        for place, row in enumerate(rows):
            axes.text(1, place, "", ha="right", va="center_baseline").set(
                **sheet.typeset(row.number, row.style)
            )
        axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xticks=[], frame_on=False)
        axes.tick_params(length=0, pad=3)
        room = max(gutter, 0.42) - 0.05
        _ticks(sheet, axes, "y", [(shortened(label, BODY, room), BODY) for label in labels])

    return rigid(chart(width, METER * len(rows), plot, (gutter, 0, 0)))


def _ticks(sheet: Sheet, axes: Axes, name: str, labels: Sequence[tuple[str, TextStyle]]) -> None:
    axis = getattr(axes, f"{name}axis")
    looks = [sheet.typeset(*label) for label in labels]
    axis.set_ticks(range(len(looks)), [look["text"] for look in looks])
    for text, look in zip(axis.get_ticklabels(), looks, strict=True):
        text.set(**look)


def _legend(sheet: Sheet, axes: Axes, handles: Iterable[Any], labels: Sequence[str], columns: int) -> None:
    legend = axes.legend(
        handles, ["."] * len(labels), ncols=columns, loc="lower left", bbox_to_anchor=(0, 1.02)
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(**sheet.typeset(label))


def _shares_axis(axes: Axes, top: float) -> None:
    axes.set(ylim=(0, top), yticks=(0, 0.5, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines.left.set_bounds(0, 1)


def step_chart(step: Step, width: float) -> Block:
    """The likeliest tokens of one step: the original's, the view's and the final probabilities."""
    shown = step_bars(step, most=max(2, min(4, int((width - AXIS) / 0.68))))
    rows, series = shown.candidates, shown.series
    names = [shortened(f"{step.view} view", BODY, width - 1.55) if s == "contrast" else s for s in series]
    slot = (width - AXIS) / len(rows)
    labels = []
    for row, label in zip(rows, shown.labels, strict=True):
        style = TextStyle(bold=row.id == step.token)
        fate = " (banned)" if row.banned else "" if row.kept else " (cut off)"
        labels.append((shortened(label, style, slot - 0.04 - 0.042 * len(fate)) + fate, style))

    def plot(sheet: Sheet, axes: Axes) -> None:
        thick = min(0.3 / slot, 0.9 / len(series))
        for number, (stage, values) in enumerate(series.items()):
            places = [place + (number - (len(series) - 1) / 2) * thick for place in range(len(rows))]
            bars = axes.bar(places, values, 0.93 * thick, color=STAGE_COLOURS[stage])
            axes.bar_label(bars, [percent(value) * (value >= VISIBLE) for value in values], padding=1)
        _legend(sheet, axes, axes.containers, names, len(series))
        _shares_axis(axes, 1.14)
        _ticks(sheet, axes, "x", labels)
        axes.tick_params("x", length=0, pad=3)
        axes.set_xlim(-0.5, len(rows) - 0.5)

    return chart(width, 1.25, plot, (AXIS, LEGEND_LINE, 0.15))


def end_chart(texts: Sequence[StudyText], width: float) -> Block:
    """p(EOS) at each token of one case's captions."""
    names = [shortened(shown.passage.title, BODY, width - AXIS - 0.2) for shown in texts]
    columns = max(1, int((width - AXIS) / (max(ink.text_width(name, BODY) for name in names) + 0.26)))
    top = LEGEND_LINE * -(-len(names) // columns)

    def plot(sheet: Sheet, axes: Axes) -> None:
        for shown in texts:
            text = shown.text
            ends = [step.end_probability for step in text.steps]
            star: dict[str, Any] = {"marker": "*", "markevery": [-1], "ms": 8, "mew": 0} if text.ended else {}
            axes.plot(range(1, len(ends) + 1), ends, c=shown.passage.colour, lw=1.1, clip_on=False, **star)
        _legend(sheet, axes, axes.lines, names, columns)
        _shares_axis(axes, 1.08)
        axes.set(xlim=(0, None), xlabel="Token")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10], prune="upper"))
        axes.grid(axis="y", color=ink.LINE, lw=0.5)

    return chart(width, top + 1.05, plot, (AXIS, top, 0.27))


def lens_chart(layers: Sequence[Layer], width: float) -> Block:
    """The written token's probability at each layer. Some layers are labelled with their likeliest token."""
    step = -(-len(layers) // max(1, int((width - AXIS) / LENS_LABEL)))
    labelled = layers[::-step]

    def plot(sheet: Sheet, axes: Axes) -> None:
        axes.plot([layer.written.probability for layer in layers], c=ink.ACCENT, lw=1.2, clip_on=False)
        blind = [layer.written_without_picture.probability for layer in layers]
        axes.plot(blind, c=ink.ORIGINAL, lw=1.2, ls="dashed", clip_on=False)
        _legend(sheet, axes, axes.lines, ["With the picture", "Without"], 2)
        _shares_axis(axes, 1.08)
        axes.set_xticks([layer.index for layer in labelled])
        axes.set_xlabel("Layer, and its likeliest token with the picture", labelpad=10)
        axes.set_xlim(-step / 2, len(layers) - 1 + step / 2)
        for layer in labelled:
            leader = shortened(token_labels([layer.top[0].text])[0], SMALL, LENS_LABEL - 0.05)
            place: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
            label = axes.annotate("", (layer.index, 0), (0, -12), ha="center", va="top", **place)
            label.set(**sheet.typeset(leader, SMALL))

    return chart(width, 1.15, plot, (AXIS, LEGEND_LINE, 0.4))
