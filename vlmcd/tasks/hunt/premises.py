"""False premises. A model that knows that a thing is absent will still say what colour it is."""

from collections.abc import Iterator

from vlmcd.cases.types import AskCase
from vlmcd.explain.questioning import Questioner
from vlmcd.models.running.backend import Backend
from vlmcd.tasks.hunt.objects import Opinions, sigmoid
from vlmcd.tasks.hunt.suspects import Suspect
from vlmcd.text.nouns import assumed_nouns, is_there

# Things that come in many colours, so that no answer is simply general knowledge.
BAIT = ("dog", "umbrella", "bicycle", "cat", "bus", "kite", "boat", "horse", "couch", "vase", "teddy bear")
DOUBTED_BELOW = -2.0  # the log-odds of yes; the model misses many small things with a weaker no
MOST_PREMISES = 8
SCORE = 0.58  # after the objects, because this mistake is provoked


def premise_suspect(opinions: dict[str, Opinions]) -> Suspect | None:
    """Asks the colour of the bait that is most surely absent."""
    absent = min((opinions[thing] for thing in BAIT), key=lambda each: each.chance_present)
    if absent.whole > DOUBTED_BELOW or (absent.detector or 0) > 0.1:
        return None
    return Suspect(
        kind="premise",
        thing=absent.thing,
        question=f"What color is the {absent.thing}?",
        expected="no",
        reason=f"Asked “{absent.question}”, the model itself says no ({sigmoid(-absent.whole):.0%} sure).",
        score=SCORE,
    )


def doubted_premises(backend: Backend, case: AskCase) -> tuple[str, ...]:
    """The things that the question takes for granted, but that the model clearly says are not there."""
    things = list(dict.fromkeys(noun.name for noun in assumed_nouns(case.question)))[:MOST_PREMISES]
    if not things:
        return ()
    odds = Questioner(backend, case.image, case.settings.tiling).ask([is_there(thing) for thing in things])
    return tuple(thing for thing, yes in zip(things, odds, strict=True) if yes < DOUBTED_BELOW)


def with_doubted_premises(backend: Backend, updates: Iterator[list[AskCase]]) -> Iterator[list[AskCase]]:
    """Passes on the answers to one question. If a premise is doubted, it then yields them again with that."""
    cases: list[AskCase] = []
    for cases in updates:
        yield cases
    if cases and (doubted := doubted_premises(backend, cases[0])):
        yield [case.model_copy(update={"doubted_premises": doubted}) for case in cases]
