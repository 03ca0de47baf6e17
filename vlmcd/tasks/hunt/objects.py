"""Judges the model's answer to "Is there a ... in the image?" by two second opinions: zoom and a detector."""

import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

from vlmcd.tasks.hunt.suspects import Suspect
from vlmcd.text.nouns import is_there, with_article

LEAST_DETECTOR_SCORE = 0.001
# The COCO classes that take no article by themselves.
SPOKEN = {"skis": "pair of skis", "scissors": "pair of scissors", "broccoli": "piece of broccoli"}

# The log-odds that a thing is there: a bias plus the weighted log-odds of each opinion. There is one row for
# each set of opinions. `python -m benchmarks.hunt fit` gives them, here for SmolVLM-256M and DETR.
WEIGHTS = {
    ("whole", "detector"): (-1.48, 0.41, 0.46),
    ("whole", "zoom"): (-3.29, 0.11, 0.41),
    ("whole", "zoom", "detector"): (-1.17, 0.17, 0.14, 0.48),
}
# The weights are for COCO's classes, of which few are in any one photo. These log-odds are added for others.
COMPANION_PRIOR = 1.0
CAPTION_PRIOR = 3.5
SURE = 3.0  # the log-odds of yes that a thing which is there usually reaches in some corner
LEAST_CHANCE = 0.6  # of being wrong, for an answer to be suspected
INVENTION_BONUS = 0.1  # an invention is listed before a miss that is this much more likely


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


@dataclass(frozen=True)
class Opinions:
    """What is known about whether one thing is in the picture."""

    thing: str
    whole: float  # the model's log-odds of yes, for the whole picture
    detector: float | None = None  # the score of its best box, if it knows this thing
    zoom: float | None = None  # the model's highest log-odds of yes among the four enlarged corners
    corner: str = ""  # the one that gave it
    prior: float = 0.0

    @property
    def question(self) -> str:
        return is_there(SPOKEN.get(self.thing, self.thing))

    @property
    def said_yes(self) -> bool:
        return self.whole > 0

    def log_odds(self) -> dict[str, float]:
        """Each opinion that has been taken, in the order of `WEIGHTS`."""
        odds = {"whole": self.whole} | ({} if self.zoom is None else {"zoom": self.zoom})
        if self.detector is not None:
            score = min(max(self.detector, LEAST_DETECTOR_SCORE), 1 - LEAST_DETECTOR_SCORE)
            odds["detector"] = math.log(score / (1 - score))
        return odds

    @property
    def chance_present(self) -> float:
        odds = self.log_odds()
        if len(odds) == 1:
            return sigmoid(self.whole)
        bias, *weights = WEIGHTS[tuple(odds)]
        return sigmoid(bias + self.prior + sum(map(operator.mul, weights, odds.values())))

    @property
    def chance_wrong(self) -> float:
        return 1 - self.chance_present if self.said_yes else self.chance_present

    def objections(self) -> Iterator[str]:
        """A sentence for each second opinion that speaks against the model's answer."""
        name = SPOKEN.get(self.thing, self.thing)
        if self.detector is not None and (self.detector > 0.5) != self.said_yes:
            yield f"An object detector finds {f'no {name}' if self.said_yes else with_article(name)}."
        if self.zoom is None:
            return
        if not self.said_yes and self.zoom > 0:
            yield f"With the {self.corner} corner enlarged, the model says yes."
        elif self.said_yes and self.zoom < 0:
            yield "The model says no to all four enlarged corners."
        elif self.said_yes and max(self.whole, self.zoom) < SURE:
            yield f"The yes is hesitant ({sigmoid(self.whole):.0%}), and no enlarged corner makes it firm."

    def suspect(self) -> Suspect | None:
        if self.chance_wrong < LEAST_CHANCE or not (reason := " ".join(self.objections())):
            return None
        return Suspect(
            kind="invention" if self.said_yes else "miss",
            thing=self.thing,
            question=self.question,
            expected="no" if self.said_yes else "yes",
            reason=reason,
            score=self.chance_wrong + INVENTION_BONUS * self.said_yes,
        )
