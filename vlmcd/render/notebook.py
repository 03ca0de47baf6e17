"""Cases in a notebook: HTML that needs no script and no network, and data frames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from vlmcd.cases.document import AnyCase
from vlmcd.cases.types import AskCase
from vlmcd.render import html, table
from vlmcd.render.groups import side_by_side
from vlmcd.render.macros import compare_methods, compare_plain_answers, saved_annotated
from vlmcd.render.saved import saved_stylesheet
from vlmcd.render.thumbnails import data_url
from vlmcd.settings import look_up

if TYPE_CHECKING:
    from pandas import DataFrame


def embedded(body: str, style: str = "") -> str:
    """HTML for an output cell, in the notebook's light or dark theme. No style reaches outside it."""
    scoped = (html.stylesheet() + style).replace(":root", "&")
    themes = (html.STATIC / "notebook.css").read_text("utf-8")
    # The other two classes keep MathJax from reading a model's dollar signs.
    return (
        f"<style>.vl-notebook {{{scoped}}}\n{themes}</style>"
        f"<div class='vl-notebook tex2jax_ignore mathjax_ignore'>{body}</div>"
    )


def cases_html(cases: Sequence[AnyCase]) -> str:
    """The cases in order. Answers that differ only in their method are compared on cards."""
    parts = []
    for group in side_by_side(cases):
        alike = all((case.model, case.settings) == (group[0].model, group[0].settings) for case in group)
        if len(group) > 1 and alike and isinstance(group[0], AskCase):
            parts.append(compare_methods(group, (), data_url, ()))
            parts.append(compare_plain_answers(group))
            continue
        for case in group:
            parts.append(saved_annotated(case, Markup(html.render_case(case, details=False))))
    return embedded("".join(parts) or "<p class='vl'>No cases.</p>", saved_stylesheet())


def data_frame(cases: Sequence[AnyCase], rows: str) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(table.rows_of(cases, look_up("kind of row", rows, {kind: kind for kind in table.KINDS})))
