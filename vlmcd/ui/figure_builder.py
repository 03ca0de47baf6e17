"""The Cases tab's figure: the ticked cases, the choice of its layout, a preview and the downloads."""

import base64
import io
import threading
import zipfile
from collections.abc import Callable, Sequence
from typing import Any

from cachetools import LRUCache, cached

from vlmcd.cases.document import MAX_TITLE, AnyCase
from vlmcd.errors import VlmcdError
from vlmcd.files import text_digest
from vlmcd.render.export import Exported, export_bytes
from vlmcd.render.groups import side_by_side
from vlmcd.render.macros import saved_note
from vlmcd.render.study import ONE_COLUMN, PANELS, TWO_COLUMNS, study
from vlmcd.serving.recent import picture_name
from vlmcd.settings import MAX_CHARACTERS
from vlmcd.ui import macros
from vlmcd.ui.case_actions import download
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site

MOST_CASES, PREVIEW_DPI = 12, 200
WIDTHS = {"one": ONE_COLUMN, "two": TWO_COLUMNS}
DOWNLOADS = {"png": "PNG", "pdf": "PDF", "svg": "SVG", "tex": "LaTeX"}
LIMITS = {"title": MAX_TITLE, "reference": MAX_CHARACTERS}


def _section_key(case: AnyCase) -> str:
    """Names a section by its picture and question, so that its reference survives ticking other cases."""
    return text_digest(picture_name(case.image), case.subject)


def _preview_key(cases: Sequence[AnyCase], layout: dict[str, Any]) -> str:
    return text_digest(repr(layout), *(picture_name(case.image) + case.model_dump_json() for case in cases))


@cached(LRUCache(8), key=_preview_key, lock=threading.Lock())
def preview(cases: Sequence[AnyCase], layout: dict[str, Any]) -> str:
    from vlmcd.render.figure import draw, file_bytes

    figure, notice = draw(study(cases, **layout))
    png = base64.b64encode(file_bytes(figure, "png", dpi=PREVIEW_DPI)).decode()
    return macros.figure_preview(f"data:image/png;base64,{png}", *figure.get_size_inches(), notice)


class FigureBuilder:
    """`open_case(screen, name)` gives a saved case."""

    def __init__(self, site: Site, open_case: Callable[[Screen, str], AnyCase]) -> None:
        self.site = site
        self.open_case = open_case
        self.cases = site.field("figure.cases", list[str]())
        self.width = site.field("figure.width", "two")
        self.panels = site.field("figure.panels", list(PANELS))
        self.fit = site.field("figure.fit", True)
        self.title = site.field("figure.title", "")
        self.hidden = site.field("figure.hidden", list[str]())
        self.section = site.field("figure.section", "")
        self.reference = site.field("figure.reference", "", about=(self.section,))
        self.panel = site.panel("figure", self.draw)
        site.add_actions("figure", self.download)

    def place(self) -> None:
        self.panel.place("controls")
        self.panel.place("preview")

    def ticked(self, screen: Screen) -> list[AnyCase]:
        """The ticked cases, in the order in which they were ticked."""
        store = self.site.cases(screen)
        names = [name for name in dict.fromkeys(map(str, screen[self.cases][:1000])) if store.has(name)]
        if len(names) > MOST_CASES:
            raise VlmcdError(f"A figure here takes {MOST_CASES} cases at most, and {len(names)} are ticked.")
        return [self.open_case(screen, name) for name in names]

    def layout(self, screen: Screen, cases: Sequence[AnyCase]) -> dict[str, Any]:
        variants = [name for name in _variants(cases) if name not in screen[self.hidden]]
        return {
            "width": WIDTHS.get(screen[self.width], TWO_COLUMNS),
            "panels": screen[self.panels],
            "fit": screen[self.fit],
            "title": screen[self.title],
            "reference": [screen.of(self.reference, _section_key(group[0])) for group in side_by_side(cases)],
            "variants": variants if len(variants) < len(_variants(cases)) else None,
        }

    def draw(self, screen: Screen) -> Reply:
        reply = Reply({"controls": macros.figure_untick(), "preview": ""})
        try:
            if not (cases := self.ticked(screen)):
                return Reply({"controls": "", "preview": ""})
            sections = {_section_key(group[0]): group[0] for group in side_by_side(cases)}
            if screen[self.section] not in sections:
                reply.fields |= self.section.to(next(iter(sections)))
            choices = sections, PANELS, _variants(cases), DOWNLOADS, LIMITS
            reply.parts["controls"] = macros.figure_controls(len(cases), *choices)
            reply.parts["preview"] = preview(cases, self.layout(screen, cases))
        except VlmcdError as error:
            reply.parts["preview"] = saved_note(str(error), "bad")
        return reply

    def download(self, screen: Screen, data: ElementData) -> Reply:
        cases = self.ticked(screen)
        kind = data.get("kindOfFile", "")
        exported = export_bytes(cases, kind, **self.layout(screen, cases))
        if not exported.beside:
            return download(f"figure.{kind}", exported)
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for name, contents in {f"figure.{kind}": exported.data, **exported.beside}.items():
                archive.writestr(name, contents)
        return download("figure-latex.zip", Exported(file.getvalue(), exported.notice))


def _variants(cases: Sequence[AnyCase]) -> dict[str, str]:
    return {name: case.title_of(name) for case in cases for name in case.captions}
