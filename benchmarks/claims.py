"""How well `model.check` finds false objects.

LABELS is JSON Lines with `image`, a path from its folder, and `objects`, the COCO classes in that photo.
PHOTOS lists the photos to use, one a line.
"""

import json
import time
from pathlib import Path

import numpy as np
import typer

import vlmcd
from benchmarks.resampling import Scores, interval, mean_of, resumed
from vlmcd.cases.explanations import DOUBTFUL
from vlmcd.evaluate.metrics.placements import auc_counts, auc_of
from vlmcd.explain.checking import Checker
from vlmcd.images import load_image
from vlmcd.settings import DEFAULT_MODEL
from vlmcd.text.vocabulary import Vocabulary

CAPTIONS = ("debiased", "blocked")


def area_under_curve(rows: list[Scores]) -> float:
    support, true = (np.array([row[key] for row in rows]) for key in ("support", "true"))
    return float(auc_of(auc_counts(support, true).sum(axis=0)[None])[0])


def report_claims(by_photo: list[list[Scores]]) -> None:
    """Each object of each debiased and blocked caption counts once. Only COCO's classes have labels."""
    claims = [[claim for row in rows for claim in row["claims"]] for rows in by_photo]
    labelled = [
        [c | {"doubted": c["support"] < DOUBTFUL} for c in rows if c["true"] is not None] for rows in claims
    ]
    false = [[claim for claim in rows if not claim["true"]] for rows in labelled]
    doubted = [[{"false": not c["true"]} for c in rows if c["doubted"]] for rows in labelled]
    others = [[{"doubted": c["support"] < DOUBTFUL} for c in rows if c["true"] is None] for rows in claims]
    print(f"{len(by_photo)} photos, {sum(map(len, labelled))} objects, {sum(map(len, false))} of them false")
    print("AUC", interval(labelled, area_under_curve))
    print("Marks that are right", interval(doubted, mean_of("false")))
    print("False objects that are marked", interval(false, mean_of("doubted")))
    print("Other nouns that are marked", interval(others, mean_of("doubted")))


def main(
    labels: Path, photos: Path, out: Path, limit: int = 150, time_it: bool = False, model: str = DEFAULT_MODEL
) -> None:
    truth = {
        Path(row["image"]).name: row["objects"] for row in map(json.loads, labels.read_text().splitlines())
    }
    loaded, coco = vlmcd.load(model), Vocabulary.default()

    def measure(photo: Path) -> list[Scores]:
        case, objects = loaded.caption(photo, CAPTIONS), truth[photo.name]
        checker, rows = Checker(loaded.backend, load_image(photo)), []
        for name, caption in case.captions.items():
            mentions, claims = coco.mentions(caption.text), dict[float, Scores]()
            for claim in checker.claims(caption.text):
                named = [m.object for m in mentions if m.start < claim.end and claim.start < m.end]
                true = set(named) <= set(objects) if named else None
                claims.setdefault(claim.support, {"text": claim.text, "support": claim.support, "true": true})
            rows.append({"caption": name, "text": caption.text, "claims": list(claims.values())})
        return rows

    paths = list(map(Path, photos.read_text().splitlines()))[:limit]
    by_photo = resumed(out, paths, measure)
    report_claims(by_photo)
    if not time_it:
        return
    seconds = []
    for work in (
        lambda: loaded.check(paths[0], by_photo[0][0]["text"]),
        lambda: loaded.ask(paths[0], "Is there a dog?"),
    ):
        loaded.backend.forget_views()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print("On a new photo, a check takes {:.1f} s and a VSCoDe question {:.1f} s.".format(*seconds))


if __name__ == "__main__":
    typer.run(main)
