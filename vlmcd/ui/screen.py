"""What a browser sends with every request (a `Screen` of fields), and what it gets back (a `Reply`).

The server keeps no state of a page.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from vlmcd.serving.queue import Client

ValueT = TypeVar("ValueT")

FieldValues = dict[str, Any]  # field name -> value
BySubject = dict[str, dict[str, Any]]  # field name -> subject -> value, where None deletes the value


@dataclass(frozen=True, eq=False)
class Field(Generic[ValueT]):
    """A value that the browser holds. Any control with the field's name shows and edits it."""

    name: str
    default: ValueT
    label: str = ""  # how the message "the ... changed" refers to it
    # The fields that this one belongs to, as a true answer belongs to a picture and a question. Their values
    # together are a "subject". The field keeps a value for each subject, and shows the one on screen.
    about: tuple["Field[str]", ...] = ()
    is_picture: bool = False
    is_number_box: bool = False  # then it also holds whatever text was typed, for an error message to quote

    def __str__(self) -> str:
        return self.name

    def to(self, value: ValueT) -> FieldValues:
        """The change that sets this field. Join several with `|`."""
        return {self.name: value}

    def to_for(self, subject: str, value: ValueT | None) -> BySubject:
        """The change that sets this field for one subject, which need not be on screen."""
        return {self.name: {subject: value}}

    def checked(self, value: Any) -> ValueT:
        """A browser can send anything, so a value of the wrong type becomes the default."""
        types: Any = (int, float, str) if self.is_number_box else type(self.default)
        return value if isinstance(value, types) else self.default

    def among(self, values: FieldValues) -> ValueT:
        """This field's value among others, such as the inputs of a result."""
        return self.checked(values.get(self.name))


def subject(*values: str) -> str:
    return "\n".join(values)


class Screen:
    """The fields of one browser tab at one moment. It records which of them are read."""

    def __init__(self, known: Mapping[str, Field[Any]], values: FieldValues, client: Client) -> None:
        self.known = known
        self.values = values
        self.client = client
        self.read: set[str] = set()

    def __getitem__(self, field: Field[ValueT]) -> ValueT:
        self.read.add(field.name)
        return self.of(field, self._subject(field)) if field.about else field.among(self.values)

    def of(self, field: Field[ValueT], subject: str) -> ValueT:
        """The field's value for one subject, which need not be on screen."""
        return field.checked(self.by_subject(field).get(subject))

    def by_subject(self, field: Field[Any]) -> dict[str, Any]:
        """The field's unchecked values for all subjects."""
        self.read.add(field.name)
        values = self.values.get(field.name)
        return values if isinstance(values, dict) else {}

    def _subject(self, field: Field[Any]) -> str:
        return subject(*(self[each] for each in field.about))

    def changed(self, changes: FieldValues) -> "Screen":
        """The screen as it will be after these changes, with no field read yet."""
        new = Screen(self.known, dict(self.values), self.client)
        for name in sorted(changes, key=lambda name: len(self.known[name].about)):  # subjects come first
            field, value = self.known[name], changes[name]
            new.values[name] = new.by_subject(field) | {new._subject(field): value} if field.about else value
        new.read.clear()
        return new

    def unrecorded(self) -> "Screen":
        """A copy for reading fields that must not count as inputs of a job or a panel."""
        return self.changed({})

    def inputs(self) -> FieldValues:
        """The values of the fields that have been read."""
        return {name: self[self.known[name]] for name in sorted(self.read)}


@dataclass
class Reply:
    """What the browser should do. It skips any field that the visitor has edited since the request."""

    parts: dict[str, str] = field(default_factory=dict)  # a panel's HTML; a part that is left out is kept
    fields: FieldValues = field(default_factory=dict)
    by_subject: BySubject = field(default_factory=dict)
    run: str = ""  # the panel whose job starts once the fields are set
    tab: str = ""  # the tab to open
    message: str = ""
    warnings: list[str] = field(default_factory=list)
    download: tuple[str, bytes] | None = None
    data: Any = None  # for a script that called the action itself
    again: float | None = None  # seconds until the panel is drawn again
    progress: dict[str, Any] | None = None  # the state of a `RunPanel`'s run
