"""The jobs that the page and the API run on a model. ZeroGPU needs each to be a module-level generator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVarTuple

from PIL import Image

from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS
from vlmcd.methods.variants import find_variant
from vlmcd.progress import Stopped
from vlmcd.settings import MAX_NEW_TOKENS, History, Settings

if TYPE_CHECKING:
    from vlmcd.model import Model

MOST_CAPTIONS = 12

ArgsT = TypeVarTuple("ArgsT")


class Job:
    """A call that waits for a model: `function(model, *args)`. mypy checks the arguments against it."""

    def __init__(self, function: Callable[["Model", *ArgsT], Iterator[Any]], *args: *ArgsT) -> None:
        self.function: Callable[..., Iterator[Any]] = function
        self.args: Sequence[object] = args


@dataclass(frozen=True)
class AskInputs:
    picture: Image.Image
    text: str
    style: str | None
    settings: Settings
    contrast: Image.Image | None = None
    history: History = ()

    def answers(
        self, model: "Model", methods: Sequence[str], show: Sequence[str] = ()
    ) -> Iterator[list[AskCase]]:
        options = {"style": self.style, "contrast": self.contrast, "show": show, **dict(self.settings)}
        return model.stream_answers(self.picture, self.text, methods, history=self.history, **options)


def ask(model: "Model", question: AskInputs, method: str, show: Sequence[str] = ()) -> Iterator[AskCase]:
    for (case,) in question.answers(model, [method], show):
        yield case


def compare(
    model: "Model", question: AskInputs, methods: Sequence[str], refused: Mapping[str, str]
) -> Iterator[list[AskCase | dict[str, str]]]:
    """Yields a case, or a title and an error, for each method. If the batch fails, each is tried alone."""
    faults = [{"title": METHODS[name].title, "fault": fault} for name, fault in refused.items()]
    finished: list[AskCase] = []
    batches = [[name for name in methods if name not in refused]]
    for batch in filter(None, batches):
        try:
            for cases in question.answers(model, batch):
                yield [*finished, *cases, *faults]
            finished += cases
        except Stopped:
            raise
        except VlmcdError as error:
            if len(batch) > 1:
                batches += [[name] for name in batch]
            else:
                faults.append({"title": METHODS[batch[0]].title, "fault": str(error)})
    yield [*finished, *faults]


def caption(
    model: "Model",
    picture: Image.Image,
    variants: Sequence[str] | None,
    adapter: Adapter | None,
    prompt: str | None,
    settings: Settings,
) -> Iterator[CaptionCase]:
    options = {"adapter": adapter, "prompt": prompt, **dict(settings)}
    for (case,) in model.stream_captions([picture], variants, **options):
        yield case


def caption_at_stage(
    model: "Model",
    picture: Image.Image,
    variants: Sequence[str],
    own: Sequence[Adapter],
    back: int,
    prompt: str | None,
    settings: Settings,
    check: bool = False,
) -> Iterator[CaptionCase]:
    """Captions with the checkpoint `back` stages before the last: of `own`, or else of the model's adapter.

    With no adapter, the debiased captions are left out, and the case's notice says how to train one.
    """
    stages = own or (model.adapter.stages() if model.adapter else [])
    if not stages:
        variants = [name for name in variants if not find_variant(name).adapted] or ["base"]
    adapter = stages[max(0, len(stages) - 1 - back)] if stages else None
    for case in caption(model, picture, variants, adapter, prompt, settings):
        yield case
    if check:
        yield model.with_claims(case)


def rerun(model: "Model", case: AnyCase) -> Iterator[AnyCase]:
    from vlmcd.tasks import rerun  # it imports torch

    yield from rerun.rerun(model.backend, case)


def explain(
    model: "Model", case: AnyCase, name: str, word: tuple[int, int], extra: str, adapter: Adapter | None
) -> Iterator[AnyCase]:
    """Adds a word's map to the case. `extra` may be "hide" or "layers", as in `Model.explain`."""
    hide, layers = extra == "hide", extra == "layers"
    yield model.explain(case, word, text=name, hide=hide, layers=layers, adapter=adapter)


def continue_text(model: "Model", case: AnyCase, opening: str, adapter: Adapter | None) -> Iterator[AnyCase]:
    """Runs the case's prompt again with no method, continues from this opening, and scores every word."""
    from vlmcd.explain.cases import adapter_behind  # it imports torch

    room = min(MAX_NEW_TOKENS, case.settings.max_new_tokens + len(opening))
    settings = case.settings.changed(opening=opening, max_new_tokens=room)
    updates: Iterator[AnyCase]
    if isinstance(case, AskCase):
        updates = ask(model, AskInputs(case.image, case.prompt, None, settings, None, case.history), "plain")
    else:
        adapted = any(each.variant.adapted for each in case.captions.values())
        adapter = adapter_behind(model.backend, case, adapter) if adapted else None
        variants = ["base", "debiased"] if adapted else ["base"]
        updates = caption(model, case.image, variants, adapter, case.prompt, settings)
    for new in updates:
        yield new
    yield model.with_scores(new, adapter=adapter)


def hunt(model: "Model", picture: Image.Image) -> Iterator[list[Any]]:
    """Yields the suspects as JSON data followed by their cases, as `Recent` can store such a list."""
    for suspects in model.stream_suspects(picture):
        yield [suspects.summary(), *(suspect.case for suspect in suspects)]


def look_ahead(model: "Model", picture: Image.Image, settings: Settings) -> Iterator[None]:
    """Caches a picture's views before any question is asked: their features, and their tokens' KV cache."""
    question = AskInputs(picture, "What is this?", None, settings.changed(max_new_tokens=1))
    for _ in question.answers(model, ["plain"], show=settings.views):
        yield None


def warm_up(model: "Model") -> Iterator[None]:
    """Does nothing, but the manager loads the model in order to run it."""
    yield None
