"""Scripts what the tiny model and the detector say in a hunt, as random weights have no opinions."""

from dataclasses import replace

from vlmcd.explain.questioning import Questioner
from vlmcd.methods.zoom import CORNERS
from vlmcd.tasks.hunt import premises, search
from vlmcd.text.nouns import Noun, is_there
from vlmcd.text.vocabulary import Vocabulary

NO = -5.0
# The log-odds of yes for the whole picture, and for its top-right corner. Any other corner gets a firm no.
ODDS = {
    is_there("car"): (6, 7),  # is there
    is_there("bench"): (1, -2),  # is invented
    is_there("cup"): (-0.5, 6),  # is missed
    is_there("fence"): (0.3, -3),  # is invented, and goes with a car
    is_there("tree"): (1, 7),  # is there, and the detector does not know it
    "Is the car red?": (6, 6),
    "Is the car blue?": (1, -1),
    "Are there two cars in the image?": (1, 0),
}
BOXES = {"car": [0.99, 0.1], "cup": [0.99]}


def script(patch, odds=ODDS, boxes=BOXES, modules=(search, premises)):
    """Returns a list that collects the questions asked of the whole picture."""
    asked = []
    answer = search.answer

    def ask(self, questions, crop=None, status=""):
        asked.extend(() if crop else questions)
        if crop not in (None, CORNERS["top-right"]):
            return [NO] * len(questions)
        return [odds.get(question, (NO, NO))[bool(crop)] for question in questions]

    def said(backend, question):
        opening = "Yes." if odds.get(question.text, (NO,))[0] > 0 else "No."
        opening = "Brown." if question.text.startswith("What") else opening
        return replace(
            question,
            settings=question.settings.changed(
                opening=opening, max_new_tokens=len(backend.family.tokenizer.tokenize(opening))
            ),
        )

    for module in modules:
        patch.setattr(module, "Questioner", type("Scripted", (Questioner,), {"ask": ask}))
    patch.setattr(
        search,
        "answer",
        lambda backend, questions, live: answer(backend, [said(backend, q) for q in questions], live),
    )
    patch.setattr(search, "claimed_nouns", lambda text: [Noun(0, 0, "man"), Noun(0, 0, "statue")])
    patch.setattr(
        search, "DESCRIBING", replace(search.DESCRIBING, settings=search.ANSWERING.changed(max_new_tokens=1))
    )
    patch.setattr(search, "detector_fault", lambda: "")
    classes = Vocabulary.default().classes
    patch.setattr(search, "class_scores", lambda picture: {name: boxes.get(name, []) for name in classes})
    return asked
