"""What a browser sends with every request, and what it gets back. The server keeps no state of a page."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from vlmcd.serving.queue import Client


@dataclass(frozen=True)
class Field:
    """A named value in the browser, which any control with that name shows and edits."""

    first: Any = ""
    label: str = ""  # how "The ... has changed" names it
    # The fields that it belongs to, as a true answer belongs to a picture and a question. It then has a
    # value for each such subject, and shows the one for the subject on screen.
    about: tuple[str, ...] = ()
    is_picture: bool = False


def subject(*values: str) -> str:
    return "\n".join(values)


class Screen:
    """The fields of one browser tab at one moment. It notes which of them are read."""

    def __init__(self, known: Mapping[str, Field], values: Mapping[str, Any], client: Client) -> None:
        self.known, self.values, self.client = known, values, client
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        """Always of the type of the field's first value, except that a number may be any text."""
        self.read.add(name)
        if about := self.known[name].about:
            return self.of(name, subject(*(self[each] for each in about)))
        return self._checked(name, self.values.get(name))

    def of(self, name: str, about: str) -> Any:
        """The field's value for another subject than the one on screen."""
        return self._checked(name, self.by_subject(name).get(about))

    def by_subject(self, name: str) -> dict[str, Any]:
        self.read.add(name)
        values = self.values.get(name)
        return values if isinstance(values, dict) else {}

    def _checked(self, name: str, value: Any) -> Any:
        first = self.known[name].first
        return (
            value
            if isinstance(value, int | float | str if type(first) in (int, float) else type(first))
            else first
        )

    def changed(self, fields: Mapping[str, Any]) -> "Screen":
        """The screen as it will be once these fields are set, with nothing read yet."""
        plain = {name: value for name, value in fields.items() if not self.known[name].about}
        new = Screen(self.known, values := {**self.values, **plain}, self.client)
        for name in fields.keys() - plain.keys():
            about = subject(*(new[each] for each in self.known[name].about))
            values[name] = new.by_subject(name) | {about: fields[name]}
        new.read.clear()
        return new

    def inputs(self) -> dict[str, Any]:
        """The fields that have been read."""
        return {name: self[name] for name in sorted(self.read)}


@dataclass
class Reply:
    """What the browser is to do. It sets no field that the visitor has edited since it asked."""

    parts: dict[str, str] = field(default_factory=dict)  # a panel's HTML; one that is left out stays
    fields: dict[str, Any] = field(default_factory=dict)
    by_subject: dict[str, dict[str, Any]] = field(default_factory=dict)  # field, subject, value; None forgets
    run: str = ""  # a panel to start, once the fields are set
    tab: str = ""
    message: str = ""
    warnings: list[str] = field(default_factory=list)
    download: tuple[str, bytes] | None = None
    data: Any = None  # for a script that called the action itself
    again: float | None = None  # seconds until the panel is to be drawn again
    progress: dict[str, Any] | None = None  # `RunPanel` describes its result here
