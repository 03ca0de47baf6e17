"""Finds the things that a text names, and asks the model itself whether each is in the picture."""

from collections.abc import Iterable, Sequence

from PIL import Image

from vlmcd import progress
from vlmcd.cases.why import Claim
from vlmcd.methods import claims
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.tasks.recording import significant
from vlmcd.text.nouns import claimed_nouns, is_there


class Checker:
    """Knows one picture, and asks about each thing once. No setting or adapter changes its answers."""

    def __init__(self, backend: Backend, picture: Image.Image) -> None:
        self.backend, self.views = backend, Views(picture, Settings())
        self._answers = YesNo.of(backend.family.tokenizer)
        self._support: dict[str, float] = {}

    def log_odds(self, view: View, names: Sequence[str]) -> list[float]:
        """Of a yes to "Is there a ... in the image?", for each name."""
        sources, odds = [Source(view, is_there(name)) for name in names], {}
        for streams in self.backend.prefill(sources):
            progress.report("Checking the claims")
            odds |= {
                source: float(self._answers.log_odds(one.stream.logits)) for source, one in streams.items()
            }
        return [odds[source] for source in sources]

    def support(self, names: Iterable[str]) -> dict[str, float]:
        wanted = list(dict.fromkeys(names))
        if new := [name for name in wanted if name not in self._support]:
            self._support |= claims.support(self.views, new, self.log_odds)
        return {name: self._support[name] for name in wanted}


def check(backend: Backend, picture: Image.Image, texts: Sequence[str]) -> list[list[Claim]]:
    """Each text's claims, in order, repeats included."""
    nouns = [claimed_nouns(text) for text in texts]
    support = Checker(backend, picture).support(noun.name for found in nouns for noun in found)
    return [
        [
            Claim(text=text[start:end], start=start, end=end, support=significant(support[name]))
            for start, end, name in found
        ]
        for text, found in zip(texts, nouns, strict=True)
    ]
