"""Lets a case, or a list of cases, display itself in a notebook and become a data frame."""

from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from pandas import DataFrame

RowKind = Literal["text", "view", "first_token", "step", "span", "word", "map"]
CaseT = TypeVar("CaseT")


def _notebook() -> ModuleType:
    # This is the only import from a higher layer. It is needed because Jupyter asks the case for its HTML.
    from vlmcd.render import notebook

    return notebook


class Displayed:
    def _cases(self) -> list[Any]:
        return [self]

    def _repr_html_(self) -> str:
        return _notebook().cases_html(self._cases())

    def to_pandas(self, rows: RowKind = "text") -> "DataFrame":
        """A tidy table, with a row for each text, view, first_token, step, span, word or map cell."""
        return _notebook().data_frame(self._cases(), rows)


class Cases(Displayed, list[CaseT]):
    """A list of cases that displays itself."""

    def _cases(self) -> list[Any]:
        return list(self)

    def __repr__(self) -> str:
        return "[" + ",\n ".join(map(repr, self)) + "]"

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Cases(found) if isinstance(index, slice) else found

    def __add__(self, other: list[Any]) -> "Cases[Any]":
        return Cases(super().__add__(other))


def brief(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
