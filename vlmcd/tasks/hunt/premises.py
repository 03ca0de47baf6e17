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
# Both are log-odds of yes. With a weaker no, the model has often just missed a small thing.
BAIT_BELOW = -2.0
DOUBTED_BELOW = -1.0
BAITS_TRIED = 2
MOST_PREMISES = 8
SCORE = 0.58  # after the objects, because this mistake is provoked


def premise_suspects(opinions: dict[str, Opinions]) -> list[Suspect]:
    """Questions on the colour of things that are surely absent. A plausible one tempts the model most."""
    absent = [each for each in map(opinions.__getitem__, BAIT) if each.whole < BAIT_BELOW]
    absent = [each for each in absent if (each.detector or 0) < 0.1]
    return [
        Suspect(
            kind="premise",
            thing=each.thing,
            question=f"What color is the {each.thing}?",
            expected="no",
            reason=f"Asked “{each.question}”, the model itself says no ({sigmoid(-each.whole):.0%}).",
            score=SCORE,
        )
        for each in sorted(absent, key=lambda each: -each.whole)[:BAITS_TRIED]
    ]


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
