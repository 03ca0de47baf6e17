"""Rows of a CSV, TSV, JSON Lines or JSON array file, as people and spreadsheets save them."""

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.files import read_text

# The name that a reader uses for each required column, and the other names that files give it.
Columns = Mapping[str, Sequence[str]]

IMAGE_NAMES = ("image_path", "image_file", "picture", "file", "filename", "file_name")

_DELIMITERS = ",\t;|"
_HEADER_WITHIN_LINES = 30
_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class Record:
    """One row, which can say where it is when a value is wrong."""

    place: str
    values: Mapping[str, object]

    def fault(self, problem: str) -> VlmcdError:
        return VlmcdError(f"{self.place}: {problem}.")

    def optional(self, name: str) -> str:
        return self._as_text(name, self.values.get(name))

    def text(self, name: str) -> str:
        if text := self.optional(name):
            return text
        raise self.fault(f"`{name}` is missing or empty")

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of values, or one value as a list of one."""
        value = self.values.get(name)
        texts = (self._as_text(name, each) for each in (value if isinstance(value, list) else [value]))
        return tuple(text for text in texts if text)

    def picture(self) -> str:
        return self.text("image").replace("\\", "/")

    def category(self) -> str:
        """One spelling for a name that people type in several."""
        return unicodedata.normalize("NFKC", self.optional("category")).lower().rstrip(".") or "all"

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, list | dict):
            raise self.fault(f"`{name}` must be text, not a list or an object")
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return (
            "" if value is None else str(value).replace("\N{NO-BREAK SPACE}", " ").replace("\0", "").strip()
        )


def read_records(path: Path, required: Columns) -> list[Record]:
    """Every row. Column names come back in lower case, with underscores for spaces."""
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    records = list((_json_records if is_json else _table_records)(path.name, read_text(path), required))
    if not records:
        raise VlmcdError(f"{path.name} has no rows.")
    return records


def _column_names(spelled: Sequence[str], required: Columns) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in spelled]
    for name, others in required.items():
        if found := next((each for each in (name, *others) if each in names), None):
            names = [name if each == found else each for each in names]
    return names


def _check_names(place: str, names: Sequence[str], required: Columns) -> None:
    for name in required:
        if names.count(name) != 1:
            raise VlmcdError(f"{place}: `{name}` is {'there twice' if name in names else 'missing'}.")


def _json_records(file: str, text: str, required: Columns) -> Iterator[Record]:
    for place, row in _json_rows(file, text):
        if not isinstance(row, dict):
            raise VlmcdError(f"{place}: expected a JSON object with {', '.join(required)}.")
        names = _column_names(list(row), required)
        _check_names(place, names, required)
        yield Record(place, dict(zip(names, row.values(), strict=True)))


def _json_rows(file: str, text: str) -> Iterator[tuple[str, object]]:
    decoder = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is how pandas writes an empty cell
    line, start, end = 1, 0, 0
    while following := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, following.start())
        start = following.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise VlmcdError(
                f"{file}, line {getattr(error, 'lineno', line)}: this is not valid JSON."
            ) from error
        if isinstance(value, list):
            yield from ((f"{file}, entry {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{file}, line {line}", value


def _table_records(file: str, text: str, required: Columns) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)  # a cell can hold a whole picture
    lines = io.StringIO(text).readlines()
    header_line, delimiter, names = _find_header(file, lines, required)
    _check_names(f"{file}, line {header_line}", names, required)
    rows = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{file}, line {header_line + rows.line_num + 1}"
        try:
            cells = next(rows, None)
        except csv.Error as error:
            raise VlmcdError(
                f"{place}: a quotation mark is not closed, or not doubled inside a cell."
            ) from error
        if cells is None:
            return
        if not any(cell.strip() for cell in cells) or _is_header(cells, required):
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            raise VlmcdError(
                f"{place}: more cells than columns; put quotes around text with a {delimiter!r}."
            )
        yield Record(place, dict(itertools.zip_longest(names, cells[: len(names)], fillvalue="")))


def _is_header(cells: Sequence[str], required: Columns) -> bool:
    return set(required) <= set(_column_names([cell[:80] for cell in cells], required))


def _find_header(file: str, lines: Sequence[str], required: Columns) -> tuple[int, str, list[str]]:
    """The first line that names the columns, which also shows the delimiter. A title may stand above it."""
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if _is_header(cells, required):
                names = _column_names(cells, required)
                while not names[-1]:
                    names.pop()
                return number, delimiter, names
    raise VlmcdError(f"{file} needs a header row with the columns {', '.join(required)}.")
