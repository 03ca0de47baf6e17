"""The sections of a report that give scores and their changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.data import ArmResult, ReportData
from vlmcd.evaluate.reports.sentences import caveat, decoding_name, main_metrics, method_meaning
from vlmcd.evaluate.reports.tables import Cell, ReportSection, Table, change_cell, metric_title, value_cell
from vlmcd.evaluate.runs.pressure import PRESSURE_METRICS
from vlmcd.grouping import grouped


def score_sections(report: ReportData) -> list[ReportSection]:
    parts = _scores, _against_blocking, _pressure, _measures, _same_settings, _all_metrics, _categories
    return [part(report) for part in parts]


def by_variation(report: ReportData, results: list[ArmResult]) -> dict[str, list[ArmResult]]:
    """Groups results under a title, which is capitalised unless it starts with a setting's name."""

    def title(result: ArmResult) -> str:
        text = result.arm.model_copy(update={"stage": None}).variation or decoding_name(report)
        return text if "=" in text.split(",")[0] else text[0].upper() + text[1:]

    return grouped(results, title)


def short_name(result: ArmResult) -> str:
    """An arm's name in a table whose title already gives the variation."""
    return result.title if result.arm.stage is None else f"{result.title}, step {result.arm.stage}"


def _change_table(
    report: ReportData,
    title: str,
    results: list[ArmResult],
    baseline: ArmResult,
    name: Callable[[ArmResult], str] = short_name,
) -> Table:
    """The main metrics with their changes from the baseline, and the counts of fixed and broken answers."""
    metrics = main_metrics(report)
    beside = [metric for metric in baseline.total if metric_named(metric).is_context]
    rows = []
    for result in results:
        change = result.against.get(baseline.arm.name)
        counts = [f"{change.fixed:,}", f"{change.broken:,}"] if change else ["", ""]
        context = [value_cell(result, metric) for metric in beside]
        scores = _with_changes(result, baseline, metrics)
        rows.append([Cell(name(result)), *scores, *context, *map(Cell, counts)])
    return Table(title, ["Method", *_headings(metrics), *map(metric_title, beside), "Fixed", "Broken"], rows)


def _with_changes(result: ArmResult, baseline: ArmResult, metrics: Sequence[str]) -> list[Cell]:
    return [cell for m in metrics for cell in (value_cell(result, m), change_cell(result, baseline, m))]


def _headings(metrics: Sequence[str]) -> list[str]:
    return [heading for metric in metrics for heading in (metric_title(metric), "Change")]


def _other_baselines(report: ReportData) -> Iterator[tuple[ArmResult, list[ArmResult]]]:
    """Each arm after the first that serves as a baseline, with the rows of its table."""
    for baseline in report.results[1:]:
        if rivals := [result for result in report.results if baseline.arm.name in result.against]:
            yield baseline, [baseline, *rivals]


def _scores(report: ReportData) -> ReportSection:
    first = report.baseline
    tables = []
    already_said = set[str]()
    for title, results in by_variation(report, report.results).items():
        tables.append(_change_table(report, title, results, first))
        for row, result in zip(tables[-1].rows, results, strict=True):
            texts = method_meaning(result.arm), caveat(report, result)
            meaning, warning = ("" if text in already_said else text for text in texts)
            row[0] = replace(row[0], meaning=meaning, caveat=warning)
            already_said.update(texts)
    terms = {
        "Change": f"The difference from {first.title.lower()}, with its 95% interval if the sample is large "
        "enough. It is marked as clear if the interval excludes zero, which chance alone does 1 time in 20.",
        "Fixed, Broken": "Captions that no longer name an absent object, and those that now do."
        if "chair_s" in first.total
        else f"Answers that score higher, and lower, than with {first.title.lower()}.",
    }
    note = "The model writes a token (a word or part of one) at a time. Greedy decoding takes the likeliest."
    if report.setup.settings.beams > 1:
        note = "Beam search keeps several drafts of the text, and takes the likeliest in the end."
    if any(result.arm.about.contrasts for result in report.results):
        note += (
            " A contrastive method also shows the model a changed picture or prompt. It subtracts the scores "
            "for the next token (logits) that this gives, to remove what the model would have said anyway."
        )
    title = f"Against {first.title.lower()}, with {decoding_name(report)}"
    return ReportSection("scores", title, note, tables, terms, brief=True, folded=False)


def _against_blocking(report: ReportData) -> ReportSection:
    tables = [
        _change_table(report, f"Against {baseline.label}", results, baseline)
        for baseline, results in _other_baselines(report)
        if baseline.arm.method != report.baseline.arm.method
    ]
    note = (
        "A longer caption finds more objects and invents more, however it is made longer. So an adapter is "
        "also compared directly with blocking the end, and any further method with the adapter alone."
    )
    title = "Does the adapter beat blocking the end?"
    return ReportSection("direct", title, note, tables, brief=True, folded=False)


def _optional(
    report: ReportData, key: str, title: str, metrics: Sequence[str], note: str = ""
) -> ReportSection:
    """A section for metrics that only some runs have. Without them it has no table, and is left out."""
    first = report.baseline
    rows = [[Cell(result.label), *_with_changes(result, first, metrics)] for result in report.results]
    tables = [Table("", ["Method", *_headings(metrics)], rows)] if metrics else []
    note += f"Changes are from {first.title.lower()}, with 95% intervals over pictures."
    return ReportSection(key, title, note, tables, brief=True, folded=False)


def _pressure(report: ReportData) -> ReportSection:
    note = "Each right yes or no was doubted and, separately, contradicted. "
    return _optional(report, "pressure", "Under pressure", PRESSURE_METRICS * report.setup.pressure, note)


def _measures(report: ReportData) -> ReportSection:
    metrics = [name for measure in report.measures for name in measure.metrics]
    return _optional(report, "measures", "Further measures", metrics)


def _same_settings(report: ReportData) -> ReportSection:
    def table(control: ArmResult, results: list[ArmResult]) -> Table:
        def name(result: ArmResult) -> str:
            return short_name(result) if result.arm.changes == control.arm.changes else result.label

        return _change_table(report, control.label, results, control, name)

    plain = report.baseline.arm.method
    tables = [table(base, rows) for base, rows in _other_baselines(report) if base.arm.method == plain]
    note = "Both sides choose their tokens in the same way."
    if not report.setup.captions:
        note += " Whatever the cutoff alone gains here does not come from a contrast."
    return ReportSection("same", "Against the same settings without the method", note, tables, brief=True)


def _all_metrics(report: ReportData) -> ReportSection:
    names = [name for name in report.baseline.total if name != "answers"]
    rows = [[Cell(result.label), *(value_cell(result, name) for name in names)] for result in report.results]
    table = Table("", ["Method", *map(metric_title, names)], rows)
    return ReportSection("metrics", "Every metric", "The answers of all seeds are pooled.", [table])


def _categories(report: ReportData) -> ReportSection:
    first = report.baseline
    greedy = {result.arm.method for result in report.results if not result.arm.changes}
    # AUC is taken before sampling, so for it a sampled arm would only repeat its greedy arm's row.
    repeats = [r for r in report.results if r.arm.changes == {"sample": True} and r.arm.method in greedy]

    def cell(result: ArmResult, metric: str, category: str) -> Cell:
        change = change_cell(result, first, metric, category)
        value = value_cell(result, metric, category)
        return Cell(value.text, change.full and f"({change.full})", change.tone)

    tables = []
    for metric in main_metrics(report) if len(first.categories) > 1 else ():
        rows = [
            [Cell(result.label), *(cell(result, metric, category) for category in first.categories)]
            for result in report.results
            if not (metric == "auc" and result in repeats)
        ]
        tables.append(Table(metric_title(metric), ["Method", *first.categories], rows))
    note = f"With the change from {first.title.lower()}, and its interval if there are enough pictures."
    return ReportSection("categories", "By category", note, tables)
