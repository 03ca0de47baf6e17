"""The sections of a report: the scores, and then the analyses from the papers."""

from dataclasses import replace

from vlmcd.evaluate.metrics.definitions import METRICS
from vlmcd.evaluate.reports.data import ArmResult, GainBin, ReportData
from vlmcd.evaluate.reports.score_sections import by_variation, score_sections, short_name
from vlmcd.evaluate.reports.sentences import decoding_name
from vlmcd.evaluate.reports.tables import Cell, ReportSection, Table, signed

MOST_SKIPPED = 100


def sections(report: ReportData) -> list[ReportSection]:
    """The sections that have a table. Each metric is explained in the first one that shows it."""
    analyses = _selections, _net, _gain, _costs, _skipped_and_unparsable
    found = [*score_sections(report), *(analysis(report) for analysis in analyses)]
    unexplained = {m.title: m.explanation for m in METRICS.values() if m.name in report.baseline.total}
    explained = []
    for section in found:
        tables = [table for table in section.tables if table.rows]
        columns = [column for table in tables for column in table.columns]
        terms = {name: unexplained.pop(name) for name in dict.fromkeys(columns) if name in unexplained}
        explained.append(replace(section, tables=tables, terms=terms | section.terms))
    return [section for section in explained if section.tables]


def _has_a_choice(result: ArmResult) -> bool:
    """Whether it selected the farthest of its views. Other selections, such as DoLa's, are not shown."""
    return bool(result.selections) and "distance" in result.arm.about.reads


def _selections(report: ReportData) -> ReportSection:
    tables: list[Table] = []
    for result in filter(_has_a_choice, report.results):
        counts = dict(result.selections)
        views = list(next(iter(counts.values()), ()))
        if len(counts) > 1:
            counts["in total"] = {view: sum(c.get(view, 0) for c in counts.values()) for view in views}
        rows = []
        for name, own in counts.items():
            shares = [own.get(view, 0) / max(1, sum(own.values())) for view in views]
            rows.append([Cell(name), *(Cell(f"{100 * s:.1f}", shade=s / (max(shares) or 1)) for s in shares)])
        if all(rows != table.rows for table in tables):  # a sampled arm selects as the greedy one does
            tables.append(Table(result.label, ["Category", *views], rows))
    note = (
        "A view is an altered copy of the picture. This is the percentage of answers for which each one "
        "moved the model most, and so was subtracted (the VSCoDe paper's figure 6)."
    )
    return ReportSection("selections", "Which view was selected", note, tables, side_by_side=True)


def _net(report: ReportData) -> ReportSection:
    seeds = max(1, len(report.setup.seeds))
    # An adapter's arms are left out, because their change would include the adapter's.
    shown = [r for r in report.results[1:] if r.arm.about.single_view or _has_a_choice(r)]
    tables = []
    for title, results in by_variation(report, [r for r in shown if not r.arm.uses_adapter]).items():
        if any(result.arm.about.single_view for result in results):
            nets = [list(result.against.values())[-1].net for result in results]
            largest = max([1, *(abs(value) for net in nets for value in net.values())])
            rows = [[Cell(short_name(result))] for result in results]
            for row, net in zip(rows, nets, strict=True):
                row += [Cell(signed(n / seeds, int(seeds > 1)), shade=n / largest) for n in net.values()]
            tables.append(Table(title, ["Contrast", *nets[0]], rows))
    note = "Fixed minus broken for each seed, against plain decoding (the VSCoDe paper's table 1)."
    return ReportSection("net", "Net change by view and category", note, tables, side_by_side=True)


def _gain(report: ReportData) -> ReportSection:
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
        "farthest view, which pays only if Gain rises with distance (the VSCoDe paper's figure 4)."
    )
    return ReportSection("gain", "Gain against distance", note, tables, side_by_side=True)


def _costs(report: ReportData) -> ReportSection:
    titles = {result.arm.method: result.title for result in report.results}
    plain = report.costs.get(report.baseline.arm.method)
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
        f"Each method alone, by {decoding_name(report)}, on two new pictures and with nothing cached. "
        "More questions on one picture cost far less. Memory is the peak, with the model's weights."
    )
    tables = [Table("", ["Method", "Seconds", "Time", "Peak MB", "Memory"], rows)]
    return ReportSection("costs", "Time and memory", note, tables, brief=True, folded=False)


def _skipped_and_unparsable(report: ReportData) -> ReportSection:
    def names(arms: list[str]) -> str:
        return ", ".join(arms) if len(arms) <= 3 else f"{arms[0]} and {len(arms) - 1} others"

    skipped = [[Cell(item), Cell(why)] for item, why in list(report.skipped.items())[:MOST_SKIPPED]]
    unparsable = [[Cell(u.item), Cell(repr(u.text)), Cell(names(u.arms))] for u in report.unparsable]
    tables = [
        Table("Not asked", ["Question", "Why"], skipped, 2),
        Table("Unparsable", ["Question", "Answer", "From"], unparsable, 3),
    ]
    note = "Up to 100 of each. report.json lists all that were not asked, and rows.csv has every answer."
    return ReportSection("faults", "Not asked or not understood", note, tables)
