"""Wraps a plug-in's functions, so that an error or an invalid result is reported with the plug-in's name."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from vlmcd.errors import VlmcdError
from vlmcd.methods.method import Contrast, Draft, Fork, LeftAlone, Method, Scene
from vlmcd.methods.probes import Edit, KeyMasks
from vlmcd.methods.rules import Moment, Rule
from vlmcd.methods.selection import ONLY
from vlmcd.methods.table import RULES
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.views import View


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turns an exception or an exit in a plug-in's code into a one-sentence error that names it."""
    try:
        yield
    except (VlmcdError, LeftAlone, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".: ")
        raise VlmcdError(f"The plug-in {culprit} failed ({reason[:300]}).") from error


def _checked_logits(logits: Tensor, original: Tensor) -> Tensor:
    """Minus infinity rules a token out. Whatever is given for a banned token is ignored."""
    if not isinstance(logits, type(original)) or logits.shape != original.shape:
        raise TypeError("it must give a tensor of logits, of the shape that it was given")
    logits = logits.detach().to(original).masked_fill(original.isinf(), -math.inf)
    if logits.isnan().any() or logits.isposinf().any():
        raise ValueError("it gave NaN or +inf for a token")
    if logits.isneginf().all():
        raise ValueError("it gave -inf for every token")
    return logits


def guarded_rule(rule: Rule, culprit: str) -> Rule:
    def logits(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
        with blaming(culprit):
            result = rule.logits(original.clone(), contrast.clone(), now)  # it may work in place
            return _checked_logits(result, original)

    return replace(rule, logits=logits)


@dataclass(frozen=True)
class _GuardedEdit(Edit):
    edit: Edit
    culprit: str
    registration: object  # part of the cache key, so that registering the method again starts afresh

    def scores(self, scores: Tensor, keys: KeyMasks) -> Tensor:
        return self._checked(lambda given: self.edit.scores(given, keys), scores)

    def head_outputs(self, outputs: Tensor) -> Tensor:
        return self._checked(self.edit.head_outputs, outputs)

    def states(self, states: Tensor) -> Tensor:
        return self._checked(self.edit.states, states)

    def _checked(self, change: Callable[[Tensor], Tensor], given: Tensor) -> Tensor:
        with blaming(self.culprit):
            result = change(given)
            if getattr(result, "shape", None) != given.shape or result.isnan().any():
                raise ValueError("an edit must give a tensor of the shape that it was given, without NaN")
        return result


def guarded_method(method: Method, culprit: str) -> Method:
    registration = object()

    def guarded_edit(edit: Edit) -> Edit:
        hash(edit)  # it will be a cache key, so it can hold no list
        return _GuardedEdit(tuple(edit.layers), edit, culprit, registration, scope=edit.scope)

    def checked_contrasts(scene: Scene) -> list[Contrast]:
        assert method.contrasts
        with blaming(culprit):
            given = list(method.contrasts(scene))
            if not all(isinstance(c, Contrast) and isinstance(c.view, View | None) for c in given):
                raise TypeError("each of its contrasts must be a Contrast, with a view from scene.views")
            if len({"original", *(contrast.name for contrast in given)}) <= len(given):
                raise ValueError("each of its contrasts needs a name of its own")
            if len(given) > 1 and method.select is ONLY:
                raise ValueError("it has several contrasts, so it needs select=FARTHEST or the like")
            return [replace(each, edits=tuple(map(guarded_edit, each.edits))) for each in given]

    def checked_pick(now: Moment) -> str | None:
        with blaming(culprit):
            if (picked := method.select.pick(now)) is not None and picked not in now.contrasts:
                raise ValueError(f"it selected {picked!r}, which is none of its contrasts")
        return picked

    def checked_revise(scene: Scene, draft: Draft) -> Generator[Fork, Draft, None]:
        assert method.revise
        with blaming(culprit):
            yield from method.revise(scene, draft)

    def checked_cutoff(now: Moment) -> Tensor:
        assert callable(method.cutoff)
        with blaming(culprit):
            kept = method.cutoff(now).bool() & now.original.isfinite()
            if not kept.any():
                raise ValueError("its cutoff kept no token")
        return kept

    return replace(
        method,
        contrasts=checked_contrasts if method.contrasts else None,
        select=ONLY if method.select is ONLY else replace(method.select, pick=checked_pick),
        rule=method.rule if method.rule in RULES.values() else guarded_rule(method.rule, culprit),
        cutoff=checked_cutoff if callable(method.cutoff) else method.cutoff,
        revise=checked_revise if method.revise else None,
    )
