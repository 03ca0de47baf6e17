"""HTML for saved cases: one with its notes, two side by side, a list, and a document that stands alone."""

from collections.abc import Sequence
from functools import cache

from markupsafe import Markup

from vlmcd.cases.diff import compare_cases
from vlmcd.cases.document import AnyCase
from vlmcd.cases.store import ListedCase
from vlmcd.cases.types import AskCase
from vlmcd.render import html
from vlmcd.render.html import PictureUrl, render_case
from vlmcd.render.macros import saved_annotated, saved_listing, saved_pair, templates
from vlmcd.render.thumbnails import data_url

MOST_LISTED = 100


@cache
def saved_stylesheet() -> str:
    return (html.STATIC / "saved.css").read_text("utf-8")


def render_saved(case: AnyCase, picture_url: PictureUrl = data_url) -> str:
    """A case under its title, tags and notes."""
    gains = None
    if isinstance(case, AskCase) and case.truth:
        from vlmcd.cases import replay  # it imports torch

        gains = replay.gains(case, case.truth)
    return saved_annotated(case, Markup(render_case(case, gains=gains, picture_url=picture_url)))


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


def document(cases: Sequence[AnyCase], title: str = "") -> str:
    """One file that holds its pictures, styles and scripts, and is not allowed to load anything."""
    return templates.get_template("document.html").render(
        title=title or (cases[0].heading if len(cases) == 1 else f"{len(cases)} case studies"),
        headed=bool(title) or len(cases) > 1,
        sections=[(case.heading, Markup(render_saved(case))) for case in cases],
        style=Markup(html.stylesheet() + saved_stylesheet()),
        scripts=[Markup(html.plotly_script()), Markup(html.script())],
    )
