"""Several runs in one table, as in a paper: rows of models and methods, and columns of metrics."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.data import ArmResult, ReportData
from vlmcd.evaluate.reports.sentences import main_metrics, notes, summary
from vlmcd.evaluate.reports.tables import Cell, Table, change_cell, metric_title, value_cell
from vlmcd.evaluate.runs.arms import setting_text

COSTS = {"time": "seconds", "memory": "peak_bytes"}
_SET_BY_BENCHMARK = ("max_new_tokens", "seed")


class Column(NamedTuple):
    group: str  # the benchmark's title
    metric: str
    category: str | None = None
    by: str = ""  # the models that computed the metric, if the runs used different ones
    is_change: bool = False

    @property
    def title(self) -> str:
        arrow = " ↓" * (metric_named(self.metric).better == "lower")
        metric = metric_title(self.metric) + arrow + f" ({self.by})" * bool(self.by)
        return "Change" if self.is_change else self.category or metric


@dataclass(frozen=True)
class SideBySide:
    columns: list[Column]
    blocks: dict[str, dict[str, dict[Column, Cell]]]  # by model, then by method
    notes: list[str]

    def table(self) -> Table:
        """The table with a single row of headings, for the terminal and Markdown."""
        rows = [
            [
                Cell("" if n else model),
                Cell(method),
                *(cells.get(column, Cell("")) for column in self.columns),
            ]
            for model, methods in self.blocks.items()
            for n, (method, cells) in enumerate(methods.items())
        ]
        return Table("", ["Model", "Method", *(f"{c.group} {c.title}" for c in self.columns)], rows, 2)


def side_by_side(
    reports: Mapping[str, ReportData],
    metrics: Sequence[str] = (),
    categories: bool = False,
    changes: bool = False,
) -> SideBySide:
    """`reports` maps run names to reports. A cell is marked if it clearly differs from its run's baseline."""
    names = _metric_names(reports, metrics)
    groups = _group_titles(reports)
    models = _model_titles(reports, groups)
    columns: dict[str, dict[Column, None]] = defaultdict(dict)
    blocks: dict[str, dict[str, dict[Column, Cell]]] = defaultdict(lambda: defaultdict(dict))
    for run, report in reports.items():
        shown = [name for name in names or _usual_metrics(report) if name in _known_metrics(report)]
        own = [Column(groups[run], name, by=_measured_by(name, report, reports)) for name in shown]
        if categories and shown and len(parts := report.baseline.categories) > 1:
            own = [*(Column(groups[run], shown[0], part) for part in parts), *own]
        if changes:
            own = [each for column in own for each in (column, column._replace(is_change=True))]
            own = [column for column in own if not (column.is_change and column.metric in COSTS)]
        columns[groups[run]] |= dict.fromkeys(own)
        for result in report.results:
            blocks[models[run]][result.label] |= {c: _cell(report, result, c) for c in own}
    said = [f"{run}: {' '.join([summary(report), *notes(report)])}" for run, report in reports.items()]
    return SideBySide([column for group in columns.values() for column in group], blocks, said)


def _usual_metrics(report: ReportData) -> list[str]:
    measured = [name for measure in report.measures for name in measure.metrics]
    return [*dict.fromkeys([*report.headline, *main_metrics(report), *measured, "words"])]


def _known_metrics(report: ReportData) -> list[str]:
    return [*report.baseline.total, *(COSTS if report.costs else ())]


def _metric_names(reports: Mapping[str, ReportData], typed: Sequence[str]) -> list[str]:
    """The metrics that the user typed, either by name or by column heading."""
    known = dict.fromkeys(name for report in reports.values() for name in _known_metrics(report))
    by_title = {metric_title(name).lower(): name for name in known}
    names = [by_title.get(name, name) for name in typed]
    if unknown := [name for name in names if name not in known]:
        raise VlmcdError(f"No run has a metric called {unknown[0]!r}: choose from {', '.join(known)}.")
    return names


def _measured_by(metric: str, report: ReportData, reports: Mapping[str, ReportData]) -> str:
    """Names the judge or retriever if the runs used different ones, whose figures need separate columns."""

    def models(of: ReportData) -> set[str]:
        return {measure.by for measure in of.measures if metric in measure.metrics}

    return "".join(models(report)) if len(set().union(*map(models, reports.values()))) > 1 else ""


def _group_titles(reports: Mapping[str, ReportData]) -> dict[str, str]:
    """Each run's column group. Runs share one only if they asked the same questions."""
    sets: dict[str, dict[str, str]] = defaultdict(dict)
    for run, report in reports.items():
        sets[report.heading].setdefault(report.setup.questions, run)
    return {
        run: r.heading if len(sets[r.heading]) == 1 else f"{r.heading} ({sets[r.heading][r.setup.questions]})"
        for run, r in reports.items()
    }


def _model_titles(reports: Mapping[str, ReportData], groups: Mapping[str, str]) -> dict[str, str]:
    """Each run's row title: its model, and whatever sets it apart from that model's other runs."""
    titles = {}
    for run, report in reports.items():
        setup = report.setup
        name = _short_name(report)
        same_model = [other for other in reports.values() if _short_name(other) == name]
        rivals = [_conditions(other) for other in same_model if other.setup.captions == setup.captions]
        own = [text for key, text in _conditions(report).items() if any(r.get(key) != text for r in rivals)]
        if adapter := setup.adapter:
            others = [other.setup.adapter for other in same_model if other.setup.adapter]
            if len({a.digest for a in others if (a.name, a.step) == (adapter.name, adapter.step)}) > 1:
                own.append(f"adapter {adapter.digest[:7]}")
        own += ["approximate"] * (setup.model.approximate and setup.model.label not in own)
        if len({_whole_name(other) for other in same_model}) > 1:
            name = _whole_name(report)
        titles[run] = name + f" ({', '.join(own)})" * bool(own)
    uses = Counter((titles[run], groups[run]) for run in reports)
    return {
        run: title if uses[title, groups[run]] == 1 else f"{title}, {run}" for run, title in titles.items()
    }


def _short_name(report: ReportData) -> str:
    return report.setup.model.id.rpartition("/")[2]


def _whole_name(report: ReportData) -> str:
    model = report.setup.model
    content = model.revision or report.setup.model_digest
    return f"{model.id}@{content[:7]}" if content else model.id


def _conditions(report: ReportData) -> dict[str, str]:
    setup = report.setup
    settings = setup.settings.model_dump(mode="json", exclude=set(_SET_BY_BENCHMARK))
    adapter = {"adapter": f"{setup.adapter.name} at step {setup.adapter.step}"} if setup.adapter else {}
    return {
        "arithmetic": setup.model.label,
        **adapter,
        **{name: setting_text(name, value) for name, value in settings.items()},
    }


def _cell(report: ReportData, result: ArmResult, column: Column) -> Cell:
    if column.metric in COSTS:
        if result.arm.changes.keys() - {"sample"}:
            return Cell("")  # a method is timed only with the run's own settings
        own, plain = (report.costs.get(arm.method) for arm in (result.arm, report.baseline.arm))
        field = COSTS[column.metric]
        return Cell(f"×{getattr(own, field) / getattr(plain, field):.2f}" if own and plain else "")
    change = change_cell(result, report.baseline, column.metric, column.category)
    if column.is_change:
        return Cell(change.text, change.detail)
    return Cell(value_cell(result, column.metric, column.category).text, tone=change.tone)
