"""Cases as files for other people: HTML, a figure, or the numbers."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.errors import VlmcdError
from vlmcd.outputs import Inputs, check_output, write_output

FORMATS = ("html", "png", "pdf", "csv")


class Exported(NamedTuple):
    data: bytes
    notice: str = ""  # such as a character that no font has


def export(
    cases: AnyCase | Iterable[AnyCase], path: str | os.PathLike[str], title: str = "", *, force: bool = False
) -> Path:
    """Writes one case or several to a .html, .png, .pdf or .csv file. `title` heads an HTML file."""
    listed = [cases] if isinstance(cases, AnyCase) else list(cases)
    if notice := write_export(listed, Path(path), title, force=force):
        warnings.warn(notice, stacklevel=2)
    return Path(path)


def write_export(
    cases: Sequence[AnyCase], path: Path, title: str = "", inputs: Inputs = (), force: bool = False
) -> str:
    """Returns a notice for the user, if there is one."""
    kind = path.suffix.lower().removeprefix(".")
    check_output(path, kind, inputs, force)
    data, notice = export_bytes(cases, kind, title)
    write_output(path, data, kind, force=force)
    return notice


def export_bytes(cases: Sequence[AnyCase], file_format: str, title: str = "") -> Exported:
    if file_format not in FORMATS:
        raise VlmcdError("An export's name must end in .html, .png, .pdf or .csv.")
    if not cases:
        raise VlmcdError("There is no case to export.")
    if file_format == "png" and len(cases) > 1:
        raise VlmcdError("A PNG holds one case: export several as HTML, PDF or CSV.")
    for case in cases:
        check_finished(case)
    # Each format waits only for its own libraries.
    if file_format == "csv":
        from vlmcd.render.table import csv_bytes

        return Exported(csv_bytes(cases))
    if file_format == "html":
        from vlmcd.render.saved import document

        return Exported(document(cases, title).encode(errors="replace"))
    from vlmcd.render.figure import figure_bytes

    return Exported(*figure_bytes(cases, file_format))
