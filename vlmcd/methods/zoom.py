"""Zoom, this project's own method: look closer before saying that something is not there.

What is in a part of a picture is in the picture, and a small thing is easier to see enlarged. That
reasoning holds only for questions that ask whether something exists, so all others are left alone.
"""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

YesAndNo = tuple[tuple[int, ...], tuple[int, ...]]  # the first tokens of each answer's spellings

# Grammar decides, and not the topic. A question must introduce something...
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


def weigh(logits: Tensor, answers: YesAndNo) -> tuple[int | None, Tensor]:
    """From the logits of the original, each zoom and the blank picture: the best zoom, and the distribution.

    In log-odds of yes, whole + best zoom counts the language prior twice, so the blank's is taken off once.
    The two looks are far from independent, so the sum is halved.
    """
    yes, no = (list[int](tokens) for tokens in answers)
    p = logits[0].softmax(-1)
    odds = logits[:, yes].logsumexp(-1) - logits[:, no].logsumexp(-1)
    whole, zooms, blank = odds[0], odds[1:-1], odds[-1]
    mass = p[yes].sum() + p[no].sum()
    if mass < 0.5 or blank > 0 or not odds.isfinite().all():
        return None, p
    weighed = (whole + zooms.max() - blank) / 2
    q = p.clone()
    q[yes] = mass * torch.sigmoid(weighed) * logits[0, yes].softmax(-1)
    q[no] = mass * torch.sigmoid(-weighed) * logits[0, no].softmax(-1)
    return int(zooms.argmax()), q


def yes_and_no(texts: Sequence[tuple[int, str]]) -> YesAndNo:
    """Among these tokens, those that spell each answer."""
    yes, no = (
        tuple(token for token, text in texts if text.strip().lower() == word) for word in ("yes", "no")
    )
    return yes, no
