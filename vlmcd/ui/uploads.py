"""Pictures and files that a visitor uploads."""

import json
from collections.abc import Callable
from pathlib import Path

import gradio as gr
from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Field, Reply, Screen
from vlmcd.ui.site import ElementData, Site, place


def chosen_files(data: ElementData) -> list[Path]:
    """The uploads that a file chooser passed to its action as `files`."""
    try:
        return [uploaded_path(path) for path in json.loads(data.get("files", ""))]
    except (ValueError, TypeError):
        raise VlmcdError("Choose a file first.") from None


def place_picture(
    site: Site,
    field: Field[str],
    first: Image.Image | None = None,
    height: int = 250,
    on_upload: Callable[[Screen], None] = lambda screen: None,
) -> None:
    """Shows a picture field in Gradio's own control, which takes uploads, pasted pictures and the camera."""

    def receive(screen: Screen, data: ElementData) -> Reply:
        """Replaces an upload's path with the picture's name, or says at once that it is not a picture."""
        try:
            named = field.to(site.recent.add_picture(site.picture(screen, field)))
        except VlmcdError as error:
            return Reply(fields=field.to(""), warnings=[str(error)])
        on_upload(screen.changed(named))
        return Reply(fields=named)

    site.add_actions(field.name, receive)
    control = gr.Image(
        first,
        label=field.label.capitalize(),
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
        elem_id=field.name.replace(".", "-"),
        elem_classes="picture",
    )
    name = json.dumps(field.name)
    control.change(None, control, js=f"(file) => vlmcd.picked({name}, file)", trigger_mode="multiple")
    link = place(script=f"vlmcd.mountPicture({name}, () => trigger('select'));", elem_classes="unseen")
    link.select(None, None, control, js=f"() => vlmcd.pictureOf({name})", trigger_mode="multiple")
