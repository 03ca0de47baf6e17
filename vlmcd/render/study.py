"""A case study: what a figure or a LaTeX fragment shows of some cases, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from string import ascii_lowercase

from vlmcd.cases.document import MAX_TITLE, AnyCase
from vlmcd.cases.types import AskCase, Text
from vlmcd.errors import VlmcdError
from vlmcd.render import passages, setups, verdict
from vlmcd.render.cards import percent, token_labels
from vlmcd.render.claims import figure_note
from vlmcd.render.groups import side_by_side
from vlmcd.render.passages import ShownText, TextRun
from vlmcd.settings import MAX_CHARACTERS, listed, look_up

PANELS = {
    "picture": "Picture",
    "views": "Views",
    "tokens": "Token probabilities",
    "texts": "Answers and captions",
    "added": "New words",
    "verdict": "Verdict",
    "maps": "Maps",
    "layers": "Layer by layer",
    "end": "End-token curves",
    "settings": "Settings",
}
ONE_COLUMN, TWO_COLUMNS = 3.3, 7.0
NARROWEST, WIDEST = 2.5, 20
MOST_CASES, MOST_SECTIONS = 100, len(ascii_lowercase)

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class StudyText:
    """One text of one case, and the passage that shows it."""

    case: AnyCase
    name: str
    passage: ShownText

    @property
    def text(self) -> Text:
        return self.case.texts[self.name]


@dataclass(frozen=True)
class StudySection:
    """The answers to one question, or the captions of one picture."""

    cases: Sequence[AnyCase]
    letter: str  # such as "(a) ", or empty if there is no other section
    texts: Sequence[StudyText]
    reference: str
    setup: str  # the settings in which it differs from the other sections

    @property
    def asked(self) -> list[AskCase]:
        return [case for case in self.cases if isinstance(case, AskCase)]

    @property
    def passages(self) -> list[ShownText]:
        reference = ShownText("Reference", [TextRun(self.reference)], colour="#1b1c22")
        return [reference] * bool(self.reference) + [shown.passage for shown in self.texts]

    @property
    def title(self) -> str:
        titles = {case.title for case in self.cases} - {""}
        return titles.pop() if len(titles) == 1 else ""

    @property
    def prompt(self) -> str:
        earlier = "".join(f"“{question}” → “{answer}”\n" for question, answer in self.cases[0].history)
        prompts = dict.fromkeys(case.prompt for case in self.cases)
        return earlier + " / ".join(f"“{prompt}”" for prompt in prompts)

    @property
    def verdict(self) -> str:
        """The true answer, and for one case a sentence on what happened."""
        lines = [f"True answer: {case.truth}" for case in self.cases if case.truth]
        if len(self.cases) == 1 and len(self.texts) == len(self.cases[0].texts):
            lines.append(_sentence(self.cases[0]))
        lines += [case.notice for case in self.cases]
        return "\n".join(dict.fromkeys(filter(None, lines)))


@dataclass(frozen=True)
class Study:
    sections: Sequence[StudySection]
    width: float
    panels: frozenset[str]
    title: str
    setup: str  # the settings that all cases share
    fit: bool  # panels may be left out to fit the figure on one page
    compact: bool = False  # pictures are small, and of an answer's views only the selected one is shown

    @property
    def key(self) -> list[TextRun]:
        shown = [passage for section in self.sections for passage in section.passages]
        return passages.key(shown) if "texts" in self.panels else []

    @property
    def footnotes(self) -> list[str]:
        """The settings if asked for, and notes on doubtful marks, approximate numbers and credits."""
        cases = [case for section in self.sections for case in section.cases]
        rough = " / ".join(dict.fromkeys(case.model.label for case in cases if case.model.approximate))
        credits: dict[str, str] = {}
        for section in self.sections:
            for credit in {case.credit: None for case in section.cases if case.credit}:
                credits[credit] = credits.get(credit, "") + section.letter
        named = [f"Picture {letters}".strip() + f": {credit}" for credit, letters in credits.items()]
        setup = self.setup * ("settings" in self.panels)
        warning = "" if rough in setup else f"Some or all numbers are {rough}"
        has_marks = any(run.kind == "doubtful" for run in self.key)
        checks = figure_note([text for case in cases for text in case.texts.values()]) if has_marks else ""
        return list(filter(None, [setup, checks, warning, *named]))


def study(
    cases: Sequence[AnyCase],
    width: float = TWO_COLUMNS,
    panels: Names = None,
    reference: Names = None,
    variants: Names = None,
    title: str = "",
    fit: bool = False,
) -> Study:
    """Checks the requested layout and groups the cases. `vlmcd.figure` explains the arguments."""
    if not isinstance(width, Real) or not NARROWEST <= width <= WIDEST:
        raise VlmcdError(f"A figure's width is {NARROWEST} to {WIDEST} inches: {ONE_COLUMN} is one column.")
    if len(title) > MAX_TITLE:
        raise VlmcdError(f"The title has {len(title):,} characters, and the limit is {MAX_TITLE}.")
    chosen = _panels(panels)
    groups = _groups(cases)
    wanted = _variants(cases, variants)
    references = _references(reference, groups)
    facts = [setups.facts(case, _names(case, wanted)) for group in groups for case in group]
    common, rest = setups.split(facts)
    sections = []
    for letter, group, true_text in zip(ascii_lowercase, groups, references, strict=False):
        shared, own = setups.split([rest.pop(0) | _names_given(case) for case in group])
        shared |= {"title": "", "author": ""}  # these are only needed to tell cases apart
        texts = _texts(group, own, wanted, "added" in chosen)
        label = f"({letter}) " if len(groups) > 1 else ""
        sections.append(StudySection(group, label, texts, true_text, setups.in_words(shared)))
    return Study(sections, float(width), chosen, title, setups.in_words(common), fit or panels is None)


def _panels(panels: Names) -> frozenset[str]:
    known = {name: name for name in PANELS}
    chosen = frozenset(look_up("panel", name, known) for name in listed(known if panels is None else panels))
    if not chosen - {"settings", "added"}:
        raise VlmcdError("Choose at least one panel besides the settings.")
    return chosen


def _sentence(case: AnyCase) -> str:
    """The page's verdict, unless the answers part after the first token: then it is about where they part."""
    if not isinstance(case, AskCase) or not (place := verdict.parting_step(case)) or case.about.revises:
        return verdict.sentence(case)
    step = case.contrasted.steps[place]
    chosen = next(candidate for candidate in step.candidates if candidate.id == step.token)
    cause = f"the {step.view} view" if step.view else case.about.title
    change = f"“{token_labels([chosen.text])[0]}” from {percent(chosen.original)} to {percent(chosen.final)}"
    return f"The answers part at token {place + 1}, where {cause} takes {change}."


def _groups(cases: Sequence[AnyCase]) -> list[list[AnyCase]]:
    if len(cases) > MOST_CASES or len(groups := side_by_side(cases)) > MOST_SECTIONS:
        raise VlmcdError(f"A figure takes at most {MOST_CASES} cases and {MOST_SECTIONS} sections.")
    return groups


def _variants(cases: Sequence[AnyCase], variants: Names) -> list[str] | None:
    if variants is None:
        return None
    captioned = [case for case in cases if case.captions]
    known = {name: name for case in captioned for name in case.captions}
    wanted = list(dict.fromkeys(look_up("caption", name, known) for name in listed(variants) if known))
    if not wanted or not all(case.captions.keys() & wanted for case in captioned):
        raise VlmcdError("The variants must name at least one caption of every captioned case.")
    return wanted


def _names(case: AnyCase, variants: Sequence[str] | None) -> list[str]:
    """The texts of this case to show. `variants` chooses only among captions."""
    if variants is None or not case.captions:
        return list(case.texts)
    return [name for name in variants if name in case.captions]


def _references(reference: Names, groups: Sequence[object]) -> list[str]:
    texts = [(text or "").strip() for text in listed(reference or [""] * len(groups))]
    if len(texts) != len(groups):
        raise VlmcdError(f"Give a reference, or an empty one, for each of the {len(groups)} pictures.")
    if max(map(len, texts)) > MAX_CHARACTERS:
        raise VlmcdError(f"A reference may have {MAX_CHARACTERS:,} characters.")
    return texts


def _names_given(case: AnyCase) -> setups.SetupFacts:
    return {name: value for name, value in case if name in ("title", "author") and value}


def _label(own: setups.SetupFacts) -> str:
    return setups.in_words(own | {"model": own.get("model", "").rpartition("/")[2]})


def _texts(
    cases: Sequence[AnyCase], own: Sequence[setups.SetupFacts], variants: Sequence[str] | None, added: bool
) -> list[StudyText]:
    """The texts of one section. A case's own settings are named above its first caption."""
    if asked := [case for case in cases if isinstance(case, AskCase)]:
        return _answers(asked, own)
    return [
        StudyText(case, name, passages.caption(case, name, added, "" if place else _label(facts)))
        for case, facts in zip(cases, own, strict=True)
        for place, name in enumerate(_names(case, variants))
    ]


def _answers(asked: Sequence[AskCase], own: Sequence[setups.SetupFacts]) -> list[StudyText]:
    """The answers to one question. A plain answer is shown once, before the methods that share it."""
    long = passages.is_long(asked)
    found = []
    plains = [{t: fact for t, fact in each.items() if t in setups.PLAIN_TOPICS} for each in own]
    runs = [(facts, case.plain_answer) for case, facts in zip(asked, plains, strict=True)]
    for place, case in enumerate(asked):
        at = verdict.parting_step(case) if long else None
        if runs[place] not in runs[:place]:
            sharing = [other for other, run in zip(asked, runs, strict=True) if run == runs[place]]
            first = max(sharing, key=lambda other: (len(other.plain.marks), bool(other.truth)))
            plain = passages.answer(first, "plain", at if len(sharing) == 1 else None, _label(plains[place]))
            found.append(StudyText(first, "plain", plain))
        if not case.about.is_plain:
            passage = passages.answer(case, case.method, at, _label(own[place]))
            found.append(StudyText(case, case.method, passage))
    return found
