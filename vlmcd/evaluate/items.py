"""An item is one question of any benchmark, and an answer is what a model said to it."""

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
class StoredPicture:
    """A picture that is stored inside a table, and not in a file of its own."""

    digest: str
    read: Callable[[], bytes] = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Item:
    """One question about one picture."""

    id: str  # unique in its benchmark
    picture: str  # equal for items that share a picture
    source: Path | StoredPicture
    prompt: str  # without the answer style's suffix
    category: str
    truth: tuple[str, ...]  # the right answer, the accepted answers, or the reference captions
    group: str | None = None  # items of one group are scored together, and so are kept or dropped together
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
        """The reference captions, if the item belongs to a captioning benchmark."""
        return self.truth

    def picture_digest(self) -> str | None:
        """A digest of the picture's bytes, or None if its file cannot be read."""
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
    margin: float | None = None  # how much the first token favours yes over no; only the ranking matters
    seed: int = 0  # tells apart several answers to one item
    measured: Mapping[str, float] = {}  # scores that were computed elsewhere, such as retrieval, by metric


def checked_items(items: list[Item], data: Path) -> list[Item]:
    """Returns the items, after checking that there are some and that their ids are unique."""
    if not items:
        raise VlmcdError(f"{data} holds no questions.")
    [(commonest, count)] = Counter(item.id for item in items).most_common(1)
    if count > 1:
        raise VlmcdError(f"{data} has {count} questions with the id {commonest}: each needs its own.")
    return items
