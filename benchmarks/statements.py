"""How well `model.check` finds false attributes, counts and relations, on SugarCrepe's pairs of captions.

PAIRS is JSON Lines with `image` (a path from its folder), `kind` (SugarCrepe's), `true` and `false`. A
statement counts as false if the false caption makes it and the true one does not.
"""

import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import get_args

import typer

import vlmcd
from benchmarks.claims import area_under_curve, report_marks
from benchmarks.resampling import Scores, interval, resumed
from vlmcd.explain.checking import statement_support
from vlmcd.explain.questioning import Questioner
from vlmcd.explain.rivalry import Belief, weigh
from vlmcd.images import load_image
from vlmcd.models.running.feature_store import FeatureStore
from vlmcd.settings import DEFAULT_MODEL
from vlmcd.text.rivals import COUNTS
from vlmcd.text.statements import StatementKind, statements

PAIR_KINDS = {"replace_att": "Another attribute", "replace_rel": "Another relation"}


def with_other_count(text: str) -> str | None:
    """SugarCrepe seldom changes a count, so this makes false twins with two more, or two fewer from five."""
    for statement in statements(text):
        if statement.kind == "count":
            at = COUNTS.index(statement.word)
            return text[: statement.start] + COUNTS[at + 2 if at < 4 else at - 2] + text[statement.end :]
    return None


def scored(row: Scores) -> list[Scores]:
    """The text's statements, with the support that the present weights give to what was stored."""
    return [s | {"support": statement_support(s["kind"], Belief(*s["belief"]))} for s in row["statements"]]


def report(by_photo: list[list[Scores]]) -> None:
    for kind, title in PAIR_KINDS.items():
        texts = [
            [
                {"true": row["true"], "support": min((s["support"] for s in scored(row)), default=1.0)}
                for row in rows
                if row["pair"] == kind
            ]
            for rows in by_photo
        ]
        print(f"{title}, {sum(map(len, texts)) // 2} pairs, by each text's least support:")
        print("  AUC", interval([rows for rows in texts if rows], area_under_curve))
    for kind in get_args(StatementKind):
        distinct = [
            {(s["says"], s["word"]): s for row in rows for s in scored(row) if s["kind"] == kind}
            for rows in by_photo
        ]
        report_marks(f"Claims of the kind {kind}", [list(claims.values()) for claims in distinct if claims])


def main(pairs: Path, out: Path, limit: int = 250, model: str = DEFAULT_MODEL) -> None:
    by_image = defaultdict(list)
    for pair in map(json.loads, pairs.read_text().splitlines()):
        if pair["kind"] in PAIR_KINDS:
            by_image[pairs.parent / pair["image"]].append(pair)
    load = cache(lambda: vlmcd.load(model).backend)

    def measure(photo: Path) -> list[Scores]:
        twins = {pair["true"]: with_other_count(pair["true"]) for pair in by_image[photo]}
        counts = [{"kind": "count", "true": true, "false": false} for true, false in twins.items() if false]
        rows, asked = [], []
        for pair in by_image[photo] + counts:
            true = {(each.subject, each.word) for each in statements(pair["true"])}
            for side in ("true", "false"):
                found = statements(pair[side])
                labelled = [
                    {"kind": s.kind, "says": s.says, "word": s.word, "true": (s.subject, s.word) in true}
                    for s in found
                ]
                rows.append({"pair": pair["kind"], "true": side == "true", "statements": labelled})
                asked += found
        backend = load()
        with backend.storing(FeatureStore(backend.info, backend.digest)):
            weighed = iter(weigh(Questioner(backend, load_image(photo)), asked))
        for labelled in (each for row in rows for each in row["statements"]):
            labelled["belief"], labelled["rival"] = next(weighed)
        return rows

    report(resumed(out, list(by_image)[:limit], measure))


if __name__ == "__main__":
    typer.run(main)
