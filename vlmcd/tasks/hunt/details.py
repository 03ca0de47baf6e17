"""Looks for mistakes in the colour and the number of things that are clearly in the picture."""

from collections.abc import Sequence

from vlmcd.explain.questioning import Questioner
from vlmcd.methods.zoom import CORNERS
from vlmcd.tasks.hunt.objects import SPOKEN, Opinions
from vlmcd.tasks.hunt.suspects import Suspect
from vlmcd.text.nouns import plural
from vlmcd.text.rivals import COLOURS, COUNTS

CLEAR_BOX = 0.9  # a box with this score is counted
UNCLEAR_BOX = 0.3  # one between this and CLEAR_BOX makes the count uncertain
MOST_COUNTED = 4
COLOUR_LEAD = 2.0  # in log-odds: how far the best colour must be ahead, in both looks
COLOURLESS = ("person", *SPOKEN)  # "Is the person white?" is not a question about colour
SCORE = 0.55  # details come after all objects, as their second opinions are weaker


def colour_suspect(questioner: Questioner, seen: Opinions) -> Suspect | None:
    """A colour that gets a yes, though the model prefers another and says no to it when it looks closer."""
    questions = {colour: f"Is the {seen.thing} {colour}?" for colour in COLOURS}
    whole = dict(zip(COLOURS, questioner.ask([*questions.values()]), strict=True))
    best = max(whole, key=whole.__getitem__)
    doubted = [colour for colour, odds in whole.items() if 0 < odds < whole[best] - COLOUR_LEAD]
    if not doubted:
        return None
    best_odds, *closer = questioner.ask([questions[c] for c in (best, *doubted)], CORNERS[seen.corner])
    odds, colour = min(zip(closer, doubted, strict=True))
    if odds > min(0, best_odds - COLOUR_LEAD):
        return None
    reason = f"The model is far surer that it is {best}, and says no when it looks closer."
    return Suspect(
        kind="colour", thing=seen.thing, question=questions[colour], expected="no", reason=reason, score=SCORE
    )


def count_suspect(questioner: Questioner, thing: str, box_scores: Sequence[float]) -> Suspect | None:
    """The largest count above the detector's that gets a yes. A yes to a lower one could mean "at least"."""
    count = sum(score >= CLEAR_BOX for score in box_scores)
    if not 0 < count <= MOST_COUNTED or count != sum(score >= UNCLEAR_BOX for score in box_scores):
        return None
    questions = [f"Are there {word} {plural(thing)} in the image?" for word in COUNTS[count : count + 3]]
    agreed = [q for q, odds in zip(questions, questioner.ask(questions), strict=True) if odds > 0]
    if not agreed:
        return None
    reason = f"An object detector counts only {COUNTS[count - 1]}."
    return Suspect(kind="count", thing=thing, question=agreed[-1], expected="no", reason=reason, score=SCORE)
