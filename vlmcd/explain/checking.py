"""Finds the things that a text names, and asks the model itself whether each is in the picture."""

from collections.abc import Sequence

from PIL import Image

from vlmcd import progress
from vlmcd.cases.explanations import Claim
from vlmcd.explain import support as claims
from vlmcd.explain.attribution import entropies
from vlmcd.explain.passage import Passage
from vlmcd.methods.views import View, Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.methods.zoom import CORNERS
from vlmcd.models.family import ZERO_WIDTH_SPACE
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Settings
from vlmcd.tasks.recording import significant
from vlmcd.text.nouns import Noun, claimed_nouns, is_there

STRETCH = 1000  # characters: a longer text is read in stretches, so that any model has room for it
LEAD_IN = 200
STATUS = "Checking the claims…"


class Checker:
    """Knows one picture, and asks each question once. No setting or adapter changes its answers."""

    def __init__(self, backend: Backend, picture: Image.Image) -> None:
        self.backend, self.views = backend, Views(picture, Settings())
        self._answers = YesNo.of(backend.family.tokenizer)
        self._odds: dict[Source, float] = {}

    def log_odds(self, view: View, names: Sequence[str]) -> dict[str, float]:
        """Of a yes to "Is there a ... in the image?", for each name."""
        sources = {name: Source(view, is_there(name)) for name in names}
        for streams in self.backend.prefill(one for one in sources.values() if one not in self._odds):
            progress.report(STATUS)
            for source, ready in streams.items():
                self._odds[source] = float(self._answers.log_odds(ready.stream.logits))
        return {name: self._odds[source] for name, source in sources.items()}

    def hesitations(self, text: str, nouns: Sequence[Noun]) -> dict[str, float]:
        """The entropy of the model's next token where each noun begins, were the text its caption."""
        family, found, start = (
            self.backend.family,
            dict[str, float](),
            max(0, nouns[0].end - STRETCH) if nouns else 0,
        )
        source = Source(self.views["original"], family.caption_prompt)
        while nouns:
            progress.report(STATUS)
            near = [nouns[0], *(noun for noun in nouns[1:] if noun.end <= start + STRETCH)]
            stretch = text[start : near[-1].end].lstrip()
            passage, shift = Passage.typed(family, self.views, source, stretch), near[-1].end - len(stretch)
            places = [passage.tokens_of((noun.start - shift, noun.end - shift)).start for noun in near]
            values = entropies(self.backend, source, passage.tokens, places)
            found |= {noun.name: value for noun, value in zip(near, values, strict=True)}
            if nouns := nouns[len(near) :]:
                start = max(0, nouns[0].start - LEAD_IN)
        return found

    def claims(self, text: str) -> list[Claim]:
        """In order, repeats included. A thing is judged where the text first names it."""
        nouns, first = claimed_nouns(text), dict[str, Noun]()
        for noun in nouns:
            first.setdefault(noun.name, noun)
        whole = self.log_odds(self.views["original"], list(first))
        hesitation = self.hesitations(text.replace(ZERO_WIDTH_SPACE, " "), list(first.values()))
        closer = dict[str, list[float]]((name, []) for name in first)

        def support(name: str) -> float:
            return claims.support(whole[name], closer[name], hesitation[name])

        for box in CORNERS.values():
            unsettled = [name for name in first if support(name) < claims.SETTLED]
            for name, odds in self.log_odds(self.views.part(box), unsettled).items():
                closer[name].append(odds)
        return [
            Claim(text=text[start:end], start=start, end=end, support=significant(support(name)))
            for start, end, name in nouns
        ]
