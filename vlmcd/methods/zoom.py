"""Zoom, this project's own method: look closer before saying that something is not there.

What is in a part of a picture is in the picture, and a small thing is easier to see enlarged. That
reasoning holds only for questions that ask whether something exists, so all others are left alone.
"""

import re

from vlmcd.methods.method import CLOSER, Contrast, LeftAlone, Method, Scene
from vlmcd.methods.rules import Moment, Rule
from vlmcd.methods.selection import Selection
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.views import BLANK
from vlmcd.settings import Box

SIDE = 0.6
CORNERS: dict[str, Box] = {
    "top-left": (0, 0, SIDE, SIDE),
    "top-right": (1 - SIDE, 0, 1, SIDE),
    "bottom-left": (0, 1 - SIDE, SIDE, 1),
    "bottom-right": (1 - SIDE, 1 - SIDE, 1, 1),
}

# Zoom goes by a question's grammar, not by its topic. The question must ask whether something is present...
INTRODUCES = re.compile(
    r"\b(there|any\w*|some\w*|visible|present|see|seen|spot|find|appears?|contains?|includes?|shows?|shown"
    r"|depicts?|features?|has|have)\b|^\W*(is|are) an? \b"
)
# ...and have no word that can be true of a part and false of the whole.
OBSTACLES = {
    "is negated": r"no|not|never|none|nothing|nobody|neither|nor|without|cannot|\w+n['’]t|[a-z]+(?<!wire)less"
    r"|(is|are|does|do|has|have)nt|empty|vacant|bare|blank|free|clear|unoccupied|deserted|missing|absent"
    r"|absence|lack\w*|except|false|untrue|wrong|incorrect",
    "is about how many": r"\d+|zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|twenty|dozen|hundred|single|pair|couple|many|much|few\w*|several|multiple|more|most\w*|least|number"
    r"|total|exactly|half|enough",
    "is about the whole picture": r"all|every\w*|each|both|only|just|alone|else|whole|entire\w*|same|than"
    r"|main\w*|full\w*|close[ -]?up|blurr\w+|large\w*|big\w*|small\w*|tiny|huge|tall\w*",
    "is about a position": r"left\w*|right\w*|top|bottom|upper|lower|middle|cent(er|re)\w*|corner|edge|side"
    r"|above|below|under\w*|beneath|behind|front|foreground|background|near\w*|far|between",
}
ALTERNATIVES = re.compile(r"\b(what|which|who|whose|where|when|why|how|describe)\b")
INSTRUCTION = re.compile(r"(please )?(answer|reply|respond|say)\b[^.?!]*|\byes ?(or|/) ?no\b")
NOT_SURE = "Zoom left the answer alone: it is not a yes or no, or even a blank picture gets a yes."


def objection(question: str) -> str | None:
    """Why a closer look cannot settle this question, if it cannot. Only English is understood."""
    text = INSTRUCTION.sub("", question.lower())
    reasons = (reason for reason, words in OBSTACLES.items() if re.search(rf"\b({words})\b", text))
    reason = next(reasons, None)
    if ALTERNATIVES.search(text) or not (reason or INTRODUCES.search(text)):
        reason = "does not ask, in English, whether something is there"
    return reason and f"Zoom left the answer alone: the question {reason}, which a part cannot settle."


def corners(scene: Scene) -> list[Contrast]:
    if not scene.question:
        raise LeftAlone("Zoom weighs a yes against a no, so its caption is the plain one.")
    if reason := objection(scene.question):
        raise LeftAlone(reason)
    return [
        *(Contrast(name, scene.views.part(box)) for name, box in CORNERS.items()),
        Contrast("blank", BLANK),
    ]


def strongest_yes(now: Moment) -> str | None:
    """The part that says yes most. None if the answer is not a yes or no, or if the blank gets a yes."""
    odds = {name: now.answers.log_odds(logits) for name, logits in now.contrasts.items()}
    finite = all(value.isfinite() for value in (now.answers.log_odds(now.original), *odds.values()))
    answered = now.original.softmax(-1)[[*now.answers.yes, *now.answers.no]].sum() >= 0.5
    if odds.pop("blank") > 0 or not (finite and answered):
        return None
    return max(odds, key=lambda name: float(odds[name]))


def add_evidence(original: Tensor, closer: Tensor, now: Moment) -> Tensor:
    """Adds the log-odds of yes from the whole picture and from a part. Other tokens keep their probability.

    That sum counts the language prior twice, so the blank picture's log-odds are subtracted once. The two
    looks are far from independent, so the result is halved.
    """
    whole, part, blank = map(now.answers.log_odds, (original, closer, now.contrasts["blank"]))
    weighed = (whole + part - blank) / 2
    mass = original[[*now.answers.yes, *now.answers.no]].logsumexp(-1)
    logits = original.clone()
    for tokens, odds in ((list(now.answers.yes), weighed), (list(now.answers.no), -weighed)):
        logits[tokens] = mass + odds.sigmoid().log() + original[tokens].log_softmax(-1)
    return logits


EVIDENCE = Rule(
    add_evidence,
    "Final log-odds of yes = (original + selected − blank) / 2.",
    action="adding its evidence",
    any_contrast=False,
)
STRONGEST_YES = Selection(strongest_yes, then="none", evidence="yes", declined=NOT_SURE)
ZOOM = Method(
    "Zoom",
    corners,
    EVIDENCE,
    STRONGEST_YES,
    cutoff=False,
    summary="Our own method: enlarges the four corners to find small objects.",
    group=CLOSER,
    cause="Of the enlarged corners, the {view} one says yes most ({yes})",
    caveat="Its rule was chosen on 50 of our 100 POPE photos. It takes only English questions about whether "
    "something is there.",
)
