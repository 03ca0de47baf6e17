"""Every setting of a request, with its default and range. The page, the command and Python share them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Generic, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)

from vlmcd.errors import VlmcdError

DistanceName = Literal["l2", "l1", "l3", "linf", "cosine", "kl", "emd"]
Style = Literal["yes-no", "one-word", "letter", "free"]
Precision = Literal["auto", "fast", "full", "half", "8bit", "4bit"]
PRECISION_HELP = "auto, full or half; or fast, 8bit or 4bit, which are approximate."
MAX_NAME = 40
# The underscore keeps a method's own setting apart from keywords such as `style` and `adapter`.
OWN_SETTING_NAME = r"^[a-z][a-z0-9]*(_[a-z0-9]+)+$"
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=MAX_NAME)
]
OwnName = Annotated[str, StringConstraints(pattern=OWN_SETTING_NAME, max_length=MAX_NAME)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Box = tuple[Fraction, Fraction, Fraction, Fraction]  # left, top, right, bottom, as shares of the picture
History = tuple[tuple[str, str], ...]  # the earlier turns of a conversation, as (question, answer)
EntryT = TypeVar("EntryT")
ValueT = TypeVar("ValueT", bool, int, float, str)

VIEWS = ("color", "flip", "crop", "erase", "sharp", "edge", "noise")
OWN_VIEW = "own"  # the picture that a user gives as the contrast
DISTANCE_NAMES: tuple[DistanceName, ...] = get_args(DistanceName)
DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_CHARACTERS = 2000
MAX_CHECKED_CHARACTERS = 10_000
MAX_NEW_TOKENS = 512
MAX_OPENING = 500
MAX_TURNS = 20
MAX_VIEWS = 32

STYLE_SUFFIXES: dict[Style, str] = {
    "yes-no": "Please answer yes or no.",
    "one-word": "Answer with a single word.",
    "letter": "Respond with a single letter, nothing else.",
    "free": "",
}


class Record(BaseModel):
    """The base of stored data. It is immutable, and its numbers are finite."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, allow_inf_nan=False)


class Checked(BaseModel):
    """Immutable values. `checked` and `changed` report an invalid one as a one-sentence `VlmcdError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "extra_forbidden":
                raise VlmcdError(f"There is no setting called {fault['loc'][0]}.") from None
            reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it")
            subject = f"The setting {fault['loc'][0]} is" if fault["loc"] else "The settings are"
            raise VlmcdError(f"{subject} not valid: {reason}.") from None

    def changed(self, **values: Any) -> Self:
        return self.checked(**{**dict(self), **values})


@dataclass(frozen=True)
class Setting(Generic[ValueT]):
    """A setting that a method declares for itself. Its code reads the value as `settings[SETTING]`.

    The default's type is the setting's type, so write 1.0 for a number that need not be whole.
    """

    name: str  # two or more words, usually the method's name first, such as "pai_alpha"
    default: ValueT
    low: float | None = None
    high: float | None = None
    description: str = ""
    choices: tuple[str, ...] = ()  # for a text that must be one of these

    def __post_init__(self) -> None:
        if not re.fullmatch(OWN_SETTING_NAME, str(self.name)) or len(self.name) > MAX_NAME:
            raise VlmcdError(
                f"{self.name!r} cannot name a setting: join lower-case words with _, as in my_gain."
            )
        if self.name in Settings.model_fields or hasattr(Settings, self.name):
            raise VlmcdError(f"vlmcd has its own {self.name!r}: give your setting another name.")
        if type(self.default) not in (bool, int, float, str):
            raise VlmcdError(f"The default of {self.name} must be a number, a text, True or False.")
        self.checked(self.default)

    @cached_property
    def _validator(self) -> type[Checked]:
        kind: Any = Literal[self.choices] if self.choices else type(self.default)
        limits = Field(max_length=MAX_OPENING) if kind is str else Field(ge=self.low, le=self.high)
        fields: dict[str, Any] = {self.name: (kind, limits)}
        return create_model("OwnSetting", __base__=Checked, **fields)

    def checked(self, value: Any) -> ValueT:
        return getattr(self._validator.checked(**{self.name: value}), self.name)


OWN_SETTINGS: dict[str, Setting[Any]] = {}  # those of all installed methods; `methods.table` fills it


class MethodSettings(Checked):
    """The settings that matter only to the methods that name them in their `reads`."""

    # Contrast
    alpha: float = Field(
        default=1.0, ge=0, le=10, description="How hard to push away from the contrast view."
    )
    beta: float = Field(
        default=0.1, ge=0, le=1, description="Keep tokens at least this likely, relative to the best."
    )
    distance: DistanceName = Field(
        default="l2", description="How a view's distance from the original is measured."
    )
    views: tuple[Name, ...] = Field(
        default=VIEWS, max_length=MAX_VIEWS, description="The views that VSCoDe chooses from."
    )
    coreset: tuple[Name, ...] = Field(
        max_length=MAX_VIEWS,
        default=("color", "flip", "crop", "edge"),
        description="The views that the coreset method chooses from.",
    )
    boxes: tuple[Box, ...] = Field(
        default=(), max_length=100, description="What CRG blacks out; none means detect."
    )

    rule: Name | None = Field(default=None, description="Another rule than the method's own.")

    # Views
    crop_side: float = Field(default=0.5, ge=0.05, le=1, description="The crop's share of each side.")
    erase_side: float = Field(default=0.5, ge=0.05, le=1, description="The erased box's share of each side.")
    sharpness: float = Field(
        default=8.0, ge=0, le=50, description="0 blurs, 1 changes nothing, more sharpens."
    )
    noise_step: int = Field(default=500, ge=0, le=999, description="The diffusion step of the noise view.")

    @field_validator("views", "coreset", mode="before")
    @classmethod
    def _one_as_a_list(cls, views: Any) -> Any:
        return listed(views)

    @field_validator("views", "coreset")
    @classmethod
    def _in_standard_order(cls, views: tuple[str, ...]) -> tuple[str, ...]:
        """Puts the built-in views first, in their usual order. An unknown name is refused when it is used."""
        if not views:
            raise ValueError("it needs at least one view")
        return tuple(dict.fromkeys([*(view for view in (OWN_VIEW, *VIEWS) if view in views), *views]))

    @field_validator("boxes")
    @classmethod
    def _with_area(cls, boxes: tuple[Box, ...]) -> tuple[Box, ...]:
        if any(left >= right or top >= bottom for left, top, right, bottom in boxes):
            raise ValueError("a box is left, top, right, bottom, with left < right and top < bottom")
        return boxes


class Settings(MethodSettings):
    """All settings. Each is also a keyword of `ask`, `compare` and `caption`.

    Those defined here apply to every method. Methods' own settings are extra fields, which are present only
    if they differ from their defaults, or in a case of their method.
    """

    model_config = ConfigDict(extra="allow")  # so that a case opens where its plug-in is not installed
    __pydantic_extra__: dict[OwnName, bool | int | float | str] = Field(init=False)

    tiling: bool = Field(default=False, description="Use SmolVLM's own high-resolution tiles (much slower).")

    # Choosing each token
    opening: str = Field(
        default="", max_length=MAX_OPENING, description="Words that the text must begin with."
    )
    sample: bool = Field(default=False, description="Draw tokens at random instead of taking the likeliest.")
    temperature: float = Field(default=1.0, ge=0.01, le=10, description="Flattens or sharpens sampling.")
    top_k: int = Field(default=0, ge=0, description="Sample among this many tokens; 0 means all.")
    top_p: float = Field(
        default=1.0, gt=0, le=1, description="Sample among the tokens that hold this much mass."
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Fixes the random views and the sampling.")
    max_new_tokens: int = Field(
        default=64, ge=1, le=MAX_NEW_TOKENS, description="The cap on the text's length."
    )
    no_repeat_ngram: int = Field(
        default=0, ge=0, le=10, description="Ban repeats of this many tokens; 0 is off."
    )
    repetition_penalty: float = Field(
        default=1.0, ge=1, le=10, description="Discourages used tokens; 1 is off."
    )
    beams: int = Field(default=1, ge=1, le=10, description="Beam search, for captions without contrast.")

    @model_validator(mode="after")
    def _one_search(self) -> Self:
        if self.sample and self.beams > 1:
            raise ValueError("choose either sampling or beams")
        return self

    @classmethod
    def checked(cls, **values: Any) -> Self:
        for name in values.keys() - cls.model_fields.keys():
            if name not in OWN_SETTINGS:
                raise VlmcdError(f"There is no setting called {name}.")
            values[name] = OWN_SETTINGS[name].checked(values[name])
            if values[name] == OWN_SETTINGS[name].default:
                del values[name]
        return super().checked(**values)

    def changed(self, **values: Any) -> Self:
        """A checked copy. It drops the settings of plug-ins that are not installed, which a case may hold."""
        known = {name: value for name, value in self if name in Settings.model_fields or name in OWN_SETTINGS}
        return self.checked(**known | values)

    def __getitem__(self, setting: Setting[ValueT]) -> ValueT:
        return getattr(self, setting.name, setting.default)

    def with_defaults(self, own: Iterable[Setting[Any]]) -> Self:
        """A copy that holds a value for each of these settings, even for those left at their defaults."""
        return self.model_copy(update={setting.name: self[setting] for setting in own})


COMMON_SETTINGS = tuple(name for name in Settings.model_fields if name not in MethodSettings.model_fields)
SAMPLING_SETTINGS = ("temperature", "top_k", "top_p")  # they have no effect unless `sample` is on
REPLAYED_SETTINGS = ("alpha", "beta", "distance")  # a change in these can be previewed from stored logits

ASK_PRESETS = {"default": Settings(), "paper": Settings(sample=True)}
CAPTION_PRESETS = {
    "default": Settings(max_new_tokens=160, no_repeat_ngram=3),
    "paper": Settings(max_new_tokens=160, no_repeat_ngram=3, repetition_penalty=1.5, beams=5),
}


def listed(items: Any) -> Any:
    """Wraps a single string in a list, for arguments that take one name or several."""
    return [items] if isinstance(items, str) else items


def look_up(kind: str, name: str, table: Mapping[Any, EntryT]) -> EntryT:
    """The table's entry for a name that a user typed, or an error that lists the valid names."""
    if not isinstance(name, str) or name.strip().lower() not in table:
        raise VlmcdError(f"There is no {kind} called {name!r}: choose from {', '.join(table)}.")
    return table[name.strip().lower()]


def checked_text(text: str | None, kind: str = "question", limit: int = MAX_CHARACTERS) -> str:
    if not isinstance(text, str) or not text.strip():
        raise VlmcdError(f"The {kind} is empty: type one first.")
    if len(text) > limit:
        raise VlmcdError(f"The {kind} has {len(text):,} characters, and the limit is {limit:,}.")
    return text.encode(errors="replace").decode()  # a lone surrogate would crash the tokenizer


def checked_history(history: Any) -> History:
    """The earlier turns of a conversation, from a list of (question, answer) pairs or from None."""
    turns = () if history is None else history
    if not isinstance(turns, list | tuple) or not all(
        isinstance(turn, list | tuple) and len(turn) == 2 and all(isinstance(text, str) for text in turn)
        for turn in turns
    ):
        raise VlmcdError(
            'The history must be a list of pairs of texts, such as [["Is there a dog?", "No."]].'
        )
    if len(turns) > MAX_TURNS:
        raise VlmcdError(f"The conversation has {len(turns)} earlier turns, and the limit is {MAX_TURNS}.")
    return tuple(
        (
            checked_text(question, "earlier question", MAX_CHECKED_CHARACTERS),
            answer.strip() and checked_text(answer, "earlier answer", MAX_CHECKED_CHARACTERS),
        )
        for question, answer in turns
    )


def with_style(question: str, style: str | None) -> str:
    """The question followed by the style's suffix, unless it is already there."""
    suffix = look_up("answer style", style or "free", STYLE_SUFFIXES)
    if suffix.rstrip(".").lower() in question.lower():
        return question
    separator = "\n" if "\n" in question.strip() else " "
    return f"{question.rstrip()}{separator}{suffix}"
