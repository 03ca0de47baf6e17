"""Reads every kind of table (CSV, TSV, Excel, JSON and Parquet) into rows with known column names."""

import ast
import csv
import datetime
import functools
import itertools
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.datasets import formats
from vlmcd.files import open_text

# Maps the name that a reader uses for a column to its aliases in users' files, the likeliest first.
Columns = Mapping[str, Sequence[str]]


class Exclusive(tuple[str, ...]):
    """Aliases of a column that must never be guessed, such as the truth.

    A file that has two of them with different contents is refused. With plain aliases, the first one wins.
    """


IMAGE_NAMES = (
    *("image_path", "image_file", "picture", "file", "filename", "file_name", "image_name", "image_filename"),
    *("img", "img_path", "img_name", "photo", "path", "file_path", "image_id", "img_id"),
)
QUESTION_NAMES = ("prompt", "text", "query", "questions", "question_text")
TRUTH_NAMES = ("truth", "ground_truth", "gt", "gt_answer", "correct_answer", "expected", "expected_answer")
LABEL_NAMES = Exclusive(("label", "answer", *TRUTH_NAMES))
TABLE_PATTERNS = ("*.csv", "*.tsv", "*.jsonl", "*.json", "*.xlsx", "*.parquet")

_DELIMITERS = ",\t;|"
_HEADER_WITHIN_LINES = 30
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_QUOTED_LIST = re.compile(rf"[\[({{]\s*(?:(?:{_QUOTED})\s*(?:,\s*)?)+[\])}}]")  # NumPy leaves out the commas


@dataclass(frozen=True, slots=True)
class TableRow:
    """One row of a table, with its place in the file for error messages. A missing cell is None."""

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

    def listed(self, name: str) -> tuple[str, ...] | None:
        """The values of a list, even one that is written out in a cell. None if the cell is no list."""
        value = self.values.get(name)
        if isinstance(value, str):
            try:
                value = _written_list(value.strip())
            except (ValueError, SyntaxError):
                raise self.fault(f"`{name}` looks like a list, but its quotes are not in order") from None
        if not isinstance(value, list):
            return None
        # VQA's answers and COCO's captions are objects, with the text under the column's own name.
        values = (v.get(name, v.get(name.removesuffix("s"), v)) if isinstance(v, dict) else v for v in value)
        return tuple(filter(None, (self._as_text(name, each) for each in values)))

    def texts(self, name: str) -> tuple[str, ...]:
        """A list of values, or one value as a list of one."""
        listed = self.listed(name)
        return tuple(filter(None, [self.optional(name)])) if listed is None else listed

    def picture(self, name: str = "image") -> str:
        return self.text(name).replace("\\", "/")

    def category(self) -> str:
        """The row's category in lower case, so that "Animals" and "animals." are the same one."""
        return unicodedata.normalize("NFKC", self.optional("category")).lower().rstrip(".") or "all"

    def _as_text(self, name: str, value: object) -> str:
        if isinstance(value, str):
            return value.replace("\N{NO-BREAK SPACE}", " ").replace("\0", "").strip()
        if isinstance(value, list | dict | tuple):
            raise self.fault(f"`{name}` must be text, not a list, an object or a picture")
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            raise self.fault(f"`{name}` was turned into the date or time {value}: format the cell as text")
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return "" if value is None or value != value else str(value)


def _written_list(text: str) -> list[Any] | None:
    if _QUOTED_LIST.fullmatch(text):
        quoted = re.findall(_QUOTED, text)
        return [(json.loads if "\\u" in q and q[0] == '"' else ast.literal_eval)(q) for q in quoted]
    if not (text.startswith("[") and text.endswith("]")) or ("]" in text[1:-1] and "{" not in text):
        return None
    if text[1:].lstrip().startswith("{"):
        return json.loads(text) if '{"' in text else ast.literal_eval(text)
    return [part.strip(" '\"‘’“”") for part in re.split("[,;|]", text[1:-1])]


def read_records(path: Path, required: Columns, optional: Columns | None = None) -> list[TableRow]:
    """Every row. Column names come back in lower case, with underscores for spaces."""
    header = _Header(required, optional or {})
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson", ".jsonlines"):
        records = _from_objects(formats.json_rows(path), header)
    elif suffix == ".parquet":
        records = _from_objects(formats.parquet_rows(path), header)
    else:
        records = (_from_workbook if suffix in (".xlsx", ".xlsm") else _from_delimited)(path, header)
    if not (found := list(records)):
        raise VlmcdError(f"{path.name} has no rows.")
    return found


def column_name(heading: object) -> str:
    """A heading in lower case, with underscores for spaces, and without any punctuation around it."""
    text = unicodedata.normalize("NFKC", str(heading)[:80]).strip(" \t\ufeff*`:#().")
    return re.sub(r"[\s-]+", "_", text.lower())


class _Fit(NamedTuple):
    """Counts a row's required, known and filled columns. The row with the highest counts is the header."""

    required: int
    known: int
    filled: int


class _Header:
    """Renames a file's columns from their aliases to the names that a reader uses."""

    def __init__(self, required: Columns, optional: Columns) -> None:
        self.required = required
        self.known = {**required, **optional}
        self.match = functools.lru_cache(maxsize=64)(self._match)  # JSON repeats its keys in every row

    def _match(self, headings: tuple[object, ...]) -> tuple[list[str], list[tuple[int, int]]]:
        """The columns' new names, and the positions of any two that are aliases of one exclusive column."""
        names = [column_name(heading) for heading in headings]
        conflicts = []
        for name, aliases in self.known.items():
            free = {each.replace("_", ""): each for each in names if each == name or each not in self.known}
            keys = dict.fromkeys(alias.replace("_", "") for alias in (name, *aliases))
            if not (found := [free[key] for key in keys if key in free]):
                continue
            if isinstance(aliases, Exclusive):  # but `answer_1` beside `answer` is a further answer
                others = [other for other in found[1:] if not other[-1].isdigit()]
                conflicts += [(names.index(found[0]), names.index(other)) for other in others]
            names = [name if each == found[0] else each for each in names]
        return names, conflicts

    def fit(self, cells: Sequence[object]) -> _Fit:
        names, _ = self.match(tuple(cells))
        required, known = (sum(name in names for name in columns) for columns in (self.required, self.known))
        return _Fit(required, known, sum(map(bool, names)))

    def names(self, place: str, headings: Sequence[object]) -> list[str]:
        """The columns' new names. Raises if a required column is missing or a known one is repeated."""
        names, _ = self.match(tuple(headings))
        if missing := [f"`{name}`" for name in self.required if name not in names]:
            found = ", ".join(f"`{name[:30]}`" for name in names[:20] if name) or "none"
            raise VlmcdError(f"{place}: there is no column {' or '.join(missing)}; its columns are {found}.")
        if twice := [name for name in self.known if names.count(name) > 1]:
            raise VlmcdError(f"{place}: `{twice[0]}` is there twice.")
        return names

    def row(self, place: str, headings: Sequence[object], cells: Sequence[object]) -> TableRow:
        names, conflicts = self.match(tuple(headings))
        row = TableRow(place, dict(itertools.zip_longest(names, cells[: len(names)])))
        for pair in conflicts:
            chosen, other = ([text.casefold() for text in row.texts(names[n])] for n in pair)
            if other and other != chosen:
                both = " and ".join(f"`{headings[n]}`" for n in pair)
                raise row.fault(f"{both} differ, and either could be meant: remove or rename the wrong one")
        return row


def _from_objects(rows: formats.ObjectRows, header: _Header) -> Iterator[TableRow]:
    for place, row in rows:
        if not isinstance(row, dict):
            raise VlmcdError(f"{place}: expected a JSON object with {', '.join(header.known)}.")
        header.names(place, tuple(row))
        yield header.row(place, tuple(row), list(row.values()))


def _from_cells(rows: Iterable[formats.CellRow], header: _Header, advice: str = "") -> Iterator[TableRow]:
    """The first row is the header. Blank rows are skipped, and so is a header repeated by joining files."""
    rows = iter(rows)
    place, headings = next(rows)
    width = max((n for n, name in enumerate(header.names(place, headings), 1) if name), default=0)
    for place, cells in rows:
        filled = [str(cell).strip() != "" for cell in cells]
        if not any(filled) or [str(cell).lstrip("\ufeff") for cell in cells] == headings:
            continue
        if advice and any(filled[width:]):
            raise VlmcdError(f"{place}: more cells than columns; {advice}.")
        yield header.row(place, headings[:width], cells)


def _from_delimited(path: Path, header: _Header) -> Iterator[TableRow]:
    """The line that names the columns also shows the delimiter. A title may stand above it."""
    with open_text(path) as file:
        lines = [line[:10_000] for line in itertools.islice(file, _HEADER_WITHIN_LINES)]
    if not "".join(lines).strip():
        raise VlmcdError(f"{path.name} is empty.")

    def fit(choice: tuple[int, str]) -> tuple[_Fit, int]:
        number, delimiter = choice
        cells = next(csv.reader([lines[number]], delimiter=delimiter, skipinitialspace=True))
        found = header.fit(cells)
        # Among lines that name no known column, the first one with two cells wins, and not the widest.
        return found if found.known else found._replace(filled=min(found.filled, 2)), -number

    number, delimiter = max(itertools.product(range(len(lines)), _DELIMITERS), key=fit)
    advice = f"put quotes around text with a {delimiter!r}"
    return _from_cells(formats.delimited_rows(path, delimiter, number), header, advice)


def _from_workbook(path: Path, header: _Header) -> Iterator[TableRow]:
    tables = {}
    for title, rows in formats.sheets(path).items():
        if fits := [header.fit(cells) for _, cells in rows[:_HEADER_WITHIN_LINES]]:
            tables[title] = max(fits), rows[fits.index(max(fits)) :]
    if not tables:
        raise VlmcdError(f"{path.name} is empty.")
    whole = [
        title for title, (fit, _) in tables.items() if fit.required == len(header.required) and fit.known
    ]
    if len(whole) > 1:
        raise VlmcdError(
            f"{path.name} has a table on several sheets ({', '.join(whole)}): save one by itself."
        )
    return _from_cells(max(tables.values(), key=lambda table: table[0])[1], header)
