"""Do precisions `auto` and `fast` keep VSCoDe's results? Compares them with `full` on POPE's questions."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import typer

import vlmcd
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Item
from vlmcd.model import Model

SAME = {"selected": "selected view", "answer": "VSCoDe answer", "plain_answer": "plain answer"}


@dataclass(frozen=True)
class Agreement:
    """How well one precision agrees with `full` on one question."""

    errors: list[float]  # of each view's distance
    same: dict[str, bool]


def questions_of(pope: Path, count: int) -> list[Item]:
    distinct = {(item.picture, item.prompt): item for item in BENCHMARKS["pope"].read(pope, None)}
    return [distinct[key] for key in sorted(distinct)[:count]]


def agreements(item: Item, full: Model, *others: Model) -> list[Agreement]:
    picture = item.open_picture()
    true, *cases = (
        one.ask(picture, item.prompt, style="yes-no", max_new_tokens=1) for one in (full, *others)
    )
    return [
        Agreement(
            [abs(a.distance - b.distance) for a, b in zip(case.views[1:], true.views[1:], strict=True)],
            {name: getattr(case, name) == getattr(true, name) for name in SAME},
        )
        for case in cases
    ]


def print_table(by_question: list[list[Agreement]]) -> None:
    columns = list(zip(*by_question, strict=True))
    errors = [[error for one in column for error in one.errors] for column in columns]
    print(f"| Against `full`, on {len(by_question)} questions | `auto` | `fast` |\n|---|--:|--:|")
    print("| A distance's error: mean, largest |", *(f"{fmean(e):.2g}, {max(e):.2g} |" for e in errors))
    for name, title in SAME.items():
        print(f"| The same {title} |", *(f"{fmean(one.same[name] for one in c):.1%} |" for c in columns))


def main(pope: Path, questions: int = 200, model: str = vlmcd.DEFAULT_MODEL) -> None:
    items = questions_of(pope, questions)
    models = vlmcd.load(model, "full"), vlmcd.load(model, "auto"), vlmcd.load(model, "fast")
    print(f"{len({item.picture for item in items})} photos; {'; '.join(one.info.label for one in models)}\n")
    print_table([agreements(item, *models) for item in items])


if __name__ == "__main__":
    typer.run(main)
