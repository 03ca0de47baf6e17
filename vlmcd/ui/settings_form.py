"""A field and a control for each of `Settings`, and for each setting that a method declares itself."""

from collections.abc import Collection, Iterable
from typing import Any

import gradio as gr

from vlmcd.errors import VlmcdError
from vlmcd.methods.table import METHODS, RULES
from vlmcd.methods.views import RECIPES
from vlmcd.render.cards import DISTANCE_LABELS
from vlmcd.settings import OWN_SETTINGS, OWN_VIEW, Setting, Settings
from vlmcd.ui import macros
from vlmcd.ui.screen import Field, FieldValues, Screen
from vlmcd.ui.site import Site, place

LABELS = {
    "alpha": "Contrast strength α",
    "beta": "Cutoff β",
    "tiling": "High-resolution tiles",
    "sample": "Sample, as the VSCoDe paper does",
    "top_k": "Top-k",
    "top_p": "Top-p",
    "no_repeat_ngram": "No repeated n-gram",
    "coreset": "Coreset views",
    "boxes": "Boxes for CRG to black out",
}
SLIDER_STEPS = {"alpha": 0.05, "sharpness": 0.5, "repetition_penalty": 0.05}
# These, and methods' own settings, are read only for a method that uses them,
# so that a mistake in one does not stop other methods.
PARTICULAR = ("boxes", "coreset")
OF_ONE_PICTURE = ("boxes", "opening")  # these would make no sense on the next picture
ABOUT_BOXES = "Left, top, right, bottom, as shares of the picture. Empty: detect them."


def particular_to(methods: Iterable[str]) -> set[str]:
    known = [METHODS[name] for name in methods if name in METHODS]
    own = {setting.name for method in known for setting in method.settings}
    return own | {name for method in known for name in method.reads if name in PARTICULAR}


def _shown(name: str, settings: Settings) -> Any:
    value = settings[OWN_SETTINGS[name]] if name in OWN_SETTINGS else getattr(settings, name)
    if name == "boxes":
        return "; ".join(", ".join(map(str, box)) for box in value)
    if isinstance(value, tuple):
        return [view for view in value if view != OWN_VIEW]  # the own view has its own controls
    return "" if value is None else value


def _parsed(name: str, value: Any) -> Any:
    if name == "boxes":
        boxes = [box.split(",") for box in value.split(";") if box.strip()]
        if any(len(box) != 4 for box in boxes):
            raise VlmcdError("A box is four numbers from 0 to 1: left, top, right, bottom.")
        return boxes
    return None if value == "" and getattr(Settings(), name, "") is None else value


class SettingsForm:
    """The settings of the tab that has this picture field. Some of them belong to the picture."""

    def __init__(self, site: Site, picture: Field[str]) -> None:
        self.fields: dict[str, Field[Any]] = {}
        for name in (*Settings.model_fields, *OWN_SETTINGS):
            default = _shown(name, Settings())
            self.fields[name] = site.field(
                f"{site.tab}.{name}",
                default,
                about=(picture,) if name in OF_ONE_PICTURE else (),
                is_number_box=type(default) in (int, float),
            )

    def to(self, settings: Settings) -> FieldValues:
        """The changes that put these settings in the form."""
        return {field.name: _shown(name, settings) for name, field in self.fields.items()}

    def read(self, screen: Screen, particular: Collection[str] = ()) -> Settings:
        unread = {*PARTICULAR, *OWN_SETTINGS}.difference(particular)
        names = [name for name in self.fields if name not in unread]
        return Settings.checked(**{name: _parsed(name, screen[self.fields[name]]) for name in names})

    def row(self, *names: str) -> None:
        place(macros.controls_row(*map(self.control, names)))

    def own_settings(self) -> None:
        """Places a folded section with a row for each method that has settings of its own."""
        with gr.Accordion("Each method's own settings", open=False):
            for method in METHODS.values():
                if controls := [self.own_control(setting) for setting in method.settings]:
                    place(macros.controls_titled_row(method.title, *controls))

    def own_control(self, setting: Setting[Any]) -> str:
        named = self.fields[setting.name], setting.name
        if setting.choices:
            choices = {each: each for each in setting.choices}
            return macros.controls_select(*named, choices, setting.description)
        if isinstance(setting.default, str):
            return macros.controls_text(*named, info=setting.description)
        if isinstance(setting.default, bool):
            return macros.controls_switch(*named, setting.description)
        step = 1 if isinstance(setting.default, int) else 0.01
        high = None if setting.low is None else setting.high  # a slider needs both ends
        return macros.controls_number(*named, setting.description, setting.low, high, step)

    def control(self, name: str) -> str:
        about = Settings.model_fields[name]
        first = getattr(Settings(), name)
        named = self.fields[name], LABELS.get(name, name.replace("_", " ").capitalize())
        info = about.description
        if name == "distance":
            return macros.controls_select(*named, DISTANCE_LABELS, info)
        if name == "rule":
            return macros.controls_select(*named, {"": "The method's own"} | {r: r for r in RULES}, info)
        if name == "boxes":
            return macros.controls_text(*named, "0.1, 0.2, 0.6, 0.9; …", ABOUT_BOXES)
        if isinstance(first, str):
            return macros.controls_text(*named, info=info)
        if isinstance(first, tuple):
            views = {view: view for view in RECIPES if view != OWN_VIEW}
            return macros.controls_choices(*named, views, "checkbox", info)
        if isinstance(first, bool):
            return macros.controls_switch(*named, info)
        limits = {
            key: getattr(rule, key) for rule in about.metadata for key in ("ge", "le") if hasattr(rule, key)
        }
        step = SLIDER_STEPS.get(name, 1 if about.annotation is int else 0.01)
        return macros.controls_number(*named, info, limits.get("ge", step), limits.get("le"), step)
