"""AMBER, DOCCI, DCI, FineCapEval and Urban-1k, on made-up data in the layouts that they are downloaded in."""

import json

import pytest

from tests.conftest import random_picture
from tests.measuring import PlainEnglish
from vlmcd import VlmcdError
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Answer
from vlmcd.evaluate.metrics import english
from vlmcd.evaluate.metrics.scoring import summarise

QUESTIONS = [
    ("discriminative-hallucination", "no", "No, there is none."),
    ("discriminative-hallucination", "no", "Yes"),
    ("discriminative-attribute-state", "yes", "yes."),
    ("discriminative-attribute-number", "no", "No"),
    ("discriminative-attribute-action", "yes", "No"),
    ("discriminative-relation", "yes", "Perhaps"),
    ("relation", "no", "no"),
]


def lay_out(root, files):
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            random_picture().save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return root


def read(name, data):
    items = BENCHMARKS[name].read(data, None)
    assert all(item.open_picture() for item in items)
    return items


def references(name, data):
    return {item.picture: item.references for item in read(name, data)}


@pytest.fixture
def amber(tmp_path, monkeypatch):
    monkeypatch.setattr(english, "english", PlainEnglish)
    monkeypatch.setattr(english, "similarity", lambda a, b: 0.9 if {a, b} == {"boat", "ship"} else 0.8)
    facts = [
        {"type": "generative", "truth": ["road", "ship", "ship", "dog"], "hallu": ["cat", "sun"]},
        {"type": "generative", "truth": ["dog"], "hallu": ["road"]},
        *({"type": kind, "truth": truth} for kind, truth, _ in QUESTIONS),
    ]
    queries = [{"id": n, "image": f"AMBER_{1 + n % 2}.jpg", "query": f"Query {n}"} for n in range(1, 10)]
    files = {
        "data/annotations.json": [{"id": n, **own} for n, own in enumerate(facts, 1)],
        "data/query/query_all.json": queries,
        "data/query/query_generative.json": queries[:2],
        "data/relation.json": {"road": ["path"], "cat": ["kitten"], "light": []}
        | {name: [] for name in ("ship", "boat", "dog", "sun")},
        "data/safe_words.txt": "light\n",
    }
    return lay_out(tmp_path, files | {"image/AMBER_1.jpg": None, "image/AMBER_2.jpg": None})


def test_ambers_questions_are_scored_with_no_as_the_answer_to_find(amber):
    answers = [Answer(item, text) for item, (*_, text) in zip(read("amber", amber), QUESTIONS, strict=True)]
    total, categories = summarise(BENCHMARKS["amber"], answers)
    expected = {"accuracy": 400 / 7, "no_precision": 75, "no_recall": 75, "f1": 75, "unparsable": 1}
    expected |= {"attribute_accuracy": 200 / 3, "attribute_no_precision": 50, "attribute_no_recall": 100}
    assert {name: total[name] for name in expected} == pytest.approx(expected)
    accuracies = {name: figures["accuracy"] for name, figures in categories.items()}
    assert accuracies == {"existence": 50, "state": 100, "number": 100, "action": 0, "relation": 50}


def test_ambers_captions_count_related_and_similar_words(amber):
    texts = ["A path, two boats, a light, a kitten and a kitten on a table.", "A dog."]
    answers = [Answer(item, text) for item, text in zip(read("amber-generative", amber), texts, strict=True)]
    total = summarise(BENCHMARKS["amber-generative"], answers).total
    expected = {"chair": 200 / 6, "cover": 300 / 5, "hal": 50, "cog": 100 / 3}
    assert {name: total[name] for name in expected} == pytest.approx(expected)


def test_amber_is_found_from_any_of_its_paths_and_names_its_other_part(amber):
    for path in ("", "data", "data/annotations.json", "data/query", "data/query/query_generative.json"):
        assert [item.id for item in read("amber-generative", amber / path)] == ["1", "2"]
    with pytest.raises(VlmcdError, match="benchmark amber-generative"):
        read("amber", amber / "data/query/query_generative.json")
    with pytest.raises(VlmcdError, match="no annotations"):
        read("amber", amber / "data/query/misspelt.json")


def test_amber_asks_its_own_prompt_and_has_no_references(amber, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    with pytest.raises(VlmcdError, match="people's captions"):
        tiny.evaluate("amber-generative", amber, out, measures="capture")
    report = tiny.evaluate("amber-generative", amber, out, methods="blocked", max_new_tokens=2, cost=False)
    assert report.setup.prompt == "Describe this image."
    assert {"chair", "cover", "hal", "cog"} <= report.results[1].total.keys()


def test_docci_is_its_test_split(tmp_path):
    rows = [
        {
            "example_id": split,
            "split": split,
            "image_file": f"{split}_00000.jpg",
            "description": f"A {split}.",
        }
        for split in ("train", "test", "qual_test")
    ]
    files = {
        "docci_descriptions.jsonlines": "\n".join(map(json.dumps, rows)),
        "docci_metadata.jsonlines": "{}",
    }
    lay_out(tmp_path, files | {"images/test_00000.jpg": None})
    assert references("docci", tmp_path) == {"test_00000.jpg": ("A test.",)}


@pytest.mark.parametrize(("table", "pictures"), [("", "images/"), ("data/", "datasets/FineCapEval/images/")])
def test_finecapeval_gathers_each_pictures_rows(tmp_path, table, pictures):
    rows = 'image,background,object,relation,caption\na.jpg,x,y,z,"One, two"\na.jpg,x,y,z,\na.jpg,,,,Three\n'
    lay_out(tmp_path, {f"{table}FineCapEval.csv": rows, f"{pictures}a.jpg": None})
    assert references("finecapeval", tmp_path) == {"a.jpg": ("One, two", "Three")}


def test_dci_takes_the_whole_pictures_summaries_from_every_split(tmp_path):
    files = {
        "splits.json": {"train": ["1.json"], "valid": [], "test": ["2.json"]},
        "complete/unused.json": {},
    }
    for n in (1, 2):
        summaries = {"base": [f"First {n}", "Second"], "m-0-sc": ["A part"]}
        files |= {f"complete/{n}.json": {"image": f"sa_{n}.jpg", "summaries": summaries}}
        files |= {f"photos/sa_{n}.jpg": None}
    folder = lay_out(tmp_path / "densely_captioned_images", files)
    expected = {f"sa_{n}.jpg": (f"First {n}", "Second") for n in (1, 2)}
    assert references("dci", tmp_path) == references("dci", folder) == expected
    lay_out(folder, {"complete/2.json": {"image": "sa_2.jpg"}})
    with pytest.raises(VlmcdError, match=r"2\.json.*summaries"):
        read("dci", folder)


def test_urban1k_pairs_files_by_name(tmp_path):
    files = {"caption/1.txt": "A café.\n", "caption/._1.txt": "", "image/1.jpg": None}
    folder = lay_out(tmp_path / "Urban1k", files)
    assert references("urban1k", tmp_path) == references("urban1k", folder) == {"1.jpg": ("A café.",)}
    with pytest.raises(VlmcdError, match="no `caption` folder"):
        read("urban1k", tmp_path / "elsewhere")
