"""Cases as HTML that needs no Gradio, no model and no network. Any number of them may share a page.

A page needs `stylesheet()` in a <style>. Charts also need `script()` and Plotly (`plotly_script()`), each in
a <script>; without them they stay hidden, and all the rest works. The served page has all three.

Wrap other markup in class `vl` to use the shared classes: `vl-panel`, `vl-note` (with `warn`), `vl-table`
(with `number` cells, inside `vl-scroll`), `vl-muted`, `vl-eyebrow`, `vl-chip` (with `good` or `bad`),
`vl-stack`, `vl-columns` and `vl-prose`. The design tokens, `--vl-*`, are at the top of static/base.css.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from vlmcd.cases.document import MAX_NOTES, MAX_TITLE, MAX_TRUTH
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.render import captions, cards, charts, explanations, verdict
from vlmcd.render.thumbnails import data_url

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))

PictureUrl = Callable[[Image.Image], str]

templates = Environment(
    loader=PackageLoader("vlmcd.render"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def chart(figure: charts.Figure, label: str, height: int = 240) -> Markup:
    """A Plotly figure that follows the page's colours and width. For a `go.Figure`, pass `.to_dict()`."""
    element = Markup("<vl-chart role='img' aria-label='{}' style='height:{:d}px' figure='{}'></vl-chart>")
    return element.format(label, height, json.dumps(figure, separators=(",", ":")))


templates.filters["percent"] = cards.percent
templates.globals.update(
    LIMITS={"title": MAX_TITLE, "notes": MAX_NOTES, "truth": MAX_TRUTH},
    zip=zip,
    captions=captions,
    cards=cards,
    charts=charts,
    chart=chart,
    verdict=verdict,
    why=explanations,
)


def macro(template: str, name: str, *args: Any, **options: Any) -> str:
    """One part of a page: a macro from a file in templates/."""
    return str(getattr(templates.get_template(f"{template}.html").module, name)(*args, **options))


def render_case(
    case: AskCase | CaptionCase,
    *,
    gains: Mapping[str, float] | None = None,
    details: bool = True,
    picture_url: PictureUrl = data_url,
) -> str:
    """Answers or captions, the sentence and the cards; with `details`, the charts and the inspector too.

    Cards show `gains` if given. They come from `vlmcd.cases.replay.gains(case, case.truth)`, which
    imports torch, as this function never does. On the served page, `vlmcd.ui.routes.picture_url` is lighter.
    """
    return macro(case.kind, "whole", case, picture_url, gains or {}, details)


@cache
def stylesheet() -> str:
    """Light or dark as the reader's system is, or as `color-scheme` says on any enclosing element."""
    return "\n".join((STATIC / f"{name}.css").read_text("utf-8") for name in ("base", "case", "why"))


@cache
def script() -> str:
    return (STATIC / "chart.js").read_text("utf-8")


def plotly_script() -> str:
    return PLOTLY.read_text("utf-8")
