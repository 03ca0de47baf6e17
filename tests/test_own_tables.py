"""Tables as people, spreadsheets and other programs write them, each with its right reading."""

import base64
import datetime
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.test_benchmark_readers import POPE_ROWS, json_lines, png, put, read, table
from tests.test_commands import run as run
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.datasets.dataset import Dataset
from vlmcd.text.judging import judge

HEADER = ["image", "question", "answer"]


@pytest.fixture
def own(tmp_path):
    put(tmp_path / "images" / "cat.jpg")
    return lambda *rows: read("custom", put(tmp_path / "q.csv", table(rows, ",")))


def score(item, text):
    return BENCHMARKS["custom"].judge(item, text).score


@pytest.mark.parametrize(
    ("question", "truth", "right", "wrong"),
    [
        ("Is there a cat?", "Y", "Yes.", "No."),
        ("In this photo, can you see a bus?", "0", "No.", "Yes."),
        ("Is there a cat?", "1.0", "Yes.", "No."),
        ("A cat?", "F", "No.", "Yes."),
        ("Is there a cat?", "WAHR", "Yes.", "No."),
        ("Is there a cat?", "Yes, a brown one.", "Yes.", "No."),
        ("How many cats are there?", "1", "One.", "Yes."),
        ("Is the digit 0 or 1?", "0", "Zero.", "No."),
        ("Which letter is it?", "Y", "Y.", "Yes."),
        ("What?", "['cat', 'kitten']", "Kitten.", "cat kitten"),
        ("What?", "['cat' 'kitten']", "Kitten.", "catkitten"),
        ("What?", "[cat, kitten]", "Cat.", "Dog."),
        ("What?", "{'cat', \"cat's toy\"}", "Cat's toy.", "Toy."),
        ("What?", "['red, white']", "Red, white.", "Red."),
        ("What?", "sofa | couch", "Couch.", "Bed."),
        ("What?", "km/h", "km/h", "km"),
        ("How much?", "2,5", "2.5", "25"),
        ("How much?", "2.50", "2.5.", "2"),
        ("How much?", "1,000", "1000", "1"),
        ("How much?", "1.234,50", "1,234.5", "1.234"),
        ("How much?", "1 000", "1,000.", "1"),
        ("How much?", "−.5", "-0.5", "0.5"),
        ("How much?", "21", "Twenty-one.", "Twenty."),
    ],
)
def test_truths(own, question, truth, right, wrong):
    [item] = own(HEADER, ["cat.jpg", question, truth])
    assert (score(item, right), score(item, wrong)) == (1, 0)


@pytest.mark.parametrize(
    ("truths", "message"),
    [
        (["1"], "may mean yes or one"),
        (["sofa, couch"], r"sofa\|couch"),
        (["sofa or couch"], "one answer or several"),
        (["1.000"], "1000 or 1.0000"),
        (["1,250", "2,5"], "1250 or 1.2500"),
        (["#N/A"], "missing value"),
    ],
)
def test_a_truth_with_two_readings_is_refused(own, truths, message):
    with pytest.raises(VlmcdError, match=f"line 2: .*{message}"):
        own(HEADER, *(["cat.jpg", "Cats?", truth] for truth in truths))


@given(st.integers(0, 10**9), st.integers(0, 99), st.sampled_from(["", ",", " "]))
def test_a_number_equals_itself_in_any_style_and_no_other(whole, cents, separator):
    written = f"{whole:,}".replace(",", separator) + f".{cents:02}"
    assert judge(f"{whole},{cents:02}", [written]).score == 1
    assert judge(f"{whole + 1}.{cents:02}", [written]).score == 0


@pytest.mark.parametrize(
    ("columns", "cells", "truth"),
    [
        (["A", "B", "C"], ["dog", "cat", ""], "B"),
        (["Option A", "Option B"], ["dog", "cat"], "Cat"),
        (["(A)", "(B)"], ["dog", "cat"], "B"),
        (["choice1", "choice2"], ["dog", "cat"], "2"),
        (["choices"], ["['A. dog', 'B. cat']"], "(b) cat"),
        (["options"], ["dog|cat"], "b"),
    ],
)
def test_options_reach_the_model(own, tmp_path, columns, cells, truth):
    [item] = own(HEADER + columns, ["cat.jpg", "Which?", truth, *cells])
    assert (item.prompt, item.truth) == ("Which?\nA. dog\nB. cat", ("B",))
    assert [score(item, text) for text in ("B.", "b", "A cat.", "A", "Dog")] == [1, 1, 1, 0, 0]
    assert Dataset(benchmark="custom", data=tmp_path / "q.csv").read()[0].style == "letter"


def test_other_names_for_columns_and_a_missing_one(own):
    assert own(["Img", "query", "GroundTruth"], ["cat.jpg", "Cat?", "yes"])[0].truth == ("yes",)
    with pytest.raises(VlmcdError, match="no column `answer`; its columns are `image`, `question`, `reply`"):
        own(["image", "question", "reply"], ["cat.jpg", "Cat?", "yes"])
    with pytest.raises(VlmcdError, match="`answer` and `ground_truth` differ"):
        own([*HEADER, "ground_truth"], ["cat.jpg", "Cat?", "yes", "no"])
    with pytest.raises(VlmcdError, match="no options were found among first, second"):
        own([*HEADER, "first", "second"], ["cat.jpg", "Which?", "B", "dog", "cat"])
    with pytest.raises(VlmcdError, match="from 0 or from 1"):
        own([*HEADER, "options"], ["cat.jpg", "Which?", "1", "dog|cat"])


@pytest.mark.parametrize(
    "name", [r"C:\Users\me\images\cat.jpg", "/home/me/cat.jpg", "CAT.JPG", "cat", "x/cat.jpg"]
)
def test_a_picture_is_found_by_its_name(own, tmp_path, name):
    assert own(HEADER, [name, "Cat?", "yes"])[0].source == tmp_path / "images" / "cat.jpg"


def test_a_picture_is_never_taken_for_another(own):
    with pytest.raises(VlmcdError, match="names both"):
        own(HEADER, [r"C:\a\cat.jpg", "Cat?", "yes"], [r"C:\b\cat.jpg", "Cat?", "no"])
    assert not own(HEADER, ["cat.jpg", "Cat?", "yes"], ["b/cat.jpg", "Cat?", "no"])[1].source.exists()


@pytest.mark.parametrize(
    ("encoding", "delimiter", "question"),
    [
        ("cp1252", ";", "Is it “crème brûlée”?"),
        ("utf-16", "\t", "猫?"),
        ("cp1251", ",", "Это кошка или собака?"),
    ],
)
def test_excels_text_files(tmp_path, encoding, delimiter, question):
    put(tmp_path / "cat.jpg")
    (tmp_path / "q.txt").write_bytes(table([HEADER, ["cat.jpg", question, "no"]], delimiter).encode(encoding))
    assert read("custom", tmp_path / "q.txt")[0].prompt == question


def test_a_workbook(tmp_path):
    put(tmp_path / "cat.jpg")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [
        ["My quiz"],
        [],
        HEADER,
        *(["cat.jpg", "How much?", v] for v in (True, 2.0, 0.1 + 0.2, 0.07)),
    ]:
        sheet.append(row)
    sheet["C7"].number_format = "0%"
    book.save(tmp_path / "q.xlsx")
    assert [item.truth[0] for item in read("custom", tmp_path)] == ["yes", "2", "0.3", "7%"]
    sheet.append(["cat.jpg", "How much?", datetime.date(2020, 1, 2)])
    book.save(tmp_path / "q.xlsx")
    with pytest.raises(VlmcdError, match=r"row 8: .*date"):
        read("custom", tmp_path)


def test_merged_cells_belong_to_each_of_their_rows(tmp_path):
    put(tmp_path / "cat.jpg")
    book = openpyxl.Workbook()
    rows = [
        ["cat.jpg", "Cat?", "yes", "pets"],
        [None, "Fur?"],
        [None, "Bus?", "no", "roads"],
        [],
        [None, "Car?"],
    ]
    for row in [["My quiz"], [*HEADER, "category"], *rows]:
        book.active.append(row)
    for cells in ("A1:D1", "A3:A7", "C3:C4", "D3:D4", "C5:C7", "D5:E9"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "q.xlsx")
    assert [(i.picture, i.prompt, *i.truth, i.category) for i in read("custom", tmp_path)] == [
        ("cat.jpg", "Cat?", "yes", "pets"),
        ("cat.jpg", "Fur?", "yes", "pets"),
        ("cat.jpg", "Bus?", "no", "roads"),
        ("cat.jpg", "Car?", "no", "roads"),
    ]


@pytest.mark.parametrize(
    ("benchmark", "first", "second"),
    [
        ("custom", "answer", "label"),
        ("pope", "answer", "gt"),
        ("mme", "answer", "label"),
        ("captions", "caption", "reference"),
    ],
)
def test_two_columns_that_could_be_the_truth_are_refused(tmp_path, benchmark, first, second):
    row = {"image": "cat.jpg", "question": "Cat?", "category": "count", first: "yes", second: "no"}
    with pytest.raises(VlmcdError, match=f"`{first}` and `{second}` differ"):
        read(benchmark, put(tmp_path / "q.jsonl", json_lines([row])))


@pytest.mark.parametrize("name", ["q.xlsx", "q.parquet", "q.xls"])
def test_a_file_of_another_kind_gets_a_sentence(tmp_path, name):
    with pytest.raises(VlmcdError, match=name):
        read("custom", put(tmp_path / name))


@pytest.mark.parametrize(
    "text",
    [
        "image,captions\ncat.jpg,\"['A cat.', 'A cat, brown.']\"",
        'image,caption\ncat.jpg,A cat.\n./cat.jpg,"A cat, brown."',
        "image;caption 1;caption 2\ncat.jpg;A cat.;A cat, brown.",
    ],
)
def test_reference_captions(tmp_path, text):
    put(tmp_path / "cat.jpg")
    [item] = read("captions", put(tmp_path / "c.csv", text))
    assert item.truth == ("A cat.", "A cat, brown.")


def parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [row | {"image": {"bytes": png(row["image"]), "path": None}} for row in rows]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path, row_group_size=1)


def test_pope_from_the_hub_and_from_vlmevalkit(tmp_path):
    row = {"question_id": "1", "question": "Cat?", "answer": "yes"}
    for number, split in enumerate(["random", "popular"]):
        rows = [
            row | {"category": split, "image": 4},
            row | {"category": split, "image": 5, "question_id": "2"},
        ]
        parquet(tmp_path / "hub" / "data" / f"test-0000{number}-of-00002.parquet", rows)
        parquet(tmp_path / "hub" / "Full" / f"{split}-00000-of-00001.parquet", rows)
    pictures = [base64.b64encode(png(width)).decode() for width in (4, 5)]
    rows = [[n, "Cat?", "Yes", "random,popular", picture] for n, picture in enumerate(pictures, 1)]
    put(tmp_path / "POPE.tsv", table([["index", "question", "answer", "category", "image"], *rows], "\t"))
    for data in ("hub", "hub/Full", "POPE.tsv"):
        items = read("pope", tmp_path / data)
        widths = {"random/1": 4, "random/2": 5, "popular/1": 4, "popular/2": 5}
        assert {item.id: item.open_picture().width for item in items} == widths
        assert len({item.picture for item in items}) == 2
    next((tmp_path / "hub" / "data").iterdir()).unlink()
    with pytest.raises(VlmcdError, match="1 of the 2 files"):
        read("pope", tmp_path / "hub")


@pytest.mark.parametrize("layout", ["output/{}", "experiments/data/POPE/{}"])
def test_pope_in_a_cloned_repository(tmp_path, layout):
    put(tmp_path / "elsewhere" / "val2014" / "a.jpg")
    for source in ("coco", "gqa"):
        folder = tmp_path / "clone" / layout.format(source)
        rows = [row | {"image": "9.jpg"} for row in POPE_ROWS] if source == "gqa" else POPE_ROWS
        put(folder / f"{source}_pope_random.json", json_lines(rows))
        put(folder / f"{source}_ground_truth_objects.json", "{}")
        put(folder / f"llava_{source}_pope_random_answers.jsonl", "{}")
    items = read("pope", tmp_path / "clone", tmp_path / "elsewhere")
    assert [item.category for item in items[::2]] == ["coco_pope_random", "gqa_pope_random"]
    assert [item.source.exists() for item in items[::2]] == [True, False]


def test_mme_mmbench_and_vqa_as_tables(tmp_path):
    rows = [
        {"question": "A? Please answer yes or no.", "answer": a, "category": "OCR"} for a in ("Yes", "No")
    ]
    shard = "data/validation-00000-of-00001.parquet"
    parquet(tmp_path / "mme" / shard, [row | {"question_id": "OCR/1.jpg", "image": 4} for row in rows])
    cells = [[0, base64.b64encode(png()).decode()], [1, 0]]
    lines = [[*own, "OCR/1.jpg", *row.values()] for own, row in zip(cells, rows, strict=True)]
    put(tmp_path / "MME.tsv", table([["index", "image", "image_path", *rows[0]], *lines], "\t"))
    for data in ("mme", "MME.tsv"):
        items = read("mme", tmp_path / data)
        assert [(i.prompt, i.category, i.group, i.open_picture().width) for i in items] == [
            ("A?", "OCR", "OCR/1.jpg", 4)
        ] * 2
    row = {
        "index": 1,
        "question": "Q",
        "hint": "nan",
        "A": "x",
        "B": "y",
        "C": "nan",
        "answer": "A",
        "image": 4,
    }
    for language in ("en", "cn"):
        parquet(tmp_path / "mmbench" / language / "dev-00000-of-00001.parquet", [row])
    assert [item.prompt for item in read("mmbench", tmp_path / "mmbench")] == [
        "Q\nA. x\nB. y",
        "Q\nA. y\nB. x",
    ]
    row = {"question_id": 7, "question": "Q", "answer_type": "number", "answers": [{"answer": "2"}] * 10}
    parquet(tmp_path / "vqa" / shard, [row | {"image": 4}])
    assert read("vqav2", tmp_path / "vqa")[0].truth == ("2",) * 10


@pytest.mark.parametrize(
    ("name", "ending", "refusal"),
    [
        ("c.csv", "```\n", ""),
        ("c.jsonl", "```\n", ""),
        ("c.csv", "b.jpg,A cat.\n", "line 3: `objects`"),
        ("c.csv", "b.jpg,A cat.,\n", "line 3: `objects`"),
        ("c.csv", "Total: 1\n", "line 3: `caption`"),
    ],
)
def test_score_counts_only_whole_rows(run, tmp_path, name, ending, refusal):
    row = {"image": "a.jpg", "caption": "A dog.", "objects": "dog, couch"}
    text = table([row, row.values()], ",") if name == "c.csv" else "```json\n" + json_lines([row])
    status, printed, message = run("score", put(tmp_path / name, text + ending), "--json")
    assert (status, refusal in message) == (bool(refusal), True)
    assert refusal or (json.loads(printed)["captions"], json.loads(printed)["recall"]) == (1, 50)


def test_score_joins_captions_with_cocos_annotations(run, tmp_path):
    pictures = {"images": [{"id": 42, "file_name": "COCO_val2014_000000000042.jpg"}]}
    annotations = [{"image_id": 42, "caption": "A man.", "category_id": 1}]
    document = pictures | {"annotations": annotations, "categories": [{"id": 1, "name": "dog"}]}
    for kind in ("captions", "instances"):
        given = put(tmp_path / "annotations" / f"{kind}_val2014.json", json.dumps(document))
    file = put(tmp_path / "results.json", json.dumps([{"image_id": 42, "caption": "A dog and a cat."}]))
    assert "--truth" in run("score", file)[2]
    for truth in (tmp_path, given):
        figures = json.loads(run("score", file, "--truth", truth, "--json")[1])
        assert (figures["chair_i"], figures["recall"]) == (50, 50)


def test_score_reads_other_programs_answers_to_pope(run, tmp_path):
    questions = put(tmp_path / "pope" / "coco_pope_random.json", json_lines(POPE_ROWS))
    put(questions.with_name("coco_pope_popular.json"), json_lines(r | {"text": "Bus?"} for r in POPE_ROWS))
    by_id = [{"question_id": r["question_id"], "prompt": r["text"], "text": "Yes."} for r in POPE_ROWS][::-1]
    in_order = [{"question": row["text"], "answer": "Yes"} for row in POPE_ROWS]
    labelled = [{"answer": row["label"], "prediction": "Yes", "category": "random"} for row in POPE_ROWS]
    file = tmp_path / "random_answers.jsonl"
    for rows, options in [
        (by_id, ["--truth", questions.parent]),
        (in_order, ["--truth", questions]),
        (labelled, []),
    ]:
        figures = json.loads(run("score", put(file, json_lines(rows)), *options, "--json")[1])
        assert (figures["accuracy"], figures["recall"], list(figures["splits"])) == (50, 100, ["random"])
    assert "1 of the questions" in run("score", put(file, json_lines(by_id[:1])), "--truth", questions)[1]
    assert (
        "but --truth asks" in run("score", file, "--truth", questions.with_name("coco_pope_popular.json"))[2]
    )
    assert "2 times" in run("score", put(file, json_lines(by_id * 2)), "--truth", questions)[2]
    assert "no column known to hold what a model wrote" in run("score", questions)[2]
