"""Asks a model many yes-or-no questions about one picture, without writing any answer out."""

from collections.abc import Callable, Iterator, Sequence

from PIL import Image
from torch import Tensor

from vlmcd import progress
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Box, Settings

Reading = Callable[[Tensor], Tensor]  # from the next token's logits to one number


class Questioner:
    """It asks the plain model, with no method or adapter, and remembers every answer."""

    def __init__(self, backend: Backend, picture: Image.Image, tiling: bool = False) -> None:
        self.backend = backend
        self.views = Views(picture, Settings(tiling=tiling))
        self._answers = YesNo.of(backend.family.tokenizer)
        self._values: dict[tuple[Source, Reading], float] = {}

    @property
    def asked(self) -> int:
        """How many different questions it has asked."""
        return len({source.prompt for source, _ in self._values})

    def view(self, crop: Box | None = None) -> View:
        return self.views.part(crop) if crop else self.views["original"]

    def ask(self, questions: Sequence[str], crop: Box | None = None, status: str = "") -> list[float]:
        """The log-odds of yes for each question, about the whole picture or about an enlarged crop."""
        sources = [Source(self.view(crop), question) for question in questions]
        return self.measure(sources, self._answers.log_odds, status)

    def measure(self, sources: Sequence[Source], reading: Reading, status: str = "") -> list[float]:
        """What `reading` makes of the next token's logits after each source."""
        for batch in self.logits([s for s in sources if (s, reading) not in self._values], status):
            self._values |= {(source, reading): float(reading(logits)) for source, logits in batch.items()}
        return [self._values[source, reading] for source in sources]

    def logits(self, sources: Sequence[Source], status: str = "") -> Iterator[dict[Source, Tensor]]:
        """Yields the next token's logits batch by batch. They are too large to remember."""
        progress.report(status)
        for batch in self.backend.next_logits(sources):
            yield batch
            progress.report(status)
