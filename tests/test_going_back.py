"""HALC, and the loop's way of going back in a text."""

from itertools import combinations

import pytest
import torch
from PIL import Image

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.examples.gallery import FOLDER
from vlmcd.images import load_image
from vlmcd.methods import FARTHEST, Fork, Method, fixed, halc
from vlmcd.models.helpers import detector, matcher
from vlmcd.render.verdict import sentence
from vlmcd.text.vocabulary import Vocabulary

PICTURE, QUESTION, TOKENS = random_picture(6, (100, 100)), "What is this?", 14
FIELDS = (44, 44, 56, 56), (35, 35, 65, 65), (26, 26, 74, 74), (12, 12, 88, 88)


def naive_halc(reference, tokenizer, is_object, score):
    """Token by token, with no cache and no going back."""

    def logits(picture):
        return reference.probabilities(reference.inputs(picture, QUESTION), written).log()

    def divergence(pair):
        p, q = (fields[row].exp() for row in pair)
        return float((p * (2 * p / (p + q)).log()).sum() + (q * (2 * q / (p + q)).log()).sum())

    written = []
    while len(written) < TOKENS and reference.end not in written:
        token = int(logits(PICTURE).argmax())
        if is_object(token):
            fields = [
                logits(PICTURE.crop(box).resize(PICTURE.size, Image.Resampling.BICUBIC)) for box in FIELDS
            ]
            pairs = sorted(combinations(range(4), 2), key=divergence, reverse=True)[:2]
            both_ways = [pair for i, j in pairs for pair in ((j, i), (i, j))]
            tokens = [int((fields[a] - 0.05 * fields[b]).argmax()) for a, b in both_ways]
            token = max(
                tokens, key=lambda each: score(tokenizer.decode([*written, each], skip_special_tokens=True))
            )
        written.append(token)
    return written


def test_halc_equals_a_loop_that_looks_again_as_it_goes(tiny, tiny_folder, monkeypatch):
    """A random model names no objects, so here every token that holds a letter is one."""
    tokenizer, pieces = tiny.backend.family.tokenizer, []

    def is_object(token):
        return (
            any(character.isascii() and character.isalpha() for character in tokenizer.decode([token]))
            and token > 50
        )

    def score(text):
        return float(sum(map(ord, text.rstrip("\ufffd"))) % 101)

    def mentions(self, text):
        draft, found = pieces[-1], []
        for place, token in enumerate(draft.tokens):
            if is_object(token):
                end = len("".join(draft.pieces[: place + 1]))
                found.append(halc.Mention(end - len(tokenizer.decode([token])), end, "dog"))
        return found

    text = halc.Draft.text.fget
    monkeypatch.setattr(halc.Draft, "text", property(lambda draft: pieces.append(draft) or text(draft)))
    monkeypatch.setattr(Vocabulary, "mentions", mentions)
    monkeypatch.setattr(
        detector, "find_boxes", lambda picture, text: ((0, 0, 1, 1), (0.35, 0.35, 0.65, 0.65))
    )
    monkeypatch.setattr(matcher, "match", lambda picture, texts: [score(text) for text in texts])
    case = tiny.ask(PICTURE, QUESTION, "halc", max_new_tokens=TOKENS)

    assert case.contrasted.tokens == naive_halc(Reference(tiny_folder), tokenizer, is_object, score)
    assert case.contrasted.revisions and case.contrasted.tokens != case.plain.tokens
    assert "went back" in sentence(case)
    assert read_case(case_bytes(case), "case.zip").contrasted == case.contrasted


@pytest.mark.parametrize(
    "options", [{}, {"contrasts": fixed("edge", "flip"), "select": FARTHEST}], ids=["alone", "contrasted"]
)
def test_going_back_without_a_change_writes_the_same_text(tiny, plugins, options):
    def revise(scene, draft):
        for at in (7, 0, 3):
            yield Fork(at, "Once more.")

    vlmcd.register_method("straight", Method("Straight", **options))
    vlmcd.register_method("again", Method("Again", revise=revise, **options))
    straight, again = (
        case.contrasted
        for case in tiny.compare(
            PICTURE, QUESTION, ["straight", "again"], no_repeat_ngram=1, max_new_tokens=10
        )
    )
    assert (again.tokens, again.text) == (straight.tokens, straight.text)
    assert [revision.at for revision in again.revisions] == [0, 0, 3]
    assert again.revisions[-1].struck == "".join(step.text for step in straight.steps[3:])


def test_a_fork_may_ban_what_was_written(tiny, plugins):
    def revise(scene, draft):
        yield Fork(2, "Not that.", banned=(draft.tokens[2:3],))

    vlmcd.register_method("other", Method("Other", revise=revise))
    case = tiny.ask(PICTURE, QUESTION, "other", max_new_tokens=8)
    assert case.contrasted.tokens[:2] == case.plain.tokens[:2]
    assert (
        case.plain.tokens[2] not in case.contrasted.tokens[2:]
        and case.contrasted.steps[2].candidates[0].banned
    )


def test_the_pairs_that_differ_most_are_contrasted_both_ways():
    logits = torch.tensor([[9.0, 0, 0], [0, 9, 0], [1, 1, 1], [0, 3, 3]])
    expected = [logits[a] - 0.05 * logits[b] for a, b in ((1, 0), (0, 1), (3, 0), (0, 3))]
    torch.testing.assert_close(halc.contrasted(logits), expected)


@pytest.mark.real
def test_the_default_matcher_reads_the_end_of_a_long_text():
    opening = "It is a photograph. " * 30
    scores = matcher.match(
        load_image(FOLDER / "cat.jpg"), [f"{opening}It shows a {word}" for word in ("cat", "bus")]
    )
    assert scores[0] > scores[1]
