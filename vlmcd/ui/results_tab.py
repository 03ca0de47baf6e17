"""The Results tab: the reports that ship, any other run's, and the rows of a run that are worth opening."""

import os
from functools import lru_cache
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.runs.folder import REPORT, SOURCES
from vlmcd.evaluate.runs.mining import KINDS, Mine, as_case
from vlmcd.render.macros import report_empty, saved_note
from vlmcd.settings import look_up
from vlmcd.ui import macros
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site, place
from vlmcd.ui.uploads import chosen_files

MOST_ROWS = 20


@lru_cache(maxsize=1)
def _mine(folder: Path, written: int) -> Mine:
    return Mine(folder)


@lru_cache(maxsize=4)
def _drawn(file: Path, written: int) -> str:
    return report_html(open_report(file))


def drawn(file: Path) -> str:
    file = file / REPORT if file.is_dir() else file
    return _drawn(file, file.stat().st_mtime_ns if file.is_file() else 0)


def build(site: Site) -> None:
    ResultsTab(site).lay_out()


class ResultsTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.shipped = shipped_reports()
        self.panel = site.panel("results", self.draw)
        first = "pope" if "pope" in self.shipped else min(self.shipped, default="")
        # "ours:", "upload:" or "folder:", followed by a name or a path.
        self.source = site.field("results.open", f"ours:{first}" if first else "")
        self.folder = site.field("results.folder", "")
        self.kind = site.field("results.kind", "fixed")
        self.arm = site.field("results.arm", "", about=(self.source,))
        site.add_actions("results", self.receive, self.browse, self.remake)

    def lay_out(self) -> None:
        ours = {f"ours:{name}": open_report(path).heading for name, path in self.shipped.items()}
        place(macros.results_choice(ours, not self.site.config.shared), elem_id="results-choice")
        self.panel.place("mine")
        self.panel.place("report", report_empty())

    def path(self, screen: Screen, source: str) -> Path:
        kind, _, name = source.partition(":")
        if kind == "ours":
            return look_up("run", name, self.shipped)
        if kind == "upload":
            return uploaded_path(name)
        if not screen.client.is_owner:
            raise VlmcdError("This server opens no folders: upload the run's report.json.")
        if not name:
            raise VlmcdError("Type the folder that you gave to `vlmcd eval --out`.")
        return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for a user who does not exist)

    def mine(self, screen: Screen) -> Mine | None:
        if not screen[self.source].startswith("folder:"):
            return None
        given = self.path(screen, screen[self.source])
        run = given if given.is_dir() else given.parent
        return _mine(run, (run / REPORT).stat().st_mtime_ns) if (run / SOURCES).is_file() else None

    def draw(self, screen: Screen) -> Reply:
        if not screen[self.source]:
            return Reply()
        try:
            reply = Reply({"report": drawn(self.path(screen, screen[self.source])), "mine": ""})
        except VlmcdError as error:
            return Reply({"report": saved_note(str(error), "bad"), "mine": ""})
        if mine := self.mine(screen):
            arm = mine.arm(screen[self.arm] or None).name
            reply.fields |= self.arm.to(arm)
            found = mine.find(screen[self.kind], arm)
            arms = {each.name: each.name for each in mine.answers.arms[1:]}
            reply.parts["mine"] = macros.results_mined(KINDS, arms, found[:MOST_ROWS], len(found))
        return reply

    def opened(self, screen: Screen, source: str) -> Reply:
        drawn(self.path(screen, source))
        return Reply(fields=self.source.to(source))

    def receive(self, screen: Screen, data: ElementData) -> Reply:
        return self.opened(screen, "upload:" + "".join(map(str, chosen_files(data.get("files", ""))[:1])))

    def browse(self, screen: Screen, data: ElementData) -> Reply:
        return self.opened(screen, f"folder:{screen[self.folder].strip()}")

    def remake(self, screen: Screen, data: ElementData) -> Reply:
        """Asks the run's model again, to record the views and steps."""
        if not (mine := self.mine(screen)):
            raise VlmcdError("Open a run's folder first.")
        seed = data.get("seed", "")
        pick = mine.pick(data.get("item", ""), data.get("arm", ""), int(seed) if seed.isdecimal() else None)
        setup, sources = mine.answers.run.setup, mine.sources
        case = self.site.queue.wait(
            lambda: self.site.manager.run(
                sources.model, setup.model.precision, as_case, setup, sources, pick
            ),
            screen.client,
        )
        return self.site.open(screen, case)
