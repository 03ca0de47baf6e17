"""What the tabs are built on. A tab is a module with `build(site)`, listed in `vlmcd.ui.page.TABS`.

The browser holds every field. A panel is a function from those fields to HTML, which is called again whenever
one that it read changes. An action is a function from them to a `Reply`. Neither changes what another drew.

    site.field("greet.name", "world")
    place(controls_text("greet.name", "Name"))
    site.panel("greet", lambda screen: Reply({"line": escape(screen["greet.name"])})).place("line")
    site.actions["greet.forget"] = lambda screen, data: Reply(fields={"greet.name": ""})

templates/controls.html lists the attributes that tie any element to a field or an action.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr
from PIL import Image

from vlmcd.cases.document import AnyCase
from vlmcd.cases.store import CaseStore, VisitorStore
from vlmcd.errors import VlmcdError
from vlmcd.images import load_image
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.queue import ModelQueue, Work
from vlmcd.serving.recent import Recent
from vlmcd.serving.results import Results
from vlmcd.serving.rights import Rights
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Field, Reply, Screen

if TYPE_CHECKING:
    from vlmcd.ui.runs import RunPanel

UPLOADED = "upload:"  # and then its path: a picture field's value until the server has named the picture

Action = Callable[[Screen, dict[str, str]], Reply]  # also given the element's data- attributes
Job = tuple[Any, ...]  # a generator function of a model, and its other arguments


def model_key(name: str) -> str:
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


def place(html: str = "", part: str = "", script: str = "", **options: Any) -> gr.HTML:
    """Puts HTML from `vlmcd.render` on the page, free of Gradio's own text styles."""
    mount = f"vlmcd.mount(element, upload, {json.dumps(part)});\n{script}"
    return gr.HTML(html, apply_default_css=False, js_on_load=mount, **options)


@dataclass
class Panel:
    name: str
    tab: str
    draw: Callable[[Screen], Reply]
    settings: dict[str, Any] = field(default_factory=dict)  # for static/panels.js

    def place(self, part: str, first: str = "", **options: Any) -> gr.HTML:
        return place(first, f"{self.name}/{part}", elem_id=f"{self.name}-{part}", **options)


class Site:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.manager = ModelManager(config)
        self.queue = ModelQueue(config.queue_size)
        self.recent = Recent(config.data_dir / "recent")
        self.results = Results(self.recent, self.queue)
        self.fields: dict[str, Field] = {}
        self.first: dict[str, Any] = {}  # a new visitor's values, where they are not the fields' own first
        self.panels: dict[str, Panel] = {}
        self.runs: dict[str, RunPanel] = {}
        self.actions: dict[str, Action] = {}
        self.openers: dict[str, Callable[..., Reply]] = {}  # by a case's kind
        self.tab = ""  # the one that is being built
        self.field("model", label="model")  # empty for the default
        self.field("precision", config.precision, "precision")

    def field(self, name: str, first: Any = "", label: str = "", about: tuple[str, ...] = ()) -> None:
        self.fields[name] = Field(first, label, about)

    def panel(self, name: str, draw: Callable[[Screen], Reply]) -> Panel:
        self.panels[name] = Panel(name, self.tab, draw)
        return self.panels[name]

    def picture(self, screen: Screen, name: str) -> Image.Image:
        value = screen[name]
        if not value:
            raise VlmcdError("There is no picture yet: upload one, or pick an example.")
        if value.startswith(UPLOADED):
            return load_image(uploaded_path(value.removeprefix(UPLOADED)))
        return self.recent.picture(value)

    def work(self, screen: Screen, job: Job) -> Work:
        """The job on the model and at the precision that are on screen."""
        choice = self.model(screen), self.rights(screen).check_precision(screen["precision"])
        function: Callable[..., Iterator[Any]] = job[0]
        return lambda: self.manager.run(*choice, function, *job[1:])

    def rights(self, screen: Screen) -> Rights:
        return Rights(self.config, screen.client.is_owner)

    def model(self, screen: Screen) -> str:
        """The field holds the key of one that the host offers, as its folder is the host's business."""
        offered = {model_key(name): name for name in self.config.offered_models}
        return self.rights(screen).check_model(offered.get(screen["model"], screen["model"]))

    def model_field(self, screen: Screen, name: str) -> str:
        return "" if name == self.config.model else name if screen.client.is_owner else model_key(name)

    @property
    def visitors(self) -> Path:
        return self.config.data_dir / "visitors"

    def cases(self, screen: Screen) -> CaseStore:
        if screen.client.is_owner:
            return CaseStore(self.config.data_dir / "cases")
        return VisitorStore(self.visitors / screen.client.visitor)

    def open(self, screen: Screen, case: AnyCase) -> Reply:
        """Shows a case in Ask or Caption, with its inputs."""
        return self.openers[case.kind](screen, case)

    def description(self) -> dict[str, Any]:
        """What the page's script needs to know."""
        return {
            "fields": {name: vars(each) for name, each in self.fields.items()},
            "first": self.first,
            "panels": {name: {"tab": each.tab, **each.settings} for name, each in self.panels.items()},
        }
