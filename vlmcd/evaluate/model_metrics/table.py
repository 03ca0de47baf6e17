"""The metrics that need another model. Each class loads what it needs when made, and then scores captions."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Protocol

from vlmcd import progress
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import Item
from vlmcd.evaluate.metrics import english
from vlmcd.evaluate.metrics.aloha import aloha
from vlmcd.evaluate.metrics.capture import SceneGraph, capture, scene_graph
from vlmcd.evaluate.metrics.retrieval import recall_at_1
from vlmcd.evaluate.model_metrics import prompts
from vlmcd.evaluate.model_metrics.judge_client import KEY_VARIABLE, JudgeClient
from vlmcd.evaluate.model_metrics.models import Embedder, Parser, Retriever
from vlmcd.evaluate.model_metrics.settings import MeasureSettings
from vlmcd.evaluate.optional import import_optional
from vlmcd.files import read_text
from vlmcd.models.helpers import detector

ABSTRACT_NOUNS = Path(__file__).with_name("abstract_nouns.txt")

Captions = Sequence[Sequence[str]]  # [arm and seed, item]


class Scores(NamedTuple):
    values: Mapping[
        str, Sequence[Sequence[float | None]]
    ]  # by metric: [arm and seed, item], None if unscored
    by: tuple[str, ...]  # the names of the models that did the scoring
    note: str


class Measure(Protocol):
    """Scores every caption. `cache` is the file that keeps a parser's or a judge's replies."""

    def score(self, items: Sequence[Item], captions: Captions, cache: Path) -> Scores: ...


class MeasureInputs:
    """The settings, and the models that several measures share, which are loaded on first use."""

    def __init__(self, settings: MeasureSettings, items: Sequence[Item]) -> None:
        self.settings = settings
        self._items = items

    def require_references(self, title: str) -> None:
        if not all(item.references for item in self._items):
            raise VlmcdError(f"{title} compares with people's captions, and this benchmark has none.")

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self.settings.embedder)

    @cached_property
    def judge(self) -> JudgeClient:
        if not (self.settings.endpoint and self.settings.judge):
            raise VlmcdError(
                "ALOHa and coherence send the captions to a language model: name it with --endpoint URL "
                f"and --judge MODEL, and put its key, if it needs one, in {KEY_VARIABLE}."
            )
        return JudgeClient(self.settings.endpoint, self.settings.judge)


class Retrieval:
    def __init__(self, inputs: MeasureInputs) -> None:
        self.retriever = Retriever(inputs.settings.retriever)

    def score(self, items: Sequence[Item], captions: Captions, cache: Path) -> Scores:
        retriever = self.retriever
        pictures = retriever.pictures(items)
        to_image, to_text = [], []
        for texts in map(retriever.texts, captions):
            to_image.append((100 * recall_at_1(texts, pictures)).tolist())
            to_text.append((100 * recall_at_1(pictures, texts)).tolist())
        cut = sum(retriever.matcher.is_cut(text) for texts in captions for text in texts)
        note = (
            f"Retrieval is among these {len(items):,} pictures, by {retriever.name}. It reads only the first "
            f"{retriever.matcher.most_tokens} tokens of a caption, and {cut:,} of the "
            f"{len(captions) * len(items):,} captions are longer."
        )
        return Scores({"text_to_image": to_image, "image_to_text": to_text}, (retriever.name,), note)


class Capture:
    def __init__(self, inputs: MeasureInputs) -> None:
        inputs.require_references("CAPTURE")
        self.english = english.english()
        self.word_list = inputs.settings.stop_words
        self.abstract = _stop_words(self.word_list or ABSTRACT_NOUNS)
        self.parser = Parser(inputs.settings.parser)
        self.embedder = inputs.embedder

    def score(self, items: Sequence[Item], captions: Captions, cache: Path) -> Scores:
        texts = {text for own in (*captions, *(item.references for item in items)) for text in own}
        sentences = {text: self.english.sentences(text) for text in sorted(texts)}
        parsed = self.parser.parse((each for own in sentences.values() for each in own), cache)

        def graph(text: str) -> SceneGraph:
            return scene_graph(text, (parsed[each] for each in sentences[text]), self.english, self.abstract)

        values: list[list[float]] = [[] for _ in captions]
        any_object = False
        for done, (item, *own) in enumerate(zip(items, *captions, strict=True)):
            progress.report("Matching scene graphs", done / len(items))
            references = [graph(text) for text in item.references]
            any_object = any_object or any(reference.objects for reference in references)
            for scores, caption in zip(values, map(graph, own), strict=True):
                each = (capture(caption, r, self.english.synonyms, self.embedder) for r in references)
                scores.append(100 * fmean(each))
        if not any_object:
            raise VlmcdError(
                f"{self.parser.name} found no object in any reference: give a scene-graph parser."
            )
        words = f"the stop words in {self.word_list.name}" if self.word_list else "vlmcd's own stop words"
        note = f"CAPTURE's graphs are from {self.parser.name}, less {words}, matched by {self.embedder.name}."
        return Scores({"capture": values}, (self.parser.name, self.embedder.name, words), note)


def _stop_words(file: Path) -> frozenset[str]:
    """Reads a plain list of words, or the strings in the authors' stop_words.py, which is never run."""
    text = read_text(file)
    if file.suffix == ".py":
        return frozenset(word for _, word in re.findall(r"""(['"])(.+?)\1""", text))
    return frozenset(filter(None, (word.strip() for word in re.split("[,\n]", re.sub("#.*", "", text)))))


class Aloha:
    def __init__(self, inputs: MeasureInputs) -> None:
        inputs.require_references("ALOHa")
        import_optional("scipy.optimize")
        self.judge = inputs.judge
        self.embedder = inputs.embedder

    def score(self, items: Sequence[Item], captions: Captions, cache: Path) -> Scores:
        asked = [prompts.objects_prompt(item.references) for item in items]
        asked += [prompts.objects_prompt([text]) for texts in captions for text in texts if text.strip()]
        things, failures = self.judge.ask_all(asked, prompts.read_objects, cache, "Listing objects")
        values: list[list[float | None]] = [[] for _ in captions]
        for done, (item, *own) in enumerate(zip(items, *captions, strict=True)):
            progress.report("Matching objects", done / len(items))
            listed = things.get(prompts.objects_prompt(item.references))
            written = {name for t in listed or () for name in (t.name, t.noun or t.name, *t.others)}
            present = sorted(written | _objects_in_picture(item))
            for scores, text in zip(values, own, strict=True):
                sure = (thing for thing in things.get(prompts.objects_prompt([text]), ()) if not thing.unsure)
                named = list(dict.fromkeys((thing.name, *thing.others) for thing in sure))
                scores.append(
                    100 * aloha(named, present, self.embedder) if named and listed is not None else None
                )
        seen = "the data's labels" if all(i.objects is not None for i in items) else "a detector's finds"
        note = (
            f"ALOHa's objects were listed by {self.judge.model} and matched by {self.embedder.name} with the "
            f"references' and {seen}. A caption has no score if it names no object, or got no usable reply."
        )
        return Scores({"aloha": values}, (self.judge.model, self.embedder.name), note + failures)


def _objects_in_picture(item: Item) -> frozenset[str]:
    if item.objects is not None:
        return item.objects
    found = detector.detections(detector.DEFAULT_DETECTOR, item.open_picture(), ())
    return frozenset(label for label, _ in found)


class Coherence:
    def __init__(self, inputs: MeasureInputs) -> None:
        self.judge = inputs.judge

    def score(self, items: Sequence[Item], captions: Captions, cache: Path) -> Scores:
        asked = [prompts.coherence_prompt(text) for texts in captions for text in texts if text.strip()]
        grades, failures = self.judge.ask_all(asked, prompts.read_grade, cache, "Grading coherence")
        values = [
            [grades.get(prompts.coherence_prompt(text)) if text.strip() else 1 for text in texts]
            for texts in captions
        ]
        note = f"Coherence, from 1 to 5, was graded by {self.judge.model}."
        return Scores({"coherence": values}, (self.judge.model,), note + failures)


MEASURES: dict[str, Callable[[MeasureInputs], Measure]] = {
    "retrieval": Retrieval,
    "capture": Capture,
    "aloha": Aloha,
    "coherence": Coherence,
}
