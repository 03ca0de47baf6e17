"""Writes texts, whether answers or captions: reads their streams, runs the loop, and lets methods go back."""

import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from vlmcd import progress
from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import Text
from vlmcd.errors import VlmcdError
from vlmcd.explain.passage import spell
from vlmcd.methods.loop import Group, decode
from vlmcd.methods.method import Draft, Fork, LeftAlone, Method, Scene
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Ready, Source
from vlmcd.settings import checked_text
from vlmcd.tasks.recording import Recorder
from vlmcd.tasks.tools import ModelTools


@dataclass(frozen=True)
class Script:
    """One text that is to be written."""

    scene: Scene
    group: Group
    sources: dict[str, Source]  # the original, and then each contrast
    notice: str  # why the method does not apply, if it does not
    seconds: float  # what finding the contrasts took


class Writing:
    """Texts that share their views, their prefills and one batch."""

    def __init__(self, backend: Backend, candidates: bool = True) -> None:
        self.backend, self.candidates = backend, candidates
        self.ready: dict[Source, Ready] = {}
        self._answers = YesNo.of(backend.family.tokenizer)
        self._scripts: dict[Group, Script] = {}
        self._recorders: dict[Group, Recorder] = {}

    def add(
        self,
        views: Views,
        question: str,
        prompt: str,
        method: Method,
        adapter: Adapter | None = None,
        min_tokens: int = 0,
    ) -> Script:
        settings, start = views.settings, time.perf_counter()
        if settings.beams > 1 and not method.describe(settings).is_plain:
            raise VlmcdError(f"Beam search cannot be combined with {method.title}: set beams to 1.")
        # With the bare seed, every question of a benchmark would draw the same random numbers.
        scene = Scene(views, question, settings, views.seed(prompt), ModelTools(self.backend, views, prompt))
        contrasts, notice = [], ""
        try:
            contrasts = list(method.contrasts(scene)) if method.contrasts else []
        except LeftAlone as reason:
            notice = str(reason)
        original = Source(views["original"], prompt, adapter)
        others = {c.name: Source(c.view, prompt, adapter, c.system) for c in contrasts}
        opening = settings.opening.strip() and checked_text(settings.opening.strip(), "opening")
        forced = spell(self.backend.family, prompt, opening)[0] if opening else ()
        group = Group(
            original, method, settings, scene.seed, tuple(others.items()), min_tokens, self._answers, forced
        )
        script = Script(scene, group, {"original": original} | others, notice, time.perf_counter() - start)
        self._recorders.setdefault(group, Recorder(self.backend.family, self.candidates))
        return self._scripts.setdefault(group, script)

    def text(self, script: Script) -> Text:
        return self._recorders[script.group].text

    def notice(self, script: Script) -> str:
        steps = self.text(script).steps
        declined = script.group.contrasts and steps and steps[0].view is None
        return script.group.method.select.declined if declined else script.notice

    def seconds(self, scripts: Sequence[Script]) -> float:
        """The model time that these texts need by themselves, on a new picture."""
        sources = {source for script in scripts for source in script.sources.values()}
        reading = sum(self.ready[source].seconds for source in sources if source in self.ready)
        return reading + max(script.seconds + self._recorders[script.group].seconds for script in scripts)

    def run(self, shown: Iterable[Source] = (), live: bool = True) -> Iterator[None]:
        """Yields after every view and token. `shown` are sources to read beside the texts' own.

        If `live`, texts without a contrast are written while the other views are still to be read.
        """
        waiting = list(self._scripts)
        originals = [script.sources["original"] for script in self._scripts.values()]
        others = [source for script in self._scripts.values() for source in script.sources.values()]
        sources = list(dict.fromkeys([*originals, *shown, *others]))
        for streams in self.backend.prefill(sources):
            self.ready |= streams
            yield
            if live and len(self.ready) < len(sources) and all(one in self.ready for one in originals):
                yield from self._write({group: group for group in waiting if not group.contrasts}, self.ready)
                waiting = [group for group in waiting if group.contrasts]
        yield from self._write({group: self._searched(group) for group in waiting}, self.ready)
        yield from self._revise()

    def _searched(self, group: Group) -> Group:
        """Beam search finds a text, and the loop then records its steps."""
        if group.settings.beams == 1:
            return group
        original = replace(self._scripts[group].sources["original"], opening=group.forced)
        found = self.backend.beam_search(original, group.settings, group.min_tokens - len(group.forced))
        return replace(group, forced=group.forced + found)

    def _write(self, groups: Mapping[Group, Group], ready: Mapping[Any, Ready]) -> Iterator[None]:
        """Runs each value of `groups`, into the recorder of its key."""
        if not groups:
            return
        recorders = {running: self._recorders[group] for group, running in groups.items()}
        first_logits = {source: entry.stream.logits for source, entry in ready.items()}

        def join(sources: list[Any]) -> Any:
            return self.backend.join([ready[source].stream for source in sources])

        start = time.perf_counter()
        for choices in decode(list(recorders), first_logits, join, self.backend.family.end_tokens):
            seconds = time.perf_counter() - start
            for group, choice in choices.items():
                recorders[group].record(choice)
                recorders[group].seconds += seconds
            yield
            start = time.perf_counter()

    def _read(self, sources: Iterable[Source]) -> dict[Source, Ready]:
        ready: dict[Source, Ready] = {}
        for streams in self.backend.prefill(sources):
            progress.report()
            ready |= streams
        return ready

    def _revise(self) -> Iterator[None]:
        """In rounds: each method names the first place to go back to, and all write on in one batch."""
        running = {group: group for group in self._scripts if group.method.revise}
        revisers: dict[Group, Generator[Fork, Draft, None]] = {}
        while running:
            forks = {group: self._next_fork(group, now, revisers) for group, now in running.items()}
            running = {
                group: self._forked(group, running[group], fork) for group, fork in forks.items() if fork
            }
            sources = [s for now in running.values() for s in (now.original, *dict(now.contrasts).values())]
            yield from self._write(running, self._read(s for s in sources if isinstance(s, Source)))

    def _next_fork(
        self, group: Group, now: Group, revisers: dict[Group, Generator[Fork, Draft, None]]
    ) -> Fork | None:
        recorder, script, start, fork = (
            self._recorders[group],
            self._scripts[group],
            time.perf_counter(),
            None,
        )
        tokens, pieces = tuple(recorder.text.tokens), tuple(step.text for step in recorder.text.steps)
        draft = Draft(
            tokens, pieces, partial(self._predict, script, now, tokens), recorder.decode, len(group.forced)
        )
        assert group.method.revise
        with suppress(StopIteration):
            if group in revisers:
                fork = revisers[group].send(draft)
            else:
                fork = next(revisers.setdefault(group, group.method.revise(script.scene, draft)))
        recorder.seconds += time.perf_counter() - start
        if fork and not (0 <= fork.at < len(tokens) and len(now.forks) < group.settings.max_new_tokens):
            raise VlmcdError(f"{group.method.title} went back too often, or to a place outside its text.")
        return fork

    def _predict(
        self, script: Script, now: Group, tokens: tuple[int, ...], views: Sequence[View], at: int
    ) -> Tensor:
        sources = [replace(script.sources["original"], view=view, opening=tokens[:at]) for view in views]
        ready = self._read(sources)
        logits = torch.stack([ready[source].stream.logits for source in sources])
        return now.after_bans(logits, tokens[:at], self.backend.family.end_tokens)

    def _forked(self, group: Group, now: Group, fork: Fork) -> Group:
        """The group as it stood at the fork, on streams that start there."""
        recorder, then = self._recorders[group], group.method.select.then
        recorder.go_back(fork)
        opening, picked = tuple(recorder.text.tokens), {step.view for step in recorder.text.steps}
        (_, original), *contrasts = (
            (name, replace(source, opening=opening))
            for name, source in self._scripts[group].sources.items()
            if name == "original" or not opening or then == "all" or (then == "picked" and name in picked)
        )
        forced = (*opening, self.backend.family.end_tokens[0]) if fork.ends else now.forced
        return replace(
            now,
            original=original,
            contrasts=tuple(contrasts),
            opening=opening,
            forks=(*now.forks, fork),
            forced=forced,
        )
