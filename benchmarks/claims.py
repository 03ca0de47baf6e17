"""How well `model.check` finds false objects and false denials.

LABELS is JSON Lines with `image`, a path from its folder, and `objects`, the COCO classes in that photo.
"""

import json
import random
from functools import cache
from pathlib import Path
from typing import cast

import numpy as np
import typer

import vlmcd
from benchmarks.resampling import Scores, interval, mean_of, resumed
from vlmcd.cases.explanations import DOUBTFUL
from vlmcd.evaluate.metrics.auc import auc_counts, auc_of
from vlmcd.explain.checking import check, object_claims
from vlmcd.explain.questioning import Questioner
from vlmcd.images import load_image
from vlmcd.settings import DEFAULT_MODEL, Precision
from vlmcd.text.vocabulary import Vocabulary

CAPTIONS = ("debiased", "blocked")


def area_under_curve(rows: list[Scores]) -> float:
    support, true = (np.array([row[key] for row in rows]) for key in ("support", "true"))
    return float(auc_of(auc_counts(support, true).sum(axis=0)[None])[0])


def report_marks(title: str, by_photo: list[list[Scores]]) -> None:
    """For claims that have `support`, and `true` if they are labelled."""
    claims = [[claim | {"marked": claim["support"] < DOUBTFUL} for claim in rows] for rows in by_photo]
    false = [[claim for claim in rows if not claim["true"]] for rows in claims]
    marks = [[{"right": not claim["true"]} for claim in rows if claim["marked"]] for rows in claims]
    total, wrong, marked = (sum(map(len, each)) for each in (claims, false, marks))
    print(f"{title}: {total} claims, of which {wrong} are false and {marked} are marked")
    print("  AUC", interval(claims, area_under_curve))
    if any(marks):
        print("  Marks that are right", interval(marks, mean_of("right")))
        print("  False claims that are marked", interval(false, mean_of("marked")))
        true = [[claim for claim in rows if claim["true"]] for rows in claims]
        print("  True claims that are marked", interval(true, mean_of("marked")))


def main(
    labels: Path, out: Path, limit: int = 150, model: str = DEFAULT_MODEL, precision: str = "auto"
) -> None:
    rows = map(json.loads, labels.read_text().splitlines())
    truth = {labels.parent / row["image"]: set(row["objects"]) for row in rows}
    load = cache(lambda: vlmcd.load(model, cast(Precision, precision)))
    coco = Vocabulary.default()
    everywhere = [name for objects in truth.values() for name in sorted(objects)]

    def measure(photo: Path) -> list[Scores]:
        """Each object of the debiased and the blocked caption counts once. Only COCO's have labels."""
        questioner = Questioner(load().backend, load_image(photo))
        found = []
        for caption in load().caption(photo, CAPTIONS).captions.values():
            mentions = coco.mentions(caption.text)
            for claim in {claim.support: claim for claim in object_claims(questioner, caption.text)}.values():
                named = {m.object for m in mentions if m.start < claim.end and claim.start < m.end}
                found.append(claim.model_dump() | {"true": named <= truth[photo] if named else None})
        # One false denial and three true ones, of objects that are drawn by how common they are.
        draw = random.Random(photo.name)
        absent = draw.sample([name for name in everywhere if name not in truth[photo]], 3)
        for name in draw.sample(sorted(truth[photo]), min(1, len(truth[photo]))) + absent:
            for claim in check(questioner, f"There is no {name}."):
                found.append(claim.model_dump() | {"true": name in absent})
        return found

    by_photo = resumed(out, list(truth)[:limit], measure)
    print(len(by_photo), "photos")
    for title, denied in (("Objects", False), ("Denials", True)):
        labelled = [[c for c in rows if c["true"] is not None and c["denied"] == denied] for rows in by_photo]
        report_marks(title, labelled)
    others = [[{"marked": c["support"] < DOUBTFUL} for c in rows if c["true"] is None] for rows in by_photo]
    print("Other nouns that are marked", interval(others, mean_of("marked")))


if __name__ == "__main__":
    typer.run(main)
