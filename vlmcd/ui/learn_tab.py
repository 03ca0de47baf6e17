"""The Learn tab. Lessons are drawn from stored runs, so they never wait for the model."""

from vlmcd.learn.facts import LessonControls
from vlmcd.learn.lessons import LESSONS, changed_settings, render_lesson
from vlmcd.ui.routes import picture_url
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import ElementData, Site

FIRST_LESSON = next(iter(LESSONS))


class LearnTab:
    """static/addresses.js keeps the page's address in step with the open lesson."""

    def __init__(self, site: Site) -> None:
        self.site = site
        site.panel("learn", self.draw).place("course")
        self.lesson = site.field("learn.lesson", FIRST_LESSON)
        self.pick = site.field("learn.pick", "0", about=(self.lesson,))
        self.guess = site.field("learn.guess", "", about=(self.lesson, self.pick))
        self.sliders = {
            name: site.field(f"learn.{name}", default, about=(self.lesson,), is_number_box=True)
            for name, default in LessonControls()
            if isinstance(default, float)
        }
        site.add_actions("learn", self.open)

    def read(self, screen: Screen) -> tuple[str, LessonControls]:
        """An address can name a lesson that does not exist. It then opens the first one."""
        name = screen[self.lesson] if screen[self.lesson] in LESSONS else FIRST_LESSON
        sliders = {slider: screen[field] for slider, field in self.sliders.items()}
        controls = LessonControls.checked(pick=screen[self.pick], guess=screen[self.guess], **sliders)
        return name, controls.changed(pick=min(controls.pick, LESSONS[name].options - 1))

    def draw(self, screen: Screen) -> Reply:
        name, controls = self.read(screen)
        return Reply({"course": render_lesson(name, controls, picture_url)}, self.lesson.to(name))

    def open(self, screen: Screen, data: ElementData) -> Reply:
        """Opens the stored run in Ask or Caption. If the lesson's controls have moved, it is run again."""
        name, controls = self.read(screen)
        case = LESSONS[name].case(controls)
        reply = self.site.open(screen, case)
        if changes := changed_settings(LESSONS[name], controls):
            reply.fields |= {f"{case.kind}.{setting}": value for setting, value in changes.items()}
            reply.run = case.kind
        return reply
