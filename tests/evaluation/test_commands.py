"""The commands around a run: coreset, score, and our own questions."""

import json
from collections import defaultdict

import pytest

from benchmarks import own_questions
from tests.conftest import random_picture
from tests.evaluation.conftest import command
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS


def test_a_coreset_result_is_used_by_ask(data, photo, tmp_path):
    out = tmp_path / "coreset.json"
    result = json.loads(command("coreset", "pope", data, "--limit", 6, "--json", "--out", out))
    assert sum(result["counts"].values()) == 6 and result["threshold"] == pytest.approx(0.5 * 6 / 7)
    assert result["coreset"] == [view for view, count in result["counts"].items() if count]
    case = json.loads(command("ask", photo, "Dog?", "--coreset", out, "--set", "max_new_tokens=1", "--json"))
    assert [view["name"] for view in case["views"]] == ["original", *result["coreset"]]


def test_score(tmp_path):
    rows = [("A dog and a cat.", ["dog", "car"]), ("A puppy.", ["dog"])]
    lines = [json.dumps({"image": "a.jpg", "caption": text, "objects": objects}) for text, objects in rows]
    (tmp_path / "captions.jsonl").write_text("\n".join(lines))
    figures = json.loads(command("score", tmp_path / "captions.jsonl", "--json"))
    assert [figures[name] for name in ("chair_s", "chair_i", "recall")] == pytest.approx(
        [50, 100 / 3, 200 / 3]
    )


def test_our_own_questions_follow_popes_recipe(tmp_path):
    objects = [["dog", "cat", "person"], *[["person", "car", "bus", "kite"]] * 2, *[["bed", "tv"]] * 3]
    rows = [{"image": f"{n}.png", "captions": ["x"], "objects": own} for n, own in enumerate(objects)]
    random_picture().save(tmp_path / "0.png")
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    own_questions.main(tmp_path / "labels.jsonl", tmp_path / "ours", None, ["1.png", "2.png"], 0)
    asked = defaultdict(set)
    for item in BENCHMARKS["pope"].read(tmp_path / "ours", None):
        asked[item.category, *item.truth].add(item.prompt.split(maxsplit=3)[3].removesuffix(" in the image?"))
    assert asked["ours-random", "yes"] == asked["ours-adversarial", "yes"] == set(objects[0])
    assert asked["ours-popular", "no"] > {"bed", "tv"} and asked["ours-adversarial", "no"] & set(objects[1])
    assert len(asked["ours-random", "no"] - set(objects[0])) == 3
