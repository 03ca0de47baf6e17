"""Save, download and pin: what can be done with a result in Ask and Caption, and with a case in Cases."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from vlmcd.cases.annotate import annotate, file_stem
from vlmcd.cases.document import MAX_AUTHOR, AnyCase, check_finished
from vlmcd.cases.edits import MARKS
from vlmcd.cases.file import case_bytes
from vlmcd.cases.store import new_id
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.files import text_digest
from vlmcd.render.export import Exported, export_bytes
from vlmcd.render.saved import render_pair
from vlmcd.render.verdict import outcome
from vlmcd.serving.recent import JobResult
from vlmcd.ui import macros
from vlmcd.ui.drafts import Drafts, add_changes
from vlmcd.ui.fields import AUTHOR, PINNED, SPANS, VISIT
from vlmcd.ui.marker import Marker
from vlmcd.ui.marks import spans_of, text_subject
from vlmcd.ui.routes import picture_url
from vlmcd.ui.runs import RunPanel
from vlmcd.ui.screen import BySubject, Field, Reply, Screen
from vlmcd.ui.site import ElementData, Site, place

DOWNLOADS = {"zip": "Case file", "html": "HTML", "png": "PNG", "pdf": "PDF", "csv": "CSV"}
HANDED_IN = "Handed in. It is in the Class tab."
NO_TRUTH = " To have it count as fixed or broken, type the true answer and hand it in again."


def download(name: str, exported: Exported) -> Reply:
    return Reply(download=(name, exported.data), warnings=[exported.notice] if exported.notice else [])


class CaseActions:
    """The actions `NAME.download`, `.pin`, `.compare` and `.hand_in`, on the case in the field `owner`."""

    def __init__(self, site: Site, name: str, owner: Field[str], find: Callable[[Screen], AnyCase]) -> None:
        self.site = site
        self.owner = owner
        self.find = find
        self.compared = site.field(f"{name}.compared", "", about=(owner,))  # the id of a pinned result
        site.add_actions(name, self.download, self.pin, self.compare, self.hand_in)

    def download(self, screen: Screen, data: ElementData) -> Reply:
        case = self.find(screen)
        kind = data.get("kindOfFile", "")
        exported = Exported(case_bytes(case)) if kind == "zip" else export_bytes([case], kind)
        return download(f"{file_stem(case)}.{kind}", exported)

    def hand_in(self, screen: Screen, data: ElementData) -> Reply:
        if not self.site.hand_ins:
            raise VlmcdError("This server has no class: download the case file instead.")
        case = self.find(screen)
        case = annotate(case, author=case.author or screen[AUTHOR][:MAX_AUTHOR])
        self.site.hand_ins.add(screen.client.visitor, case)
        lacks_truth = isinstance(case, AskCase) and not outcome(case)
        return Reply(message=HANDED_IN + NO_TRUTH * lacks_truth)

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


class ResultDrafts(Drafts):
    """The drafts under a result. Once it is saved as a case, its marks and truth are saved as they change."""

    def __init__(self, site: Site, runs: RunPanel) -> None:
        super().__init__(site, runs.name, ("title", "tags", "notes"), runs.result_id, runs.run_id, self._find)
        self.runs = runs
        self.became_case = site.field(f"{runs.name}.case", False, about=(runs.result_id,))
        runs.annotators.insert(0, self._with_id)  # first, because marks are found by the case's id

    def _with_id(self, screen: Screen, result: JobResult, case: AnyCase) -> AnyCase:
        is_saved = screen.of(self.became_case, result.id)
        return case.model_copy(update={"id": _case_id(screen, result.id)}) if is_saved else case

    def _find(self, screen: Screen, result_id: str) -> AnyCase:
        is_shown = result_id == screen[self.owner]
        case = self.runs.shown(screen if is_shown else screen.changed(self.owner.to(result_id))).value
        was_opened = case.id and not screen.of(self.became_case, result_id)
        return case if was_opened else annotate(case, author=screen[AUTHOR][:MAX_AUTHOR])

    def followed(self, screen: Screen, subject: str, edits: dict[str, Any]) -> list[str]:
        """Once the next result is on its way, the truth and objects on screen are no longer this one's."""
        return list(edits if subject == screen[self.owner] == screen[self.coming] else self.fields)

    def identified(self, screen: Screen, subject: str, case: AnyCase, reply: Reply) -> AnyCase:
        """At its first save a result becomes a case of its own, and takes its marks with it."""
        if case.id:
            return case
        own = case.model_copy(update={"id": _case_id(screen, subject)})
        add_changes(reply, {SPANS.name: dict.fromkeys(spans_of(case)[SPANS.name])})
        add_changes(reply, spans_of(own) | self.became_case.to_for(subject, True))
        return own

    def shown_as(self, subject: str, case: AnyCase, name: str, value: Any) -> BySubject:
        if name.startswith(MARKS):
            return SPANS.to_for(text_subject(case, name.removeprefix(MARKS)), value)
        return super().shown_as(subject, case, name, value)


def _case_id(screen: Screen, result_id: str) -> str:
    """A new case's id. A repeated request gets the same one, but two tabs that show one example do not."""
    return text_digest(f"{screen[VISIT]} {result_id}")[:16]


class SaveSheet:
    """The sheet under a result. `fill(case)` gives the inputs and marks that a case was made with."""

    def __init__(self, site: Site, runs: RunPanel, fill: Callable[[Any], Reply]) -> None:
        self.runs = runs
        self.fill = fill
        self.name = f"{runs.name}-save"
        self.drafts = ResultDrafts(site, runs)
        self.actions = CaseActions(site, self.name, runs.result_id, self.find)
        self.panel = site.panel(self.name, lambda screen: Reply({"pair": self.actions.pair(screen)}))
        self.marker = Marker(site, runs.name, lambda screen: check_finished(runs.shown(screen).value))
        runs.add_dependents(self.marker.panel)
        site.openers[runs.name] = self.open

    def place(self) -> None:
        self.marker.place()
        place(macros.cases_save_sheet(self.runs.name, self.name, DOWNLOADS, bool(self.runs.site.hand_ins)))
        self.drafts.panel.place("saving")
        self.panel.place("pair")

    def find(self, screen: Screen) -> AnyCase:
        """The result on screen, with everything that the visitor has added to it."""
        return check_finished(self.drafts.edited(screen, screen[self.runs.result_id]))

    def open(self, screen: Screen, case: AnyCase, file: str = "") -> Reply:
        """Shows a case with its inputs. If it is saved in `file`, edits are saved there too."""
        case = case.model_copy(update={"id": case.id or new_id()}) if file else case
        filled = self.fill(case)
        reply = self.runs.open(screen, case, filled.fields, f"An earlier run of {case.model.id}.")
        drafts = self.drafts.begun(self.runs.run_id.among(reply.fields), case, file)
        return replace(reply, by_subject=filled.by_subject | drafts)
