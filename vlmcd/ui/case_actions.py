"""Save, download and pin: what can be done with a result in Ask and Caption, and with a case in Cases."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vlmcd.cases.annotate import file_stem
from vlmcd.cases.document import AnyCase, check_finished
from vlmcd.cases.file import case_bytes
from vlmcd.cases.store import KEPT_DAYS
from vlmcd.errors import VlmcdError
from vlmcd.render.export import Exported, export_bytes
from vlmcd.render.saved import render_pair
from vlmcd.serving.recent import JobResult
from vlmcd.ui import macros
from vlmcd.ui.drafts import Drafts
from vlmcd.ui.fields import PINNED
from vlmcd.ui.marker import Marker
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import Field, Reply, Screen
from vlmcd.ui.site import ElementData, Site, place

DOWNLOADS = {"zip": "Case file", "html": "HTML", "png": "PNG", "pdf": "PDF", "csv": "CSV"}
SAVED_HERE = "Saved. It is in the Cases tab."
SAVED_SHARED = f"Saved. It is in this browser's Cases tab until {KEPT_DAYS} days after your last visit."


def download(name: str, exported: Exported) -> Reply:
    return Reply(download=(name, exported.data), warnings=[exported.notice] if exported.notice else [])


class CaseActions:
    """The actions `NAME.download`, `NAME.pin` and `NAME.compare`, on the case in the field `owner`."""

    def __init__(self, site: Site, name: str, owner: Field[str], find: Callable[[Screen], AnyCase]) -> None:
        self.site = site
        self.owner = owner
        self.find = find
        self.compared = site.field(f"{name}.compared", "", about=(owner,))  # the id of a pinned result
        site.add_actions(name, self.download, self.pin, self.compare)

    def download(self, screen: Screen, data: ElementData) -> Reply:
        case, kind = self.find(screen), data.get("kindOfFile", "")
        exported = Exported(case_bytes(case)) if kind == "zip" else export_bytes([case], kind)
        return download(f"{file_stem(case)}.{kind}", exported)

    def pinned(self, screen: Screen, field: Field[str]) -> AnyCase | None:
        result = self.site.recent.result(screen.client.visitor, screen[field])
        return result.value if result else None

    def pin(self, screen: Screen, data: ElementData) -> Reply:
        pinned = JobResult(secrets.token_hex(8), {}, self.find(screen), "stored")
        self.site.recent.add_result(screen.client.visitor, pinned)
        message = "Pinned. Run or open another case, and press Compare with pinned."
        return Reply(fields=PINNED.to(pinned.id), message=message)

    def compare(self, screen: Screen, data: ElementData) -> Reply:
        self.find(screen)
        if not self.pinned(screen, PINNED):
            raise VlmcdError("Nothing is pinned yet: press Pin on the case to compare with.")
        return Reply(by_subject=self.compared.to_for(screen[self.owner], screen[PINNED]))

    def pair(self, screen: Screen) -> str:
        if not (pinned := self.pinned(screen, self.compared)):
            return ""
        return render_pair(pinned, self.find(screen), ("Pinned", "This one"), picture_url)


class SaveSheet:
    """The sheet under a result. `fill(case)` gives the inputs and marks that a case was made with."""

    def __init__(self, site: Site, runs: RunPanel, fill: Callable[[Any], Reply]) -> None:
        self.site = site
        self.runs = runs
        self.fill = fill
        self.name = f"{runs.name}-save"
        self.owner = runs.result_id
        self.drafts = Drafts(site, runs.name, self.owner, ("title", "tags", "notes"))
        self.actions = CaseActions(site, self.name, self.owner, self.find)
        self.panel = site.panel(self.name, self.draw)
        self.marker = Marker(site, runs.name, self.find)
        site.add_actions(self.name, self.save, self.go_back)
        site.openers[runs.name] = self.open

    def place(self) -> None:
        self.marker.place()
        place(macros.cases_save_sheet(self.runs.name, self.name, DOWNLOADS))
        self.panel.place("unsaved")
        self.panel.place("pair")

    def find(self, screen: Screen) -> AnyCase:
        case = self.runs.shown(screen).value
        check_finished(case)
        return self.drafts.applied(screen, case)

    def draw(self, screen: Screen) -> Reply:
        left = {
            result_id: (" · ".join(filter(None, texts.values())), self.drafts.forgotten(result_id))
            for result_id, texts in self.drafts.unsaved(screen).items()
            if result_id != screen[self.owner] and any(texts.values())
        }
        return Reply({"unsaved": macros.cases_unsaved(self.name, left), "pair": self.actions.pair(screen)})

    def save(self, screen: Screen, data: ElementData) -> Reply:
        _, drafts = self.drafts.save(screen, self.find(screen))
        return Reply(by_subject=drafts, message=SAVED_HERE if screen.client.is_owner else SAVED_SHARED)

    def go_back(self, screen: Screen, data: ElementData) -> Reply:
        if not (result := self.runs.find(screen, data.get("result", ""))):
            raise VlmcdError("The server no longer has that result: copy its notes from here.")
        self.runs.stop(screen, data)
        inputs = {name: value for name, value in result.inputs.items() if name in self.site.fields}
        return Reply(fields=inputs | self.runs.run_id.to(result.id))

    def open(self, screen: Screen, case: AnyCase, file: str = "", edited: AnyCase | None = None) -> Reply:
        """`file` is where the case is saved, and `edited` is the case with edits that are not saved yet."""
        filled = self.fill(edited or case)
        reply = self.runs.open(screen, case, filled.fields, f"An earlier run of {case.model.id}.")
        result_id = self.runs.run_id.among(reply.fields)
        start = self.drafts.begun(result_id, case, file)[self.drafts.start.name]
        drafts = self.drafts.begun(result_id, edited or case) | {self.drafts.start.name: start}
        return replace(reply, by_subject=filled.by_subject | drafts)
