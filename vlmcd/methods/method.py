"""A method is one value: the streams that it needs, how it selects among them, its rule, and its labels."""

import math
from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from PIL import Image

from vlmcd.methods.probes import Edit, Probe, Tap
from vlmcd.methods.rules import PROBABILITY, Moment, Rule, distribution, plausible
from vlmcd.methods.selection import ONLY, Evidence, Selection
from vlmcd.methods.tensor import Tensor
from vlmcd.methods.views import View, Views, settings_of
from vlmcd.settings import COMMON_SETTINGS, SAMPLING_SETTINGS, Box, Record, Setting, Settings

# The headings under which menus list the methods.
ALTERED = "Subtract an altered picture"
PRIOR = "Subtract a guess"
CLOSER = "Look closer"
INSIDE = "Work inside the model"
SINGLE_VIEWS = "Subtract one fixed view"
CONTROLS = "Controls"
PLUGINS = "Plug-ins"
GROUPS = (ALTERED, PRIOR, CLOSER, INSIDE, SINGLE_VIEWS, CONTROLS, PLUGINS)
USUAL_CAUSE = "The method used the view “{view}”"


@dataclass(frozen=True)
class Contrast:
    """A stream to compare with the original. It has the same prompt, and is fed the same tokens."""

    name: str
    view: View | None  # None: no picture at all
    system: str | None = None  # an instruction that only this stream is given
    edits: tuple[Edit, ...] = ()
    taps: tuple[Tap, ...] = ()  # a rule finds their values in `Moment.taps`
    layer: int | None = None  # its logits come from this layer, through the logit lens

    @property
    def probe(self) -> Probe:
        return Probe(tuple(self.edits), tuple(self.taps), self.layer)


class LeftAlone(Exception):
    """A method raises this if it does not apply. Its message tells the reader why the text is plain."""


class Tools(Protocol):
    """Services that a method may call on the scene's picture. Each runs a model."""

    def find(self, text: str) -> tuple[Box, ...]:
        """The boxes of the objects that the text names; for an empty text, of all that are detected."""

    def match(self, texts: Sequence[str]) -> list[float]:
        """How well each text fits the picture."""

    def look(self) -> np.ndarray:
        """The model's own map [rows, columns] of the evidence for its plain answer."""

    def support(self, text: str, enough: float = 1) -> list[float]:
        """How far the model itself finds each of the text's `claimed_nouns` in the picture, from 0 to 1.

        It saves time by looking no further for a noun whose support has reached `enough`.
        """


@dataclass(frozen=True)
class Scene:
    """The inputs of a method: the picture's views, the question and the settings."""

    views: Views
    question: str  # as typed; empty for a caption
    settings: Settings
    seed: int  # differs between pictures and between prompts
    tools: Tools
    depth: int  # how many layers the language model has

    @property
    def picture(self) -> Image.Image:
        return self.views.picture

    def layers(self, start: float = 0, end: float = 1) -> tuple[int, ...]:
        """The layers between two shares of the depth, and at least one, so that a method fits any model."""
        first = min(round(start * self.depth), self.depth - 1)
        return tuple(range(first, max(first + 1, round(end * self.depth))))

    def contrasts(self, *names: str) -> list[Contrast]:
        return [Contrast(name, self.views[name]) for name in names]

    def lenses(self, layers: Sequence[int]) -> list[Contrast]:
        """The original picture's logits at each of these layers, through the logit lens."""
        return [Contrast(f"layer {layer}", self.views["original"], layer=layer) for layer in layers]


@dataclass(frozen=True)
class Draft:
    """A finished text, which a method may still revise."""

    tokens: tuple[int, ...]
    pieces: tuple[str, ...]  # what each token added to the text
    # The logits [views, vocabulary] that these views give at this token position, after the bans.
    predict: Callable[[Sequence[View], int], Tensor]
    decode: Callable[[Sequence[int]], str]
    forced: int = 0  # this many tokens are the user's opening, which must stay

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def place_of(self, character: int) -> int:
        """The position of the token that wrote this character."""
        return bisect_right(list(accumulate(map(len, self.pieces))), character)


@dataclass(frozen=True, eq=False)
class Fork:
    """Discards a draft from the token position `at` on. The loop then continues from there."""

    at: int
    note: str  # the reason, which is shown to the reader
    logits: Tensor | None = None  # their likeliest token is written there, instead of the loop's own
    banned: tuple[tuple[int, ...], ...] = ()  # token sequences that are banned from now on
    boxes: tuple[Box, ...] = ()  # where the method looked
    ends: bool = False  # the text ends there
    until: int | None = None  # the position after the mistake; later tokens are not shown as struck out


class Description(Record):
    """What cases and reports keep of a method, so that they can be shown where it is not installed."""

    title: str
    summary: str = ""
    caveat: str = ""
    formula: str = ""
    cause: str = USUAL_CAUSE
    action: str = Rule.action
    reads: tuple[str, ...] = ()  # the settings that change its text, beside those that change any text
    evidence: Evidence = "distance"
    contrasts: bool = False  # it has streams beside the original
    chooses: bool = False  # it selects among several contrasts
    own_cutoff: bool = False  # it chooses its candidate tokens in a way of its own
    revises: bool = False
    detects: bool = False
    single_view: bool = False  # it always subtracts one fixed view; charts leave these unlabelled

    @property
    def is_control(self) -> bool:
        return not (self.contrasts or self.revises)

    @property
    def is_plain(self) -> bool:
        return self.is_control and not self.reads

    def settings_used(self, settings: Settings) -> dict[str, Any]:
        """The settings that can change this method's text, with their values. Arms and figures use this."""
        unused = () if settings.sample else SAMPLING_SETTINGS
        names = {*COMMON_SETTINGS, *self.reads}.difference(unused)
        return {name: value for name, value in settings if name in names}

    def beta(self, settings: Settings) -> float:
        return settings.beta if "beta" in self.reads else 0.0


@dataclass(frozen=True)
class Method:
    title: str
    contrasts: Callable[[Scene], Sequence[Contrast]] | None = None
    rule: Rule = PROBABILITY
    select: Selection = ONLY
    cutoff: bool | Callable[[Moment], Tensor] = True  # True uses beta; a function masks the allowed tokens
    # Yields a fork for each change to a finished text, and is sent the resulting draft.
    revise: Callable[[Scene, Draft], Generator[Fork, Draft, None]] | None = None
    reads: tuple[str, ...] = ()  # the settings that `contrasts` and `revise` use
    summary: str = ""  # one sentence for a newcomer
    caveat: str = ""  # what a reader of its scores must know
    detects: bool = False  # it calls the detector, unless it reads boxes and is given some
    single_view: bool = False
    settings: tuple[Setting[Any], ...] = ()  # the settings that it declares; `reads` need not list them
    group: str = PLUGINS
    # How the verdict begins. {view} is the selected contrast's name, and {yes} its probability of yes.
    cause: str = USUAL_CAUSE

    def kept(self, now: Moment) -> Tensor:
        """A mask of the tokens that pass the cutoff."""
        if callable(self.cutoff):
            return self.cutoff(now) & now.original.isfinite()
        return plausible(now.original, now.settings.beta if self.cutoff else 0)

    def logits(self, now: Moment, view: str | None) -> Tensor:
        """The next token's logits with this contrast, before the cutoff."""
        if view is None:
            return now.original
        logits = self.rule.logits(now.original, now.contrasts[view], now)
        return logits.masked_fill(now.original.isinf(), -math.inf)

    def final(self, now: Moment, view: str | None, kept: Tensor) -> Tensor:
        """The next token's probabilities."""
        return distribution(self.logits(now, view), now.original, kept)

    def describe(self, settings: Settings) -> Description:
        reads = [*self.reads, *(setting.name for setting in self.settings), *["beta"] * (self.cutoff is True)]
        for pool in ("views", "coreset"):
            reads += settings_of(*getattr(settings, pool)) if pool in self.reads else ()
        if self.contrasts:
            reads += ["rule", *self.rule.reads, *self.select.reads]
        formula = self.rule.formula if self.contrasts else ""
        for name, value in [*settings.with_defaults(self.settings), ("lifted", 1 + settings.alpha)]:
            formula = formula.replace(f"{{{name}}}", f"{value:g}" if isinstance(value, float) else str(value))
        return Description(
            title=self.title,
            summary=self.summary,
            caveat=self.caveat,
            formula=formula,
            cause=self.cause,
            action=self.rule.action,
            reads=tuple(sorted(set(reads))),
            evidence=self.select.evidence,
            contrasts=self.contrasts is not None,
            chooses=self.select is not ONLY,
            own_cutoff=callable(self.cutoff),
            revises=self.revise is not None,
            detects=self.detects and not ("boxes" in reads and settings.boxes),
            single_view=self.single_view,
        )


def layer_range(method: str, start: float, end: float) -> tuple[Setting[float], Setting[float]]:
    """Settings for the layers that a method works in, to pass to `Scene.layers`."""
    return (
        Setting(f"{method}_start", start, 0, 1, "Where its layers start, as a share of the model's depth."),
        Setting(f"{method}_end", end, 0, 1, "Where its layers end, as a share of the model's depth."),
    )


def fixed(*names: str) -> Callable[[Scene], list[Contrast]]:
    """Makes the `contrasts` function of a method that always uses these views."""
    return lambda scene: scene.contrasts(*names)
