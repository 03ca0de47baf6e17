"""What a report says in words."""

from collections import defaultdict

from vlmcd.evaluate.reports.report import Report, Result
from vlmcd.evaluate.reports.tables import difference, metric_title
from vlmcd.settings import Settings

FEW_PICTURES = 20


def label(result: Result) -> str:
    return f"{result.title} ({result.arm.variation})" if result.arm.variation else result.title


def summary(report: Report) -> str:
    setup, model = report.setup, report.setup.model
    size = f"{report.pictures:,} pictures"
    size = size if setup.captions else f"{report.questions:,} questions on {size}"
    changed = [
        f"{name}={'+'.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in setup.settings
        if value != Settings.model_fields[name].default and name not in ("seed", "sample")
    ]
    seeds = f"seed{'s' * (len(setup.seeds) > 1)} {', '.join(map(str, setup.seeds))}"
    adapter = f", adapter {setup.adapter.name} at step {setup.adapter.step}" if setup.adapter else ""
    return (
        f"{size}; {model.id} ({model.arithmetic}, {model.device}){adapter}; {', '.join([seeds, *changed])}."
    )


def notes(report: Report) -> list[str]:
    """What a reader must know before trusting the figures."""
    found, answers = [], report.questions * max(1, len(report.setup.seeds))
    if report.skipped:
        found.append(
            f"{len(report.skipped):,} of the questions could not be asked, and no score counts them."
        )
    if unparsable := sum(result.total.get("unparsable", 0) for result in report.results):
        rule = "as a yes, by POPE's own rule" if report.setup.benchmark == "pope" else "as wrong"
        total = answers * len(report.results)
        found.append(
            f"{unparsable:,.0f} of all {total:,} answers could not be parsed, and are scored {rule}."
        )
    for result in {result.arm.method: result for result in reversed(report.results)}.values():
        share = f"{result.left_alone:,} of {answers:,} answers ({result.left_alone / answers:.0%})"
        if result.arm.about.detects and result.left_alone and report.detector:
            found.append(
                f"{result.title}'s detector, {report.detector}, had no box for {share}, which are plain."
            )
        elif result.left_alone:
            found.append(f"{result.title} left {share} alone.")
    if report.pictures < FEW_PICTURES:
        found.append(f"With fewer than {FEW_PICTURES} pictures, the intervals are too narrow to be trusted.")
    if report.seen_in_training:
        found.append(f"The adapter was trained on {report.seen_in_training:,} of these pictures.")
    return found + [measure.note for measure in report.measures]


def main_metrics(report: Report) -> list[str]:
    """Those that get an interval in the tables. The JSON and CSV files have one for every metric."""
    total = report.results[0].total
    known = [name for name in report.headline if name in total]
    return known[: 3 if report.setup.captions else 1] + ["auc"] * ("auc" in total)


def verdict(report: Report) -> str:
    """Which methods clearly differ from the first, for each of the main metrics."""
    first, sentences = report.results[0], []
    rivals = [result for result in report.results[1:] if result.arm.stage is None]
    greedy = [result for result in rivals if not result.arm.changes.get("sample")]
    if any(result.arm.variant or not result.arm.about.is_control for result in greedy):
        rivals = greedy  # sampling's loss to greedy would drown what the methods do
    for metric in main_metrics(report):
        moved = defaultdict(list)
        for result in rivals:
            change = result.against.get(first.arm.name)
            cell = difference(metric, change.total.get(metric) if change else None)
            moved[cell.tone].append(
                (abs(cell.interval[0]) if cell.interval else 0, f"{label(result)} ({cell.text})")
            )
        parts = [
            f"{tone} with {_listed([name for _, name in sorted(moved[tone], reverse=True)])}"
            for tone in ("better", "worse")
            if moved[tone]
        ]
        outcome = f"is clearly {'; and '.join(parts)}" if parts else "does not clearly change with any method"
        sentences.append(
            f"{metric_title(metric)}, {first.total[metric]:.1f} for {first.title.lower()}, {outcome}."
        )
    return " ".join(sentences)


def _listed(names: list[str], most: int = 4) -> str:
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
