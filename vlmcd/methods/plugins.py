"""Registers a user's own views, rules and methods. An error in one is reported with the plug-in's name."""

from __future__ import annotations

import math
import os
import re
import runpy
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.fingerprint import PLUGIN_MODULE, Fingerprint
from vlmcd.methods.method import Contrast, Draft, Fork, LeftAlone, Method, Scene
from vlmcd.methods.probes import Edit, KeyMasks
from vlmcd.methods.rules import Moment, Rule
from vlmcd.methods.selection import ONLY
from vlmcd.methods.table import METHODS, RULES
from vlmcd.methods.variants import VARIANTS
from vlmcd.methods.views import RECIPES, View, Views
from vlmcd.methods.vscode import single_view
from vlmcd.settings import OWN_SETTINGS, Settings

if TYPE_CHECKING:
    from torch import Tensor

NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_OURS = {"rule": {*RULES}, "view": {*METHODS, *RECIPES, *VARIANTS, "original", "all"}}
_OURS["method"] = _OURS["view"]  # every view is a method too
_registered: dict[tuple[str, str], Fingerprint] = {}  # by kind and name


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    """Turns an exception or an exit in a plug-in's code into a one-sentence error that names it."""
    try:
        yield
    except (VlmcdError, LeftAlone, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".: ")
        raise VlmcdError(f"The plug-in {culprit} failed ({reason[:300]}).") from error


def _claim(kind: str, name: str, given: object, is_valid: bool, expected: str) -> str:
    """Checks a new plug-in, fingerprints it, and returns its name in lower case."""
    spelled = name.strip().lower() if isinstance(name, str) else ""
    if not NAME.fullmatch(spelled):
        raise VlmcdError(
            f"{name!r} cannot name a {kind}: use up to 40 letters, digits, - and _, a letter first."
        )
    if spelled in _OURS[kind]:
        raise VlmcdError(f"vlmcd has its own {spelled!r}: give your {kind} another name.")
    if not is_valid:
        raise VlmcdError(f"The plug-in {kind} {spelled!r} must be {expected}.")
    _registered[kind, spelled] = Fingerprint(given)
    return spelled


def register_view(name: str, draw: Callable[[Image.Image, int], Image.Image]) -> None:
    """Adds a view, for `method=name` and `views=[name, ...]`. The same name again replaces it.

    `draw(picture, seed)` returns a PIL image. The seed differs between pictures, but not between runs.
    """
    name = _claim("view", name, draw, callable(draw), "a function of a picture and a seed")

    def recipe(views: Views) -> View:
        with _blaming(f"view {name!r}"):
            drawn = draw(views.picture.copy(), views.seed(name) % 2**32)
            if not isinstance(drawn, Image.Image):
                raise TypeError(f"it gave {type(drawn).__name__}, and not a PIL image")
        return views.drawn(load_image(drawn))

    RECIPES[name] = recipe
    if ("method", name) not in _registered:
        METHODS[name] = single_view(name)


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


def _guarded(rule: Rule, culprit: str) -> Rule:
    def logits(original: Tensor, contrast: Tensor, now: Moment) -> Tensor:
        with _blaming(culprit):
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
        with _blaming(self.culprit):
            result = change(given)
            if getattr(result, "shape", None) != given.shape or result.isnan().any():
                raise ValueError("an edit must give a tensor of the shape that it was given, without NaN")
        return result


def register_rule(name: str, rule: Callable[[Tensor, Tensor, int], Tensor]) -> None:
    """Adds a rule, for `rule=name`. The same name again replaces it.

    `rule(original, contrast, step)` takes and returns logits [vocabulary]. Steps count from 0. The cutoff is
    applied afterwards.
    """
    name = _claim("rule", name, rule, callable(rule), "a function of two logits and a step")
    stepwise = Rule(lambda original, contrast, now: rule(original, contrast, now.step), f"The rule {name}.")
    RULES[name] = _guarded(stepwise, f"rule {name!r}")


def register_method(name: str, method: Method) -> None:
    """Adds a whole method, built from the parts in `vlmcd.methods`. The same name again replaces it."""
    name = _claim("method", name, method, isinstance(method, Method), "a vlmcd.methods.Method")
    culprit = f"method {name!r}"
    registration = object()

    def guarded_edit(edit: Edit) -> Edit:
        hash(edit)  # it will be a cache key, so it can hold no list
        return _GuardedEdit(tuple(edit.layers), edit, culprit, registration, scope=edit.scope)

    def checked_contrasts(scene: Scene) -> list[Contrast]:
        assert method.contrasts
        with _blaming(culprit):
            given = list(method.contrasts(scene))
            if not all(isinstance(c, Contrast) and isinstance(c.view, View | None) for c in given):
                raise TypeError("each of its contrasts must be a Contrast, with a view from scene.views")
            if len({"original", *(contrast.name for contrast in given)}) <= len(given):
                raise ValueError("each of its contrasts needs a name of its own")
            if len(given) > 1 and method.select is ONLY:
                raise ValueError("it has several contrasts, so it needs select=FARTHEST or the like")
            return [replace(each, edits=tuple(map(guarded_edit, each.edits))) for each in given]

    def checked_pick(now: Moment) -> str | None:
        with _blaming(culprit):
            if (picked := method.select.pick(now)) is not None and picked not in now.contrasts:
                raise ValueError(f"it selected {picked!r}, which is none of its contrasts")
        return picked

    def checked_revise(scene: Scene, draft: Draft) -> Generator[Fork, Draft, None]:
        assert method.revise
        with _blaming(culprit):
            yield from method.revise(scene, draft)

    def checked_cutoff(now: Moment) -> Tensor:
        assert callable(method.cutoff)
        with _blaming(culprit):
            kept = method.cutoff(now).bool() & now.original.isfinite()
            if not kept.any():
                raise ValueError("its cutoff kept no token")
        return kept

    with _blaming(culprit):
        others = {s.name: s for other, each in METHODS.items() if other != name for s in each.settings}
        if taken := [s.name for s in method.settings if others.get(s.name, s) != s]:
            raise ValueError(f"another method has a different setting called {taken[0]}")
        guarded = replace(
            method,
            contrasts=checked_contrasts if method.contrasts else None,
            select=ONLY if method.select is ONLY else replace(method.select, pick=checked_pick),
            rule=method.rule if method.rule in RULES.values() else _guarded(method.rule, culprit),
            cutoff=checked_cutoff if callable(method.cutoff) else method.cutoff,
            revise=checked_revise if method.revise else None,
        )
        guarded.describe(Settings())
    METHODS[name] = guarded
    OWN_SETTINGS.update({setting.name: setting for setting in method.settings})


def load_plugin(file: str | os.PathLike[str]) -> None:
    """Runs a Python file that registers views, rules or methods."""
    path = Path(file)
    if not path.is_file():
        raise VlmcdError(f"There is no plug-in file at {path}.")
    try:
        runpy.run_path(str(path), run_name=PLUGIN_MODULE)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        with _blaming(path.name + (f", at line {lines[-1]}," if lines else "")):
            raise


def plugins_used(method: str, settings: Settings) -> dict[str, str]:
    """The fingerprint of each plug-in that can change this method's text, by "kind name"."""
    reads = METHODS[method].describe(settings).reads
    views = {
        method,
        *(view for pool in ("views", "coreset") if pool in reads for view in getattr(settings, pool)),
    }
    whole = ("method", method) in _registered  # a whole method may use any view
    used = {
        "method": {method},
        "rule": {settings.rule} if "rule" in reads else (),
        "view": RECIPES if whole else views,
    }
    return {
        f"{kind} {name}": fingerprint.digest()
        for (kind, name), fingerprint in _registered.items()
        if name in used[kind]
    }
