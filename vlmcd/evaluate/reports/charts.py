"""A report's charts, in the form of `vlmcd.render.charts`."""

from typing import Any

import numpy as np

from vlmcd.evaluate.reports.data import ArmResult, ReportData
from vlmcd.evaluate.reports.tables import metric_title
from vlmcd.render.charts import ACCENT, CONTRAST, NEUTRAL, Figure, plain_text

MOST_LABELS = 16
LABEL_SIZE = 11
PLOT_SIZE = np.array([280, 280])  # in pixels, on a phone, where labels are the most crowded


def charts(report: ReportData) -> dict[str, dict[str, Figure]]:
    """The charts by the key of their section, and then by title."""
    results = report.results
    scores = {}

    def have(*metrics: str) -> bool:
        return all(metric in result.total for result in results for metric in metrics)

    if have("yes_share", "accuracy", "auc"):
        rivals = [r for r in results[1:] if not (r.arm.changes or r.arm.about.is_control)]
        shown = [results[0], *rivals]  # another control's dot would cover the first one
        scores["A better score, or only more yes?"] = _scatter(shown, "yes_share", "accuracy")
        scores["A better score, or better sight?"] = _scatter(shown, "auc", "accuracy")
    if have("recall", "chair_i", "words", "ended"):
        scores["More objects found, more invented?"] = _scatter(results, "recall", "chair_i")
        scores["Do longer captions still end by themselves?"] = _scatter(results, "words", "ended")
    gain = {"Gain by distance": _gain_line(report), "Gain by rank": _gain_bars(report)}
    return {"scores": scores, "gain": gain if report.gain_by_rank else {}}


def _scatter(results: list[ArmResult], x: str, y: str) -> Figure:
    """Single views and earlier stages are named only on hovering. A line joins the stages."""

    def points(chosen: list[ArmResult]) -> Figure:
        return {
            "type": "scatter",
            "x": [result.total[x] for result in chosen],
            "y": [result.total[y] for result in chosen],
            "customdata": [plain_text(result.label) for result in chosen],
            "hovertemplate": "%{customdata}<br>%{x:.1f}, %{y:.1f}<extra></extra>",
            "cliponaxis": False,
        }

    minor = [result for result in results if result.arm.about.single_view or result.arm.stage is not None]
    named = [result for result in results if result not in minor]
    path = [results[0], *(r for r in results if r.arm.is_adapter_alone and not r.arm.changes)]
    colours = [CONTRAST if result is results[0] else ACCENT for result in named]
    data = [
        points(path if len(path) > 2 else []) | {"mode": "lines", "line": {"color": NEUTRAL, "dash": "dot"}},
        points(minor) | {"mode": "markers", "marker": {"color": NEUTRAL, "size": 7}},
        points(named) | {"mode": "markers", "marker": {"color": colours, "size": 10}},
    ]
    axes = {
        axis: {"title": {"text": metric_title(metric)}, "range": _padded(results, metric)}
        for axis, metric in (("xaxis", x), ("yaxis", y))
    }
    return {"data": data, "layout": axes | {"annotations": _annotations(named[:MOST_LABELS], results, x, y)}}


def _padded(results: list[ArmResult], metric: str) -> tuple[float, float]:
    values = [result.total[metric] for result in results]
    margin = max(1.0, (max(values) - min(values)) * 0.15)
    return min(values) - margin, max(values) + margin


def _annotations(named: list[ArmResult], results: list[ArmResult], x: str, y: str) -> list[Figure]:
    """Labels that cover no dot and no other label. Methods with equal scores share one label."""
    import textalloc  # here, so that starting the server does not wait for Matplotlib
    from matplotlib.figure import Figure as Canvas

    dots = [(result.total[x], result.total[y]) for result in results]
    texts = {
        dot: ", ".join(result.label for result in named if (result.total[x], result.total[y]) == dot)
        for dot, result in zip(dots, results, strict=True)
        if result in named
    }
    # textalloc lays labels out on Matplotlib's axes, where at 72 dpi a point is one pixel.
    axes = Canvas(PLOT_SIZE / 72, dpi=72).add_axes((0, 0, 1, 1))
    axes.set(xlim=_padded(results, x), ylim=_padded(results, y))
    xs, ys = np.transpose(list(texts))
    layout: dict[str, Any] = {"textsize": LABEL_SIZE, "min_distance": 0.04, "max_distance": 0.7}
    layout |= {"scatter_plot": axes.scatter(*np.transpose(dots)), "avoid_label_lines_overlap": True}
    textalloc.allocate(axes, xs, ys, list(texts.values()), parse_math=False, **layout)
    line = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": "var(--vl-muted)", "standoff": 5, "borderpad": 0}
    font = {"size": LABEL_SIZE, "color": "var(--vl-ink)"}
    annotations = []
    for (dot, text), label in zip(texts.items(), axes.texts, strict=True):
        right, up = label.get_window_extent().get_points().mean(axis=0) - axes.transData.transform(dot)
        place = {"x": dot[0], "y": dot[1], "ax": round(right), "ay": -round(up)}
        annotations.append(place | line | {"text": plain_text(text), "font": font})
    return annotations


_GAIN_AXIS = {"title": {"text": "Mean Gain, in points"}, "zeroline": True, "rangemode": "tozero"}


def _gain_line(report: ReportData) -> Figure:
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [part.distance for part in report.gain_by_distance],
        "y": [100 * part.gain for part in report.gain_by_distance],
        "line": {"color": ACCENT},
        "hovertemplate": "Distance %{x:.3f}: Gain %{y:.2f}<extra></extra>",
    }
    return {"data": [line], "layout": {"xaxis": {"title": {"text": "Mean distance"}}, "yaxis": _GAIN_AXIS}}


def _gain_bars(report: ReportData) -> Figure:
    ranks = list(range(1, len(report.gain_by_rank) + 1))
    bars = {
        "type": "bar",
        "x": ranks,
        "y": [100 * part.gain for part in report.gain_by_rank],
        "marker": {"color": [ACCENT if rank == 1 else NEUTRAL for rank in ranks]},
        "hovertemplate": "Rank %{x}: Gain %{y:.2f}<extra></extra>",
    }
    axis = {"title": {"text": "Rank by distance: VSCoDe selects 1"}, "dtick": 1, "showgrid": False}
    return {"data": [bars], "layout": {"xaxis": axis, "yaxis": _GAIN_AXIS}}
