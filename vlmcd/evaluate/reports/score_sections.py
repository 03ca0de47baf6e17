"""The tables of a report that give scores, and their changes."""

from collections import defaultdict
from dataclasses import replace

from vlmcd.evaluate.reports.glossary import method_meaning
from vlmcd.evaluate.reports.report import ArmResult, Report
from vlmcd.evaluate.reports.sentences import caveat, label, main_metrics, search
from vlmcd.evaluate.reports.tables import Cell, ReportSection, Table, difference, metric_title, number

_COUNTS = ("answers", "unparsable")


def score_sections(report: Report) -> list[ReportSection]:
    return [part(report) for part in (_scores, _direct, _measures, _same_settings, _all_metrics, _categories)]


def by_variation(report: Report, results: list[ArmResult]) -> dict[str, list[ArmResult]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.arm.model_copy(update={"stage": None}).variation or search(report)].append(result)
    return {
        name[0].upper() + name[1:] if "=" not in name.split(",")[0] else name: r
        for name, r in grouped.items()
    }


def name_cell(result: ArmResult) -> Cell:
    return Cell(result.title if result.arm.stage is None else f"{result.title}, step {result.arm.stage}")


def _against(report: Report, title: str, results: list[ArmResult], baseline: str) -> Table:
    metrics = main_metrics(report)
    extras = [name for name in ("yes_share", "words", "ended") if name in report.results[0].total]
    rows = []
    for result in results:
        change, row = result.against.get(baseline), [name_cell(result)]
        for name in metrics:
            row += [
                number(result.total.get(name), name),
                difference(name, change.total.get(name) if change else None),
            ]
        counts = [Cell(f"{n:,}") for n in (change.fixed, change.broken)] if change else [Cell("")] * 2
        rows.append([*row, *(number(result.total.get(name), name) for name in extras), *counts])
    columns = [heading for name in metrics for heading in (metric_title(name), "Change")]
    return Table(title, ["Method", *columns, *map(metric_title, extras), "Fixed", "Broken"], rows)


def _scores(report: Report) -> ReportSection:
    first, tables, said = report.results[0], [], {""}
    for title, results in by_variation(report, report.results).items():
        tables.append(_against(report, title, results, first.arm.name))
        for row, result in zip(tables[-1].rows, results, strict=True):
            texts = method_meaning(result.arm), caveat(report, result)
            meaning, warning = ("" if text in said else text for text in texts)
            row[0] = replace(row[0], meaning=meaning, caveat=warning)
            said.update(texts)
    terms = {
        "Change": f"The difference from {first.title.lower()}, with its 95% interval if the sample "
        "can bear one. It is marked as clear if that leaves out zero, which chance alone does 1 time in 20.",
        "Fixed, Broken": "Captions that no longer name an absent object, and those that now do."
        if "chair_s" in first.total
        else f"Answers that score higher, and lower, than with {first.title.lower()}.",
    }
    note = "The model writes a token, a word or part of one, at a time. Greedy decoding takes the likeliest."
    if report.setup.settings.beams > 1:
        note = "Beam search keeps several drafts of the text, and takes the likeliest in the end."
    if any(result.arm.about.contrasts for result in report.results):
        note += (
            " A contrastive method also shows the model a changed picture or prompt. It subtracts that "
            "reading's scores for the next token (logits), to remove what the model would have said anyway."
        )
    return ReportSection(
        "scores", f"Against {first.title.lower()}, with {search(report)}", note, tables, terms
    )


def _direct(report: Report) -> ReportSection:
    tables = []
    for baseline in report.results[1:]:
        rivals = [result for result in report.results if baseline.arm.name in result.against]
        if rivals and baseline.arm.method != report.results[0].arm.method:
            tables.append(
                _against(report, f"Against {label(baseline)}", [baseline, *rivals], baseline.arm.name)
            )
    note = (
        "A longer caption finds more objects and invents more, however it is made longer. So an adapter is "
        "also compared directly with blocking the end, and any further method with the adapter alone."
    )
    return ReportSection("direct", "Does the adapter beat blocking the end?", note, tables)


def _measures(report: Report) -> ReportSection:
    first, rows = report.results[0], []
    metrics = [name for measure in report.measures for name in measure.metrics]
    for result in report.results:
        change, row = result.against.get(first.arm.name), [Cell(label(result))]
        for name in metrics:
            interval = change.total.get(name) if change else None
            row += [number(result.total.get(name), name), difference(name, interval)]
        rows.append(row)
    table = Table(
        "", ["Method", *(title for name in metrics for title in (metric_title(name), "Change"))], rows
    )
    note = f"Higher is better. Changes are from {first.title.lower()}, with 95% intervals over pictures."
    return ReportSection("measures", "Further measures", note, [table] if metrics else [])


def _same_settings(report: Report) -> ReportSection:
    tables = []
    for control in report.results[1:]:
        rivals = [result for result in report.results if control.arm.name in result.against]
        if rivals and control.arm.method == report.results[0].arm.method:
            table = _against(report, label(control), [control, *rivals], control.arm.name)
            for row, result in zip(table.rows, [control, *rivals], strict=True):
                row[0] = (
                    name_cell(result) if result.arm.changes == control.arm.changes else Cell(label(result))
                )
            tables.append(table)
    note = (
        "Both sides choose their tokens in the same way. What cutoff only gains here is owed to no contrast."
    )
    if report.setup.captions:
        note = "Both sides choose their tokens in the same way."
    return ReportSection("same", "Against the same settings without the method", note, tables)


def _all_metrics(report: Report) -> ReportSection:
    names = [name for name in report.results[0].total if name not in _COUNTS]
    rows = [
        [
            Cell(label(r)),
            *(number(r.total.get(name), name) for name in names),
            Cell(f"{r.total.get('unparsable', 0):,.0f}"),
        ]
        for r in report.results
    ]
    table = Table("", ["Method", *map(metric_title, names), "Unparsable"], rows)
    return ReportSection(
        "metrics", "Every metric", "By the benchmark's official rules, with all seeds pooled.", [table]
    )


def _categories(report: Report) -> ReportSection:
    first, tables = report.results[0], []
    unsampled = {result.arm.method for result in report.results if not result.arm.changes}
    for metric in main_metrics(report) if len(first.categories) > 1 else ():
        rows = []
        for result in report.results:
            if metric == "auc" and result.arm.changes == {"sample": True} and result.arm.method in unsampled:
                continue  # the sampler has no say in it
            change, row = result.against.get(first.arm.name), [Cell(label(result))]
            for name in first.categories:
                value = number(result.categories.get(name, {}).get(metric), metric)
                moved = difference(metric, change.categories.get(name, {}).get(metric) if change else None)
                row.append(Cell(value.text, moved.full and f"({moved.full})", moved.tone))
            rows.append(row)
        tables.append(Table(metric_title(metric), ["Method", *first.categories], rows))
    return ReportSection(
        "categories",
        "By category",
        f"With the change from {first.title.lower()}, and its interval if the category has enough pictures.",
        tables,
    )
