"""Adds maps, word probabilities and checked claims to a finished case. Its texts do not change."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from vlmcd import progress
from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import check_finished
from vlmcd.cases.explanations import MARKS_RIGHT, Heat, Hidden, WordMap
from vlmcd.cases.types import AskCase, CaptionCase, SomeCase
from vlmcd.errors import VlmcdError
from vlmcd.explain import checking, maps
from vlmcd.explain.lens import layers_after
from vlmcd.explain.passage import Passage, scored_words
from vlmcd.explain.questioning import Questioner
from vlmcd.explain.tools import ModelTools
from vlmcd.generation.adapters import check_fit, find_stage
from vlmcd.generation.writing import BatchWriter
from vlmcd.methods.controls import PLAIN
from vlmcd.methods.method import Method
from vlmcd.methods.table import resolve
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import checked_text, look_up

MOST_MAPS = 12  # kept for one text; the oldest is dropped first


def _generate(
    backend: Backend,
    views: Views,
    source: Source,
    method: Method = PLAIN,
    question: str = "",
    min_tokens: int = 0,
) -> Iterator[Passage]:
    """Yields the text so far after each token."""
    writer = BatchWriter(backend, ModelTools, candidates=False)
    text = writer.add(views, question, replace(source, view=views["original"]), method, min_tokens)
    for _ in writer.run(live=False):
        progress.report("Asking the model…")
        yield Passage.recorded(views, text.sources["original"], text.recorder.text)


def typed_or_written(
    backend: Backend, views: Views, source: Source, text: str | None, whole: bool = True
) -> Passage:
    """The given text, or else the model's plain answer. Unless `whole`, that stops after a yes or a no."""
    check_fit(backend, source.adapter)
    if text is not None:
        return Passage.typed(backend.family, views, source, checked_text(text, "text"))
    for passage in _generate(backend, views, source):
        first = re.match(r"(\w+)\W", passage.text)
        if first and not whole and maps.is_yes_or_no(backend, passage, first.span(1)):
            break
    return passage


def _check_model(backend: Backend, case: AskCase | CaptionCase) -> None:
    check_finished(case)
    if case.model.id != backend.info.id:
        raise VlmcdError(
            f"This result is from {case.model.id}, but the model is {backend.info.id}: run it again first."
        )


def adapter_behind(backend: Backend, case: AskCase | CaptionCase, given: Adapter | None) -> Adapter:
    """The training stage that wrote the case, from the given adapter or else from the shipped one."""
    used = next(filter(None, map(case.adapter_of, case.texts)), None)
    if used and (stage := find_stage(backend, used.digest, given)):
        return stage
    raise VlmcdError("This caption was written with another adapter: give that one, or run it again.")


def _passage(backend: Backend, case: AskCase | CaptionCase, name: str, adapter: Adapter | None) -> Passage:
    _check_model(backend, case)
    text = look_up("text", name, case.texts)
    views = Views(case.image, case.settings)
    used = adapter_behind(backend, case, adapter) if case.adapter_of(name) else None
    source = Source(views["original"], case.prompt_of(name), used, history=case.history)
    return Passage.recorded(views, source, text)


def _rounded(heat: np.ndarray) -> Heat:
    return tuple(map(tuple, heat.astype(float).round(2).tolist()))


def _hide_and_ask(
    backend: Backend, case: AskCase | CaptionCase, name: str, passage: Passage, found: WordMap
) -> Hidden:
    """Writes the text `name` again, by its own method, with the map's hot region blacked out."""
    views = Views(passage.views.without(found.hot_boxes).draw(), case.settings, case.contrast)
    method = resolve(case.method_of(name), case.settings, case.contrast is not None)
    *_, again = _generate(backend, views, passage.source, method, case.question, case.min_tokens_of(name))
    (probability,) = passage.probabilities(backend, again.source, [(found.start, found.end)])
    about = method.describe(case.settings)
    return Hidden(probability=probability, text=again.text, method="" if about.is_plain else about.title)


def with_map(
    backend: Backend,
    case: SomeCase,
    word: str | tuple[int, int] | None,
    name: str | None,
    adapter: Adapter | None,
    *,
    hide: bool,
    attention: bool,
    layers: bool,
) -> SomeCase:
    """The case with this word's map and every word's probabilities. With no `name`, for its last text."""
    name = list(case.texts)[-1] if name is None else name.strip().lower()
    passage = _passage(backend, case, name, adapter)
    text = case.texts[name]
    start, end = span = maps.span_to_map(backend, passage, word)
    words = text.scored_words or scored_words(backend, passage)
    kind = maps.best_kind(backend, passage, span)
    others = [one for one in text.maps if (one.start, one.end) != span]
    found = next((one for one in text.maps if one not in others), None) or WordMap(
        text=passage.text[start:end],
        start=start,
        end=end,
        heat=_rounded(maps.MAPS[kind](backend, passage, span)),
        by=kind,
        thing=maps.thing_of(backend, passage, span) if kind == "heads" else "",
        for_yes=maps.is_yes_or_no(backend, passage, span),
        probability=next((w.with_picture for w in words if (w.start, w.end) == span), None)
        or passage.probabilities(backend, passage.source, [span])[0],
    )
    if attention:
        found = found.model_copy(update={"attention": _rounded(maps.attention_map(backend, passage, span))})
    if layers:
        first = passage.tokens_of(span).start
        lens = layers_after(backend, passage.source_before(first), passage.tokens[first])
        found = found.model_copy(update={"layers": lens})
    if hide:
        hidden = _hide_and_ask(backend, case, name, passage, found)
        found = found.model_copy(update={"hidden": hidden})
    return cast(SomeCase, case.with_text(name, scored_words=words, maps=(*others, found)[-MOST_MAPS:]))


def with_claims(backend: Backend, case: SomeCase) -> SomeCase:
    _check_model(backend, case)
    questioner = Questioner(backend, case.image)
    for name, text in case.texts.items():
        claims = tuple(checking.check(questioner, text.text))
        case = cast(SomeCase, case.with_text(name, claims=claims, checked_topics=tuple(MARKS_RIGHT)))
    return case


def with_scores(backend: Backend, case: SomeCase, adapter: Adapter | None) -> SomeCase:
    for name in case.texts:
        words = scored_words(backend, _passage(backend, case, name, adapter))
        case = cast(SomeCase, case.with_text(name, scored_words=words))
    return case
