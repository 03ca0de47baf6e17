"""A case: the inputs, the settings, the model's identity and every recorded step."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal, Self, TypeVar

from PIL import Image
from pydantic import Field

from vlmcd.adapters.format import AdapterIdentity
from vlmcd.cases.credit import known_credit
from vlmcd.cases.display import Displayed, brief
from vlmcd.cases.explanations import Claim, Token, Word, WordMap
from vlmcd.methods.method import Description
from vlmcd.methods.variants import Variant
from vlmcd.methods.views import RECIPES
from vlmcd.methods.yes_no import YesNo
from vlmcd.settings import MAX_TURNS, Box, DistanceName, History, Precision, Record, Settings, Style

# The fields that a person types.
ANNOTATIONS = ("title", "author", "notes", "tags", "credit", "truth", "objects")


class ModelInfo(Record):
    id: str  # a Hub id, or a folder's name without its path
    revision: str | None = None
    family: str
    precision: Precision  # as asked for
    arithmetic: str  # the number formats that were really used
    device: str
    versions: dict[str, str] = Field(default_factory=dict)
    approximate: bool = False  # some part was quantised, so the numbers are not quite the model's own
    # Whether another run at precision auto may give exact numbers. It cannot if auto is what quantised it.
    exact_at_auto: bool = Field(default_factory=lambda fields: fields.get("precision") != "auto")

    @property
    def label(self) -> str:
        """The number formats that were used, worded as every display shows them."""
        return f"approximate: {self.arithmetic}" if self.approximate else self.arithmetic

    @property
    def caveat(self) -> str:
        """For approximate numbers, a sentence that says so and how to get the exact ones."""
        if not self.approximate:
            return ""
        if not self.exact_at_auto:
            return "These numbers are approximate: the model was quantised to fit in the memory."
        return "These numbers are approximate: run it again at precision auto for the exact ones."


class Candidate(Record):
    """A token's probability at one step: the model's own for the original and the contrast, and the final."""

    id: int
    text: str
    original: float
    contrast: float | None
    final: float
    kept: bool  # passed the cutoff
    banned: bool = False  # removed before the rule ran, as a repeat or a blocked end token


class Step(Record):
    token: int
    text: str  # what this step added to the text: empty for an end token or part of a character
    view: str | None  # the contrast used at this step
    end_probability: float
    moved: float  # the probability mass that the rule moved, from 0 to 1
    changed: bool  # the rule changed which token is likeliest
    candidates: tuple[Candidate, ...]  # the chosen token is always among them
    forced: bool = False  # the token is part of the user's opening, so the model did not choose it


class Mark(Record):
    """A person's judgement of the characters from `start` to `end` of a text."""

    start: int = Field(ge=0)
    end: int = Field(gt=0)
    true: bool


class Revision(Record):
    """A method struck out the text from step `at` on, and continued differently."""

    at: int = Field(ge=0)
    struck: str  # the words that were struck out
    note: str  # the method's reason
    boxes: tuple[Box, ...] = ()  # where the method looked


class Text(Record):
    steps: tuple[Step, ...] = ()
    ended: bool = False  # with an end token, and not at the cap on its length
    revisions: tuple[Revision, ...] = ()
    marks: tuple[Mark, ...] = ()  # in order, and never overlapping
    claims: tuple[Claim, ...] | None = None  # None until the text has been checked
    checked_topics: tuple[str, ...] = ()  # which of `MARKS_RIGHT` that check looked for
    scored_words: tuple[Word, ...] = ()
    maps: tuple[WordMap, ...] = ()  # oldest first

    @property
    def text(self) -> str:
        return "".join(step.text for step in self.steps).strip()

    @property
    def tokens(self) -> list[int]:
        return [step.token for step in self.steps]

    @property
    def words(self) -> int:
        return len(self.text.split())

    def offset(self, step: int) -> int:
        """Where this step begins in `text`."""
        return min(len("".join(each.text for each in self.steps[:step]).lstrip()), len(self.text))

    @property
    def forced_steps(self) -> int:
        return sum(step.forced for step in self.steps)

    @property
    def opening(self) -> str:
        """The start of `text` that the user forced."""
        return self.text[: self.offset(self.forced_steps)]

    @property
    def attributed(self) -> str:
        """`text` for places that have no styles, with any forced opening set apart from the model's words."""
        return f"[forced: {self.opening}]{self.text[len(self.opening) :]}" if self.opening else self.text

    @property
    def first_choice(self) -> Step | None:
        """The first step that the model chose."""
        return next((step for step in self.steps if not step.forced), None)

    @property
    def cut_short(self) -> bool:
        """Whether a method struck out the last words, and nothing took their place."""
        return self.ended and any(each.at == len(self.steps) - 1 for each in self.revisions)

    @property
    def length(self) -> str:
        """Its length in words, and how it ended unless it did so by itself."""
        ending = ", cut short" if self.cut_short else "" if self.ended else ", cut off"
        return f"{self.words} word{'s' * (self.words != 1)}{ending}"

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("text", brief(self.attributed)), ("words", self.words), ("ended", self.ended)]


class ViewResult(Record):
    name: str
    picture: Image.Image = Field(exclude=True, repr=False)  # as the model got it
    note: str = ""  # what else differs from the original, such as a changed prompt
    boxes: tuple[Box, ...] = ()  # the parts of the original that were kept or blacked out
    distance: float  # by the case's distance setting
    distances: dict[DistanceName, float]
    top: tuple[Token, ...]
    probabilities: tuple[float, ...] = Field(repr=False)  # one for each of the case's `first_tokens`
    offset: float = Field(default=0.0, repr=False)  # a logit is this plus the logarithm of its probability


class Case(Record, Displayed):
    """What answers and captions have in common. Methods that take a `name` mean one of `texts`."""

    image: Image.Image = Field(exclude=True, repr=False)
    contrast: Image.Image | None = Field(default=None, exclude=True, repr=False)  # the user's own view
    prompt: str  # as the model got it
    history: History = Field(default=(), max_length=MAX_TURNS)  # the turns before the prompt
    settings: Settings
    model: ModelInfo
    notice: str = ""  # anything that the reader must know, such as a method that did not apply
    pending: tuple[str, ...] = ()  # while running: the views that are still to be encoded
    done: bool = True
    seconds: float = 0.0  # the model time that this result would take by itself, on a new picture
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    # A saved case's own identity, which stays when it is edited. Two people's cases of one run differ in it.
    id: str = Field(default="", pattern=r"^[0-9a-f]{0,32}$")  # empty until the page has saved the case
    title: str = ""
    author: str = ""
    notes: str = ""
    tags: tuple[str, ...] = ()
    credit: str = Field(default_factory=lambda fields: known_credit(fields.get("image")))  # of the picture

    @property
    @abstractmethod
    def texts(self) -> dict[str, Text]:
        """Everything that the model wrote, by name."""

    @abstractmethod
    def with_texts(self, texts: Mapping[str, Text]) -> Self:
        """A copy with these in place of `texts`, which must have the same names."""

    def with_text(self, name: str, **fields: Any) -> Self:
        """A copy in which one text has these fields changed."""
        return self.with_texts(self.texts | {name: self.texts[name].model_copy(update=fields)})

    def is_same_run(self, other: "Case") -> bool:
        """Whether both show the same result of the model, whatever people have added to them."""
        return self.created == other.created and self.texts.keys() == other.texts.keys()

    def with_maps_of(self, other: "Case") -> Self:
        """A copy with the maps and word probabilities of `other`, if that is a copy of the same result."""
        case = self
        for name, text in other.texts.items() if self.is_same_run(other) else ():
            if text.maps and text.steps == self.texts[name].steps:
                case = case.with_text(name, maps=text.maps, scored_words=text.scored_words)
        return case

    @property
    def conversation(self) -> str:
        """The prompt, after a line for each earlier turn."""
        return "".join(f"{question} → {answer}\n" for question, answer in self.history) + self.prompt

    @property
    def annotations(self) -> dict[str, str]:
        """Everything that a person has typed or marked in this case, by field."""
        given = {name: str(value) for name, value in self if name in ANNOTATIONS and value}
        if self.credit == known_credit(self.image):
            given.pop("credit", None)
        marked = {name: text for name, text in self.texts.items() if text.marks}
        return given | {f"marks in {name}": f"{text.text} {text.marks}" for name, text in marked.items()}


class AskCase(Case):
    kind: Literal["ask"] = "ask"
    question: str  # as typed
    style: Style | None = None
    method: str
    about: Description = Field(repr=False)  # the method's labels, so that a case opens without its plug-in
    contrasts: tuple[str, ...] = ()  # the views that the method used; any others are only shown
    truth: str = ""
    doubted_premises: tuple[str, ...] = ()  # things that the question assumes, and the model says are absent
    # The original's likeliest first tokens (200 at most, down to 0.001 of the best) and each view's top five,
    # by the original's probability.
    first_tokens: tuple[Token, ...] = Field(default=(), repr=False)
    views: list[ViewResult] = Field(default_factory=list)
    plain: Text = Field(default=Text(), repr=False)
    contrasted: Text = Field(default=Text(), repr=False)

    # These stand in for what only captions have, so that most code need not ask which kind of case it has.
    captions: ClassVar[Mapping[str, "Caption"]] = {}
    adapter: ClassVar[None] = None

    @property
    def texts(self) -> dict[str, Text]:
        """The plain answer and the method's, by name."""
        return {"plain": self.plain, self.method: self.contrasted}

    def with_texts(self, texts: Mapping[str, Text]) -> Self:
        return self.model_copy(update={"plain": texts["plain"], "contrasted": texts[self.method]})

    def title_of(self, name: str) -> str:
        return self.about.title if name == self.method else "Plain"

    def method_of(self, name: str) -> str:
        return name

    def prompt_of(self, name: str) -> str:
        return self.prompt

    def adapter_of(self, name: str) -> AdapterIdentity | None:
        return None

    def min_tokens_of(self, name: str) -> int:
        return 0

    def methods_applied(self, names: Iterable[str]) -> list[Description]:
        """The methods that had a part in these texts. One that needs a view and selected none had no part."""
        return [self.about] if self.method in names and (self.selected or not self.about.contrasts) else []

    @property
    def heading(self) -> str:
        """What the case is called in lists and file names."""
        return self.title or self.question

    @property
    def subject(self) -> str:
        """Cases with the same picture and the same subject are shown side by side."""
        return self.conversation

    @property
    def answer(self) -> str:
        return self.contrasted.text

    @property
    def plain_answer(self) -> str:
        return self.plain.text

    @property
    def selected(self) -> str | None:
        return self.contrasted.steps[0].view if self.contrasted.steps else None

    @property
    def premise_notice(self) -> str:
        """A warning for when the question assumes a thing that the model itself says is not there."""
        things = " or ".join(self.doubted_premises)
        return things and f"Asked directly, the model sees no {things}. It may only be playing along."

    @property
    def pickable(self) -> tuple[str, ...]:
        """The views on show that could be the contrast instead. Each is a method of the same name."""
        return () if self.pending else tuple(view.name for view in self.views if view.name in RECIPES)

    @property
    def answers(self) -> YesNo:
        """Which of the first tokens spell yes and no."""
        return YesNo.among(enumerate(token.text for token in self.first_tokens))

    def __repr_args__(self) -> list[tuple[str, Any]]:
        texts = self.question, self.plain.attributed, self.contrasted.attributed
        said = zip(("question", "plain_answer", "answer"), map(brief, texts), strict=True)
        return [("method", self.method), *said, ("selected", self.selected)]

    def summary(self) -> dict[str, Any]:
        """What `--json` and the HTTP API give."""
        views = [view.model_dump(mode="json", include={"name", "distance", "top"}) for view in self.views]
        return {
            "answer": self.answer,
            "plain_answer": self.plain_answer,
            "opening": self.plain.opening,
            "selected": self.selected,
            "views": views,
            "doubted_premises": list(self.doubted_premises),
            **self.model_dump(
                mode="json", include={"question", "prompt", "history", "method", "notice", "model"}
            ),
        }


class Caption(Text):
    variant: Variant
    about: Description = Field(repr=False)  # its method
    left_alone: bool = False  # that method did not apply
    prompt: str
    min_tokens: int = 0  # the end token was banned for this many tokens


class CaptionCase(Case):
    kind: Literal["caption"] = "caption"
    adapter: AdapterIdentity | None = None
    objects: tuple[str, ...] | None = None  # the objects that are really there, if any is judged
    absent: tuple[str, ...] | None = None  # those that are not; None: every other one
    captions: dict[str, Caption] = Field(default_factory=dict)

    @property
    def texts(self) -> dict[str, Text]:
        return dict(self.captions)

    def with_texts(self, texts: Mapping[str, Text]) -> Self:
        return self.model_copy(update={"captions": dict(texts)})

    def title_of(self, name: str) -> str:
        return self.captions[name].variant.title

    def method_of(self, name: str) -> str:
        return self.captions[name].variant.method

    def prompt_of(self, name: str) -> str:
        return self.captions[name].prompt

    def adapter_of(self, name: str) -> AdapterIdentity | None:
        return self.adapter if self.captions[name].variant.adapted else None

    def min_tokens_of(self, name: str) -> int:
        return self.captions[name].min_tokens

    def methods_applied(self, names: Iterable[str]) -> list[Description]:
        return [self.captions[name].about for name in names if not self.captions[name].left_alone]

    @property
    def heading(self) -> str:
        return self.title or next(iter(self.captions.values())).attributed or "Captions"

    @property
    def subject(self) -> str:
        return ""  # all captions of a picture belong together, whatever their prompts

    # These stand in for what only answers have, so that most code need not ask which kind of case it has.
    question: ClassVar[str] = ""
    truth: ClassVar[str] = ""
    views: ClassVar[tuple[ViewResult, ...]] = ()
    first_tokens: ClassVar[tuple[Token, ...]] = ()
    selected: ClassVar[None] = None

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [(name, brief(caption.attributed)) for name, caption in self.captions.items()]

    def summary(self) -> dict[str, Any]:
        """What `--json` and the HTTP API give."""
        captions = {
            name: {"text": c.text, "ended": c.ended, "words": c.words} for name, c in self.captions.items()
        }
        return {
            "captions": captions,
            "opening": self.settings.opening.strip(),
            **self.model_dump(mode="json", include={"prompt", "adapter", "notice", "model"}),
        }


SomeCase = TypeVar("SomeCase", bound=AskCase | CaptionCase)
