"""Reads the raw rows of each table format. `records.py` gives the columns their meaning."""

import csv
import functools
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.items import StoredPicture
from vlmcd.files import open_text, read_text

# Each row comes with its place in the file, such as "quiz.csv, line 3", for error messages.
CellRow = tuple[str, list[Any]]
ObjectRows = Iterator[tuple[str, Any]]  # for formats in which each row names its own columns

_NOT_SPACE = re.compile(r"\S")
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)  # around text that was pasted from a chat
_PICTURE_CELL = 1000  # a cell with more characters than this is probably a base64 picture


def json_rows(path: Path) -> ObjectRows:
    """JSON Lines, an array, or an object that only wraps an array of rows."""
    text = _FENCE.sub("", read_text(path))
    decoder = json.JSONDecoder(parse_constant=lambda _: None)  # NaN is how pandas writes an empty cell
    line = 1
    start = end = 0
    while following := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, following.start())
        is_first = end == 0
        start = following.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise VlmcdError(
                f"{path.name}, line {getattr(error, 'lineno', line)}: this is not valid JSON."
            ) from error
        if is_first and isinstance(value, dict) and not _NOT_SPACE.search(text, end):
            arrays = [each for each in value.values() if isinstance(each, list)]
            if len(arrays) == 1 and not any(isinstance(each, str) for each in value.values()):
                value = arrays[0]
        if isinstance(value, list):
            yield from ((f"{path.name}, entry {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{path.name}, line {line}", value


def parquet_rows(path: Path) -> ObjectRows:
    """Pictures stay in the file until they are needed: the Hub's benchmarks hold gigabytes of them."""
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            number = 0
            for group in range(file.num_row_groups):
                for index, row in enumerate(file.read_row_group(group).to_pylist()):
                    number += 1
                    for column, cell in row.items():
                        if isinstance(value := _unwrapped(cell), bytes):
                            read = functools.partial(_parquet_cell, path, group, column, index)
                            value = StoredPicture(hashlib.sha256(value).hexdigest()[:16], read)
                        row[column] = value
                    yield f"{path.name}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise VlmcdError(f"{path} cannot be read as Parquet: is it there, and downloaded whole?") from error


def _unwrapped(cell: Any) -> Any:
    """The Hub stores a picture as its bytes and its path, of which one may be missing."""
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        return cell["bytes"] or cell["path"]
    return cell


def _parquet_cell(path: Path, group: int, column: str, index: int) -> bytes:
    return _unwrapped(_parquet_column(path, path.stat().st_mtime_ns, group, column)[index].as_py())


@functools.lru_cache(maxsize=1)
def _parquet_column(path: Path, modified: int, group: int, column: str) -> Any:
    """`modified` is only part of the cache's key, so that a changed file is read again."""
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        return file.read_row_group(group, [column])[column]


def sheets(path: Path) -> dict[str, list[CellRow]]:
    """The rows of each visible sheet of an Excel workbook."""
    import openpyxl

    try:
        with path.open("rb") as file:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {
                sheet.title: [(f"{path.name}, row {n}", row) for n, row in enumerate(_sheet_rows(sheet), 1)]
                for sheet in workbook.worksheets
                if sheet.sheet_state == "visible"
            }
    except Exception as error:  # zip and XML decoders raise almost any type on damaged bytes
        raise VlmcdError(f"{path} cannot be read as an Excel workbook: is it there, and whole?") from error


def _sheet_rows(sheet: Any) -> list[list[Any]]:
    """A cell that is merged over several rows gives its value to each of them that is not blank."""
    from openpyxl.utils import range_boundaries

    sheet.reset_dimensions()  # some programs record the wrong size
    rows = [[_as_shown(cell) for cell in row] for row in sheet.iter_rows()]
    # Only openpyxl's editing mode lists merged cells, but that mode builds every empty cell of the sheet too.
    with sheet._get_source() as source:
        merged = [tag.attrib["ref"] for _, tag in iterparse(source) if tag.tag.endswith("}mergeCell")]
    for column, top, _, bottom in map(range_boundaries, merged):
        filled = [row for row in rows[top - 1 : bottom] if any(cell != "" for cell in row)]
        for row in filled:
            row.extend([""] * (column - len(row)))
            row[column - 1] = filled[0][column - 1]
    return rows


def _as_shown(cell: Any) -> Any:
    if type(cell.value) in (int, float):
        return f"{100 * cell.value:.15g}%" if "%" in cell.number_format else float(f"{cell.value:.15g}")
    return "" if cell.value is None else cell.value


def delimited_rows(path: Path, delimiter: str, skipped_lines: int) -> Iterator[CellRow]:
    csv.field_size_limit(2**31 - 1)
    pictures: dict[str, str] = {}  # one copy of a picture that many rows repeat
    with open_text(path) as file:
        for _ in range(skipped_lines):
            file.readline()
        rows = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            place = f"{path.name}, line {skipped_lines + rows.line_num + 1}"
            try:
                cells = next(rows, None)
            except csv.Error as error:
                raise VlmcdError(
                    f"{place}: a quotation mark is not closed, or not doubled inside a cell."
                ) from error
            if cells is None:
                return
            is_rule = len(cells) > 1 and all(re.fullmatch(r"\s*(:?-{3,}:?)?\s*", cell) for cell in cells)
            if not (is_rule or (cells and _FENCE.fullmatch(cells[0]))):
                yield place, [pictures.setdefault(c, c) if len(c) > _PICTURE_CELL else c for c in cells]
