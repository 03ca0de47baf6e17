"""Pictures and files that a visitor brings."""

import json
from collections.abc import Callable
from pathlib import Path

import gradio as gr
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Field, Reply, Screen
from vlmcd.ui.site import Site, place


def chosen_files(files: str) -> list[Path]:
    """From what a file chooser gave its action."""
    try:
        return [uploaded_path(path) for path in json.loads(files)]
    except (ValueError, TypeError):
        raise VlmcdError("Choose a file first.") from None


class PictureInput:
    """A field that holds a picture's name, shown in Gradio's own control for uploads, pasting and cameras."""

    def __init__(
        self,
        site: Site,
        name: str,
        label: str = "picture",
        about: tuple[str, ...] = (),
        on_upload: Callable[[Screen], None] | None = None,
    ) -> None:
        self.site, self.name, self.on_upload = site, name, on_upload
        site.fields[name] = Field("", label, about, is_picture=True)
        site.actions[f"{name}.receive"] = self.receive

    def receive(self, screen: Screen, data: dict[str, str]) -> Reply:
        """Names an upload, or says at once that it is no picture."""
        try:
            named = {self.name: self.site.recent.add_picture(self.site.picture(screen, self.name))}
        except VlmcdError as error:
            return Reply(fields={self.name: ""}, warnings=[str(error)])
        if self.on_upload:
            self.on_upload(screen.changed(named))
        return Reply(fields=named)

    def place(self, first: Image.Image | None = None, height: int = 250) -> None:
        control = gr.Image(
            first,
            label=self.site.fields[self.name].label.capitalize(),
            show_label=False,
            type="filepath",
            image_mode=None,
            format="png",
            sources=["upload", "clipboard", "webcam"],
            webcam_options=gr.WebcamOptions(mirror=False),
            placeholder="Drop a picture here, or click to upload",
            buttons=[],
            interactive=True,
            height=height,
            elem_id=self.name.replace(".", "-"),
            elem_classes="picture",
        )
        name = json.dumps(self.name)
        control.change(None, control, js=f"(file) => vlmcd.picked({name}, file)", trigger_mode="multiple")
        link = place(script=f"vlmcd.mountPicture({name}, () => trigger('select'));", elem_classes="unseen")
        link.select(None, None, control, js=f"() => vlmcd.pictureOf({name})", trigger_mode="multiple")
