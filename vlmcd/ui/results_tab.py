"""The Results tab: an overview of our runs, any one run's report, and its rows that are worth opening."""

import os
from functools import cache
from pathlib import Path

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import Report, open_report, shipped_reports
from vlmcd.evaluate.runs.folder import REPORT, SOURCES
from vlmcd.evaluate.runs.mining import KINDS, RunMiner, as_case
from vlmcd.files import cached_until_changed
from vlmcd.learn.effects import render_effects
from vlmcd.render.macros import saved_note
from vlmcd.settings import look_up
from vlmcd.ui import macros
from vlmcd.ui.guard import uploaded_path
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site
from vlmcd.ui.uploads import chosen_files

MOST_ROWS = 20
OVERVIEW = "All our runs, in one picture"


@cached_until_changed(1)
def _mine(report: Path) -> RunMiner:
    return RunMiner(report.parent)


@cached_until_changed(4)
def _drawn(report: Path) -> str:
    return report_html(open_report(report))


def drawn(path: Path) -> str:
    return _drawn(path / REPORT if path.is_dir() else path)


@cache
def our_reports() -> dict[str, Report]:
    return {name: open_report(path) for name, path in shipped_reports().items()}


class ResultsTab:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.panel = site.panel("results", self.draw)
        # Empty for the overview of our runs. Or "ours:", "upload:" or "folder:", and then a name or a path.
        self.source = site.field("results.open", "")
        self.folder = site.field("results.folder", "")
        self.kind = site.field("results.kind", "fixed")
        self.arm = site.field("results.arm", "", about=(self.source,))
        site.add_actions("results", self.receive, self.browse, self.remake)

        for part in "choice", "mine", "report":
            self.panel.place(part)

    def path(self, screen: Screen, source: str) -> Path:
        kind, _, name = source.partition(":")
        if kind == "ours":
            return look_up("run", name, shipped_reports())
        if kind == "upload":
            return uploaded_path(name)
        if not screen.client.is_owner:
            raise VlmcdError("This server opens no folders: upload the run's report.json.")
        if not name:
            raise VlmcdError("Type the folder that you gave to `vlmcd eval --out`.")
        return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for a user who does not exist)

    def mine(self, screen: Screen) -> RunMiner | None:
        if not screen[self.source].startswith("folder:"):
            return None
        given = self.path(screen, screen[self.source])
        run = given if given.is_dir() else given.parent
        return _mine(run / REPORT) if (run / SOURCES).is_file() else None

    def draw(self, screen: Screen) -> Reply:
        sources = {"": OVERVIEW} | {f"ours:{name}": report.heading for name, report in our_reports().items()}
        sources.setdefault(source := screen[self.source], "Your run")
        reply = Reply({"choice": macros.results_choice(sources, screen.client.is_owner), "mine": ""})
        try:
            reply.parts["report"] = (
                drawn(self.path(screen, source)) if source else render_effects(our_reports())
            )
        except VlmcdError as error:
            reply.parts["report"] = saved_note(str(error), "bad")
            return reply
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
        return self.opened(screen, "upload:" + "".join(map(str, chosen_files(data)[:1])))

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
