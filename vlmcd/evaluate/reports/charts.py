"""A report's charts, in the form of `vlmcd.render.charts`."""

from vlmcd.evaluate.reports import labels
from vlmcd.evaluate.reports.report import ArmResult, Report
from vlmcd.evaluate.reports.sentences import label
from vlmcd.evaluate.reports.tables import metric_title
from vlmcd.methods.variants import BASES
from vlmcd.render.charts import ACCENT, CONTRAST, NEUTRAL, Figure, plain_text

MOST_LABELS = 16


def charts(report: Report) -> dict[str, dict[str, Figure]]:
    """By section, and then by title."""
    results, scores = report.results, {}

    def have(*metrics: str) -> bool:
        return all(metric in result.total for result in results for metric in metrics)

    if have("yes_share", "accuracy", "auc"):
        rivals = [r for r in results[1:] if not (r.arm.changes or r.arm.about.is_control)]
        shown = [results[0], *rivals]  # another control would hide the first
        scores["A better score, or only more yes?"] = _scatter(shown, "yes_share", "accuracy")
        scores["A better score, or better sight?"] = _scatter(shown, "auc", "accuracy")
    if have("recall", "chair_i", "words", "ended"):
        scores["More objects found, more invented?"] = _scatter(results, "recall", "chair_i")
        scores["Do longer captions still end by themselves?"] = _scatter(results, "words", "ended")
    gain = {"Gain by distance": _gain_line(report), "Gain by rank": _gain_bars(report)}
    return {"scores": scores, "gain": gain if report.gain_by_rank else {}}


def _scatter(results: list[ArmResult], x: str, y: str) -> Figure:
    """Single views and earlier stages are named only on hovering. A line follows the training."""
    if not results:
        return {"data": [], "layout": {}}

    def points(chosen: list[ArmResult]) -> Figure:
        return {
            "type": "scatter",
            "x": [result.total[x] for result in chosen],
            "y": [result.total[y] for result in chosen],
            "customdata": [plain_text(label(result)) for result in chosen],
            "hovertemplate": "%{customdata}<br>%{x:.1f}, %{y:.1f}<extra></extra>",
            "cliponaxis": False,
        }

    minor = [result for result in results if result.arm.about.single_view or result.arm.stage is not None]
    named = [result for result in results if result not in minor]
    path = [r for r in results if r.arm.variant in BASES.values() and not r.arm.changes]
    data = [
        points(path if len(path) > 2 else []) | {"mode": "lines", "line": {"color": NEUTRAL, "dash": "dot"}},
        points(minor) | {"mode": "markers", "marker": {"color": NEUTRAL, "size": 7}},
        points(named)
        | {
            "mode": "markers",
            "marker": {"color": [CONTRAST if r is results[0] else ACCENT for r in named], "size": 10},
        },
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
    """A line joins each label to its dot. Methods with equal scores share both."""
    (left, right), (bottom, top) = _padded(results, x), _padded(results, y)

    def dot(result: ArmResult) -> labels.Dot:
        return (result.total[x] - left) / (right - left), (top - result.total[y]) / (top - bottom)

    texts = {dot(result): ", ".join(label(r) for r in named if dot(r) == dot(result)) for result in named}
    placed = labels.place(list(texts.items()), [dot(result) for result in results])
    line = {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": "var(--vl-muted)", "standoff": 5, "borderpad": 0}
    return [
        {"x": result.total[x], "y": result.total[y], "ax": own.across, "ay": own.down, **line}
        | {"text": plain_text(texts[own.dot]), "font": {"size": labels.FONT_SIZE, "color": "var(--vl-ink)"}}
        for result, own in zip({dot(result): result for result in named}.values(), placed, strict=True)
    ]


_GAIN_AXIS = {"title": {"text": "Mean Gain, in points"}, "zeroline": True, "rangemode": "tozero"}


def _gain_line(report: Report) -> Figure:
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": [part.distance for part in report.gain_by_distance],
        "y": [100 * part.gain for part in report.gain_by_distance],
        "line": {"color": ACCENT},
        "hovertemplate": "Distance %{x:.3f}: Gain %{y:.2f}<extra></extra>",
    }
    return {"data": [line], "layout": {"xaxis": {"title": {"text": "Mean distance"}}, "yaxis": _GAIN_AXIS}}


def _gain_bars(report: Report) -> Figure:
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
