"""Inputs that several tabs have. Handlers take them raw (`preprocess=False`) and check them here.

Gradio's own conversion would open a picture before our loader's limits apply, and would refuse a value that
is out of range in words of its own.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.examples import Example
from vlmcd.images import load_image
from vlmcd.render.cards import DISTANCE_LABELS
from vlmcd.render.html import macro
from vlmcd.settings import VIEWS, Settings
from vlmcd.ui.routes import picture_url
from vlmcd.ui.shared import fragment

BROWSER_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".avif"}

ON_BUTTON = """
element.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button) trigger("click", { ...button.dataset });
});
"""

LABELS = {
    "alpha": "Contrast strength α",
    "beta": "Cutoff β",
    "tiling": "High-resolution tiles",
    "sample": "Sample, as the VSCoDe paper does",
    "top_k": "Top-k",
    "top_p": "Top-p",
    "no_repeat_ngram": "No repeated n-gram",
    "coreset": "Coreset views",
}
SLIDER_STEPS = {"alpha": 0.05, "sharpness": 0.5, "repetition_penalty": 0.05}


def uploaded_path(upload: Any, missing: str) -> Path:
    """`vlmcd.ui.guard` has made sure that the path is an upload's."""
    if not isinstance(upload, dict) or not isinstance(upload.get("path"), str):
        raise VlmcdError(missing)
    if not Path(upload["path"]).is_file():
        raise VlmcdError("That upload has expired: upload it again.")
    return Path(upload["path"])


def read_picture(upload: Any) -> Image.Image:
    return load_image(uploaded_path(upload, "There is no picture yet: upload one, or pick an example."))


def preview(upload: Any, picture: Image.Image) -> Any:
    """What the picture input should hold after an upload: a copy, if browsers cannot show the file."""
    return gr.skip() if Path(upload["path"]).suffix.lower() in BROWSER_SUFFIXES else picture


def picture_input(first: Image.Image, elem_id: str, height: int) -> gr.Image:
    return gr.Image(
        first,
        label="Picture",
        show_label=False,
        type="filepath",
        image_mode=None,
        format="png",
        sources=["upload", "clipboard", "webcam"],
        webcam_options=gr.WebcamOptions(mirror=False),
        placeholder="Drop a picture here, or click to upload",
        buttons=[],
        height=height,
        elem_id=elem_id,
        elem_classes="picture",
    )


@cache
def example_picture(path: Path) -> Image.Image:
    return load_image(path)


def example_strip(examples: Sequence[Example]) -> gr.HTML:
    """Its `click` event goes to `clicked`."""
    pictures = [picture_url(example_picture(example.picture)) for example in examples]
    return fragment(macro("page", "examples", examples, pictures), js_on_load=ON_BUTTON)


def event_value(event: gr.EventData, name: str) -> str:
    return str(event._data.get(name)) if isinstance(event._data, dict) else ""


def clicked(examples: Sequence[Example], event: gr.EventData) -> Example:
    by_index = {str(index): example for index, example in enumerate(examples)}
    if (index := event_value(event, "example")) not in by_index:
        raise VlmcdError("There is no such example.")
    return by_index[index]


def ticked(values: Any, table: Mapping[str, Any], kind: str) -> list[str]:
    """The ticked names, in the table's order."""
    if not isinstance(values, list) or not all(isinstance(v, str) and v in table for v in values):
        raise VlmcdError(f"Choose each {kind} from the list.")
    return [name for name in table if name in values]


def boxes_text(settings: Settings) -> str:
    return "; ".join(", ".join(f"{side:g}" for side in box) for box in settings.boxes)


class SettingsForm:
    """One control for each setting that is placed, with the range and description from `Settings`."""

    def __init__(self, first: Settings) -> None:
        self.first = first
        self.controls: dict[str, Any] = {}

    def place(self, *names: str) -> None:
        for name in names:
            self.controls[name] = self._control(name)

    def row(self, *names: str) -> None:
        with gr.Row(elem_classes="settings"):
            self.place(*names)

    def _control(self, name: str) -> Any:
        field, value = Settings.model_fields[name], self._shown(name, self.first)
        label = LABELS.get(name, name.replace("_", " ").capitalize())
        common = {"value": value, "label": label, "info": field.description, "interactive": True}
        common |= {"min_width": 220}
        if name == "distance":
            choices = [(title, key) for key, title in DISTANCE_LABELS.items()]
            return gr.Dropdown(choices, filterable=False, **common)
        if name in ("views", "coreset"):
            return gr.CheckboxGroup(list(VIEWS), **common)
        if name == "boxes":
            about = (
                "Drag on the picture, or type left, top, right, bottom as shares of it. Empty: detect them."
            )
            common |= {"label": "Boxes for CRG to black out", "info": about}
            return gr.Textbox(placeholder="0.1, 0.2, 0.6, 0.9; …", max_lines=1, **common)
        if isinstance(value, bool):
            return gr.Checkbox(**common)
        limits = {
            key: getattr(rule, key) for rule in field.metadata for key in ("ge", "le") if hasattr(rule, key)
        }
        if "le" not in limits:
            return gr.Number(**common)
        step = SLIDER_STEPS.get(name, 1 if field.annotation is int else 0.01)
        return gr.Slider(limits.get("ge", step), limits["le"], step=step, buttons=[], **common)

    @staticmethod
    def _shown(name: str, settings: Settings) -> Any:
        value = boxes_text(settings) if name == "boxes" else getattr(settings, name)
        return list(value) if isinstance(value, tuple) else value

    def fill(self, settings: Settings) -> dict[Any, Any]:
        return {control: self._shown(name, settings) for name, control in self.controls.items()}

    def read(self, values: Mapping[Any, Any]) -> Settings:
        chosen = {name: values[control] for name, control in self.controls.items()}
        if "boxes" in chosen:
            boxes = [box.split(",") for box in str(chosen["boxes"] or "").split(";") if box.strip()]
            if any(len(box) != 4 for box in boxes):
                raise VlmcdError("A box is four numbers from 0 to 1: left, top, right, bottom.")
            chosen["boxes"] = boxes
        return Settings.checked(**chosen)
