"""A suspect is an answer that a second opinion contradicts. Only a person can confirm that it is wrong."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field

from vlmcd.cases.annotate import annotate
from vlmcd.cases.types import AskCase, Record
from vlmcd.text.judging import judge

SuspectKind = Literal["invention", "miss", "premise", "colour", "count"]

KIND_TITLES: dict[SuspectKind, str] = {
    "invention": "Invented object",
    "miss": "Missed object",
    "premise": "False premise",
    "colour": "Colour",
    "count": "Count",
}
NOTHING_FOUND = "No suspect: wherever a second opinion was taken, it agreed with the model."
UNCONFIRMED = "These are suspected mistakes. Look at the photo before you call one wrong."


class Suspect(Record):
    kind: SuspectKind
    thing: str  # what the question is about
    question: str
    answer: str = ""  # the model's plain answer
    expected: Literal["yes", "no"]  # for a false premise, "no" means that there is no such thing
    reason: str  # why we doubt the answer
    score: float  # a higher one is listed first; it is not a probability
    case: AskCase | None = Field(default=None, exclude=True, repr=False)  # the plain answer, as a case

    @property
    def title(self) -> str:
        return KIND_TITLES[self.kind]

    def is_fixed_by(self, answer: str) -> bool:
        """Whether this answer to the question is the expected one."""
        return judge(answer, [self.expected], self.question).score == 1

    def confirmed(self, case: AskCase) -> AskCase:
        """A case of this question, marked with the true answer and with how the mistake was found."""
        notes = case.notes or f"Found by a hunt for mistakes, and then confirmed. {self.reason}"
        return annotate(case, notes=notes, tags=[*case.tags, "hunt", self.kind], truth=self.expected)


class Suspects(list[Suspect]):
    """The suspects of one photo, likeliest first."""

    def __init__(self, suspects: Iterable[Suspect] = (), questions: int = 0, notice: str = "") -> None:
        super().__init__(suspects)
        self.questions = questions  # how many different ones the model was asked
        self.notice = notice  # what the reader must know, such as that the detector did not load

    def summary(self) -> dict[str, Any]:
        """What `--json` gives."""
        suspects = [suspect.model_dump() for suspect in self]
        return {"suspects": suspects, "questions": self.questions, "notice": self.notice}
