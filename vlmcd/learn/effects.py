"""Collects each method's effect in every run, for the chart at the top of the Results tab."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from vlmcd.evaluate.metrics.definitions import metric_named
from vlmcd.evaluate.reports.data import ArmResult
from vlmcd.evaluate.reports.report import Report
from vlmcd.render.macros import find_macro, with_templates_of

QUESTION_METRICS = {"accuracy": "Right answers"}
CAPTION_METRICS = {"chair_s": "Captions with a false object", "recall": "Real objects named"}
# By whether any interval is clearly better, and whether any is clearly worse. Rows are sorted in this order.
VERDICTS = {
    (True, False): "Helps",
    (True, True): "Helps and hurts",
    (False, False): "No clear effect",
    (False, True): "Hurts",
}


@dataclass(frozen=True)
class Effect:
    """A change in one metric, in percentage points, with its 95% interval."""

    value: float
    low: float
    high: float
    sign: int  # 1 if higher is better, and -1 if lower is

    @property
    def judgement(self) -> str:
        """Either "better" or "worse", or empty if the interval includes zero."""
        if self.low <= 0 <= self.high:
            return ""
        return "better" if self.sign * self.value > 0 else "worse"


@dataclass(frozen=True)
class MethodEffects:
    title: str
    baseline: str
    runs: dict[str, list[Effect]]  # by the run's name, with an effect for each of the chart's metrics

    @property
    def verdict(self) -> str:
        judgements = {effect.judgement for effects in self.runs.values() for effect in effects}
        return VERDICTS["better" in judgements, "worse" in judgements]

    @property
    def clear_runs(self) -> int:
        """In how many runs an interval leaves out zero."""
        return sum(any(effect.judgement for effect in effects) for effects in self.runs.values())

    def rank(self) -> tuple[int, float]:
        gain = fmean(first.sign * first.value for first, *_ in self.runs.values())
        return list(VERDICTS.values()).index(self.verdict), -gain


@dataclass(frozen=True)
class EffectChart:
    title: str
    metrics: Mapping[str, str]  # each one's name and heading
    rows: list[MethodEffects]

    def ends(self) -> tuple[int, int]:
        """The ends of the axis that its metrics share: multiples of 5 around zero and every interval."""
        effects = [effect for row in self.rows for effects in row.runs.values() for effect in effects]
        low = min(-5, *(effect.low for effect in effects))
        high = max(5, *(effect.high for effect in effects))
        return 5 * math.floor(low / 5), 5 * math.ceil(high / 5)


def baseline_of(report: Report, result: ArmResult) -> ArmResult:
    """The first arm, unless a method ran on the adapter's captions: it is then compared with those."""
    for other in report.results:
        both_adapted = all(each.arm.variant and each.arm.variant.adapted for each in (result, other))
        if both_adapted and other.arm.about.is_plain and other.arm.name in result.against:
            return other
    return report.results[0]


def effect_chart(title: str, metrics: Mapping[str, str], reports: Mapping[str, Report]) -> EffectChart:
    """A row for each method. Single views and arms with changed settings would triple them, so have none."""
    rows: dict[tuple[str, str], dict[str, list[Effect]]] = defaultdict(dict)
    for name, report in reports.items():
        for result in report.results[1:]:
            baseline = baseline_of(report, result)
            change = result.against.get(baseline.arm.name)
            if not change or result.arm.variation or result.arm.about.single_view:
                continue
            effects = [
                Effect(value, low, high, -1 if metric_named(metric).better == "lower" else 1)
                for metric in metrics
                for value, low, high in [change.total.get(metric, (0, None, None))]
                if low is not None and high is not None
            ]
            if len(effects) == len(metrics):
                rows[result.title, baseline.title][name] = effects
    methods = (MethodEffects(*titles, runs) for titles, runs in rows.items())
    return EffectChart(title, metrics, sorted(methods, key=MethodEffects.rank))


def effect_charts(reports: Mapping[str, Report]) -> list[EffectChart]:
    """One chart for the runs that ask questions, and one for those that write captions."""
    captions = {name: report for name, report in reports.items() if report.setup.captions}
    questions = {name: report for name, report in reports.items() if name not in captions}
    charts = [
        effect_chart("Answering questions", QUESTION_METRICS, questions),
        effect_chart("Writing captions", CAPTION_METRICS, captions),
    ]
    return [chart for chart in charts if chart.rows]


def render_effects(reports: Mapping[str, Report]) -> str:
    return find_macro("learn/effects_overview", with_templates_of("learn"))(effect_charts(reports), reports)
