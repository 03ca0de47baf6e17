"""Answers questions. Questions that are asked together share their views, their prefills and one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from PIL import Image

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.explain.tools import ModelTools
from vlmcd.generation.writing import BatchWriter, Generation
from vlmcd.methods.controls import PLAIN
from vlmcd.methods.table import resolve
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import OWN_VIEW, History, Settings, checked_history, checked_text, with_style
from vlmcd.tasks.first_token import FirstTokens


@dataclass(frozen=True)
class Question:
    picture: Image.Image  # from `load_image`
    text: str
    method: str = "vscode"
    style: str | None = None
    settings: Settings = field(default_factory=Settings)
    show: tuple[str, ...] = ()  # views to record beside those that the method uses
    contrast: Image.Image | None = None  # the user's own view
    history: History = ()


@dataclass(frozen=True)
class Asked:
    case: AskCase  # before the model has run
    sources: dict[str, Source]  # one for each card
    plain: Generation
    contrasted: Generation


def prepare(writer: BatchWriter, question: Question, views: Views) -> Asked:
    settings = question.settings
    has_own = question.contrast is not None
    method = resolve(question.method, settings, has_own)
    text = checked_text(question.text)
    prompt = with_style(text, question.style)
    if settings.beams > 1:
        raise VlmcdError("Beam search is for captions only: set beams to 1.")
    original = Source(views["original"], prompt, history=checked_history(question.history))
    plain, contrasted = (writer.add(views, text, original, each) for each in (PLAIN, method))
    names = ["original", *[OWN_VIEW] * has_own, *(str(name).strip().lower() for name in question.show)]
    shown = {name: replace(original, view=views[name]) for name in names}
    case = AskCase(
        image=question.picture,
        contrast=question.contrast,
        question=text,
        style=question.style and question.style.strip().lower(),  # type: ignore[arg-type]
        prompt=prompt,
        history=original.history,
        method=question.method.strip().lower(),
        about=method.describe(settings),
        contrasts=tuple(contrasted.sources)[1:],
        settings=settings.with_defaults(method.settings),
        model=writer.backend.info,
        done=False,
    )
    return Asked(case, shown | contrasted.sources, plain, contrasted)


def answer(
    backend: Backend, questions: Sequence[Question], live: bool = True, candidates: bool = True
) -> Iterator[list[AskCase]]:
    """Yields a list with a case for each question when done, and if `live` after every view and token."""
    writer = BatchWriter(backend, ModelTools, candidates)
    asked = []
    shared: dict[object, Views] = {}  # making a Views hashes the whole picture
    for question in questions:
        if (key := (id(question.picture), id(question.contrast), question.settings)) not in shared:
            shared[key] = Views(question.picture, question.settings, question.contrast)
        asked.append(prepare(writer, question, shared[key]))
    first_tokens = FirstTokens(backend.family, writer.ready, [one.sources for one in asked])

    def so_far(one: Asked, done: bool = False) -> AskCase:
        contrasted = one.contrasted.recorder.text
        update = {
            "plain": one.plain.recorder.text,
            "contrasted": contrasted,
            "notice": one.contrasted.notice,
            **first_tokens.describe(one.sources, one.case, contrasted),
        }
        finished = {"done": True, "seconds": writer.seconds([one.contrasted])} if done else {}
        return one.case.model_copy(update=update | finished)

    for _ in writer.run((source for one in asked for source in one.sources.values()), live):
        if live:
            yield [so_far(one) for one in asked]
    yield [so_far(one, done=True) for one in asked]
