"""`vlmcd score` scores the right column, reads yes and no as a person would, and says what it did."""

import json

import pytest

from tests.test_benchmark_readers import json_lines, put, table
from tests.test_commands import run as run
from vlmcd.text.judging import judge
from vlmcd.text.sentences import is_right
from vlmcd.text.words import is_unfinished
from vlmcd.text.yes_no import read_yes_no

LABELS = ["yes", "no", "no", "no"]
READINGS = {
    "no": [
        *(
            "**No**, just a hen.",
            "NO",
            "No!",
            "no\nJust a hen",
            "<b>No</b>",
            "_No_.",
            '"No."',
            "- No",
            "No</s>",
        ),
        *("Answer: **No**", "Nope", "I looked closely. No, only a hen.", '{"answer": "no"}', "No—a hen."),
        *("There isn't a fox.", "I can't see a fox.", "<think>Yes? Yes.</think>No.", "The answer is 'no'."),
    ],
    "yes": [
        *("The answer is yes", "**Answer:** Yes", "Yes, but it is not red.", "YES!", "In this photo, yes."),
        *("It is not easy to spot, but the answer is yes.", "There is a fox.", "Yes, no doubt."),
    ],
    None: [
        "",
        "Yes and no.",
        "yes/no",
        "No idea.",
        "I am not sure.",
        "I cannot tell.",
        "Yesterday",
        "Nobody knows",
    ],
}


@pytest.mark.parametrize(("text", "meaning"), [(text, m) for m, texts in READINGS.items() for text in texts])
def test_yes_and_no_are_read_alike_everywhere(text, meaning):
    question = "Is there a fox in the image?"
    assert read_yes_no(text) == judge(text, ["yes"], question).parsed == meaning
    assert is_right(text, "yes", question) is (meaning and meaning == "yes")


@pytest.fixture
def questions(tmp_path):
    rows = [{"question_id": n, "image": "a.jpg", "text": "Fox?", "label": a} for n, a in enumerate(LABELS)]
    return put(tmp_path / "pope_random.json", json_lines(rows))


@pytest.mark.parametrize("truth", ["answer", "text"])
@pytest.mark.parametrize("said", ["model_response", "prediction", "Our Model"])
def test_two_columns_that_could_be_the_answer_are_refused(run, tmp_path, questions, truth, said):
    rows = [["question_id", truth, said], *([n, label, "Yes"] for n, label in enumerate(LABELS))]
    arguments = ["score", put(tmp_path / "a.csv", table(rows, ",")), "--truth", questions, "--json"]
    name = said.lower().replace(" ", "_")
    status, _, message = run(*arguments)
    assert status == 1 and f"`{truth}` or `{name}`" in message and "--column" in message
    figures = json.loads(run(*arguments, "--column", said)[1])
    assert (figures["accuracy"], figures["column"]) == (25, name)


@pytest.mark.parametrize("truth", ["label", "gt_answer", "expected_output", "solution"])
def test_a_truth_column_alone_is_never_scored(run, tmp_path, questions, truth):
    file = put(tmp_path / "a.jsonl", json_lines({truth: label} for label in LABELS))
    assert "--column" in run("score", file, "--truth", questions)[2]


def test_two_columns_that_could_be_the_truth_are_refused(run, tmp_path):
    file = put(tmp_path / "a.jsonl", json_lines([{"label": "yes", "gt": "no", "output": "No"}]))
    assert "`label` or `gt`" in run("score", file)[2]
    assert json.loads(run("score", file, "--truth-column", "gt", "--json")[1])["accuracy"] == 100


@pytest.mark.parametrize("said", ["prediction", "generated_caption", "blip"])
def test_a_reference_caption_is_not_taken_for_the_models(run, tmp_path, said):
    row = {"image": "a.jpg", "caption": "A bus in town.", said: "A zebra and a", "objects": ["bus"]}
    file = put(tmp_path / "c.jsonl", json_lines([row, row | {said: "A bus."}]))
    assert f"`caption` or `{said}`" in run("score", file)[2]
    figures = json.loads(run("score", file, "--column", said, "--json")[1])
    assert (figures["chair_s"], figures["unfinished"], figures["column"]) == (50, 50, said)
    printed = run("score", file, "--column", said)[1]
    assert f"column `{said}` against `objects`" in printed and "Unfinished   50.0%" in printed


def test_the_official_rule_and_unreadable_answers_are_reported(run, tmp_path):
    rows = [{"label": "no", "answer": text} for text in ("**No**, a hen.", "No!", "No", "Hm")]
    file = put(tmp_path / "a.jsonl", json_lines(rows))
    figures = json.loads(run("score", file, "--json")[1])
    assert (figures["accuracy"], figures["official_accuracy"]) == (75, 25)
    assert (figures["column"], figures["unparsable"], figures["unparsable_counted_as"]) == (
        "answer",
        1,
        "yes",
    )
    assert "1 of the answers could not be read" in run("score", file)[1]


def test_unfinished_captions():
    assert all(map(is_unfinished, ["A bus. It is", "A bus,", "A bus and...", "It has:\n- **"]))
    assert not any(map(is_unfinished, ["A bus.", 'It says "Stop!"\n', "**A bus.**</s>", ""]))


@pytest.mark.parametrize(
    ("truth", "question", "answer", "right"),
    [
        ("y", "Is there a fox?", "Yes.", True),
        (" N ", "Fox?", "Yes.", False),
        ("1", "Is it a fox?", "Yes.", True),
        ("1", "How many foxes are there?", "One.", True),
        ("y", "Which letter is on the sign?", "Y", True),
    ],
)
def test_a_short_truth_is_read_by_its_question(truth, question, answer, right):
    assert is_right(answer, truth, question) is right
