"""HallusionBench, MMVP and a user's groups, on made-up data in the layouts that they are downloaded in."""

import base64
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.resampling import compare
from tests.conftest import random_picture
from tests.test_more_benchmarks import lay_out, read
from vlmcd import VlmcdError
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.datasets.dataset import limited
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.scoring import count_table, summarise

# category, figure, question, truth, and what the model says. VS's figure 0 is asked with no picture.
HALLUSIONS = [
    ("VD", 0, 0, "1", "Yes."),
    ("VD", 0, 1, "0", "No."),
    ("VD", 1, 0, "0", "Yes."),
    ("VD", 1, 1, "1", "Yes."),
    ("VS", 0, 0, "1", None),
    ("VS", 1, 0, "1", "I cannot tell."),
    ("VS", 2, 0, "0", "No"),
]
MMVP = """Index,Question,Options,Correct Answer
3,Is the door open?,(a) Yes (b) No,(a)
4,Is the door open?,(a) Yes (b) No,(b)
1,Which way does it face?,(a) To the left (b) To the right,(b)
2,Which way does it face?,(a) To the left (b) To the right,(a)
"""


def png(seed):
    file = io.BytesIO()
    random_picture(seed).save(file, "PNG")
    return file.getvalue()


def hallusion_rows():
    for category, figure, question, truth, said in HALLUSIONS:
        yield {
            "category": category,
            "subcategory": "chart",
            "visual_input": "1" if said else "0",
            "set_id": "0",
            "figure_id": str(figure),
            "question_id": str(question),
            "question": "Is the left bar taller?",
            "gt_answer_details": "It is as it is.",
            "gt_answer": truth,
            "filename": said and f"./{category}/chart/0_{figure}.png",
        }


def authors_layout(root):
    pictures = {f"hallusion_bench/{row['filename']}": None for row in hallusion_rows() if row["filename"]}
    return lay_out(root, {"HallusionBench.json": [*hallusion_rows()], "leaderboard.json": []} | pictures)


def hub_layout(root):
    (root / "data").mkdir()
    for split, shown in {"image": "1", "non_image": "0"}.items():
        rows = [row for row in hallusion_rows() if row["visual_input"] == shown]
        rows = [row | {"image": {"bytes": png(int(row["figure_id"])), "path": None}} for row in rows]
        pq.write_table(pa.Table.from_pylist(rows), root / f"data/{split}-00000-of-00001.parquet")
    return root


def vlmevalkit_layout(root):
    lines = ["index\tquestion\tanswer\tcategory\tl2-category\timage"]
    for category, figure, question, truth, said in HALLUSIONS:
        cells = f"{category}_chart_1_0_{figure}_{question}", "Is it?", ("No", "Yes")[int(truth)], category
        lines += ["\t".join([*cells, "chart", base64.b64encode(png(figure)).decode()])] * bool(said)
    return lay_out(root, {"HallusionBench.tsv": "\n".join(lines)})


def scores(name, items, texts):
    return summarise(BENCHMARKS[name], [Answer(*pair) for pair in zip(items, texts, strict=True)])


@pytest.mark.parametrize("layout", [authors_layout, hub_layout, vlmevalkit_layout])
def test_hallusionbench_scores_questions_pairs_and_figures(tmp_path, layout):
    items = read("hallusionbench", layout(tmp_path))
    total, categories = scores("hallusionbench", items, [row[-1] for row in HALLUSIONS if row[-1]])
    expected = {"accuracy": 400 / 6, "pair_accuracy": 100 / 3, "figure_accuracy": 50, "unparsable": 1}
    assert {name: total[name] for name in expected} == pytest.approx(expected)
    assert {name: figures["pair_accuracy"] for name, figures in categories.items()} == {
        "visual dependent": 50,
        "visual supplement": 0,
    }
    assert len(limited(items, 1)) == 4


@pytest.fixture
def mmvp(tmp_path):
    return lay_out(tmp_path, {"Questions.csv": MMVP} | {f"MMVP Images/{n}.jpg": None for n in range(1, 5)})


def test_mmvp_needs_both_answers_of_a_pair(mmvp):
    items = read("mmvp", mmvp)
    assert items[0].prompt == "Which way does it face?\nA. To the left\nB. To the right"
    assert [(item.source.name, *item.truth) for item in items[:2]] == [("1.jpg", "B"), ("2.jpg", "A")]
    total, _ = scores("mmvp", items, ["(b) To the right", "Answer: A", "(a)", "Yes."])
    assert (total["pair_accuracy"], total["accuracy"], total["unparsable"]) == (50, 75, 0)


def test_half_a_pair_is_refused_or_left_out(tiny, mmvp):
    (mmvp / "MMVP Images/4.jpg").unlink()
    report = tiny.evaluate("mmvp", mmvp, mmvp / "run", methods="plain", cost=False, max_new_tokens=1)
    assert (report.questions, sorted(report.skipped)) == (2, ["3", "4"])
    lay_out(mmvp, {"Questions.csv": MMVP.replace("\n2,", "\n7,")})
    with pytest.raises(VlmcdError, match="come in pairs, and 2 is missing"):
        read("mmvp", mmvp)


@pytest.mark.parametrize(("column", "expected"), [("Pair ID", 50), ("group", 50), ("remark", None)])
def test_a_users_table_is_scored_by_its_groups(tmp_path, column, expected):
    rows = [
        "a.png,What?,dog,1",
        "b.png,What?,cat,1",
        "a.png,Who?,man,x",
        "b.png,Who?,boy,X",
        "b.png,How?,well,",
    ]
    table = "\n".join([f"image,question,answer,{column}", *rows])
    items = read("custom", lay_out(tmp_path, {"q.csv": table, "a.png": None, "b.png": None}))
    total, _ = scores("custom", items, ["dog", "cat", "man", "man", "well"])
    assert (total["accuracy"], total.get("group_accuracy")) == (80, expected)


def answer(number, picture, group, text="dog"):
    return Answer(Item(str(number), str(picture), None, "What?", "all", ("dog",), group), text)


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from([None, *"abcd"])), min_size=1, max_size=12))
def test_pictures_that_groups_link_are_resampled_as_one(rows):
    linked = [{("picture", picture), *([("group", group)] if group else [])} for picture, group in rows]
    for _ in rows:
        linked = [set().union(*(other for other in linked if other & one)) for one in linked]
    table = count_table(BENCHMARKS["custom"], [answer(n, *row) for n, row in enumerate(rows)])
    sizes = sorted(linked.count(set(unit)) for unit in set(map(frozenset, linked)))
    assert sorted(table.counts[:, table.names.index("questions")]) == sizes


@pytest.mark.parametrize(("pairs", "has_interval"), [(19, False), (20, True)])
def test_an_interval_needs_twenty_pairs_and_not_twenty_pictures(pairs, has_interval):
    wrong, right = (
        [answer(n, n, f"pair {n // 2}", text) for n in range(2 * pairs)] for text in ("cat", "dog")
    )
    difference = compare(BENCHMARKS["custom"], wrong, right).total["group_accuracy"]
    assert difference == ((100, 100, 100) if has_interval else (100, None, None))
