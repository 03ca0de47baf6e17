"""The Jinja macros in ui/templates/, as Python functions that return HTML.

`from vlmcd.ui.macros import ask_form` gives the macro `form` of ask.html. Templates import each other as
"ui/FILE.html", and those of `vlmcd.render` as "FILE.html".
"""

from vlmcd.render.macros import Macro, find_macro, with_templates_of

_templates = with_templates_of("ui")


def __getattr__(name: str) -> Macro:
    return find_macro(f"ui/{name}", _templates)
