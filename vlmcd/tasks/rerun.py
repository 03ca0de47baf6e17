"""Runs a case again from its stored inputs and settings."""

from collections.abc import Iterator

from vlmcd.adapters.format import Adapter, shipped_adapters
from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.methods.views import RECIPES
from vlmcd.models.running.backend import Backend
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption

ANNOTATIONS = ("title", "notes", "tags", "truth", "objects", "absent", "credit")


def rerun(backend: Backend, case: AnyCase, adapter: Adapter | None = None) -> Iterator[AnyCase]:
    """Yields the new case after every view and token. It keeps the old one's annotations."""
    picture = load_image(case.image)
    updates: Iterator[list[AskCase]] | Iterator[list[CaptionCase]]
    if isinstance(case, AskCase):
        shown = tuple(view.name for view in case.views if view.name in RECIPES)
        updates = answer(
            backend,
            [Question(picture, case.question, case.method, case.style, case.settings, shown, case.contrast)],
        )
    else:
        request = CaptionRequest(
            list(case.captions),
            adapter or adapter_for(backend, case),
            case.prompt,
            case.settings,
            case.contrast,
        )
        updates = caption(backend, [picture], request)
    annotations = {name: value for name, value in case if name in ANNOTATIONS}
    for (new,) in updates:
        yield new.model_copy(update=annotations)


def adapter_for(backend: Backend, case: CaptionCase) -> Adapter | None:
    """The case's own adapter if it ships with vlmcd, or else the one that ships for this model."""
    if case.adapter is None:
        return None
    fitting = [adapter for adapter in shipped_adapters() if adapter.fits(backend.signature)]
    stages = (stage for adapter in fitting for stage in adapter.stages())
    found = next(
        (stage for stage in stages if stage.digest == case.adapter.digest), next(iter(fitting), None)
    )
    if found is None and any(each.variant.adapted for each in case.captions.values()):
        raise VlmcdError(
            f"This case needs the adapter {case.adapter.name}: give its folder to `vlmcd rerun --adapter`."
        )
    return found
