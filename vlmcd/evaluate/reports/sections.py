"""A report's tables."""

from collections import defaultdict

from vlmcd.evaluate.reports.report import GainBin, Report, Result
from vlmcd.evaluate.reports.sentences import label, main_metrics
from vlmcd.evaluate.reports.tables import Cell, Section, Table, difference, metric_title, number, signed

BRIEF_SECTIONS = ("scores", "measures", "same", "costs")
MOST_SKIPPED = 100
_COUNTS = ("answers", "unparsable")


def sections(report: Report) -> list[Section]:
    scores = _scores, _measures, _same_settings, _all_metrics, _categories
    parts = *scores, _selections, _net, _gain, _costs, _faults
    return [section for part in parts if (section := part(report)).tables]


def _by_variation(results: list[Result]) -> dict[str, list[Result]]:
    grouped = defaultdict(list)
    for result in results:
        grouped[result.arm.model_copy(update={"stage": None}).variation or "greedy"].append(result)
    return {
        name[0].upper() + name[1:] if "=" not in name.split(",")[0] else name: r
        for name, r in grouped.items()
    }


def _name(result: Result) -> Cell:
    return Cell(result.title if result.arm.stage is None else f"{result.title}, step {result.arm.stage}")


def _against(report: Report, title: str, results: list[Result], baseline: str) -> Table:
    metrics = main_metrics(report)
    extras = [name for name in ("yes_share", "words", "ended") if name in report.results[0].total]
    rows = []
    for result in results:
        change, row = result.against.get(baseline), [_name(result)]
        for name in metrics:
            row += [
                number(result.total.get(name)),
                difference(name, change.total.get(name) if change else None),
            ]
        counts = [Cell(f"{n:,}") for n in (change.fixed, change.broken)] if change else [Cell("")] * 2
        rows.append([*row, *(number(result.total.get(name)) for name in extras), *counts])
    columns = [heading for name in metrics for heading in (metric_title(name), "Change")]
    return Table(title, ["Method", *columns, *map(metric_title, extras), "Fixed", "Broken"], rows)


def _scores(report: Report) -> Section:
    first = report.results[0]
    note = (
        "Each change has a 95% paired bootstrap interval over pictures, marked if it leaves out zero. "
        "Of 20 changes that are not real, about one is marked by chance."
    )
    if "auc" in first.total:
        note += " AUC ranks the first token's yes-minus-no scores, so saying yes more cannot raise it."
    if "chair_s" in first.total:
        note += " Lower CHAIR is better. A caption is fixed if it no longer names an absent object."
    tables = [
        _against(report, title, rs, first.arm.name) for title, rs in _by_variation(report.results).items()
    ]
    return Section("scores", f"Against {first.title.lower()} greedy decoding", note, tables)


def _measures(report: Report) -> Section:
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
    return Section("measures", "Further measures", note, [table] if metrics else [])


def _same_settings(report: Report) -> Section:
    tables = []
    for control in report.results[1:]:
        if rivals := [result for result in report.results if control.arm.name in result.against]:
            table = _against(report, label(control), [control, *rivals], control.arm.name)
            for row, result in zip(table.rows, [control, *rivals], strict=True):
                row[0] = _name(result) if result.arm.changes == control.arm.changes else Cell(label(result))
            tables.append(table)
    note = "What cutoff only gains here comes from sampling less freely, and not from any contrast."
    if report.setup.captions:
        note = "Both sides choose their tokens in the same way."
    return Section("same", "Against the same sampler without the method", note, tables)


def _all_metrics(report: Report) -> Section:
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
    return Section(
        "metrics", "Every metric", "By the benchmark's official rules, with all seeds pooled.", [table]
    )


def _categories(report: Report) -> Section:
    first, tables = report.results[0], []
    greedy = {result.arm.method for result in report.results if not result.arm.changes}
    for metric in main_metrics(report) if len(first.categories) > 1 else ():
        rows = []
        for result in report.results:
            if metric == "auc" and result.arm.changes == {"sample": True} and result.arm.method in greedy:
                continue  # the sampler has no say in it
            change, row = result.against.get(first.arm.name), [Cell(label(result))]
            for name in first.categories:
                value = number(result.categories.get(name, {}).get(metric))
                moved = difference(metric, change.categories.get(name, {}).get(metric) if change else None)
                row.append(Cell(value.text, moved.full and f"({moved.full})", moved.tone))
            rows.append(row)
        tables.append(Table(metric_title(metric), ["Method", *first.categories], rows))
    return Section(
        "categories", "By category", "With the change from plain greedy, and its interval.", tables
    )


def _selections(report: Report) -> Section:
    tables: list[Table] = []
    for result in report.results:
        counts = dict(result.selections)
        views = list(next(iter(counts.values()), ()))
        if len(counts) > 1:
            counts["in total"] = {view: sum(c.get(view, 0) for c in counts.values()) for view in views}
        rows = []
        for name, own in counts.items():
            shares = [own.get(view, 0) / max(1, sum(own.values())) for view in views]
            rows.append([Cell(name), *(Cell(f"{100 * s:.1f}", shade=s / (max(shares) or 1)) for s in shares)])
        if rows and all(rows != table.rows for table in tables):  # the sampler has no say in the selection
            tables.append(Table(label(result), ["Category", *views], rows))
    note = "The percentage of answers for which each view was the farthest (the paper's figure 6)."
    return Section("selections", "Which view was selected", note, tables)


def _net(report: Report) -> Section:
    seeds, tables = max(1, len(report.setup.seeds)), []
    shown = [r for r in report.results if r.against and (r.arm.about.single_view or r.selections)]
    for title, results in _by_variation(shown).items():
        if any(result.arm.about.single_view for result in results):
            nets = [list(result.against.values())[-1].net for result in results]
            largest = max([1, *(abs(value) for net in nets for value in net.values())])
            rows = [
                [
                    _name(result),
                    *(
                        Cell(signed(net.get(c, 0) / seeds, int(seeds > 1)), shade=net.get(c, 0) / largest)
                        for c in nets[0]
                    ),
                ]
                for result, net in zip(results, nets, strict=True)
            ]
            tables.append(Table(title, ["Contrast", *nets[0]], rows))
    note = "Fixed minus broken for each seed, against plain with the same sampler (the paper's table 1)."
    return Section("net", "Net change by view and category", note, tables)


def _gain(report: Report) -> Section:
    def table(title: str, heading: str, bins: list[GainBin]) -> Table:
        rows = [
            [Cell(str(n)), Cell(f"{b.distance:.3f}"), Cell(signed(100 * b.gain, 2)), Cell(f"{b.count:,}")]
            for n, b in enumerate(bins, 1)
        ]
        return Table(title, [heading, "Mean distance", "Mean Gain", "Views"], rows)

    tables = [
        table("All views, from the nearest to the farthest", "Part", report.gain_by_distance),
        table("Each question's views, farthest first", "Rank", report.gain_by_rank),
    ]
    note = (
        "Gain is how many points of probability a contrast adds to the true first token. VSCoDe takes the "
        "farthest view, which pays only if Gain rises with distance (the paper's figure 4)."
    )
    return Section("gain", "Gain against distance", note, [table for table in tables if table.rows])


def _costs(report: Report) -> Section:
    titles = {result.arm.method: result.title for result in report.results}
    plain = report.costs.get(report.results[0].arm.method)
    rows = [
        [
            Cell(titles[name]),
            Cell(f"{cost.seconds:.2f}"),
            Cell(f"×{cost.seconds / plain.seconds:.2f}"),
            Cell(f"{cost.peak_bytes / 1e6:,.0f}"),
            Cell(f"×{cost.peak_bytes / plain.peak_bytes:.2f}"),
        ]
        for name, cost in report.costs.items()
        if plain and name in titles
    ]
    note = (
        "Each method alone and greedy on two new pictures, with nothing cached (the paper's table 3). "
        "More questions on one picture cost far less. Memory is the peak, with the model's weights."
    )
    table = Table("", ["Method", "Seconds", "Time", "Peak MB", "Memory"], rows)
    return Section("costs", "Time and memory", note, [table] if rows else [])


def _faults(report: Report) -> Section:
    def names(arms: list[str]) -> str:
        return ", ".join(arms) if len(arms) <= 3 else f"{arms[0]} and {len(arms) - 1} others"

    skipped = [[Cell(item), Cell(why)] for item, why in list(report.skipped.items())[:MOST_SKIPPED]]
    unparsable = [[Cell(u.item), Cell(repr(u.text)), Cell(names(u.arms))] for u in report.unparsable]
    tables = [
        Table("Not asked", ["Question", "Why"], skipped, 2),
        Table("Unparsable", ["Question", "Answer", "From"], unparsable, 3),
    ]
    note = "Up to 100 of each. report.json lists all that were not asked, and rows.csv has every answer."
    return Section("faults", "Not asked or not understood", note, [table for table in tables if table.rows])
