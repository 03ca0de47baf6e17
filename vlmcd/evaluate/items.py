"""What every benchmark is read into, and what its scorer is given."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from vlmcd.errors import VlmcdError
from vlmcd.files import file_digest
from vlmcd.images import load_image, load_image_bytes
from vlmcd.settings import History


@dataclass(frozen=True, slots=True)
class Embedded:
    """A picture that a table holds itself."""

    digest: str
    read: Callable[[], bytes] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Item:
    """One question about one picture."""

    id: str  # unique in its benchmark
    picture: str  # equal for items that share a picture
    source: Path | Embedded
    prompt: str  # without the answer style's suffix
    category: str
    truth: tuple[str, ...]  # the right answer, the accepted answers, or the reference captions
    group: str | None = None  # equal for items that are scored together, so keep or drop them together
    options: tuple[str, ...] = ()  # the texts of options A, B, ...
    objects: frozenset[str] | None = None  # the COCO classes in the picture, where they are known
    history: History = ()  # the earlier turns, if the question continues a conversation
    is_known_mistake: bool = False  # it was chosen because a model answered it wrongly

    @property
    def is_yes_no(self) -> bool:
        return self.truth in (("yes",), ("no",))

    @property
    def best_answer(self) -> str:
        """The most common of the accepted answers."""
        return max(self.truth, key=self.truth.count, default="")

    @property
    def references(self) -> tuple[str, ...]:
        """People's captions, for an item of a benchmark of captions."""
        return self.truth

    def picture_digest(self) -> str | None:
        """None if its file cannot be read."""
        try:
            return file_digest(self.source) if isinstance(self.source, Path) else self.source.digest
        except OSError:
            return None

    def open_picture(self) -> Image.Image:
        if isinstance(self.source, Path):
            return load_image(self.source)
        name = f"The picture of question {self.id}"
        try:
            return load_image_bytes(self.source.read(), name)
        except ValueError as error:
            raise VlmcdError(f"{name} is not valid base64.") from error


class Answer(NamedTuple):
    """What a model said to an item."""

    item: Item
    text: str
    margin: float | None = None  # how far the first token favours yes over no, on any rising scale
    seed: int = 0  # tells apart several answers to one item
    measured: Mapping[str, float] = {}  # by metric, from further measures such as retrieval


def checked(items: list[Item], data: Path) -> list[Item]:
    """A reader's last step: there are items, and their ids are unique."""
    if not items:
        raise VlmcdError(f"{data} holds no questions.")
    [(commonest, count)] = Counter(item.id for item in items).most_common(1)
    if count > 1:
        raise VlmcdError(f"{data} has {count} questions with the id {commonest}: each needs its own.")
    return items
