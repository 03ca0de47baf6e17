"""Plays seeded sequences of actions on a slowed model, without waiting for it in between."""

import json
import random
from collections import Counter
from functools import cache

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import (
    SHORT,
    box,
    holding,
    open_tab,
    press,
    settled,
    shorten,
    unfold,
    upload,
)
from tests.conftest import random_picture
from vlmcd.images import load_image
from vlmcd.settings import VIEWS
from vlmcd.ui.own_view import Painting, painted

pytestmark = pytest.mark.browser

QUESTIONS = ["Is it day?", "Is it red?", "Is there a dog?"]
ACTIONS = Counter(upload=3, paste=2, ask=6, slide=3, click=3, stop=1, save=2, reload=1, offline=1, rest=3)
ACTIONS += Counter(paint=2, score=3, mark=2)
SECTIONS = "Settings", "Why", "Your own view", "Mark words"
OWN_TEXT = "A cat"
# In one go, so that no drawing comes between two readings. The picture is told by its own pixels.
ON_SCREEN = """() => {
  const value = (label) => document.querySelector(`#ask [aria-label="${label}"]`).value;
  const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
  const inColour = (part, selector) => [...document.querySelectorAll(`#ask-${part} ${selector}`)]
    .filter((element) => !element.closest("[data-earlier]"))
    .map((element) => element.cloneNode(true))
    .map((copy) => (copy.querySelectorAll("small").forEach((each) => each.remove()), copy.textContent));
  return {
    strokes: JSON.stringify(vlmcd.get("ask.strokes")),
    words: inColour("why-words", ".vl-words"),
    scored: inColour("why-own-scores", ".vl-words"),
    markable: inColour("marker-texts", ".vl-markable"),
    marks: inColour("marker-texts", "mark"),
    picture: document.querySelector("#ask-picture img")?.naturalWidth,
    question: value("Question"),
    method: value("Method"),
    alpha: value("Contrast strength α"),
    status: texts("#ask-status .vl-status")[0],
    current: ["summary", "cards", "details"].map((part) => !texts(`#ask-${part} [data-earlier]`).length),
    prompt: texts("#ask-summary .vl-question")[0],
    answers: texts("#ask .vl-said").map((text) => text.replace(/hit the cap|[(]nothing[)]/, "").trim()),
    distances: texts("#ask-cards .vl-distance b").map(Number),
    selected: document.querySelector("#ask-cards .selected")?.dataset.name,
  };
}"""


class Visitor:
    def __init__(self, page, server, model, photos, seed):
        self.page, self.server, self.model, self.photos = page, server, model, photos
        self.tab, self.random = page.locator("#ask"), random.Random(seed)
        self.saved, self.marked, self.checked = set(), set(), Counter()
        self.fresh = cache(self.fresh)

    def upload(self):
        self.width = self.random.choice(list(self.photos))
        upload(self.page, "ask", self.photos[self.width])
        expect(self.tab.locator("#ask-picture img")).to_have_js_property("naturalWidth", self.width)

    def paste(self):
        box(self.tab, "Question").select_text()
        self.page.keyboard.insert_text(self.random.choice(QUESTIONS))

    def ask(self):
        press(self.tab, "Ask")

    def slide(self):
        box(self.tab, "Contrast strength α slider").fill(self.random.choice(["0", "1", "3", "8"]))

    def click(self):
        """Whichever card is there at that moment, if any."""
        buttons = self.tab.locator("#ask-cards button")
        buttons.evaluate_all(
            "(all, share) => all[Math.floor(share * all.length)]?.click()", self.random.random()
        )

    def paint(self):
        start, end = (
            {"x": self.random.randrange(10, 80), "y": self.random.randrange(10, 60)} for _ in range(2)
        )
        pad = self.tab.locator("#own-view .vl-pad")
        pad.drag_to(pad, source_position=start, target_position=end)
        drawn = self.page.evaluate("vlmcd.get('ask.strokes').at(-1).points.at(-1)")
        assert drawn == pytest.approx([end["x"] / self.width, end["y"] / 72], abs=0.04)

    def score(self):
        box(self.tab, "A text of your own").fill(OWN_TEXT)
        press(self.tab, "Score and go on")

    def mark(self):
        seen = self.page.evaluate(ON_SCREEN)
        if seen["markable"]:
            self.marked.add((seen["picture"], seen["question"]))
            box(self.tab, "Words to mark").fill(seen["markable"][0])
            press(self.tab, "✗ False")

    def stop(self):
        press(self.tab.locator(".top"), "Stop")

    def save(self):
        title = f"Case {self.random.random()}"
        box(self.tab, "Tags").fill(title)
        press(self.tab, "Save case")
        self.page.wait_for_function("!vlmcd.get('ask.save')")
        if file := self.page.evaluate("vlmcd.get('ask.start').file"):
            self.saved.add(file)

    def reload(self):
        self.page.reload()
        unfold(self.page, *SECTIONS)
        expect(box(self.tab, "Contrast strength α")).to_be_visible()
        expect(self.tab.locator("#ask-picture img")).to_have_js_property("naturalWidth", self.width)

    def offline(self):
        self.page.context.set_offline(True)
        for action in (self.slide, self.ask, self.paste):
            action()
            self.check()
        self.page.context.set_offline(False)

    def restart(self):
        self.ask()
        self.server.restart()

    def rest(self):
        settled(self.page)

    def fresh(self, width, question, method, alpha=1.0, strokes="[]", **settings):
        photo = load_image(self.photos[width])
        if strokes := Painting(strokes=json.loads(strokes)).strokes:
            settings |= {"contrast": painted(photo, strokes), "views": [*VIEWS, "own"]}
        settings = {"style": "yes-no", "alpha": alpha, "show": VIEWS, **SHORT, **settings}
        return self.model.ask(photo, question, method, **settings)

    def check(self):
        """What is not marked as earlier is a fresh run's result, or the beginning of it."""
        seen = self.page.evaluate(ON_SCREEN)
        done = seen["status"].startswith("Done")
        assert len(set(seen["current"])) == 1 and (seen["current"][0] or not done), seen
        self.checked["done" if done else "part" if seen["current"][0] else "earlier"] += 1
        if seen["current"][0]:
            case = self.fresh(
                seen["picture"], seen["question"], seen["method"], float(seen["alpha"]), seen["strokes"]
            )
            distances = [view.distance for view in case.views][: None if done else len(seen["distances"])]
            assert seen["prompt"] == case.prompt and seen.get("selected") in (case.selected, None), seen
            assert seen["distances"] == pytest.approx(distances, abs=1e-3), seen
            for shown, whole in zip(seen["answers"], (case.plain_answer, case.answer), strict=True):
                assert shown == whole if done else shown.startswith("‹") or whole.startswith(shown), seen
            for part in ("words", "markable"):
                assert seen[part] in ([], [case.plain_answer, case.answer]), seen
            if seen["scored"]:
                room = SHORT["max_new_tokens"] + len(OWN_TEXT)
                own = self.fresh(
                    seen["picture"], seen["question"], "plain", opening=OWN_TEXT, max_new_tokens=room
                )
                assert own.answer.startswith(seen["scored"][0]), seen
            assert not seen["marks"] or (seen["picture"], seen["question"]) in self.marked, seen
        else:
            assert not any(seen[part] for part in ("words", "scored", "markable")), seen
        self.checked.update(part for part in ("scored", "marks") if seen[part])
        on_disk = {path.name for path in (self.server.folder / "data" / "visitors").glob("*/*.zip")}
        assert self.saved <= on_disk


@pytest.mark.parametrize(("seed", "restarts"), [(0, 0), (1, 1)])
def test_what_is_shown_as_current_is_a_fresh_run_and_nothing_saved_is_lost(
    visit, space, tiny, tmp_path, seed, restarts
):
    photos = {width: tmp_path / f"{width}.png" for width in (90, 100, 110)}
    for width, path in photos.items():
        random_picture(width, (width, 72)).save(path)
    page = shorten(visit(space.url))
    unfold(page, *SECTIONS)
    visitor = Visitor(page, space, tiny, photos, seed)
    actions = [*ACTIONS.elements(), *["restart"] * restarts]
    visitor.random.shuffle(actions)
    with holding(space, "slow"):
        for action in ("upload", "ask", "rest", "score", "mark", "rest", "save", *actions, "ask", "rest"):
            getattr(visitor, action)()
            visitor.check()
    assert visitor.checked["done"] >= 2 and visitor.saved
    assert all(visitor.checked[kind] for kind in ("earlier", "scored", "marks"))
    listed = open_tab(page, "Cases").locator(".vl-entries button").all()
    assert {json.loads(each.get_attribute("data-set"))["cases.chosen"] for each in listed} >= visitor.saved
