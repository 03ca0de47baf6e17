"""Remakes the figures in the docs, from real runs and the stored report: `python -m assets.figures`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from vlmcd.evaluate.reports.report import open_report, shipped_reports

HERE = Path(__file__).parent
ACCENT, NEUTRAL = "#4b44d4", "#6b7080"


def recall_against_chair() -> Figure:
    results = open_report(shipped_reports()["captions"]).results
    stages = [result for result in results if result.arm.method in ("base", "debiased")]
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*([stage.total[name] for stage in stages] for name in ("recall", "chair_i")), color=ACCENT)
    for result in results:
        point = result.total["recall"], result.total["chair_i"]
        colour = ACCENT if result in stages else NEUTRAL
        title = result.title if result.arm.stage is None else f"Step {result.arm.stage}"
        axes.plot(*point, "o", color=colour)
        label = f"{title}\n{result.total['words']:.0f} words"
        rise = -26 if point[1] < results[0].total["chair_i"] else 7
        axes.annotate(label, point, (0, rise), textcoords="offset points", ha="center", size=8, color=colour)
    axes.set(xlabel="Object recall (%): higher is better", ylabel="CHAIRi (%): lower is better")
    axes.margins(0.1, 0.2)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


for listing in re.findall(
    r"```python\n(.*?)```", (HERE.parent / "docs/notebooks.md").read_text("utf-8"), re.S
):
    if "assets/" in listing:  # the docs hold the only copy, so they cannot drift from their figures
        exec(listing, {})
recall_against_chair().savefig(HERE / "stages.png", dpi=200)
