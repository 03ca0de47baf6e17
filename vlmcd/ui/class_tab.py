"""The Class tab. A student sees the cases that they handed in, and the teacher sees everybody's."""

from collections import Counter

from vlmcd.errors import VlmcdError
from vlmcd.render.saved import render_saved
from vlmcd.serving.hand_ins import HandIn, class_table
from vlmcd.ui import macros
from vlmcd.ui.routes import picture_url
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site

REFRESH_SECONDS = 3


class ClassTab:
    def __init__(self, site: Site) -> None:
        assert site.hand_ins
        self.site = site
        self.hand_ins = site.hand_ins
        site.panel("class", self.draw_gallery).place("gallery")
        site.panel("class-detail", self.draw_case).place("case")
        self.key = site.field("class.key", "")  # static/addresses.js takes it from the teacher's link
        self.outcome = site.field("class.outcome", "")  # the gallery's filter, or empty for every case
        self.names = site.field("class.names", True)
        self.chosen = site.field("class.chosen", "")  # the case that is shown in place of the gallery
        site.add_actions("class", self.table, self.open, self.remove)

    def is_teacher(self, screen: Screen) -> bool:
        return self.hand_ins.is_teacher(screen[self.key])

    def visible(self, screen: Screen) -> list[HandIn]:
        """Every action finds its cases here, so this alone decides who may see and remove which."""
        return self.hand_ins.all() if self.is_teacher(screen) else self.hand_ins.by(screen.client.visitor)

    def find(self, screen: Screen) -> HandIn | None:
        chosen = screen[self.chosen]
        return next((each for each in self.visible(screen) if each.file == chosen), None) if chosen else None

    def shown(self, screen: Screen) -> HandIn:
        if not (hand_in := self.find(screen)):
            raise VlmcdError("That case is no longer there.")
        return hand_in

    def draw_gallery(self, screen: Screen) -> Reply:
        if self.find(screen):
            return Reply({"gallery": ""})
        hand_ins = self.visible(screen)
        if not self.is_teacher(screen):
            return Reply({"gallery": macros.class_own(hand_ins, bool(screen[self.key]), picture_url)})
        tally = Counter(each.outcome for each in hand_ins)
        html = macros.class_gallery(hand_ins, tally, screen[self.outcome], screen[self.names], picture_url)
        return Reply({"gallery": html}, again=REFRESH_SECONDS)

    def draw_case(self, screen: Screen) -> Reply:
        if not (hand_in := self.find(screen)):
            return Reply({"case": ""})
        case = self.hand_ins.store(hand_in.visitor).open(hand_in.name)
        shown = case if screen[self.names] else case.model_copy(update={"author": ""})
        buttons = macros.class_buttons(case.kind, self.is_teacher(screen))
        return Reply({"case": buttons + render_saved(shown, picture_url)})

    def table(self, screen: Screen, data: ElementData) -> Reply:
        return Reply(download=("class.csv", class_table(self.visible(screen))))

    def open(self, screen: Screen, data: ElementData) -> Reply:
        hand_in = self.shown(screen)
        return self.site.open(screen, self.hand_ins.store(hand_in.visitor).open(hand_in.name))

    def remove(self, screen: Screen, data: ElementData) -> Reply:
        hand_in = self.shown(screen)
        self.hand_ins.store(hand_in.visitor).delete(hand_in.name)
        return Reply(fields=self.chosen.to(""))
