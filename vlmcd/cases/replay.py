"""Recomputes a case's first token for other settings, from its stored probabilities and without a model.

The method's own selection and rule run on the stored tokens, so these need the method to be installed.
"""

import math
import re
from dataclasses import dataclass

import torch

from vlmcd.cases.types import AskCase, Candidate, Step, Text, ViewResult
from vlmcd.errors import VlmcdError
from vlmcd.methods.method import Method
from vlmcd.methods.rules import Moment
from vlmcd.methods.table import resolve
from vlmcd.settings import REPLAYED_SETTINGS, Settings

FILLERS = 1000  # this many dummy tokens share the probability of those that were not stored
TINY = 1e-12


@dataclass(frozen=True)
class FirstToken:
    selected: str | None
    candidates: tuple[Candidate, ...]  # one for each of the case's `first_tokens`


def method_of(case: AskCase) -> Method:
    return resolve(case.method, case.settings, case.contrast is not None)


def can_replay(case: AskCase) -> bool:
    try:
        if case.views and not case.pending:
            first_token(case)
        return not method_of(case).revise
    except VlmcdError:  # its plug-in is not installed, or reads taps, which a case does not store
        return False


def moment(case: AskCase, settings: Settings, names: tuple[str, ...]) -> Moment:
    views = {view.name: view for view in case.views}
    stored = torch.tensor([views[name].probabilities for name in ("original", *names)], dtype=torch.float64)
    rest = (1 - stored.sum(-1, keepdim=True)).clamp(min=0).expand(-1, FILLERS) / FILLERS
    offsets = torch.tensor([[views[name].offset] for name in ("original", *names)])
    original, *contrasts = (torch.cat([stored, rest], -1).clamp(min=1e-45).log() + offsets).float()
    distances = {name: views[name].distances[settings.distance] for name in names}
    return Moment(
        0, settings, original, dict(zip(names, contrasts, strict=True)), lambda: distances, case.answers
    )


def _candidates(case: AskCase, method: Method, now: Moment, view: ViewResult | None) -> tuple[Candidate, ...]:
    kept = method.kept(now)
    final = method.final(now, view.name if view and method.contrasts else None, kept)
    others = view.probabilities if view else [None] * len(case.first_tokens)
    columns = zip(
        case.first_tokens, case.views[0].probabilities, others, final.tolist(), kept.tolist(), strict=False
    )
    return tuple(
        Candidate(id=token.id, text=token.text, original=p, contrast=other, final=q, kept=passes)
        for token, p, other, q, passes in columns
    )


def contrast(case: AskCase, view: ViewResult | None, settings: Settings) -> tuple[Candidate, ...]:
    """The first token's probabilities if this view had been selected."""
    names = tuple(each.name for each in case.views[1:])
    return _candidates(case, method_of(case), moment(case, settings, names), view)


def first_token(case: AskCase, settings: Settings | None = None) -> FirstToken:
    """The first token under the alpha, beta and distance of these settings. No view may be pending."""
    method = method_of(case)
    now = moment(case, settings or case.settings, case.contrasts)
    selected = method.select.pick(now) if case.contrasts else None
    view = next((view for view in case.views if view.name == selected), None)
    return FirstToken(selected, _candidates(case, method, now, view))


def replayed(case: AskCase, method: str, settings: Settings) -> AskCase:
    """A preview of the case under another alpha, beta and distance. It has only the first token.

    `method` is the case's own, one of `case.pickable`, or one that selects among those.
    """
    live = case.settings.changed(**{name: getattr(settings, name) for name in REPLAYED_SETTINGS})
    about = resolve(method, live, case.contrast is not None).describe(live)
    contrasts = case.contrasts
    if method != case.method:
        contrasts = (method,) if method in case.pickable else case.pickable
    views = [view.model_copy(update={"distance": view.distances[live.distance]}) for view in case.views]
    changes = {"method": method, "about": about, "contrasts": contrasts, "settings": live, "views": views}
    case = case.model_copy(update=changes | {"done": False})
    first = first_token(case)
    best = max(first.candidates, key=lambda candidate: candidate.final)
    step = Step(
        token=best.id,
        text="" if live.sample else best.text,
        view=first.selected,
        end_probability=0,
        moved=sum(abs(candidate.final - candidate.original) for candidate in first.candidates) / 2,
        changed=best is not first.candidates[0],
        candidates=first.candidates,
    )
    return case.model_copy(update={"contrasted": Text(steps=(step,))})


def margin(case: AskCase) -> float | None:
    """How far the method's first-token scores favour yes over no, before the cutoff."""
    answers = case.answers
    if not (answers.yes or answers.no):
        return None
    method = method_of(case)
    now = moment(case, case.settings, case.contrasts)
    try:
        if case.selected and method.rule.margin:
            return round(float(method.rule.margin(now.original, now.contrasts[case.selected], now)), 6)
        yes, no = answers.pooled(method.logits(now, case.selected).softmax(-1).tolist())
    except VlmcdError:  # a plug-in's rule needs more than a case stores, such as taps
        return None
    return round(math.log((yes + TINY) / (no + TINY)), 4)


def true_tokens(case: AskCase, truth: str) -> set[int]:
    """The stored first tokens that begin the true answer, in any case and with or without a space."""
    word = next(iter(re.findall(r"\w+", truth.casefold())), "")
    texts = {token.id: token.text.strip().casefold() for token in case.first_tokens}
    longest = max((text for text in texts.values() if text and word.startswith(text)), key=len, default="")
    if len(longest) < min(len(word), 3):  # "A" is a word of its own, and not the start of "apple"
        return set()
    return {token for token, text in texts.items() if longest and text == longest}


def gains(case: AskCase, truth: str, settings: Settings | None = None) -> dict[str, float]:
    """For each view as the contrast, the true token's final probability minus its original one.

    It is empty if the first token was forced, or if the method cannot be replayed or subtracts no view.
    """
    if case.plain.opening or not can_replay(case) or not method_of(case).rule.any_contrast:
        return {}
    true = true_tokens(case, truth)
    method = method_of(case)
    now = moment(case, settings or case.settings, tuple(view.name for view in case.views[1:]))
    return {
        view.name: sum(c.final - c.original for c in _candidates(case, method, now, view) if c.id in true)
        for view in case.views[1:]
    }
