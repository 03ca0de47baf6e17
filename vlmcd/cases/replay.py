"""The first token again, for other settings, from the values that a case stores. No model is called."""

import re
from dataclasses import dataclass

import torch

from vlmcd.cases.types import AskCase, Candidate, ViewResult
from vlmcd.methods import zoom
from vlmcd.methods.rules import RULES, plausible, subtract
from vlmcd.methods.table import METHODS
from vlmcd.settings import Settings


@dataclass(frozen=True)
class FirstToken:
    selected: str | None
    candidates: tuple[Candidate, ...]  # one for each of the case's `first_tokens`


def contrast(case: AskCase, view: ViewResult | None, settings: Settings) -> tuple[Candidate, ...]:
    method = METHODS[case.method]
    p = torch.tensor(case.views[0].probabilities)
    other = torch.tensor(view.probabilities) if view else p
    beta = method.beta(settings)
    kept = plausible(p.log(), beta)
    if method.rule == "probability":  # not through a softmax, as the stored tokens are only part of the mass
        q = subtract(p, other, kept, settings.alpha)
    elif method.rule == "evidence" and view:
        answers = zoom.yes_and_no([(row, token.text) for row, token in enumerate(case.first_tokens)])
        _, q = zoom.weigh(
            torch.tensor([one.probabilities for one in (case.views[0], view, case.views[-1])]).log(), answers
        )
    else:
        q = RULES[method.rule if view else "original"](p.log(), other.log(), settings.alpha, beta)
    return tuple(
        Candidate(id=token.id, text=token.text, original=a, contrast=b if view else None, final=c, kept=k)
        for token, a, b, c, k in zip(
            case.first_tokens, p.tolist(), other.tolist(), q.tolist(), kept.tolist(), strict=True
        )
    )


def first_token(case: AskCase, settings: Settings | None = None) -> FirstToken:
    """Uses the alpha, beta and distance of these settings. The case must have all its views."""
    settings, names = settings or case.settings, METHODS[case.method].contrasts(case.settings, 0)
    if METHODS[case.method].rule == "evidence":  # no distance has a say in it
        names = (case.selected,) if case.selected else ()
    elif len(names) == 1:  # the one that was used, which a random draw makes impossible to name here
        names = (case.selected or case.views[-1].name,) if len(case.views) > 1 else ()
    views = [view for view in case.views if view.name in names]
    selected = max(views, key=lambda view: view.distances[settings.distance], default=None)
    return FirstToken(selected.name if selected else None, contrast(case, selected, settings))


def true_tokens(case: AskCase, truth: str) -> set[int]:
    """The stored first tokens that begin the true answer, in any case and with or without a space."""
    word = next(iter(re.findall(r"\w+", truth.casefold())), "")
    texts = {token.id: token.text.strip().casefold() for token in case.first_tokens}
    longest = max((text for text in texts.values() if text and word.startswith(text)), key=len, default="")
    if len(longest) < min(len(word), 3):  # "A" is a word of its own, and not the start of "apple"
        return set()
    return {token for token, text in texts.items() if longest and text == longest}


def gains(case: AskCase, truth: str, settings: Settings | None = None) -> dict[str, float]:
    """Gain = q(true token) - p(true token), had each view been the contrast."""
    true = true_tokens(case, truth)
    return {
        view.name: sum(
            c.final - c.original for c in contrast(case, view, settings or case.settings) if c.id in true
        )
        for view in case.views[1:]
    }
