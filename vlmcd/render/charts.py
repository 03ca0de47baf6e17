"""The large charts, as Plotly's plain dictionaries. The template function `chart` puts one on a page.

A colour may be a design token such as "var(--vl-accent)": the browser fills it in for light or dark.
"""

from collections.abc import Sequence
from html import escape
from typing import Any

from vlmcd.adapters.format import LogRow
from vlmcd.cases.types import AskCase, CaptionCase, Step
from vlmcd.render.captions import colour_of
from vlmcd.render.cards import VISIBLE, adds_evidence, cards, percent, score_name, step_bars

Figure = dict[str, Any]

ACCENT, NEUTRAL, CONTRAST = "var(--vl-accent)", "var(--vl-original)", "var(--vl-contrast)"
STAGE_COLOURS = {"original": NEUTRAL, "contrast": CONTRAST, "final": ACCENT}
FULL_HEIGHT = {"yref": "paper", "y0": 0, "y1": 1}
MOST_TOKENS = 6


def plain_text(text: str) -> str:
    """Escapes a label, because Plotly interprets some HTML tags."""
    return escape(text, quote=False)


def views_chart(case: AskCase) -> Figure:
    """The views, ranked by the value that the method selects by."""
    if adds_evidence(case):
        shown = cards(case)
        axis: Figure = {"title": {"text": "Yes, as a share of yes and no"}, "tickformat": ".0%"}
        axis["tickvals"] = [0, 0.25, 0.5, 0.75, 1]
    else:
        shown = cards(case)[1:]  # the original has no distance from itself
        axis = {"title": {"text": f"{score_name(case)} distance"}}
    shown.sort(key=lambda card: card.score)
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [plain_text(card.name) for card in shown],
        "x": [card.score for card in shown],
        "text": [card.score_text + " ✓" * card.selected for card in shown],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [ACCENT if card.selected else NEUTRAL for card in shown]},
        "hovertemplate": "%{y}: %{x:.4f}<extra></extra>",
    }
    largest = max((card.score for card in shown), default=0)
    layout = {
        "xaxis": {"range": [0, max(largest * 1.3, 0.05)], **axis},
        "yaxis": {"type": "category", "showgrid": False, "dtick": 1},
        "bargap": 0.35,
    }
    return {"data": [bars], "layout": layout}


def step_chart(step: Step, cutoff: float) -> Figure:
    """One step's original, contrast and final probabilities. `cutoff` is the beta that was used."""
    bars = step_bars(step, MOST_TOKENS)
    rows = bars.candidates
    labels = [plain_text(label[:16]) for label in bars.labels]
    names = {"original": "Original", "contrast": f"Selected: {plain_text(step.view or '')}", "final": "Final"}
    data = [
        {
            "type": "bar",
            "name": names[stage],
            "x": list(range(len(rows))),
            "y": values,
            "customdata": labels,
            "text": [percent(value) if value >= VISIBLE else "" for value in values],
            "textposition": "outside",
            "constraintext": "none",
            "cliponaxis": False,
            "marker": {"color": STAGE_COLOURS[stage]},
            "hovertemplate": "%{customdata}: %{y:.2%}",
        }
        for stage, values in bars.series.items()
    ]
    axis = {"tickvals": list(range(len(rows))), "ticktext": labels, "showgrid": False}
    layout: Figure = {
        "xaxis": axis,
        "yaxis": {"range": [0, 1.12], "tickformat": ".0%", "dtick": 0.5},
        "showlegend": True,
    }
    if removed := [place for place, row in enumerate(rows) if not (row.kept or row.banned)]:
        level = cutoff * max(row.original for row in step.candidates if not row.banned)
        right = len(rows) - 0.5
        area = {"type": "rect", "x0": removed[0] - 0.5, "x1": right, "layer": "below"} | FULL_HEIGHT
        layout["shapes"] = [area | {"fillcolor": "var(--vl-sunken)", "line": {"width": 0}}]
        note = {"x": right, "xanchor": "right", "yref": "paper", "y": 1, "showarrow": False, "align": "right"}
        layout["annotations"] = [note | {"text": f"Removed by the cutoff:<br>original below {level:.1%}"}]
    return {"data": data, "layout": layout}


def first_token_chart(case: AskCase) -> Figure:
    step = case.contrasted.first_choice or case.contrasted.steps[0]
    return step_chart(step, case.about.beta(case.settings))


def end_chart(case: CaptionCase) -> Figure:
    """p(EOS) at each position, before any ban. A star is where a caption ended by itself."""
    data = []
    for name, caption in case.captions.items():
        texts = [step.text for step in caption.steps]
        last = len(texts) - 1
        ends = [caption.ended and place == last for place in range(len(texts))]
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": caption.variant.title,
                "x": list(range(1, len(texts) + 1)),
                "y": [step.end_probability for step in caption.steps],
                "customdata": [
                    [plain_text("".join(texts[max(0, place - 6) : place])), plain_text(text or " (end)")]
                    for place, text in enumerate(texts)
                ],
                "line": {"color": colour_of(case, name), "width": 2},
                "marker": {
                    "size": [16 if end else 5 for end in ends],
                    "symbol": ["star" if end else "circle" for end in ends],
                    "opacity": 1,
                    "line": {"width": 0},
                },
                "cliponaxis": False,
                "hovertemplate": "…%{customdata[0]}<b>%{customdata[1]}</b><br>p(EOS) %{y:.2%}",
            }
        )
    layout = {
        "xaxis": {"title": {"text": "Token position"}, "showgrid": False, "rangemode": "tozero"},
        "yaxis": {"title": {"text": "p(EOS)"}, "range": [0, 1.05], "tickformat": ".0%"},
        "showlegend": True,
    }
    return {"data": data[::-1], "layout": layout | {"legend": {"traceorder": "reversed"}}}


def training_charts(history: Sequence[LogRow], step: int) -> dict[str, Figure]:
    """An adapter's curves by title, each with a line at the stage in use."""
    curves = {
        "Caption length, in tokens": [row.tokens for row in history],
        "log p(EOS) where captions end": [row.end_log_probability for row in history],
        "log p of the other tokens": [row.text_log_probability for row in history],
        "Share of repeated 3-grams": [row.repetition for row in history],
    }
    stage = {"type": "line", "x0": step, "x1": step} | FULL_HEIGHT
    layout = {
        "xaxis": {"title": {"text": "Training step"}, "showgrid": False},
        "shapes": [stage | {"line": {"dash": "dot", "color": CONTRAST}}],
    }
    line = {"type": "scatter", "mode": "lines", "x": [row.step for row in history], "line": {"color": ACCENT}}
    hover = {"hovertemplate": "Step %{x}: %{y:.3g}<extra></extra>"}
    return {title: {"data": [line | hover | {"y": y}], "layout": layout} for title, y in curves.items()}
