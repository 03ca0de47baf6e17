"""What the tabs are built on. A tab is a class in `vlmcd.ui.page.TABS`, whose constructor lays it out.

The browser holds every field. A panel is a function from the fields to HTML, and it is called again whenever
a field that it read changes. An action is a function from the fields to a `Reply`, called when a button is
pressed. Neither changes what another panel drew.

    name = site.field("greet.name", "world")
    place(macros.controls_text(name, "Name"))
    site.panel("greet", lambda screen: Reply({"line": escape(screen[name])})).place("line")
    site.add_actions("greet", forget=lambda screen, data: Reply(fields=name.to("")))

templates/controls.html lists the attributes that tie any element to a field or an action.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from vlmcd.cases.document import AnyCase
from vlmcd.cases.store import CaseStore, VisitorStore
from vlmcd.errors import VlmcdError
from vlmcd.files import text_digest
from vlmcd.images import load_image
from vlmcd.serving.class_photos import read_class_photos
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.hand_ins import HandIns
from vlmcd.serving.jobs import Job
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.queue import ModelQueue, Work
from vlmcd.serving.recent import Recent
from vlmcd.serving.results import Results
from vlmcd.serving.rights import Rights
from vlmcd.ui import fields
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Field, FieldValues, Reply, Screen, ValueT

STATIC = Path(__file__).with_name("static")
UPLOADED = "upload:"  # a picture field holds this and the upload's path until the server names the picture

ElementData = dict[str, str]  # the data- attributes of the element that was pressed
Action = Callable[[Screen, ElementData], Reply]


def model_key(name: str) -> str:
    """What a visitor's browser holds in place of a model's name, which may be a path on the server."""
    return text_digest(name)[:16]


def static_text(file: str) -> str:
    return (STATIC / file).read_text("utf-8")


def place(html: str = "", part: str = "", script: str = "", **options: Any) -> gr.HTML:
    """Puts HTML on the page, without Gradio's text styles. `script` runs once it is there."""
    mount = f"vlmcd.mount(element, upload, {json.dumps(part)});\n{script}"
    return gr.HTML(html, apply_default_css=False, js_on_load=mount, **options)


@dataclass
class Panel:
    name: str
    tab: str
    draw: Callable[[Screen], Reply]
    settings: dict[str, Any] = field(default_factory=dict)  # for static/panels.js

    def place(self, part: str, first: str = "", **options: Any) -> gr.HTML:
        """Puts one part of the panel on the page. It shows `first` until the panel is drawn."""
        return place(first, f"{self.name}/{part}", elem_id=f"{self.name}-{part}", **options)


class Site:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.class_photos = read_class_photos(config.examples) if config.examples else []
        self.manager = ModelManager(config, self.class_photos)
        self.hand_ins = HandIns(config.class_folder) if config.class_folder else None
        self.queue = ModelQueue(config.queue_size)
        self.recent = Recent(config.data_dir / "recent")
        self.results = Results(self.recent, self.queue)
        self.fields = {each.name: each for each in vars(fields).values() if isinstance(each, Field)}
        self.first: FieldValues = fields.PRECISION.to(config.precision)  # what a new visitor starts with
        self.panels: dict[str, Panel] = {}
        self.actions: dict[str, Action] = {}
        self.openers: dict[str, Callable[..., Reply]] = {}  # for each kind of case
        self.tab = ""  # the tab that is being built

    def field(self, name: str, default: ValueT, label: str = "", **options: Any) -> Field[ValueT]:
        """Makes and registers a field. `options` are those of `Field`."""
        self.fields[name] = Field(name, default, label, **options)
        return self.fields[name]

    def panel(self, name: str, draw: Callable[[Screen], Reply]) -> Panel:
        self.panels[name] = Panel(name, self.tab, draw)
        return self.panels[name]

    def add_actions(self, prefix: str, *actions: Action, **named: Action) -> None:
        """Registers each as "PREFIX.NAME", by its function's name or its keyword."""
        named |= {action.__name__: action for action in actions}
        self.actions |= {f"{prefix}.{name}": action for name, action in named.items()}

    def picture(self, screen: Screen, field: Field[str]) -> Image.Image:
        value = screen[field]
        if not value:
            raise VlmcdError("There is no picture yet: upload one, or pick an example.")
        if value.startswith(UPLOADED):
            return load_image(uploaded_path(value.removeprefix(UPLOADED)))
        return self.recent.picture(value)

    def work(self, screen: Screen, job: Job) -> Work:
        """Binds the job to the model and the precision that are on screen."""
        model = self.model(screen)
        precision = self.precision(screen)
        return lambda: self.manager.run(model, precision, job.function, *job.args)

    def rights(self, screen: Screen) -> Rights:
        return Rights(self.config, screen.client.is_owner)

    def precision(self, screen: Screen) -> str:
        return self.rights(screen).check_precision(screen[fields.PRECISION])

    def model(self, screen: Screen) -> str:
        offered = {model_key(name): name for name in self.config.offered_models}
        return self.rights(screen).check_model(offered.get(screen[fields.MODEL], screen[fields.MODEL]))

    def model_field(self, screen: Screen, name: str) -> str:
        """The value of `fields.MODEL` that chooses this model."""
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
        """What the page's scripts need to know. They call it `site`."""
        described = {
            name: {"default": each.default, "label": each.label, "about": list(map(str, each.about))}
            for name, each in self.fields.items()
        }
        panels = {name: {"tab": each.tab, **each.settings} for name, each in self.panels.items()}
        return {"fields": described, "first": self.first, "panels": panels}
