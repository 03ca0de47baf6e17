"""Cases as HTML that needs no Gradio, no model and no network. Any number of them may share a page.

A page needs `stylesheet()` in a <style>. Charts also need `script()` and `plotly_script()`, each in a
<script>. Without those the charts stay hidden, and everything else works.

Wrap other markup in class `vl` to use the shared classes: `vl-panel`, `vl-note` (with `warn`), `vl-table`
(with `number` cells, inside `vl-scroll`), `vl-muted`, `vl-eyebrow`, `vl-chip` (with `good` or `bad`),
`vl-stack`, `vl-columns` and `vl-prose`. The design tokens, `--vl-*`, are at the top of static/base.css.
"""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from PIL import Image

from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.render.macros import find_macro
from vlmcd.render.thumbnails import data_url

STATIC = Path(__file__).with_name("static")
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))

PictureUrl = Callable[[Image.Image], str]


def render_case(
    case: AskCase | CaptionCase,
    *,
    gains: Mapping[str, float] | None = None,
    details: bool = True,
    picture_url: PictureUrl = data_url,
) -> str:
    """A case's texts, verdict and cards. `details` adds its charts and the token inspector.

    The cards show `gains` if given. The caller computes them (`vlmcd.cases.replay.gains`), because that needs
    torch. `picture_url` gives a picture's address: by default the picture is embedded in the HTML.
    """
    return find_macro(f"{case.kind}_whole")(case, picture_url, gains or {}, details)


@cache
def stylesheet() -> str:
    """The CSS for cases. It is light or dark by the system's setting, or by an enclosing `color-scheme`."""
    return "\n".join((STATIC / f"{name}.css").read_text("utf-8") for name in ("base", "case", "why"))


@cache
def script() -> str:
    return (STATIC / "chart.js").read_text("utf-8")


def plotly_script() -> str:
    return PLOTLY.read_text("utf-8")
