"""Retrieval, CAPTURE and ALOHa on inputs small enough to work by hand."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.measuring import PlainEnglish
from vlmcd import VlmcdError, progress
from vlmcd.evaluate.metrics import retrieval
from vlmcd.evaluate.metrics.aloha import aloha
from vlmcd.evaluate.metrics.capture import SceneGraph, capture, f1, facts, scene_graph
from vlmcd.evaluate.model_metrics.table import ABSTRACT_NOUNS, _stop_words
from vlmcd.evaluate.optional import import_optional
from vlmcd.evaluate.tracking import tracking_reports

ENGLISH = PlainEnglish()
DEGREES = {"dog": 0, "cat": 60, "wolf": 30, "sofa": 90, "couch": 80, "lamp": 85}
WORDS = st.lists(st.sampled_from(list(DEGREES)), min_size=1, max_size=4, unique=True)


def embed(phrases):
    angles = np.radians([DEGREES.get(phrase, 45) for phrase in phrases])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def elements(words):
    return [(word,) for word in words]


def test_equal_captions_share_a_hit():
    pictures, captions = embed(["dog", "wolf", "sofa"]), embed(["dog", "dog", "sofa"])
    assert retrieval.recall_at_1(captions, pictures).tolist() == [1, 0, 1]
    assert retrieval.recall_at_1(pictures, captions).tolist() == [0.5, 0.5, 1]


@given(st.integers(1, 9), st.integers(0, 99))
def test_recall_is_the_nearest_neighbours_in_any_batch(count, seed):
    queries, candidates = np.random.default_rng(seed).normal(size=(2, count, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retrieval, "_QUERIES_AT_ONCE", 2)
        hits = retrieval.recall_at_1(queries, candidates)
    assert hits.tolist() == [(candidates @ query).argmax() == n for n, query in enumerate(queries)]


def test_capture_matches_equals_then_synonyms_then_softly():
    precision, recall = (2 + 0.5) / 3, (2 + 0.5 + np.cos(np.radians(85))) / 4
    found = f1(
        elements(["wolf", "couch", "dog"]), elements(["wolf", "sofa", "cat", "lamp"]), ENGLISH.synonyms, embed
    )
    assert found == pytest.approx(2 * precision * recall / (precision + recall))


def test_capture_weighs_objects_attributes_and_relations_five_five_two():
    whole = SceneGraph([("dog",)], [("red",)], [("dog", "on", "sofa")])
    parts = [SceneGraph(*(own if n == kept else [] for n, own in enumerate(whole))) for kept in range(3)]
    assert [12 * capture(part, whole, ENGLISH.synonyms, embed) for part in parts] == pytest.approx([5, 5, 2])


@given(WORDS, WORDS)
def test_f1_is_a_share_and_full_for_the_same_elements(ours, theirs):
    assert 0 <= f1(elements(ours), elements(theirs), ENGLISH.synonyms, embed) <= 1 + 1e-9
    assert f1(elements(ours), elements(ours[::-1]), ENGLISH.synonyms, embed) == 1


@pytest.mark.parametrize(
    ("parsed", "expected"),
    [
        ("( dog , on , sofa ) , (dog,is,red)", [("dog", "on", "sofa"), ("dog", "is", "red")]),
        ("( dog , on , sofa ) , ( dog , is", [("dog", "on", "sofa")]),
        ("( dog , on , sofa ) , ( lamp )", [("dog", "on", "sofa")]),
        ("( lamp )", [("lamp",)]),
        ("( lamp , is", [("lamp",)]),
    ],
)
def test_a_parsers_text_is_read_even_if_cut_short(parsed, expected):
    assert facts(parsed) == expected


def test_a_graph_keeps_only_concrete_nouns_of_its_text():
    parsed = [
        "( dogs , is , 2 ) , ( dogs , is , red ) , ( dogs , in , scene ) , ( dogs , near , unicorn )",
        "( dog , is , red ) , ( sofa , is , red ) , ( sofa , is , made of wood )",
    ]
    graph = scene_graph("2 red dogs in a scene. A red sofa.", parsed, ENGLISH, {"scene"})
    assert graph == SceneGraph([("dog",), ("sofa",)], [("red",), ("red",)], [("dog", "in", "scene")])


def test_stop_words_are_read_from_a_list_or_from_python_that_is_not_run(tmp_path):
    (tmp_path / "stop_words.py").write_text("1 / 0\nwords = [\n  'city life',\n  \"bird's eye\",\n]")
    assert _stop_words(tmp_path / "stop_words.py") == {"city life", "bird's eye"}
    own = _stop_words(ABSTRACT_NOUNS)
    assert {"image", "background", "effect"} <= own and all(" " not in word for word in own)


def test_aloha_is_the_worst_match_and_a_choice_takes_its_better_name():
    assert aloha([["dog"], ["cat"]], ["dog", "sofa"], embed) == pytest.approx(np.cos(np.radians(30)))
    assert aloha([["dog"], ["cat", "sofa"]], ["dog", "sofa"], embed) == pytest.approx(1)
    assert aloha([["dog"]], [], embed) == 0


@given(st.integers(1, 3), st.integers(0, 99))
def test_aloha_matches_one_to_one_as_well_as_any_pairing(count, seed):
    vectors = np.random.default_rng(seed).normal(size=(7, 3))
    pairings = (
        [vectors[n] @ vectors[m] for n, m in enumerate(p)] for p in itertools.permutations(range(3, 7), count)
    )
    found = aloha([[n] for n in range(count)], [3, 4, 5, 6], lambda rows: vectors[rows])
    assert found == pytest.approx(min(max(pairings, key=sum)))


def test_reported_shares_advance_one_bar_at_a_time():
    drawn = []

    def track(steps, title):
        try:
            for step in steps:
                drawn.append((title, step))
                yield step
        finally:
            drawn.append((title, "closed"))

    with tracking_reports(track):
        for status, share in [("a", 0.01), ("a", 0.02), ("b", None), ("b", 1.0), ("b", 1.0)]:
            progress.report(status, share)
    assert drawn == [("a", 0), ("a", 1), ("a", "closed"), *(("b", n) for n in range(100)), ("b", "closed")]


def test_a_missing_library_names_the_extra():
    with pytest.raises(VlmcdError, match=r"needs not_installed: .*\.\[measures\]"):
        import_optional("not_installed.part")
