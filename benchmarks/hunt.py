"""How often a hunt's first suspect is a real mistake, on photos whose COCO objects are known.

LABELS is a JSON Lines file of `image` and `objects`. `collect` runs the model and stores its raw scores, and
can be stopped and resumed. `fit` and `report` read those scores. Give them different photos.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from statistics import NormalDist
from typing import Any, cast

import numpy as np
import typer

import vlmcd
from vlmcd.images import load_image
from vlmcd.model import Model
from vlmcd.settings import Precision
from vlmcd.tasks.hunt.objects import WEIGHTS, Opinions
from vlmcd.tasks.hunt.premises import DOUBTED_BELOW
from vlmcd.tasks.hunt.search import Hunt
from vlmcd.text.vocabulary import Vocabulary

Row = dict[str, Any]
CLASSES = Vocabulary.default().classes
app = typer.Typer()


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def hunted(model: Model, photo: Path, quick: bool, methods: list[str]) -> Row:
    """The suspects after each step, with and without the detector, and the methods' answers to the first."""
    start, cpu_start = time.monotonic(), time.process_time()
    picture = load_image(photo)
    hunt = Hunt(model.backend, picture)
    steps = hunt.run()
    first_shown = next(steps)
    row: Row = {"early": first_shown.summary()["suspects"], "seconds": time.monotonic() - start}
    row["cpu_seconds"] = time.process_time() - cpu_start
    alone = Hunt(model.backend, picture, detector=False)
    if not quick:
        *_, suspects = steps
        alone.questioner = hunt.questioner  # so that only new questions are asked
        alone.ask_about({thing: each.prior for thing, each in hunt.opinions.items()}, "")
        alone.zoom()
        row |= {"final": suspects.summary()["suspects"], "questions": suspects.questions}
        row["alone"] = [suspect.model_dump() for suspect in alone.object_suspects()]
        for first in suspects[:1] if methods else ():
            cases = model.compare(picture, first.question, methods, max_new_tokens=12)
            row["fixed"] = {case.method: first.is_fixed_by(case.answer) for case in cases}
    return row | {"opinions": [asdict(each) for each in (*hunt.opinions.values(), *alone.opinions.values())]}


@app.command()
def collect(
    labels: Path,
    scores: Path,
    precision: str = "auto",
    methods: str = "",
    quick: bool = False,
    seconds: int = 0,
) -> None:
    """`--quick` stops at the first suspects that are shown. After `--seconds`, no new photo is begun."""
    start = time.monotonic()
    model = vlmcd.load(precision=cast(Precision, precision))
    done = {row["image"] for row in read_rows(scores)}
    for row in (row for row in read_rows(labels) if row["image"] not in done):
        if seconds and time.monotonic() - start > seconds:
            break
        found = hunted(model, labels.parent / row["image"], quick, methods.replace(",", " ").split())
        with scores.open("a") as file:
            print(json.dumps({"image": row["image"], "objects": row["objects"], **found}), file=file)


def logistic_regression(features: np.ndarray, labels: np.ndarray, ridge: float = 1.0) -> np.ndarray:
    """The bias and the weights, by Newton's method."""
    inputs = np.column_stack([np.ones(len(features)), features])
    weights = np.zeros(inputs.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-inputs @ weights))
        curvature = inputs.T * (chances * (1 - chances)) @ inputs + ridge * np.eye(len(weights))
        weights += np.linalg.solve(curvature, inputs.T @ (labels - chances) - ridge * weights)
    return weights


@app.command()
def fit(scores: list[Path]) -> None:
    """Prints the rows of `WEIGHTS`."""
    samples: dict[tuple[str, ...], dict[object, list[float]]] = defaultdict(dict)
    for row in (row for path in scores for row in read_rows(path)):
        known = [Opinions(**each) for each in row["opinions"] if each["thing"] in CLASSES]
        for each in known:
            odds = each.log_odds()
            for names in (names for names in WEIGHTS if odds.keys() >= set(names)):
                values = [*(odds[name] for name in names), each.thing in row["objects"]]
                samples[names][row["image"], each.thing] = values
    for names, found in samples.items():
        table = np.array(list(found.values()))
        weights = logistic_regression(table[:, :-1], table[:, -1])
        print(f"{names}: {tuple(weights.round(2).tolist())},  # {len(table)} answers")


def share(outcomes: Iterable[bool]) -> str:
    """With Wilson's 95% interval."""
    listed = list(outcomes)
    if not (count := len(listed)):
        return "none"
    z = NormalDist().inv_cdf(0.975)
    hits = sum(listed)
    half = z * (hits * (count - hits) / count + z**2 / 4) ** 0.5
    low, high = ((hits + z**2 / 2 + end) / (count + z**2) for end in (-half, half))
    return f"{hits} of {count}, {hits / count:.0%} ({low:.0%} to {high:.0%})"


def is_real(row: Row, suspect: Row) -> bool:
    return (suspect["thing"] in row["objects"]) == (suspect["expected"] == "yes")


@app.command()
def report(scores: list[Path]) -> None:
    """A suspect about a thing outside COCO's classes has no label, and is counted apart."""
    rows = [row for path in scores for row in read_rows(path)]
    stages = {"early": "First shown", "final": "When finished", "alone": "Without the detector"}
    for key, title in stages.items():
        own = [row for row in rows if key in row]
        objects = [(row, [s for s in row[key] if s["kind"] in ("invention", "miss")]) for row in own]
        firsts = [(row, suspects[0]) for row, suspects in objects if suspects]
        labelled = [(row, first) for row, first in firsts if first["thing"] in CLASSES]
        print(f"{title}\n  photos with a suspect about an object: {share(bool(s) for _, s in objects)}")
        print(f"  the first is a real mistake: {share(is_real(*pair) for pair in labelled)}")
        print(f"  the first is an invention: {share(first['kind'] == 'invention' for _, first in firsts)}")
        print(f"  the first has no label: {len(firsts) - len(labelled)}")
    premises = [(row, [s for s in row["final"] if s["kind"] == "premise"]) for row in rows if "final" in row]
    print(f"A false premise is accepted: {share(bool(found) for _, found in premises)}")
    print(f"  the thing is really absent: {share(is_real(row, s) for row, found in premises for s in found)}")
    for present, title in ((False, "absent"), (True, "present")):
        doubted = {
            (row["image"], each["thing"]): each["whole"] < DOUBTED_BELOW
            for row in rows
            for each in row["opinions"]
            if each["thing"] in CLASSES and (each["thing"] in row["objects"]) == present
        }
        print(f"A premise about a thing that is {title} is doubted: {np.mean([*doubted.values()]):.0%}")
    fixes = defaultdict(list)
    for row in (row for row in rows if "fixed" in row and row["final"][0]["thing"] in CLASSES):
        for method, is_fixed in row["fixed"].items() if is_real(row, row["final"][0]) else ():
            fixes[method].append(is_fixed)
    for method, outcomes in fixes.items():
        print(f"{method} fixes a real first suspect: {share(outcomes)}")
    for key in ("seconds", "cpu_seconds"):
        print(
            f"Until the first suspects: median {np.median([row.get(key, np.nan) for row in rows]):.1f} {key}"
        )


if __name__ == "__main__":
    app()
