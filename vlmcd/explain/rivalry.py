"""Weighs attributes, counts and relations against their rivals, such as the other colours.

Asked about one statement alone, a small model tends to agree. It is better at ranking it among its rivals.
"""

from collections.abc import Sequence
from typing import NamedTuple

from vlmcd.explain.questioning import Questioner
from vlmcd.generation.recording import tokenize_answer
from vlmcd.models.running.backend import Source
from vlmcd.text.rivals import COLOURS, COUNTS, rivals_of
from vlmcd.text.statements import Statement


class Belief(NamedTuple):
    """What the model makes of one statement. Each number is higher for a statement that it believes."""

    yes: float  # the log-odds of yes to a question such as "Is the bear white?"
    lead: float  # how far the word is ahead of its best rival, in logits; 0 if it has no rival
    likelihood: float  # the word's logit in the answer to an open question, less the greatest logit


def weigh(
    questioner: Questioner, statements: Sequence[Statement], status: str = ""
) -> list[tuple[Belief, str | None]]:
    """The model's belief in each statement, and the rival that beat its word, if one did."""
    closed = [_closed_questions(statement) for statement in statements]
    questions = [question for each in closed for question in each.values()]
    yes = dict(zip(questions, questioner.ask(questions, status=status), strict=True))
    found = []
    openly = _likelihoods(questioner, statements, status)
    for statement, by_word, likelihoods in zip(statements, closed, openly, strict=True):
        word = statement.word
        scores = likelihoods if _is_ranked_openly(word) else {w: yes[q] for w, q in by_word.items()}
        rival = max(rivals_of(word), key=scores.__getitem__, default=word)
        lead = scores[word] - scores[rival]
        belief = Belief(yes[by_word[word]], lead, likelihoods[word])
        found.append((belief, rival if lead < 0 else None))
    return found


def _is_ranked_openly(word: str) -> bool:
    """One open question ranks all colours or all counts. Other rivals each need a yes-or-no question."""
    return word in COLOURS or word in COUNTS


def _closed_questions(statement: Statement) -> dict[str, str]:
    """The yes-or-no question for the statement's word and for each rival."""
    word, subject = statement.word, statement.subject
    if statement.kind == "count":
        return {word: f"Are there {word} {subject}?"}
    words = [word] if _is_ranked_openly(word) else [word, *rivals_of(word)]
    return {each: f"{statement.be.title()} the {subject} {statement.predicate(each)}?" for each in words}


def _open_question(statement: Statement) -> tuple[str, str]:
    """A question, and the start of an answer that could go on with the statement's word."""
    subject, be = statement.subject, statement.be
    answer = f"The {subject} {be} {statement.before}".strip()
    if statement.kind == "count":
        return f"How many {subject} are there?", "There are"
    if statement.word in COLOURS:
        return f"What color {be} the {subject}?", answer
    if statement.word.endswith("ing"):
        return f"What {be} the {subject} doing?", answer
    if statement.kind == "relation":
        return f"Where {be} the {subject} in relation to {statement.after}?", answer
    return f"Describe the {subject}.", answer


def _likelihoods(
    questioner: Questioner, statements: Sequence[Statement], status: str
) -> list[dict[str, float]]:
    """For each statement's word and its rivals, how far their first token's logit is below the greatest."""
    family = questioner.backend.family
    sources = [
        Source(questioner.view(), question, opening=tokenize_answer(family, question, answer)[0])
        for question, answer in map(_open_question, statements)
    ]
    found: list[dict[str, float]] = [{} for _ in statements]
    for batch in questioner.logits(sources, status):
        for statement, source, likelihoods in zip(statements, sources, found, strict=True):
            if (logits := batch.get(source)) is not None:
                for word in (statement.word, *rivals_of(statement.word)):
                    token = family.tokenizer.encode(f"a {word}", add_special_tokens=False)[1]
                    likelihoods[word] = float(logits[token] - logits.max())
    return found
