"""Exports cases as a figure, an HTML page, a LaTeX fragment or a CSV table."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.errors import VlmcdError
from vlmcd.outputs import check_output, write_output
from vlmcd.render.saved import document
from vlmcd.render.study import TWO_COLUMNS, Names, study
from vlmcd.render.table import csv_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("html", "png", "pdf", "svg", "tex", "csv")
COMPLETE_FORMATS = ("html", "csv")  # they hold the whole case, so they take no layout


class Exported(NamedTuple):
    data: bytes
    notice: str = ""  # such as a character that no font has
    beside: Mapping[str, bytes] = {}  # the PDF that a LaTeX fragment includes, by its name


def figure(
    cases: AnyCase | Iterable[AnyCase],
    width: float = TWO_COLUMNS,
    *,
    panels: Names = None,
    reference: Names = None,
    variants: Names = None,
    title: str = "",
) -> "Figure":
    """One Matplotlib figure of these cases, `width` inches wide: 3.3 is one column of a paper, and 7 is two.

    Answers to one question, and captions of one picture, stand side by side in one section.
    `panels` chooses from picture, views, tokens, texts, added, verdict, maps, layers, end and settings.
    Without it, the figure has as many of them as fit on a page.
    `reference` is a true caption to show with the model's, or a list with one for each section.
    `variants` names the captions to show, in order.
    """
    from vlmcd.render.figure import draw

    drawing = draw(study(_listed(cases), width, panels, reference, variants, title))
    if drawing.notice:
        warnings.warn(drawing.notice, stacklevel=2)
    return drawing.figure


def export(
    cases: AnyCase | Iterable[AnyCase],
    path: str | os.PathLike[str],
    title: str = "",
    *,
    width: float = TWO_COLUMNS,
    panels: Names = None,
    reference: Names = None,
    variants: Names = None,
    force: bool = False,
) -> Path:
    """Writes one case or several to a .html, .png, .pdf, .svg, .tex or .csv file.

    A figure and a LaTeX fragment take the arguments of `vlmcd.figure`. `force` replaces any file.
    """
    layout = {"width": width, "panels": panels, "reference": reference, "variants": variants}
    if notice := write_export(_listed(cases), Path(path), title, (), force, **layout):
        warnings.warn(notice, stacklevel=2)
    return Path(path)


def write_export(
    cases: Sequence[AnyCase],
    path: Path,
    title: str = "",
    inputs: Sequence[Path] = (),
    force: bool = False,
    **layout: Any,
) -> str:
    """Writes the export and any file that goes with it. Returns any notice for the user.

    `inputs` are the files that the cases came from.
    """
    kind = path.suffix.lower().removeprefix(".")
    typed = [case.title for case in cases] + [case.notes for case in cases if kind in COMPLETE_FORMATS]
    check_output(path, kind, inputs, force, typed=typed)
    exported = export_bytes(cases, kind, title, path.stem, _file_names(inputs), **layout)
    for name, data in exported.beside.items():
        write_output(path.with_name(name), data, "pdf", force=force)
    write_output(path, exported.data, kind, force=force, typed=typed)
    return exported.notice


def export_bytes(
    cases: Sequence[AnyCase],
    file_format: str,
    title: str = "",
    stem: str = "figure",
    files: Sequence[str] = (),
    **layout: Any,
) -> Exported:
    """The contents of an export.

    `stem` is its name without the ending, `files` names each case's file, and `layout` is as for `figure`.
    """
    if file_format not in FORMATS:
        raise VlmcdError("An export's name must end in .html, .png, .pdf, .svg, .tex or .csv.")
    cases = _listed(cases)
    if file_format in COMPLETE_FORMATS and any(value not in (None, TWO_COLUMNS) for value in layout.values()):
        raise VlmcdError(
            f"Width, panels, reference and variants are for figures: {file_format.upper()} holds it all."
        )
    if file_format == "csv":
        return Exported(csv_bytes(cases, files))
    if file_format == "html":
        return Exported(document(cases, title, files).encode(errors="replace"))
    # These import Matplotlib, which would add half a second to every command.
    from vlmcd.render.figure import draw, file_bytes
    from vlmcd.render.fragment import drawings_name, fragment

    if file_format == "tex":
        text, pdf, notice = fragment(study(cases, title=title, **layout), stem)
        return Exported(text.encode(errors="replace"), notice, {drawings_name(stem): pdf} if pdf else {})
    drawing = draw(study(cases, title=title, **layout))
    return Exported(file_bytes(drawing.figure, file_format), drawing.notice)


def _file_names(paths: Sequence[Path]) -> list[str]:
    """The paths without the folders that they all share, so that an export does not reveal them."""
    whole = [path.parent.resolve() / path.name for path in paths]
    shared = os.path.commonpath([path.parent for path in whole]) if whole else ""
    return [path.relative_to(shared).as_posix() for path in whole]


def _listed(cases: AnyCase | Iterable[AnyCase]) -> list[AnyCase]:
    listed = list(cases) if isinstance(cases, Iterable) and not isinstance(cases, AnyCase | str) else [cases]
    if not listed:
        raise VlmcdError("There is no case to export.")
    for case in listed:
        if not isinstance(case, AnyCase):
            raise VlmcdError(
                f"Give a case or a list of cases, not {type(case).__name__}: see vlmcd.open_case."
            )
        check_finished(case)
    return listed  # type: ignore[return-value]
