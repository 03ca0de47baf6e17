"""Judges answers against a truth or a mark that a person gave, and says in one sentence what happened."""

from typing import Literal

from vlmcd.cases.display import brief
from vlmcd.cases.types import AskCase, CaptionCase, Text
from vlmcd.render.captions import named_objects
from vlmcd.render.cards import percent, token_labels, yes_share
from vlmcd.render.pieces import false_objects
from vlmcd.text import sentences

TINY_L2 = 0.05
EMPTY_OPENINGS = {" ": "a space", " Answer": "“Answer”"}  # before a digit, and before an option's letter

MARKS = {True: "✓ right", False: "✗ wrong", None: "not judged"}

Outcome = Literal["fixed", "broken", "still right", "still wrong"]
OUTCOMES: dict[tuple[bool, bool], Outcome] = {
    (False, True): "fixed",
    (True, False): "broken",
    (True, True): "still right",
    (False, False): "still wrong",
}


def is_marked(text: Text) -> bool:
    return [(mark.start, mark.end) for mark in text.marks] == [(0, len(text.text))]


def is_right(case: AskCase, text: Text) -> bool | None:
    """Whether one of the case's answers is right, or None if it is not judged.

    A person's mark on the whole answer decides. Without one, so does a mark on an identical answer.
    """
    for each in (text, *case.texts.values()):
        if each.text == text.text and is_marked(each):
            return each.marks[0].true
    if text.opening or not case.truth.strip():  # a forced opening may have given the answer away
        return None
    return sentences.is_right(text.text, case.truth, case.question)


def outcome(case: AskCase | CaptionCase) -> Outcome | None:
    """What the method did to an answer. None for captions, and for answers that are not judged."""
    if not isinstance(case, AskCase):
        return None
    plain, contrasted = is_right(case, case.plain), is_right(case, case.contrasted)
    if plain is None or contrasted is None or not case.done:
        return None
    is_contradiction = plain != contrasted and case.answer == case.plain_answer
    return None if is_contradiction else OUTCOMES[plain, contrasted]


def _cause(case: AskCase) -> str:
    view = next((view for view in case.views if view.name == case.selected), None)
    if view is None:
        return f"The cutoff drops tokens below {case.settings.beta:g} times the likeliest"
    return case.about.cause.replace("{yes}", percent(yes_share(case, view))).replace("{view}", view.name)


def _shift(case: AskCase) -> str:
    step = case.contrasted.steps[0]
    labels = dict(zip(step.candidates, token_labels([c.text for c in step.candidates]), strict=True))
    chosen = next(c for c in step.candidates if c.id == step.token)
    before, after = percent(chosen.original), percent(chosen.final)
    action = "that" if step.view is None else case.about.action
    if step.view and not step.changed and [c for c in step.candidates if c.kept] == [chosen]:
        return f"only “{labels[chosen]}” ({before}) passes the cutoff, so the method has no choice there"
    if before == after:
        return f"{action} leaves “{labels[chosen]}” at {after}"
    verb = "lifts" if chosen.final > chosen.original else "lowers"
    return f"{action} {verb} “{labels[chosen]}” from {before} to {after}"


def parting_step(case: AskCase) -> int | None:
    """The first step, from 0, at which the two answers differ."""
    pairs = zip(case.plain.tokens, case.contrasted.tokens, strict=False)
    return next((place for place, (a, b) in enumerate(pairs) if a != b), None)


def _effect(case: AskCase) -> str:
    place = parting_step(case)
    if place == 0 and case.answer != case.plain_answer:
        return ", so the answer changes"
    if not case.done:
        return ""
    if case.answer == case.plain_answer or place is None:
        return ", and the answer does not change"
    return f", and the answers part at token {place + 1}"


def ask_sentence(case: AskCase) -> str:
    """Empty until the first token is known."""
    if not case.contrasted.steps:
        return ""
    if opening := case.settings.opening.strip():
        forced = f"“{brief(opening)}” was forced, so the model chose only what follows it"
        return f"{forced}{'' if case.about.is_plain else _effect(case)}."
    if case.about.is_plain:
        return "This is plain decoding: nothing is contrasted."
    if case.about.revises and case.selected is None:
        changes = _count(len(case.contrasted.revisions), "word")
        return f"{case.about.title} went back over the answer and changed {changes}." if case.done else ""
    if case.selected is None and case.about.contrasts:
        return case.notice or "No view was used, so the answer is the plain one."
    selects_by_distance = len(case.views) > 2 and "distance" in case.about.reads
    if selects_by_distance and all(view.distances["l2"] < TINY_L2 for view in case.views):
        first = token_labels([case.first_tokens[0].text])[0]
        return (
            f"No altered picture sways the model from “{first}”, leaving little to subtract{_effect(case)}."
        )
    return f"{_cause(case)}; {_shift(case)}{_effect(case)}."


def caveat(case: AskCase) -> str:
    """A warning for when the cards are about a token that carries no answer."""
    if case.plain.opening:
        return "The cards show what the model would have begun with, had the opening not been forced."
    for opening, name in EMPTY_OPENINGS.items():
        if all(text.steps and text.steps[0].text == opening for text in (case.plain, case.contrasted)):
            return f"The first token is only {name}, so the cards miss the answer: the inspector has it."
    return ""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def caption_sentence(case: CaptionCase) -> str:
    """Empty until the captions are done."""
    if not case.done or "base" not in case.captions:
        return ""
    base, debiased = case.captions["base"], case.captions.get("debiased")
    first = f"The base caption {'stops' if base.ended else 'hits the cap'} after {_count(base.words, 'word')}"
    if debiased is None:
        return f"{first}; no debiased caption was written."
    ending = "ends by itself" if debiased.ended else "hits the cap"
    added = named_objects(debiased) - named_objects(base)
    objects = f"naming {_count(len(added), 'more COCO object')}" if added else "naming no more COCO objects"
    if false := sorted(added & false_objects(case, "debiased")):
        objects += f" (not in the picture: {', '.join(false)})"
    return f"{first}; the debiased one {ending} after {debiased.words}, {objects}."


def sentence(case: AskCase | CaptionCase) -> str:
    return ask_sentence(case) if isinstance(case, AskCase) else caption_sentence(case)
