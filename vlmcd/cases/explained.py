"""Puts maps, word probabilities and claims into a case."""

from typing import Any, TypeVar

from vlmcd.cases.types import AskCase, CaptionCase

Explained = TypeVar("Explained", bound=AskCase | CaptionCase)


def with_text(case: Explained, name: str, **fields: Any) -> Explained:
    """A copy in which `case.texts[name]` has these fields."""
    text = case.texts[name].model_copy(update=fields)
    if isinstance(case, CaptionCase):
        return case.model_copy(update={"captions": case.captions | {name: text}})  # type: ignore[return-value]
    roles = {"plain": "plain", "contrasted": case.method}  # type: ignore[union-attr]
    return case.model_copy(update={role: text for role, key in roles.items() if key == name})  # type: ignore[return-value]


def with_maps_of(case: Explained, mapped: AskCase | CaptionCase) -> Explained:
    """If `mapped` is a copy of this very result, the case with its maps and word probabilities."""
    if mapped.created == case.created:
        for name, text in mapped.texts.items():
            if text.maps and name in case.texts and text.steps == case.texts[name].steps:
                case = with_text(case, name, maps=text.maps, scored_words=text.scored_words)
    return case
