"""How often a report calls two equally good methods clearly different. It should be 1 time in 20."""

from pathlib import Path

import numpy as np
import typer

from benchmarks.resampling import compare
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.datasets.dataset import limited
from vlmcd.evaluate.datasets.mme import COGNITION, PERCEPTION
from vlmcd.evaluate.items import Answer, Item

YES_NO = "yes", "no"
NAMES = "pope", "mme", "mmbench", "vqav2", "custom", "amber", "captions"
SIZES = 20, 40, 60, 80, 100, 200


def questions(name: str, size: int) -> list[Item]:
    """Made-up questions with this benchmark's categories and groups, cut to `size` as `--limit` does."""
    per_picture = {"pope": 2, "mme": 2, "mmbench": 4, "vqav2": 3}.get(name, 1)
    categories = {"pope": ("random", "popular"), "mme": PERCEPTION + COGNITION}.get(name, ("all",))
    items: list[Item] = []
    for category in categories:
        for number in range(size * per_picture):
            picture = f"{category * (name == 'mme')}{number // per_picture}"
            truth = {"mmbench": ("A",), "vqav2": ("yes",) * 10, "captions": ("a dog on a couch",)}
            items.append(
                Item(
                    str(len(items)),
                    picture,
                    Path(),
                    "?",
                    category,
                    truth.get(name, (YES_NO[number % 2],)),
                    group=picture if name in ("mme", "mmbench") else None,
                    options=("x", "y") * (name == "mmbench"),
                    objects=frozenset({"dog", "couch"}),
                )
            )
    return limited(items, size)


def random_answer(name: str, item: Item, generator: np.random.Generator) -> Answer:
    if name == "captions":
        named = [word for word in ("dog", "couch", "cat") if generator.random() < 0.5]
        return Answer(item, f"I see a {' and a '.join(named) or 'room'}.")
    margin = generator.normal()
    return Answer(item, (("A", "B") if name == "mmbench" else YES_NO)[margin < 0], margin)


def false_verdicts(
    name: str, size: int, trials: int, redrawn: float = 1, resamples: int = 2000
) -> dict[str, float]:
    """For each metric, the percentage of trials whose interval leaves out zero.

    Both methods answer at random. `redrawn` is the share of answers that the second one draws anew.
    """
    benchmark = BENCHMARKS[name]
    items = questions(name, size)
    generator = np.random.default_rng(size)
    clear: dict[str, int] = {}
    for trial in range(trials):
        first = [random_answer(name, item, generator) for item in items]
        second = [
            random_answer(name, a.item, generator) if generator.random() < redrawn else a for a in first
        ]
        comparison = compare(benchmark, first, second, resamples=resamples, seed=trial)
        for metric, (_, low, high) in comparison.total.items():
            if metric in (*benchmark.headline[:3], "auc") and low is not None and high is not None:
                clear[metric] = clear.get(metric, 0) + (low > 0 or high < 0)
    return {metric: 100 * count / trials for metric, count in clear.items()}


def main(trials: int = 1000, redrawn: float = 1, names: list[str] | None = None) -> None:
    """Prints one line for each benchmark and number of questions."""
    for name in names or NAMES:
        for size in SIZES:
            shares = false_verdicts(name, size, trials, redrawn)
            print(
                name, size, ", ".join(f"{m} {s:.1f}%" for m, s in shares.items()) or "no verdict", flush=True
            )


if __name__ == "__main__":
    typer.run(main)
