"""The Jinja macros in ui/templates/, as Python functions that return HTML.

`macros.ask_form(...)` calls the macro `form` of ask.html. Templates import each other as "ui/FILE.html" and
those of `vlmcd.render` as "FILE.html". They reach `vlmcd.ui.fields` as `fields`.
"""

from vlmcd.render.macros import Macro, find_macro, with_templates_of
from vlmcd.ui import fields

_templates = with_templates_of("ui")
_templates.globals = {**_templates.globals, "fields": fields}


def __getattr__(name: str) -> Macro:
    return find_macro(f"ui/{name}", _templates)
