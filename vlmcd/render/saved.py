"""HTML for saved cases: one with its notes, two side by side, a list, and a document that stands alone."""

import base64
import gzip
from collections.abc import Sequence
from functools import cache

from markupsafe import Markup

from vlmcd.cases.diff import compare_cases
from vlmcd.cases.document import AnyCase
from vlmcd.cases.store import ListedCase
from vlmcd.render import html
from vlmcd.render.html import PictureUrl, render_case
from vlmcd.render.macros import find_macro, saved_annotated, saved_listing, saved_pair, templates
from vlmcd.render.thumbnails import data_url, reduced

MOST_LISTED = 100
MOST_IN_FULL = 6  # a document of more cases has smaller pictures, and folds its charts and token inspectors
SMALL_PICTURE, SMALL_VIEW = 384, 200  # the longest side in such a document


@cache
def saved_stylesheet() -> str:
    return (html.STATIC / "saved.css").read_text("utf-8")


def gains_of(case: AnyCase) -> dict[str, float]:
    """How much each view would help the true answer. Without a true answer, torch is not imported."""
    if case.kind != "ask" or not case.truth or len(case.views) < 2:
        return {}
    from vlmcd.cases import replay

    return replay.gains(case, case.truth)


def render_saved(case: AnyCase, picture_url: PictureUrl = data_url, details: bool = True) -> str:
    """A case under its title, tags and notes."""
    body = render_case(case, gains=gains_of(case), details=details, picture_url=picture_url)
    return saved_annotated(case, Markup(body))


def render_pair(first: AnyCase, second: AnyCase, labels: tuple[str, str], picture_url: PictureUrl) -> str:
    """A table of what differs between two cases, followed by the two side by side."""
    sides = [
        (label, case.title, Markup(render_case(case, details=False, picture_url=picture_url)))
        for label, case in zip(labels, (first, second), strict=True)
    ]
    return saved_pair(compare_cases(first, second), sides)


def render_list(entries: Sequence[ListedCase], chosen: str, empty: str, picture_url: PictureUrl) -> str:
    unlisted = max(0, len(entries) - MOST_LISTED)
    return saved_listing(entries[:MOST_LISTED], unlisted, chosen, empty, picture_url)


def document(cases: Sequence[AnyCase], title: str = "", files: Sequence[str] = ()) -> str:
    """One file that holds its pictures, styles and scripts, and is not allowed to load anything.

    `files` names the file that each case came from.
    """
    is_long = len(cases) > MOST_IN_FULL
    sections = [
        {
            "case": case,
            "file": file,
            "body": Markup(
                render_saved(_with_small_pictures(case), details=False) if is_long else render_saved(case)
            ),
            "packed": _packed(find_macro(f"{case.kind}_details")(case)) if is_long else "",
        }
        for case, file in zip(cases, files or [""] * len(cases), strict=True)
    ]
    scripts = html.plotly_script(), html.script() + (html.STATIC / "packed.js").read_text("utf-8")
    return templates.get_template("document.html").render(
        title=title or (cases[0].heading if len(cases) == 1 else f"{len(cases)} case studies"),
        headed=bool(title) or len(cases) > 1,
        sections=sections,
        style=Markup(html.stylesheet() + saved_stylesheet()),
        scripts=map(Markup, scripts),
    )


def _with_small_pictures(case: AnyCase) -> AnyCase:
    views = [view.model_copy(update={"picture": reduced(view.picture, SMALL_VIEW)}) for view in case.views]
    return case.model_copy(
        update={"image": reduced(case.image, SMALL_PICTURE)} | ({"views": views} if views else {})
    )


def _packed(markup: str) -> str:
    """Compressed for static/packed.js. A caption's inspector can be a megabyte of very repetitive HTML."""
    return base64.b64encode(gzip.compress(markup.encode(errors="replace"), 6, mtime=0)).decode()
