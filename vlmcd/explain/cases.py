"""Adds to a finished case why its words were written. Its texts stay as they are."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vlmcd import progress
from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import check_finished
from vlmcd.cases.explained import Explained, with_text
from vlmcd.cases.explanations import Heat, Hidden, WordMap
from vlmcd.cases.types import AskCase, Caption, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.explain import maps
from vlmcd.explain.checking import Checker
from vlmcd.explain.passage import Passage, scored_words
from vlmcd.methods.controls import PLAIN
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import checked_text, look_up
from vlmcd.tasks.caption import check_fit
from vlmcd.tasks.rerun import adapter_for
from vlmcd.tasks.writing import Writing
from vlmcd.text.words import find_span

MOST_MAPS = 12  # for one text: older ones go


def writing_plainly(
    backend: Backend, views: Views, prompt: str, adapter: Adapter | None, min_tokens: int = 0
) -> Iterator[Passage]:
    """What the model has written with no method, after each token."""
    writing = Writing(backend, candidates=False)
    script = writing.add(views, "", prompt, PLAIN, adapter, min_tokens)
    for _ in writing.run(live=False):
        progress.report("Asking the model…")
        text = writing.text(script)
        yield Passage(views, script.sources["original"], text.tokens, [step.text for step in text.steps])


def typed_or_written(
    backend: Backend, views: Views, prompt: str, text: str | None, adapter: Adapter | None, whole: bool = True
) -> Passage:
    """Unless the `whole` is needed, the model stops after the first word of a yes or no."""
    check_fit(backend, adapter)
    if text is None:
        for passage in writing_plainly(backend, views, prompt, adapter):
            first = re.match(r"(\w+)\W", passage.text)
            if first and not whole and maps.is_yes_or_no(backend, passage, first.span(1)):
                break
        return passage
    return Passage.typed(
        backend.family, views, Source(views["original"], prompt, adapter), checked_text(text, "text")
    )


def chosen_span(backend: Backend, passage: Passage, word: str | tuple[int, int] | None) -> tuple[int, int]:
    return maps.telling_span(backend, passage) if word is None else find_span(passage.text, word)


def _check_model(backend: Backend, case: AskCase | CaptionCase) -> None:
    check_finished(case)
    if case.model.id != backend.info.id:
        raise VlmcdError(
            f"This result is {case.model.id}'s, and the model is {backend.info.id}: run it again first."
        )


def adapter_behind(backend: Backend, case: CaptionCase, given: Adapter | None) -> Adapter:
    """The stage that wrote the case, of the given adapter or of the one that ships."""
    adapter = given or adapter_for(backend, case)
    for stage in adapter.stages() if adapter else []:
        if case.adapter and stage.digest == case.adapter.digest:
            return stage
    raise VlmcdError("This caption was written with another adapter: give that one, or run it again.")


def _passage(backend: Backend, case: AskCase | CaptionCase, name: str, adapter: Adapter | None) -> Passage:
    _check_model(backend, case)
    text, views = look_up("text", name, case.texts), Views(case.image, case.settings)
    source = Source(views["original"], text.prompt if isinstance(text, Caption) else case.prompt)
    if isinstance(case, CaptionCase) and isinstance(text, Caption) and text.variant.adapted:
        source = replace(source, adapter=adapter_behind(backend, case, adapter))
    return Passage(views, source, text.tokens, [step.text for step in text.steps])


def _stored(heat: np.ndarray) -> Heat:
    return tuple(map(tuple, heat.astype(float).round(2).tolist()))


def _hide_and_ask(backend: Backend, passage: Passage, found: WordMap, min_tokens: int) -> Hidden:
    source, views = passage.source, passage.views
    views = Views(views.without(found.hot_boxes).draw(), views.settings)
    *_, again = writing_plainly(backend, views, source.prompt, source.adapter, min_tokens)
    (probability,) = passage.probabilities(backend, again.source, [(found.start, found.end)])
    return Hidden(probability=probability, text=again.text)


def explain(
    backend: Backend,
    case: Explained,
    word: str | tuple[int, int] | None = None,
    name: str | None = None,
    *,
    hide: bool = False,
    attention: bool = False,
    adapter: Adapter | None = None,
) -> Explained:
    """The case with this word's map, and each word's probabilities. With no name, for its last text."""
    name = list(case.texts)[-1] if name is None else name.strip().lower()
    passage = _passage(backend, case, name, adapter)
    text, (start, end) = case.texts[name], chosen_span(backend, passage, word)
    words = text.scored_words or scored_words(backend, passage)
    others = [one for one in text.maps if (one.start, one.end) != (start, end)]
    found = next((one for one in text.maps if one not in others), None) or WordMap(
        text=passage.text[start:end],
        start=start,
        end=end,
        heat=_stored(maps.word_map(backend, passage, (start, end))),
        for_yes=maps.is_yes_or_no(backend, passage, (start, end)),
        probability=next((w.with_picture for w in words if (w.start, w.end) == (start, end)), None)
        or passage.probabilities(backend, passage.source, [(start, end)])[0],
    )
    if attention:
        found = found.model_copy(
            update={"attention": _stored(maps.attention_map(backend, passage, (start, end)))}
        )
    if hide:
        min_tokens = text.min_tokens if isinstance(text, Caption) else 0
        found = found.model_copy(update={"hidden": _hide_and_ask(backend, passage, found, min_tokens)})
    return with_text(case, name, scored_words=words, maps=(*others, found)[-MOST_MAPS:])


def with_claims(backend: Backend, case: Explained) -> Explained:
    """The case with the claims of all its texts checked."""
    _check_model(backend, case)
    checker = Checker(backend, case.image)
    for name, text in case.texts.items():
        case = with_text(case, name, claims=tuple(checker.claims(text.text)))
    return case


def with_scores(backend: Backend, case: Explained, adapter: Adapter | None = None) -> Explained:
    """The case with the words of all its texts scored."""
    for name in case.texts:
        case = with_text(
            case, name, scored_words=scored_words(backend, _passage(backend, case, name, adapter))
        )
    return case
