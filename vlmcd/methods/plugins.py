"""Registers a user's own views, rules and methods."""

import os
import re
import runpy
import traceback
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.fingerprint import PLUGIN_MODULE, Fingerprint
from vlmcd.methods.guards import blaming, guarded_method, guarded_rule
from vlmcd.methods.method import Method
from vlmcd.methods.rules import Rule
from vlmcd.methods.table import METHODS, RULES
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.variants import VARIANTS
from vlmcd.methods.views import RECIPES, View, Views
from vlmcd.methods.vscode import single_view
from vlmcd.settings import OWN_SETTINGS, Settings

NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_OURS = {"rule": {*RULES}, "view": {*METHODS, *RECIPES, *VARIANTS, "original", "all"}}
_OURS["method"] = _OURS["view"]  # every view is a method too
_registered: dict[tuple[str, str], Fingerprint] = {}  # by kind and name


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
        with blaming(f"view {name!r}"):
            drawn = draw(views.picture.copy(), views.seed(name) % 2**32)
            if not isinstance(drawn, Image.Image):
                raise TypeError(f"it gave {type(drawn).__name__}, and not a PIL image")
        return views.drawn(load_image(drawn))

    RECIPES[name] = recipe
    if ("method", name) not in _registered:
        METHODS[name] = single_view(name)


def register_rule(name: str, rule: Callable[[Tensor, Tensor, int], Tensor]) -> None:
    """Adds a rule, for `rule=name`. The same name again replaces it.

    `rule(original, contrast, step)` takes and returns logits [vocabulary]. Steps count from 0. The cutoff is
    applied afterwards.
    """
    name = _claim("rule", name, rule, callable(rule), "a function of two logits and a step")
    stepwise = Rule(lambda original, contrast, now: rule(original, contrast, now.step), f"The rule {name}.")
    RULES[name] = guarded_rule(stepwise, f"rule {name!r}")


def register_method(name: str, method: Method) -> None:
    """Adds a whole method, built from the parts in `vlmcd.methods`. The same name again replaces it."""
    name = _claim("method", name, method, isinstance(method, Method), "a vlmcd.methods.Method")
    culprit = f"method {name!r}"
    with blaming(culprit):
        others = {s.name: s for other, each in METHODS.items() if other != name for s in each.settings}
        if taken := [s.name for s in method.settings if others.get(s.name, s) != s]:
            raise ValueError(f"another method has a different setting called {taken[0]}")
        guarded = guarded_method(method, culprit)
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
        with blaming(path.name + (f", at line {lines[-1]}," if lines else "")):
            raise


def plugins_used(method: str, settings: Settings) -> dict[str, str]:
    """The fingerprint of each plug-in that can change this method's text, by "kind name"."""
    reads = METHODS[method].describe(settings).reads
    pools = (getattr(settings, pool) for pool in ("views", "coreset") if pool in reads)
    views = {method}.union(*pools)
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
