"""The Jinja macros in templates/, as Python functions that return HTML.

`from vlmcd.render.macros import saved_note` gives the macro `note` of saved.html. A misspelt name fails at
that import, and not when a page is drawn.
"""

import json
from collections.abc import Callable

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined, TemplateNotFound
from markupsafe import Markup

from vlmcd.cases.document import MAX_AUTHOR, MAX_NOTES, MAX_TITLE, MAX_TRUTH
from vlmcd.render import captions, cards, charts, explanations, pieces, setups, verdict

Macro = Callable[..., str]


def chart(figure: charts.Figure, label: str, height: int = 240) -> Markup:
    """A Plotly figure that follows the page's colours and width. For a `go.Figure`, pass `.to_dict()`."""
    element = Markup("<vl-chart role='img' aria-label='{}' style='height:{:d}px' figure='{}'></vl-chart>")
    return element.format(label, height, json.dumps(figure, separators=(",", ":")))


_loader = PackageLoader("vlmcd.render")
templates = Environment(
    loader=_loader,
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters["percent"] = cards.percent
templates.globals.update(
    LIMITS={"title": MAX_TITLE, "author": MAX_AUTHOR, "notes": MAX_NOTES, "truth": MAX_TRUTH},
    zip=zip,
    captions=captions,
    cards=cards,
    charts=charts,
    chart=chart,
    pieces=pieces,
    setups=setups,
    verdict=verdict,
    why=explanations,
)


def with_templates_of(package: str) -> Environment:
    """An environment that also finds vlmcd/PACKAGE/templates/FILE.html, as "PACKAGE/FILE.html"."""
    own = PrefixLoader({package: PackageLoader(f"vlmcd.{package}")})
    return templates.overlay(loader=ChoiceLoader([own, _loader]))


def find_macro(name: str, environment: Environment = templates) -> Macro:
    """The macro called "FILE_MACRO", or "PACKAGE/FILE_MACRO". Raises AttributeError if there is none."""
    file, _, macro_name = name.partition("_")
    try:
        macro = getattr(environment.get_template(f"{file}.html").module, macro_name)
    except TemplateNotFound as error:
        raise AttributeError(name) from error
    return lambda *args, **options: str(macro(*args, **options))


# A variable and not a function, as mypy crashes on names that are imported through the function.
__getattr__: Callable[[str], Macro] = find_macro
