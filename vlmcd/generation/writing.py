"""Generates answers and captions: prefills their streams, runs the decoding loop, and applies revisions."""

import time
from collections import ChainMap
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.generation.recording import Recorder, tokenize_answer
from vlmcd.methods.loop import Group, decode
from vlmcd.methods.method import Draft, Fork, LeftAlone, Method, Scene, Tools
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Ready, Source
from vlmcd.settings import MAX_VIEWS, checked_text


@dataclass(eq=False)
class Generation:
    """One text that is being generated."""

    scene: Scene
    group: Group  # replaced when beam search has found its tokens, and after each fork
    sources: dict[str, Source]  # the original first, then each contrast
    recorder: Recorder
    left_alone: str  # why the method does not apply, or empty
    seconds: float  # spent on this text so far, without the prefill

    @property
    def notice(self) -> str:
        """Why the text is the plain one, if the method did not apply or selected no contrast."""
        steps = self.recorder.text.steps
        declined = len(self.sources) > 1 and steps and steps[0].view is None
        return self.group.method.select.declined if declined else self.left_alone


class BatchWriter:
    """Generates several texts together. They share their views, their prefills and one batch."""

    def __init__(
        self, backend: Backend, tools: Callable[[Backend, Views, Source], Tools], candidates: bool = True
    ) -> None:
        self.backend, self.tools, self.candidates = backend, tools, candidates
        self.ready: dict[Source, Ready] = {}
        self._answers = YesNo.of(backend.family.tokenizer)
        self._texts: dict[Group, Generation] = {}

    def add(
        self,
        views: Views,
        question: str,
        original: Source,
        method: Method,
        min_tokens: int = 0,
    ) -> Generation:
        """Queues a text for `run`. Equal requests get the same `Generation`."""
        start = time.perf_counter()
        settings = views.settings
        if settings.beams > 1 and not method.describe(settings).is_plain:
            raise VlmcdError(f"Beam search cannot be combined with {method.title}: set beams to 1.")
        # With the bare seed, every question of a benchmark would draw the same random numbers.
        seed = views.seed("\n".join([*chain.from_iterable(original.history), original.prompt]))
        tools = self.tools(self.backend, views, original)
        scene = Scene(views, question, settings, seed, tools, self.backend.family.depth)
        contrasts = []
        left_alone = ""
        try:
            contrasts = list(method.contrasts(scene)) if method.contrasts else []
        except LeftAlone as reason:
            left_alone = str(reason)
        if len(contrasts) > MAX_VIEWS:
            raise VlmcdError(f"{method.title} needs {len(contrasts)} streams, and the limit is {MAX_VIEWS}.")
        others = {c.name: replace(original, view=c.view, system=c.system, probe=c.probe) for c in contrasts}
        opening = settings.opening.strip() and checked_text(settings.opening.strip(), "opening")
        forced = tokenize_answer(self.backend.family, original.prompt, opening)[0] if opening else ()
        group = Group(
            original, method, settings, scene.seed, tuple(others.items()), min_tokens, self._answers, forced
        )
        sources = {"original": original} | others
        recorder = Recorder(self.backend.family, self.candidates, len(forced))
        text = Generation(scene, group, sources, recorder, left_alone, time.perf_counter() - start)
        return self._texts.setdefault(group, text)

    def seconds(self, texts: Sequence[Generation]) -> float:
        """The model time that these texts would need alone, with nothing cached."""
        sources = {source for text in texts for source in text.sources.values()}
        stages = ChainMap(*(dict(self.ready[source].costs) for source in sources if source in self.ready))
        return sum(stages.values()) + max(text.seconds for text in texts)

    def run(self, shown: Iterable[Source] = (), live: bool = True) -> Iterator[None]:
        """Yields at the start and after every view and token. `shown` are prefilled for display only.

        If `live`, texts without a contrast are generated first, before the other views are encoded.
        """
        yield
        waiting = list(self._texts.values())
        originals = [text.sources["original"] for text in waiting]
        others = [source for text in waiting for source in text.sources.values()]
        sources = list(dict.fromkeys([*originals, *shown, *others]))
        for streams in self.backend.prefill(sources):
            self.ready |= streams
            yield
            if live and len(self.ready) < len(sources) and all(one in self.ready for one in originals):
                yield from self._decode([text for text in waiting if not text.group.contrasts], self.ready)
                waiting = [text for text in waiting if text.group.contrasts]
        for text in waiting:
            if text.group.settings.beams > 1:
                text.group = self._with_beam_search(text)
        yield from self._decode(waiting, self.ready)
        yield from self._revise()

    def _with_beam_search(self, text: Generation) -> Group:
        """Runs beam search, and returns a group that is forced to write its result, for the record."""
        group = text.group
        original = replace(text.sources["original"], opening=group.forced)
        found = self.backend.beam_search(original, group.settings, group.min_tokens - len(group.forced))
        return replace(group, forced=group.forced + found)

    def _decode(self, texts: Sequence[Generation], ready: Mapping[Any, Ready]) -> Iterator[None]:
        if not texts:
            return
        streams = {source: entry.stream for source, entry in ready.items()}

        def join(sources: list[Any]) -> Any:
            return self.backend.join([streams[source] for source in sources])

        start = time.perf_counter()
        groups = [text.group for text in texts]
        for choices in decode(groups, streams, join, self.backend.family.end_tokens):
            seconds = time.perf_counter() - start
            for text in texts:
                if choice := choices.get(text.group):
                    text.recorder.record(choice)
                    text.seconds += seconds
            yield
            start = time.perf_counter()

    def _prefill(self, sources: Iterable[Source]) -> dict[Source, Ready]:
        ready: dict[Source, Ready] = {}
        for streams in self.backend.prefill(sources):
            progress.report()
            ready |= streams
        return ready

    def _revise(self) -> Iterator[None]:
        """In each round, every revising method forks its text once, and all continue in one batch."""
        revising = {text: self._forks(text, len(group.forced)) for group, text in self._texts.items()}
        while restarted := {text: found for text, forks in revising.items() if (found := next(forks, None))}:
            sources = [source for found in restarted.values() for source in found]
            yield from self._decode(list(restarted), self._prefill(sources))

    def _forks(self, text: Generation, forced: int) -> Iterator[list[Source]]:
        """Rewinds the text at each fork of its method, and yields the sources to continue from."""
        method = text.group.method
        reviser: Generator[Fork, Draft, None] | None = None
        while method.revise:
            start = time.perf_counter()
            tokens = tuple(text.recorder.text.tokens)
            pieces = tuple(step.text for step in text.recorder.text.steps)
            predict = partial(self._predict, text.sources["original"], text.group, tokens)
            draft = Draft(tokens, pieces, predict, text.recorder.decode, forced)
            try:
                fork = reviser.send(draft) if reviser else next(reviser := method.revise(text.scene, draft))
            except StopIteration:
                return
            finally:
                text.seconds += time.perf_counter() - start
            too_often = len(text.group.forks) >= text.group.settings.max_new_tokens
            if too_often or not 0 <= fork.at < len(tokens):
                raise VlmcdError(f"{method.title} went back too often, or to a place outside its text.")
            yield self._rewind(text, fork)

    def _predict(
        self, original: Source, group: Group, tokens: tuple[int, ...], views: Sequence[View], at: int
    ) -> Tensor:
        sources = [replace(original, view=view, opening=tokens[:at]) for view in views]
        ready = self._prefill(sources)
        logits = torch.stack([ready[source].stream.logits for source in sources])
        return group.after_bans(logits, tokens[:at], self.backend.family.end_tokens)

    def _rewind(self, text: Generation, fork: Fork) -> list[Source]:
        """Cuts the text at the fork. Returns the sources of the streams that were still running there."""
        text.recorder.go_back(fork)
        group = text.group
        then = group.method.select.then
        opening = tuple(text.recorder.text.tokens)
        picked = {step.view for step in text.recorder.text.steps}
        sources = {
            name: replace(source, opening=opening)
            for name, source in text.sources.items()
            if name == "original" or not opening or then == "all" or (then == "picked" and name in picked)
        }
        text.group = replace(
            group,
            original=sources["original"],
            contrasts=tuple(sources.items())[1:],
            opening=opening,
            forks=(*group.forks, fork),
            forced=(*opening, self.backend.family.end_tokens[0]) if fork.ends else group.forced,
        )
        return list(sources.values())
