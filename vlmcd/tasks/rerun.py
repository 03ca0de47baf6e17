"""Runs a case again from its stored inputs and settings."""

from collections.abc import Iterator

from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import ANNOTATIONS, AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.generation.adapters import find_stage, shipped_adapter
from vlmcd.images import load_image
from vlmcd.methods.views import RECIPES
from vlmcd.models.running.backend import Backend
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption


def rerun(backend: Backend, case: AnyCase, adapter: Adapter | None = None) -> Iterator[AnyCase]:
    """Yields the new case after every view and token. It keeps the old one's annotations."""
    picture = load_image(case.image)
    updates: Iterator[list[AskCase]] | Iterator[list[CaptionCase]]
    if isinstance(case, AskCase):
        shown = tuple(view.name for view in case.views if view.name in RECIPES)
        asked = Question(
            picture, case.question, case.method, case.style, case.settings, shown, case.contrast, case.history
        )
        updates = answer(backend, [asked])
    else:
        adapter = adapter or adapter_for(backend, case)
        request = CaptionRequest(list(case.captions), adapter, case.prompt, case.settings, case.contrast)
        updates = caption(backend, [picture], request)
    annotations = {name: value for name, value in case if name in (*ANNOTATIONS, "absent")}
    for (new,) in updates:
        yield new.model_copy(update=annotations)


def adapter_for(backend: Backend, case: CaptionCase) -> Adapter | None:
    """The case's own adapter if it ships with vlmcd, or else the one that ships for this model."""
    if case.adapter is None:
        return None
    shipped = shipped_adapter(backend)
    if shipped is None and any(map(case.adapter_of, case.texts)):
        raise VlmcdError(
            f"This case needs the adapter {case.adapter.name}: give its folder to `vlmcd rerun --adapter`."
        )
    return find_stage(backend, case.adapter.digest) or shipped
