"""Answers questions. All that are asked together share their views, their prefills and one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from PIL import Image

from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.methods import zoom
from vlmcd.methods.loop import Group
from vlmcd.methods.table import ICD_PREFIX, METHODS
from vlmcd.methods.views import View, derive_seed, make_views
from vlmcd.models.backend import Backend, Ready, Source
from vlmcd.models.detector import find_boxes
from vlmcd.settings import VIEWS, Settings, checked_text, look_up, with_style
from vlmcd.tasks.first_token import FirstTokens
from vlmcd.tasks.recording import write

NOTHING_TO_MASK = "CRG found nothing to mask, so its answer is the plain one: give it a box to black out."


@dataclass(frozen=True)
class Question:
    picture: Image.Image  # from `load_image`
    text: str
    method: str = "vscode"
    style: str | None = None
    settings: Settings = field(default_factory=Settings)
    show: tuple[str, ...] = ()  # views to record beside those that the method uses


@dataclass
class Plan:
    case: AskCase
    sources: dict[str, Source]
    plain: Group
    contrasted: Group

    def update(self, **values: Any) -> None:
        self.case = self.case.model_copy(update=values)


def answer_tokens(tokenizer: Any) -> zoom.YesAndNo:
    spellings = [space + word for word in ("Yes", "yes", "No", "no") for space in ("", " ")]
    tokens = sorted({t for text in spellings for t in tokenizer.encode(text, add_special_tokens=False)})
    return zoom.yes_and_no([(token, tokenizer.decode([token])) for token in tokens])


def plan(backend: Backend, question: Question, made: dict[tuple[int, Settings], dict[str, View]]) -> Plan:
    """`made` keeps the views that questions asked together share, as making them reads every pixel."""
    method, settings = look_up("method", question.method, METHODS), question.settings
    text, notice = checked_text(question.text), ""
    prompt = with_style(text, question.style)
    if settings.beams > 1:
        raise VlmcdError("Beam search is for captions only: set beams to 1.")
    if method is METHODS["crg"] and not settings.boxes:
        settings = settings.changed(boxes=find_boxes(question.picture, text))
    if (key := (id(question.picture), settings)) not in made:
        made[key] = make_views(question.picture, settings)
    views = made[key]
    # With the bare seed, every question of a benchmark would draw the same random numbers.
    seed = derive_seed(settings.seed, views["original"].key, prompt)
    names = method.contrasts(settings, seed)
    if method is METHODS["crg"] and not settings.boxes:
        names, notice = (), NOTHING_TO_MASK
    if method.rule == "evidence" and (objection := zoom.objection(text)):
        names, notice = (), objection

    def source(name: str) -> Source:
        if name == "confused":
            return Source(views["original"], ICD_PREFIX + prompt)
        return Source(views[name], prompt)

    shown = [look_up("view", name, {view: view for view in VIEWS}) for name in question.show]
    sources = {name: source(name) for name in ("original", *shown, *names)}
    plain = Group(sources["original"], METHODS["plain"], question.settings, seed)
    case = AskCase(
        image=question.picture,
        question=text,
        style=question.style and question.style.strip().lower(),  # type: ignore[arg-type]
        prompt=prompt,
        method=question.method.strip().lower(),
        settings=settings,
        model=backend.info,
        notice=notice,
        pending=tuple(sources),
        done=False,
    )
    contrasts = tuple((name, sources[name]) for name in names)
    answers = answer_tokens(backend.family.tokenizer) if method.rule == "evidence" else plain.answers
    return Plan(case, sources, plain, replace(plain, method=method, contrasts=contrasts, answers=answers))


def answer(
    backend: Backend, questions: Sequence[Question], live: bool = True, candidates: bool = True
) -> Iterator[list[AskCase]]:
    """Yields a case for each question: if `live`, after every view and token, and in any case when done."""
    made: dict[tuple[int, Settings], dict[str, View]] = {}
    plans = [plan(backend, question, made) for question in questions]
    ready: dict[Source, Ready] = {}
    first_tokens = FirstTokens(backend.family.tokenizer, ready, [one.sources for one in plans])

    def describe(one: Plan) -> None:
        finished = {name: source for name, source in one.sources.items() if source in ready}
        if "original" in finished and len(finished) > len(one.case.views):
            tokens, views = first_tokens.describe(finished, one.case.settings.distance)
            pending = tuple(name for name in one.sources if name not in finished)
            one.update(first_tokens=tokens, views=views, pending=pending)

    if live:
        yield [one.case for one in plans]
    for streams in backend.prefill(source for one in plans for source in one.sources.values()):
        ready |= streams
        if live:
            for one in plans:
                describe(one)
            yield [one.case for one in plans]

    groups = [group for one in plans for group in (one.plain, one.contrasted)]
    for recorders in write(backend, groups, ready, candidates):
        for one in plans:
            one.update(plain=recorders[one.plain].text, contrasted=recorders[one.contrasted].text)
            if one.contrasted.contrasts and one.case.selected is None:
                one.update(notice=zoom.NOT_SURE)
        if live:
            yield [one.case for one in plans]

    for one in plans:
        describe(one)
        used = [one.sources["original"], *(one.sources[name] for name, _ in one.contrasted.contrasts)]
        one.update(done=True, seconds=recorders[one.contrasted].seconds + sum(ready[s].seconds for s in used))
    yield [one.case for one in plans]
