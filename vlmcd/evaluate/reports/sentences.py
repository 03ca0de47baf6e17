"""The sentences of a report: its summary, verdicts and caveats."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.metrics.bootstrap import FEWEST_PICTURES
from vlmcd.evaluate.reports.data import ArmResult, ReportData
from vlmcd.evaluate.reports.tables import change_cell, metric_title, value_cell
from vlmcd.evaluate.runs.arms import Arm, setting_text
from vlmcd.settings import Settings


def method_meaning(arm: Arm) -> str:
    """One sentence that tells a newcomer what the arm does."""
    if arm.blocks_eos:
        return "No training: the end-of-text token (EOS) is forbidden until the debiased captions' length."
    if arm.is_adapter_alone:
        return "With a small adapter, trained on unlabelled photos to put off the end-of-text token (EOS)."
    if arm.variant and arm.variant.asks_for_detail:
        return "The model as it comes, asked to describe in detail."
    return arm.about.summary


def decoding_name(report: ReportData) -> str:
    """Names the decoding strategy of the arms that have no variation."""
    beams = report.setup.settings.beams
    return f"beam search with {beams} beams" if beams > 1 else "greedy decoding"


def introduction(report: ReportData) -> str:
    benchmark = BENCHMARKS.get(report.setup.benchmark)
    return benchmark.about if benchmark else ""


def summary(report: ReportData) -> str:
    setup = report.setup
    size = f"{report.pictures:,} pictures"
    size = size if setup.captions else f"{report.questions:,} questions on {size}"
    changed = [
        setting_text(name, value)
        for name, value in setup.settings
        if value != getattr(Settings(), name, None) and name not in ("seed", "sample")
    ]
    seeds = f"seed{'s' * (len(setup.seeds) > 1)} {', '.join(map(str, setup.seeds))}"
    adapter = f", adapter {setup.adapter.name} at step {setup.adapter.step}" if setup.adapter else ""
    model = f"{setup.model.id} ({setup.model.label}, {setup.model.device})"
    return f"{size}; {model}{adapter}; {', '.join([seeds, *changed])}."


def notes(report: ReportData) -> list[str]:
    """What a reader must know before trusting the figures."""
    caveats = {
        f"{result.title}: {text}": None for result in report.results if (text := caveat(report, result))
    }
    return [*run_notes(report), *caveats]


def caveat(report: ReportData, result: ArmResult) -> str:
    """What a reader of one method's figures must know."""
    parts = [result.arm.about.caveat]
    answers = report.answers_per_arm
    first = next(each for each in report.results if each.arm.method == result.arm.method)
    share = f"{first.left_alone:,} of {answers:,} answers ({first.left_alone / answers:.0%})"
    if first.left_alone and result.arm.about.detects and report.detector:
        parts.append(f"The detector, {report.detector}, had no box for {share}, which are plain.")
    elif first.left_alone:
        parts.append(f"It left {share} alone.")
    return " ".join(filter(None, parts))


def run_notes(report: ReportData) -> list[str]:
    """The notes that apply to the whole run, and not to one method."""
    found = [report.caveat, *report.own_notes, report.setup.model.caveat]
    if report.setup.is_format_1:
        found.append("This run is from an earlier vlmcd, which gave every picture the same random views.")
    if report.skipped:
        found.append(f"{len(report.skipped):,} questions could not be asked, and no score counts them.")
    if unparsable := sum(result.total.get("unparsable", 0) for result in report.results):
        share = f"{unparsable:,.0f} of all {report.answers_per_arm * len(report.results):,} answers"
        found.append(f"{share} could not be parsed, and are scored {report.unparsable_rule}.")
    if report.seen_in_training:
        found.append(f"The adapter was trained on {report.seen_in_training:,} of these pictures.")
    return list(filter(None, found + [measure.note for measure in report.measures]))


def main_metrics(report: ReportData) -> list[str]:
    """The metrics that get an interval in the tables. The JSON and CSV files have every interval."""
    total = report.baseline.total
    known = [name for name in report.headline if name in total]
    return known[: 3 if report.setup.captions else 1] + ["auc"] * ("auc" in total)


def verdict(report: ReportData) -> str:
    return " ".join(sentence for sentence, _ in verdicts(report))


def verdicts(report: ReportData) -> list[tuple[str, str | None]]:
    """Sentences on which methods clearly differ from the baseline, each with its metric if it has one."""
    first = report.baseline
    metrics = main_metrics(report)
    rivals = [result for result in report.results[1:] if result.arm.stage is None]
    unsampled = [result for result in rivals if not result.arm.changes.get("sample")]
    if any(result.arm.variant or not result.arm.about.is_control for result in unsampled):
        rivals = unsampled  # the loss from sampling would hide the effect of the methods
    judged = any(change_cell(result, first, metric).interval for result in rivals for metric in metrics)
    found: list[tuple[str, str | None]] = []
    for metric in metrics:
        value = f"{metric_title(metric)} is {value_cell(first, metric).text} for {first.title.lower()}."
        found.append((f"{value} It {_outcome(rivals, first, metric)}." if judged else value, metric))
    if rivals and not judged:
        benchmark = BENCHMARKS.get(report.setup.benchmark)
        more = " and several in each task" if benchmark and benchmark.sum_categories else ""
        needed = f"it takes at least {FEWEST_PICTURES} pictures{more}"
        found.append((f"The sample is too small for a verdict: {needed}.", None))
    return found + [(sentence, None) for sentence in _against_blocking(report) if judged]


def _outcome(rivals: list[ArmResult], first: ArmResult, metric: str) -> str:
    moved = defaultdict(list)
    for result in rivals:
        cell = change_cell(result, first, metric)
        size = abs(cell.interval[0]) if cell.interval else 0
        moved[cell.tone].append((size, f"{result.label} ({cell.text})"))
    parts = [
        f"{tone} with {_listed([name for _, name in sorted(moved[tone], reverse=True)])}"
        for tone in ("better", "worse", "different")
        if moved[tone]
    ]
    return f"is clearly {'; and '.join(parts)}" if parts else "does not clearly change with any method"


def _against_blocking(report: ReportData) -> Iterator[str]:
    usual = [r for r in report.results if r.arm.variant and r.arm.about.is_plain and not r.arm.variation]
    for blocked, adapted in itertools.product(usual, usual):
        if blocked.arm.blocks_eos and blocked.arm.name in adapted.against:
            parts = []
            for metric in main_metrics(report):
                cell = change_cell(adapted, blocked, metric)
                outcome = f"clearly {cell.tone}" if cell.tone else "not clearly different"
                parts.append(f"{metric_title(metric)} is {outcome} ({cell.text})")
            yield f"{adapted.title} against {blocked.title}: {_listed(parts)}."


def _listed(names: list[str], most: int = 4) -> str:
    names = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
