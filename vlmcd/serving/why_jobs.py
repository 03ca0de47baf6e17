"""What the page's Why? sections ask of a model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vlmcd.adapters.format import Adapter
from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase
from vlmcd.settings import MAX_NEW_TOKENS

if TYPE_CHECKING:
    from vlmcd.model import Model


def explain(
    model: "Model",
    case: AnyCase,
    name: str,
    word: tuple[int, int] | None,
    extra: str,
    adapter: Adapter | None,
) -> Iterator[AnyCase]:
    yield model.explain(
        case, word, text=name, hide=extra == "hide", layers=extra == "layers", adapter=adapter
    )


def go_on(model: "Model", case: AnyCase, opening: str, adapter: Adapter | None) -> Iterator[AnyCase]:
    """The case's prompt again with no method, from this opening on, and with every word scored."""
    from vlmcd.explain.cases import adapter_behind

    room = min(MAX_NEW_TOKENS, case.settings.max_new_tokens + len(opening))
    settings = dict(case.settings.changed(opening=opening, max_new_tokens=room))
    updates: Iterator[list[AnyCase]]
    if isinstance(case, AskCase):
        updates = model.stream_answers(case.image, case.prompt, "plain", history=case.history, **settings)  # type: ignore[assignment]
    else:
        adapted = any(caption.variant.adapted for caption in case.captions.values())
        adapter = adapter_behind(model.backend, case, adapter) if adapted else None
        variants = ["base", *["debiased"] * adapted]
        updates = model.stream_captions(
            [case.image], variants, adapter=adapter, prompt=case.prompt, **settings
        )  # type: ignore[assignment]
    for (new,) in updates:
        yield new
    yield model.with_scores(new, adapter=adapter)
