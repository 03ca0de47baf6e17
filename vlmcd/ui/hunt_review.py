"""Review a hunt, on the Cases tab: the suspects that `vlmcd hunt` found, each judged with one key press."""

import os
import shlex
from pathlib import Path

import gradio as gr

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.hunts import SUSPECTS, TABLE, FoundSuspect, HuntFolder, Judgement
from vlmcd.files import cached_until_changed
from vlmcd.render.macros import saved_note
from vlmcd.render.thumbnails import data_url
from vlmcd.ui import macros
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site, place, static_text

OWNER_ONLY = "This server opens no folders. To review a folder of photos, run vlmcd on your own machine."
SHOWN_SIDE = 1280  # a thumbnail would hide the small things that a verdict depends on


@cached_until_changed(2)  # the file grows while the hunt is still running
def ranked(suspects_file: Path) -> list[FoundSuspect]:
    return HuntFolder.open(suspects_file.parent).ranked()


class HuntReview:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.panel = site.panel("review", self.draw)
        self.typed = site.field("review.typed", "")
        self.opened = site.field("review.opened", "")
        self.current = site.field("review.current", "", about=(self.opened,))  # a suspect's key
        site.add_actions("review", self.browse, self.judge)

    def place(self) -> None:
        with gr.Accordion("Review a hunt", open=False, elem_id="review"):
            place(macros.hunt_folder(self.typed), script=static_text("review.js"))
            self.panel.place("suspect")

    def folder(self, screen: Screen, path: str) -> HuntFolder:
        if not screen.client.is_owner:
            raise VlmcdError(OWNER_ONLY)
        if not path:
            raise VlmcdError("Type the folder that `vlmcd hunt` wrote.")
        return HuntFolder.open(Path(os.path.expanduser(path)))  # noqa: PTH111 (Path's raises for ~nobody)

    def browse(self, screen: Screen, data: ElementData) -> Reply:
        path = screen[self.typed].strip()
        self.folder(screen, path)
        return Reply(fields=self.opened.to(path))

    def draw(self, screen: Screen) -> Reply:
        if not screen[self.opened]:
            return Reply({"suspect": ""})
        try:
            return Reply({"suspect": self.current_html(screen, self.folder(screen, screen[self.opened]))})
        except VlmcdError as error:
            return Reply({"suspect": saved_note(str(error), "bad")})

    def current_html(self, screen: Screen, folder: HuntFolder) -> str:
        """The chosen suspect, or else the likeliest one that has no verdict yet."""
        suspects = ranked(folder.path / SUSPECTS)
        verdicts = folder.verdicts()
        keys = [found.key for found in suspects]
        chosen = screen[self.current]
        unjudged = (number for number, key in enumerate(keys) if key not in verdicts)
        position = keys.index(chosen) if chosen in keys else next(unjudged, len(keys))
        picture = fault = ""
        try:
            picture = data_url(folder.picture(suspects[position]), SHOWN_SIDE) if position < len(keys) else ""
        except VlmcdError as error:
            fault = str(error)
        table = shlex.quote(str(folder.path / TABLE))
        return macros.hunt_review(suspects, position, verdicts, picture, fault, self.current, table)

    def judge(self, screen: Screen, data: ElementData) -> Reply:
        """The button names its suspect, so a key that is pressed twice never judges one that was not seen."""
        folder = self.folder(screen, screen[self.opened])
        suspects = ranked(folder.path / SUSPECTS)
        keys = [found.key for found in suspects]
        if data.get("suspect") not in keys:
            raise VlmcdError("That suspect is no longer in this hunt.")
        position = keys.index(data["suspect"])
        found = suspects[position]
        folder.judge(found, self.filed(screen, folder, found, data.get("verdict") == "confirmed"))
        verdicts = folder.verdicts()
        following = next((key for key in keys[position:] if key not in verdicts), "")
        reply = Reply(fields=self.current.to(following))
        try:
            folder.write_table()
        except VlmcdError:
            reply.warnings.append(f"Your verdict is saved, but {TABLE} was left as you edited it: rename it.")
        return reply

    def filed(self, screen: Screen, folder: HuntFolder, found: FoundSuspect, confirmed: bool) -> Judgement:
        """Saves a confirmed suspect as a case. Rejecting it later deletes that case, unless it was edited."""
        store = self.site.cases(screen)
        case = found.suspect.confirmed(folder.case(found))
        if confirmed:
            return Judgement(confirmed=True, saved_as=store.add(case).name)
        before = folder.verdicts().get(found.key)
        if before and store.has(name := before.saved_as) and store.open(name).annotations == case.annotations:
            store.delete(name)
        return Judgement(confirmed=False)
