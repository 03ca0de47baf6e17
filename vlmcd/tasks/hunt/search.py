"""The hunt for a mistake in one photo. The cheap steps come first, so that a suspect shows early.

1. Ask whether each of COCO's 80 things is there, and compare the answers with a detector.
2. Ask the same of the nouns in the model's own caption, and of things that go with what is there.
3. Ask the shaky questions again about the four enlarged corners.
4. Try a false premise, and the colours and counts of what is clearly there.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from PIL import Image

from vlmcd import progress
from vlmcd.cases.types import AskCase
from vlmcd.errors import VlmcdError
from vlmcd.explain.questioning import Questioner
from vlmcd.methods.zoom import CORNERS
from vlmcd.models.helpers.detector import class_scores, detector_name, load_detector
from vlmcd.models.running.backend import Backend
from vlmcd.settings import CAPTION_PRESETS, Settings
from vlmcd.tasks import last
from vlmcd.tasks.ask import Question, answer
from vlmcd.tasks.caption import CaptionRequest, caption
from vlmcd.tasks.hunt.details import COLOURLESS, colour_suspect, count_suspect
from vlmcd.tasks.hunt.objects import CAPTION_PRIOR, COMPANION_PRIOR, SPOKEN, Opinions
from vlmcd.tasks.hunt.premises import premise_suspects
from vlmcd.tasks.hunt.suspects import Suspect, Suspects
from vlmcd.text.companions import companions_of
from vlmcd.text.judging import judge
from vlmcd.text.nouns import claimed_nouns
from vlmcd.text.vocabulary import Vocabulary

MOST_OBJECT_SUSPECTS = 3
SPARE_SUSPECTS = 2  # the written answer does not always follow a hesitant yes, so some are dropped
MOST_FURTHER_THINGS = 20  # beyond COCO's classes
MOST_ZOOMED = 12
MOST_ZOOMED_AFTER_DETECTOR = 5  # zoom adds less where the detector has already given an opinion
LEAST_CHANCE_TO_ZOOM = 0.1
EARLY_CHANCE = 0.85  # a suspect this likely is shown before zoom has been consulted
CLEARLY_PRESENT = 0.9
MOST_DETAILED = 2  # things whose colour and count are asked

DESCRIBING = CaptionRequest(["detail"], settings=CAPTION_PRESETS["default"].changed(max_new_tokens=48))
ANSWERING = Settings(max_new_tokens=16)


def detector_fault() -> str:
    """Loads the detector. If it cannot be used, returns a notice that says why."""
    try:
        if not load_detector(detector_name()).zero_shot:
            return ""
        fault = "The detector has no fixed classes, so it cannot score many things at once."
    except progress.Stopped:
        raise
    except VlmcdError as error:
        fault = str(error)
    return f"{fault} The only second opinion is zoom, so more of the suspects will be false alarms."


class Hunt:
    """One photo's hunt. `opinions` holds the raw scores, by thing."""

    def __init__(self, backend: Backend, picture: Image.Image, detector: bool = True) -> None:
        self.backend = backend
        self.picture = picture
        self.uses_detector = detector
        self.questioner = Questioner(backend, picture)
        self.opinions: dict[str, Opinions] = {}
        self.box_scores: dict[str, list[float]] = {}
        self.notice = ""
        self._cases: dict[str, AskCase] = {}  # the plain answers, by question

    def run(self) -> Iterator[Suspects]:
        """Yields the suspects so far after each step. A later step may reorder them, or clear one."""
        if self.uses_detector:
            self.detect()
        self.ask_about(dict.fromkeys(Vocabulary.default().classes, 0.0), "Asking about 80 common things…")
        early = self.object_suspects(EARLY_CHANCE)
        yield self.listed(early)
        self.ask_about(self.further_things(), "Asking about things that fit the scene…")
        self.zoom()
        objects = self.object_suspects(shown={suspect.thing for suspect in early})
        yield self.listed(objects)
        progress.report("Asking about colours and counts…")
        premises = self.answered(premise_suspects(self.opinions))[:1]
        yield self.listed([*objects, *premises, *self.detail_suspects()])

    def listed(self, suspects: Iterable[Suspect]) -> Suspects:
        ranked = sorted(suspects, key=lambda suspect: -suspect.score)
        return Suspects(ranked, self.questioner.asked, self.notice)

    def detect(self) -> None:
        progress.announce_slow_step()
        progress.report("Running the object detector…")
        self.notice = detector_fault()
        self.box_scores = {} if self.notice else class_scores(self.picture)

    def ask_about(self, priors: dict[str, float], status: str) -> None:
        unasked = [Opinions(thing, 0, prior=prior) for thing, prior in priors.items()]
        answers = self.questioner.ask([each.question for each in unasked], status=status)
        for each, odds in zip(unasked, answers, strict=True):
            scores = self.box_scores.get(each.thing)
            detector = None if scores is None else max(scores, default=0.0)
            self.opinions[each.thing] = replace(each, whole=odds, detector=detector)

    def further_things(self) -> dict[str, float]:
        """Nouns of its caption and companions of what it sees, beyond COCO's classes, with their priors."""
        progress.report("Describing the picture…")
        (case,) = last(caption(self.backend, [self.picture], DESCRIBING, live=False, candidates=False))
        named = [noun.name for text in case.texts.values() for noun in claimed_nouns(text.text)]
        seen = [each.thing for each in self.clearly_present()]
        things = dict.fromkeys([*named, *companions_of([*seen, *named])])
        beyond = [thing for thing in things if not Vocabulary.default().class_of(thing)][:MOST_FURTHER_THINGS]
        return {thing: CAPTION_PRIOR if thing in named else COMPANION_PRIOR for thing in beyond}

    def clearly_present(self) -> list[Opinions]:
        present = [each for each in self.opinions.values() if each.said_yes]
        ranked = sorted(present, key=lambda each: -each.chance_present)
        return [each for each in ranked if each.chance_present >= CLEARLY_PRESENT]

    def zoom(self) -> None:
        """Asks the shakiest questions again about each enlarged corner."""
        shaky = [each for each in self.opinions.values() if each.chance_wrong >= LEAST_CHANCE_TO_ZOOM]
        shaky.sort(key=lambda each: -each.chance_wrong)
        detected = [each for each in shaky if each.detector is not None][:MOST_ZOOMED_AFTER_DETECTOR]
        others = [each for each in shaky if each.detector is None]
        for each in self.zoomed([*detected, *others][:MOST_ZOOMED]):
            self.opinions[each.thing] = each

    def zoomed(self, things: list[Opinions]) -> Iterator[Opinions]:
        questions = [each.question for each in things]
        by_corner = [
            self.questioner.ask(questions, box, f"Looking closer at the {name}…")
            for name, box in CORNERS.items()
        ]
        for each, *answers in zip(things, *by_corner, strict=True):
            odds, corner = max(zip(answers, CORNERS, strict=True))
            yield replace(each, zoom=odds, corner=corner)

    def object_suspects(self, least_chance: float = 0, shown: Container[str] = ()) -> list[Suspect]:
        """The likeliest few, and one about a thing beyond COCO's classes.

        Suspects that were already `shown` stay while they are suspected, as the user may have opened one.
        """
        likely = [each.suspect() for each in self.opinions.values() if each.chance_wrong >= least_chance]
        ranked = self.listed(filter(None, likely))
        kept = self.answered(ranked[: MOST_OBJECT_SUSPECTS + SPARE_SUSPECTS])
        earlier = [suspect for suspect in ranked if suspect.thing in shown]
        beyond = [suspect for suspect in ranked if self.opinions[suspect.thing].prior][:1]
        chosen = {suspect.thing: suspect for suspect in [*kept[:1], *self.answered([*earlier, *beyond])]}
        for suspect in kept:
            if len(chosen) < MOST_OBJECT_SUSPECTS:
                chosen.setdefault(suspect.thing, suspect)
        return list(chosen.values())

    def detail_suspects(self) -> list[Suspect]:
        """At most one about a colour, and one about a count."""
        present = [each for each in self.clearly_present() if each.thing not in SPOKEN]
        counts = (count_suspect(self.questioner, e.thing, self.box_scores.get(e.thing, ())) for e in present)
        coloured = [each for each in present if each.thing not in COLOURLESS][:MOST_DETAILED]
        colours = (colour_suspect(self.questioner, each) for each in self.zoomed(coloured))
        return self.answered(next(filter(None, found), None) for found in (colours, counts))

    def answered(self, candidates: Iterable[Suspect | None]) -> list[Suspect]:
        """Has the model write its answers, and keeps the suspects whose answer is the doubted one."""
        suspects = list(filter(None, candidates))
        new = [suspect.question for suspect in suspects if suspect.question not in self._cases]
        if questions := [Question(self.picture, text, "plain", settings=ANSWERING) for text in new]:
            self._cases |= dict(zip(new, last(answer(self.backend, questions, live=False)), strict=True))
        kept = []
        for suspect in suspects:
            case = self._cases[suspect.question]
            if judge(case.answer, [suspect.expected], suspect.question).parsed not in (
                None,
                suspect.expected,
            ):
                kept.append(suspect.model_copy(update={"answer": case.answer, "case": case}))
        return kept
