"""The check and the checked caption, first on scripted texts and then in the loop."""

import math
import re
from types import SimpleNamespace

import pytest

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from tests.test_debias import adapter, folder  # noqa: F401
from vlmcd.cases.explanations import MARKS_RIGHT
from vlmcd.explain import checking
from vlmcd.explain.tools import ModelTools
from vlmcd.methods import checked
from vlmcd.methods.method import Draft
from vlmcd.render.html import render_case
from vlmcd.render.study import study
from vlmcd.settings import Settings
from vlmcd.text.nouns import Noun, claimed_nouns

# ruff: noqa: F811

PICTURE = random_picture()


def forks(*texts, forced=0):
    """What is kept and what is struck at each fork, if the model writes these texts and doubts any cup."""

    def support(text, enough):
        return [0.1 if noun.name == "cup" else 0.9 for noun in claimed_nouns(text)]

    scene = SimpleNamespace(tools=SimpleNamespace(support=support), settings=Settings())
    pieces = [tuple(re.findall(r" \w+|\W", f" {text}")) for text in texts]
    drafts = [Draft(tuple(map(hash, each)), each, None, None, forced) for each in pieces]
    revising, found = checked.revise(scene, drafts[0]), []
    for number, draft in enumerate(drafts):
        try:
            fork = revising.send(draft if number else None)
        except StopIteration:
            return found
        assert fork.ends or fork.banned == (draft.tokens[: fork.at + 1],)
        kept, struck = "".join(draft.pieces[: fork.at]), "".join(draft.pieces[fork.at : fork.until])
        found.append((kept.strip(), struck.strip(), fork.ends))
    raise AssertionError("it went back once more")


def test_it_goes_back_to_the_joint_of_a_list_or_else_to_the_word():
    assert forks("A table and a red cup are here.", "A table.") == [("A table", "and a red cup", False)]
    assert forks("A man holds a cup.", "A man holds a dog.") == [("A man holds a", "cup", False)]
    assert forks("A table, but no cup.") == []


def test_a_sentence_that_keeps_failing_is_dropped_but_never_the_first_or_the_users_own():
    stubborn = ["A dog. There is a cup."] * 3
    assert forks(*stubborn, "A dog.")[-1] == ("A dog.", "There is a cup", True)
    assert [ends for *_, ends in forks(*["A cup."] * 3)] == [False, False]
    assert forks("A cup. A dog.", forced=2) == []


def test_in_the_loop_a_checked_caption_is_the_debiased_one_up_to_its_first_doubt(tiny, adapter, monkeypatch):
    def nouns(text):
        return [Noun(*word.span(), word[0]) for word in re.finditer(r"\w+", text)][3:]

    monkeypatch.setattr(checked, "SENTENCE_END", re.compile(r"sits\."))
    monkeypatch.setattr(checked, "claimed_nouns", nouns)
    monkeypatch.setattr(ModelTools, "support", lambda _, text, enough: [0.1] * len(nouns(text)))
    case = tiny.caption(
        PICTURE, ["debiased", "checked"], adapter=adapter, opening="A cat sits.", max_new_tokens=30
    )
    debiased, written = case.captions.values()
    assert debiased.text.startswith("A cat sits.") and len(debiased.text) > 12
    assert (written.text, written.ended) == ("A cat sits.", True)
    assert written.revisions[0].struck in debiased.text
    assert render_case(case).count('<del class="vl-struck"') == len(written.revisions) > 2


def test_support_is_the_documented_formula_over_plain_transformers(tiny, tiny_folder, monkeypatch):
    monkeypatch.setattr(checking, "SETTLED", 2)  # so that no corner is skipped
    reference = Reference(tiny_folder)
    tokenizer = reference.processor.tokenizer

    def log_odds(picture):
        p = reference.probabilities(reference.inputs(picture, "Is there a cat in the image?"))
        words = [tokenizer.decode([token]).strip() for token in range(len(tokenizer))]
        yes, no = (sum(p[t] for t, w in enumerate(words) if w.lower() == word) for word in ("yes", "no"))
        return math.log(yes / no)

    boxes = [(0, 0, 58, 43), (38, 0, 96, 43), (0, 29, 58, 72), (38, 29, 96, 72)]
    corner = max(log_odds(PICTURE.crop(box).resize(PICTURE.size)) for box in boxes)
    captioning = reference.inputs(PICTURE, tiny.backend.family.caption_prompt)
    p = reference.probabilities(captioning, tokenizer.encode(" A", add_special_tokens=False))
    entropy = float(-(p * p.log()).sum())
    score = 0.25 * log_odds(PICTURE) + 0.35 * corner - 0.4 * entropy - 0.9
    first, denial, again = tiny.check(PICTURE, "A cat, and no cat, and some cats")
    assert denial.denied and denial.support == pytest.approx(1 / (1 + math.exp(log_odds(PICTURE))), rel=1e-3)
    assert first.support == again.support == pytest.approx(1 / (1 + math.exp(-score)), rel=1e-3)


def test_a_word_is_weighed_against_its_rival_as_plain_transformers_would(tiny, tiny_folder):
    reference = Reference(tiny_folder)
    tokenizer = reference.processor.tokenizer
    words = [tokenizer.decode([token]).strip().lower() for token in range(len(tokenizer))]

    def log_odds(word):
        p = reference.probabilities(reference.inputs(PICTURE, f"Is the cat {word}?"))
        yes, no = (sum(p[t] for t, w in enumerate(words) if w == answer) for answer in ("yes", "no"))
        return math.log(yes / no)

    opening = tokenizer.encode(" The cat is", add_special_tokens=False)
    p = reference.probabilities(reference.inputs(PICTURE, "Describe the cat."), opening)
    for word, rival in (("wet", "dry"), ("dry", "wet")):
        lead = log_odds(word) - log_odds(rival)
        likelihood = math.log(p[tokenizer.encode(f" {word}", add_special_tokens=False)[0]] / p.max())
        score = 1 + 0.1 * log_odds(word) + 0.6 * lead + 0.12 * likelihood
        claim, _ = tiny.check(PICTURE, f"A {word} cat")
        assert (claim.kind, claim.text, claim.rival) == ("attribute", word, rival if lead < 0 else None)
        assert claim.support == pytest.approx(1 / (1 + math.exp(-score)), rel=1e-3)


def test_marks_come_with_their_rival_and_their_reliability(tiny, monkeypatch):
    case = tiny.with_claims(tiny.caption(PICTURE, "base", opening="Two red cats. A", max_new_tokens=20))
    count, colour, cats = case.captions["base"].claims[:3]
    assert (count.kind, colour.kind, cats.kind) == ("count", "attribute", "object")
    doubted = colour.model_copy(update={"support": 0.1, "rival": "blue"})
    steps = tuple(step.model_copy(update={"forced": False}) for step in case.captions["base"].steps)
    case = case.with_text("base", claims=(doubted,), steps=steps)
    (footnote,) = [note for note in study([case]).footnotes if "Checked" in note]
    for shown in (render_case(case), footnote):
        assert (
            "“blue” to “red”" in shown
            and "{} of {} on attributes".format(*MARKS_RIGHT["attributes"]) in shown
        )
    assert "Checked: objects." in render_case(case.with_text("base", checked_topics=()))
    monkeypatch.setitem(MARKS_RIGHT, "attributes", (4, 9))
    assert not doubted.doubtful and "data-rival=" not in render_case(case)
    assert re.search(r"Attributes[\w ]* get no marks", render_case(case))


def test_another_language_gets_a_notice_and_no_claims(tiny):
    with pytest.warns(UserWarning, match="Only English"):
        assert tiny.check(PICTURE, "Die Frau hat einen roten Schal.") == []


def test_a_new_signal_needs_only_its_entry(tiny, monkeypatch):
    def logits():
        return [math.log(c.support / (1 - c.support)) for c in tiny.check(PICTURE, "A cat and a violin")]

    before = logits()
    length = checking.Signal(-0.1, lambda questioner, crop, text, nouns: [len(noun.name) for noun in nouns])
    monkeypatch.setitem(checking.SIGNALS, "length", length)
    assert logits() == pytest.approx([before[0] - 0.3, before[1] - 0.6], abs=1e-4)


def test_a_text_longer_than_the_model_reads_is_checked(tiny, monkeypatch):
    monkeypatch.setattr(type(tiny.backend.family), "context_length", 1200)
    text = "It is so. " * 200 + "A violin. " + "It is so. " * 200 + "A \u200b cat."
    assert [text[claim.start : claim.end] for claim in tiny.check(PICTURE, text)] == ["violin", "cat"]


def test_checked_is_evaluated_like_any_caption(tiny, adapter, tmp_path):
    PICTURE.save(tmp_path / "a.png")
    (tmp_path / "truth.jsonl").write_text('{"image": "a.png", "objects": ["cat"], "captions": ["A cat."]}\n')
    options = {"adapter": adapter.folder, "cost": False, "max_new_tokens": 8}
    report = tiny.evaluate(
        "captions", tmp_path / "truth.jsonl", tmp_path / "run", methods="checked", **options
    )
    assert "Checked" in [result.title for result in report.results]
    with pytest.raises(vlmcd.VlmcdError, match="no EOS adapter"):
        tiny.caption(PICTURE, "checked")
