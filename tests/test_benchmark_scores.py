"""Each expected value is worked out from the benchmark's rules, in the comment beside it."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sacrebleu

from benchmarks.false_verdicts import NAMES, false_verdicts
from benchmarks.resampling import compare
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets import vqa
from vlmcd.evaluate.datasets.benchmarks import BENCHMARKS
from vlmcd.evaluate.items import Answer, Item
from vlmcd.evaluate.metrics.scoring import auc, summarise
from vlmcd.evaluate.metrics.text_metrics import Cider, tokenize

POPE, MME, MMBENCH, CAPTIONS = (BENCHMARKS[name] for name in ("pope", "mme", "mmbench", "captions"))


def item(number, *truth, **fields):
    return replace(Item(str(number), str(number), Path("a.jpg"), "Question?", "all", truth), **fields)


@pytest.mark.parametrize(
    ("name", "truth", "text", "verdict"),
    [
        ("pope", ["no"], " No, there is none.", ("no", 1)),
        ("pope", ["no"], "There is not a cat", ("no", 1)),
        ("pope", ["yes"], "Yes. It is not small.", ("yes", 1)),
        ("pope", ["yes"], "I see nothing", (None, 1)),  # officially, whatever is not a no is a yes
        ("mme", ["yes"], " Yes, it is", ("yes", 1)),
        ("mme", ["yes"], "Nope", ("no", 0)),
        ("mme", ["yes"], "I say yes", ("yes", 1)),
        ("mme", ["no"], "Not sure", (None, 0)),
        ("vqav2", ["2"] * 10, "Two.", ("2", 1)),
        ("vqav2", ["cat"] * 1 + ["dog"] * 9, "A cat", ("cat", 0.3)),  # 9 x 1/3 + 1 x 0
        ("vqav2", ["cat"] * 2 + ["dog"] * 8, "cat", ("cat", 0.6)),  # 8 x 2/3 + 2 x 1/3
        ("vqav2", ["cat"] * 3 + ["dog"] * 7, "cat", ("cat", 0.9)),  # 7 x 1 + 3 x 2/3
        ("vqav2", ["cat"] * 4 + ["dog"] * 6, "cat", ("cat", 1)),
        ("vqav2", ["cat"] * 10, "", (None, 0)),
        ("custom", ["TRUE"], "Yes, it is.", ("yes", 1)),
        ("custom", ["no"], "Perhaps", (None, 0)),
        ("custom", ["2.0"], "Two.", ("2", 1)),
        ("custom", ["-5"], "5", ("5", 0)),
        ("custom", ["A"], "a.", ("a", 1)),
        ("custom", ["A"], "Answer: A", ("a", 1)),
        ("custom", ["A"], "A. cat.", ("a", 1)),
        ("custom", ["b"], "(C) horse", ("c", 0)),
        ("custom", ["A"], "A cat", ("cat", 0)),
        ("custom", ["yes"], "Answer: Yes.", ("yes", 1)),
        ("custom", ["sofa", "couch"], "The couch!", ("couch", 1)),
        ("custom", ["猫"], "猫。", ("猫", 1)),
        ("custom", ["red"], "not red", ("not red", 0)),
        ("captions", ["A cat."], " ", (None, 0)),
    ],
)
def test_verdicts(name, truth, text, verdict):
    assert BENCHMARKS[name].judge(item(1, *truth), text) == verdict


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,000", "1000"),
        ("2.5.", "2.5"),
        ("T-shirt", "t shirt"),
        ("Dont\nknow!", "don't know"),
        ("None", "0"),
    ],
)
def test_vqa_normalisation(text, expected):
    assert vqa.normalise(text) == expected


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("B", "B"),
        ("Answer: (C).", "C"),
        ("A. the first of them", "A"),
        ("A dog is in the picture", "B"),
        ("Bird.", "C"),
        ("B or C", None),
        ("D", None),
    ],
)
def test_mmbench_letters(text, letter):
    assert MMBENCH.judge(item(1, "B", options=("cat", "dog", "bird")), text).parsed == letter


def test_pope_summary():
    rows = [("yes", "Yes", 3), ("yes", "Yes", 1), ("yes", "No", -1), ("no", "Hm", 1), ("no", "Yes", 2)]
    answers = [Answer(item(n, truth, category="random"), *said) for n, (truth, *said) in enumerate(rows)]
    answers.append(Answer(item(9, "yes", category="popular"), "No"))
    summary = summarise(POPE, answers)
    assert summary.categories["random"] == pytest.approx(
        {
            "accuracy": 40,
            "precision": 50,  # 2 of 4
            "recall": 200 / 3,
            "f1": 400 / 7,
            "yes_share": 80,
            "official_accuracy": 40,
            "official_f1": 400 / 7,
            "auc": 250 / 6,  # of 6 pairs, 2 won and 1 tied
            "answers": 5,
            "unparsable": 1,
        }
    )
    assert summary.categories["popular"]["precision"] == summary.categories["popular"]["f1"] == 0
    assert "auc" not in summary.categories["popular"]
    assert summary.total["accuracy"] == pytest.approx(200 / 6)


def mme_pair(task, picture, to_yes, to_no):
    key = f"{task}/{picture}"
    return [
        Answer(item(f"{key}/{truth}", truth, picture=key, group=key, category=task), text)
        for truth, text in [("yes", to_yes), ("no", to_no)]
    ]


def test_the_official_rule_is_reported_beside_ours():
    total = summarise(
        MME, mme_pair("count", 1, "The answer is yes.", "No") + mme_pair("OCR", 1, "Yes", "No")
    ).total
    assert (total["score"], total["official_score"]) == (400, 250)
    total = summarise(BENCHMARKS["vqav2"], [Answer(item(1, *["no"] * 10, category="yes/no"), "**No**")]).total
    assert (total["accuracy"], total["official_accuracy"]) == (100, 0)


def test_mme_summary():
    answers = mme_pair("count", 1, "Yes", "No") + mme_pair("count", 2, "Yes", "Yes")
    answers += mme_pair("code_reasoning", 1, "Hm", "No")
    summary = summarise(MME, answers)
    assert summary.categories["count"]["score"] == 75 + 50
    assert summary.categories["code_reasoning"]["score"] == 50 + 0
    assert [summary.total[name] for name in ("score", "perception", "cognition", "yes_share")] == [
        175,
        125,
        50,
        50,
    ]


def test_seeds_are_averaged_not_mixed():
    answers = mme_pair("count", 1, "Yes", "No")
    answers += [answer._replace(seed=1) for answer in mme_pair("count", 1, "No", "No")]
    assert summarise(MME, answers).total["score"] == (200 + 50) / 2


def test_mmbench_needs_every_rotation():
    rows = [(1, "A", "A"), (1000001, "B", "B"), (2, "A", "A"), (1000002, "B", "A")]
    answers = [Answer(item(n, truth, group=str(n % 10), options=("x", "y")), text) for n, truth, text in rows]
    total = summarise(MMBENCH, answers).total
    assert (total["circular_accuracy"], total["accuracy"]) == (50, 75)


def test_tokens():
    assert (
        " ".join(tokenize("The man’s T-shirt isn't 2.5 m, (really)!"))
        == "the man 's t-shirt is n't 2.5 m really"
    )


def test_cider():
    cat, dog = [("a", "cat")], [("a", "dog")]
    cider = Cider([cat, dog])  # "a" is in both, so it weighs nothing
    assert cider.score(("a", "cat"), cat) == pytest.approx(10 * 2 / 4)  # there are no 3- or 4-grams
    assert cider.score(("cat",), cat) == pytest.approx(10 / 4 * math.exp(-1 / 72))
    assert cider.score(("cat", "cat"), cat) == pytest.approx(10 / 4 / 2)  # the second is clipped
    assert cider.score(("a", "dog"), cat) == cider.score((), cat) == 0


def test_caption_summary():
    texts = ["a cat on a mat on a mat", "a dog runs"]
    references = [
        ["a cat on a mat", "the cat sleeps"],
        ["a horse runs on the wet green grass today", "x " * 12],
    ]
    answers = [
        Answer(item(1, *references[0], objects=frozenset({"cat", "bed"})), texts[0]),
        Answer(item(2, *references[1], objects=frozenset({"horse"})), texts[1]),
    ]
    total = summarise(CAPTIONS, answers).total
    expected = {
        "chair_s": 50,
        "chair_i": 50,
        "recall": 100 / 3,
        "unigram_recall": 100 * (4 + 2) / (6 + 10),
        "words": 5.5,
        "repeated_3grams": 100 / 7,  # "on a mat", of 6 + 1
        "bleu_1": 100 * (5 + 2) / 11 * math.exp(1 - (5 + 9) / 11),
        "bleu_4": sacrebleu.corpus_bleu(texts, list(zip(*references, strict=True)), tokenize="none").score,
    }
    assert {name: total[name] for name in expected} == pytest.approx(expected)
    assert [CAPTIONS.judge(answer.item, answer.text).score for answer in answers] == [1, 0]
    assert set(compare(CAPTIONS, answers, answers).total.values()) == {(0, None, None)}


def test_captions_without_objects_have_no_chair():
    assert "chair_s" not in summarise(CAPTIONS, [Answer(item(1, "a cat"), "a cat")]).total


def yes_answers(right, questions_per_picture=1):
    return [
        Answer(item(f"{picture}/{n}", "yes", picture=str(picture)), "Yes" if picture in right else "No")
        for picture in range(400)
        for n in range(questions_per_picture)
    ]


def test_interval_matches_the_binomial_one():
    comparison = compare(POPE, yes_answers(range(200)), yes_answers(range(20, 260))[::-1])
    margin = 100 * 1.96 * math.sqrt((0.2 - 0.1**2) / 400)  # a fifth of the answers change, by +0.1 on average
    assert comparison.total["accuracy"] == pytest.approx((10, 10 - margin, 10 + margin), abs=0.5)
    assert comparison.categories["all"] == comparison.total


def test_more_questions_about_the_same_pictures_do_not_narrow_the_interval():
    def interval(questions, seed=0):
        sides = yes_answers(range(200), questions), yes_answers(range(20, 260), questions)
        return compare(POPE, *sides, resamples=300, seed=seed).total["f1"]

    assert interval(6) == pytest.approx(interval(1))
    assert interval(1) == interval(1) != interval(1, seed=1)


def test_every_mme_task_is_in_every_resample():
    def answers(said, colours):
        sizes = {"count": 30, "color": colours}
        return [a for task, size in sizes.items() for n in range(size) for a in mme_pair(task, n, said, "No")]

    assert compare(MME, answers("No", 15), answers("Yes", 15)).total["score"] == (300, 300, 300)
    for colours in (1, 3):  # half of the score would rest on these few
        comparison = compare(MME, answers("No", colours), answers("Yes", colours))
        assert comparison.total["score"] == (300, None, None)
        assert [comparison.categories[task]["score"].low for task in ("count", "color")] == [150, None]


def test_five_changed_pictures_are_not_a_clear_change():
    lows = [compare(POPE, yes_answers([]), yes_answers(range(n))).total["accuracy"].low for n in (5, 8)]
    assert lows[0] == 0 < lows[1]


def test_equal_methods_are_seldom_called_different():
    """At the least sizes that get a verdict. One benchmark's 200 trials are only good to about 3 points."""
    shares = []
    for name in NAMES:
        least = {"pope": 80, "mme": 78, "mmbench": 80, "vqav2": 60}.get(name, 20)
        assert not false_verdicts(name, least - 4, trials=1)
        shares.append(max(false_verdicts(name, least, trials=200, resamples=400).values()))
    assert np.mean(shares) <= 7 and max(shares) <= 10


def test_the_auc_interval_is_that_of_resampling_the_answers_themselves():
    generator = np.random.default_rng(0)
    items = [item(n, ("yes", "no")[n % 2], picture=str(n // 4)) for n in range(240)]
    sides = [
        [Answer(each, "yes", round(generator.normal(lead * (each.truth == ("yes",))))) for each in items]
        for lead in (0.5, 1.5)
    ]
    differences = [
        np.diff([auc(a for picture in drawn for a in side[4 * picture : 4 * picture + 4]) for side in sides])[
            0
        ]
        for drawn in [range(60), *generator.integers(60, size=(600, 60))]
    ]
    expected = differences[0], *np.percentile(differences[1:], [2.5, 97.5])
    assert compare(POPE, *sides).total["auc"] == pytest.approx(expected, abs=1.2)


def test_refusals():
    with pytest.raises(VlmcdError, match="same questions"):
        compare(POPE, yes_answers([]), yes_answers([])[1:])
    with pytest.raises(VlmcdError, match="no answers"):
        summarise(POPE, [])
