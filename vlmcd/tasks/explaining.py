"""The part of the Python interface that says why a word was written, and whether it is true."""

import os
from typing import Any

import numpy as np

from vlmcd.adapters.format import Adapter
from vlmcd.cases.explained import Explained
from vlmcd.cases.explanations import Claim, Word
from vlmcd.explain.cases import chosen_span, explain, typed_or_written, with_claims, with_scores
from vlmcd.explain.checking import Checker
from vlmcd.explain.maps import MAPS
from vlmcd.explain.passage import scored_words
from vlmcd.images import Picture, load_image
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Backend
from vlmcd.settings import MAX_CHECKED_CHARACTERS, Settings, checked_text, look_up, with_style

AdapterChoice = Adapter | str | os.PathLike[str] | None


def opened(adapter: AdapterChoice) -> Adapter | None:
    return adapter if adapter is None or isinstance(adapter, Adapter) else Adapter.open(adapter)


class Explaining:
    """All of these are this project's own, and not the papers'."""

    backend: Backend

    def look(
        self,
        image: Picture,
        question: str,
        word: str | tuple[int, int] | None = None,
        *,
        text: str | None = None,
        style: str | None = None,
        adapter: AdapterChoice = None,
        by: str = "gradient",
        **settings: Any,
    ) -> np.ndarray:
        """Where the evidence is: a map [rows, columns] over the whole photo, from 0 to 1.

        It is that of `word` in the model's plain answer, or in a `text` of your own. With no word, it is that
        of a yes or no, or else of the word that owes most to the picture. `by` may be "attention".
        """
        draw, views = look_up("kind of map", by, MAPS), Views(load_image(image), Settings.checked(**settings))
        prompt = with_style(checked_text(question), style)
        passage = typed_or_written(self.backend, views, prompt, text, opened(adapter), whole=word is not None)
        return draw(self.backend, passage, chosen_span(self.backend, passage, word))

    def score(
        self,
        image: Picture,
        text: str,
        *,
        prompt: str | None = None,
        adapter: AdapterChoice = None,
        **settings: Any,
    ) -> list[Word]:
        """Each word's probability with the picture and without it, as a caption or as `prompt`'s answer."""
        own, views = opened(adapter), Views(load_image(image), Settings.checked(**settings))
        usual = own.info.prompt if own else self.backend.family.caption_prompt
        asked = usual if prompt is None else checked_text(prompt, "prompt")
        passage = typed_or_written(self.backend, views, asked, checked_text(text, "text"), own)
        return list(scored_words(self.backend, passage))

    def check(self, image: Picture, text: str) -> list[Claim]:
        """The things that an English text says are there, each with its `support` from 0 to 1."""
        text = text and checked_text(text, "text", MAX_CHECKED_CHARACTERS)
        return Checker(self.backend, load_image(image)).claims(text)

    def explain(
        self,
        case: Explained,
        word: str | tuple[int, int] | None = None,
        *,
        text: str | None = None,
        hide: bool = False,
        attention: bool = False,
        adapter: AdapterChoice = None,
    ) -> Explained:
        """A copy of the case with a word's map and every word's probabilities, for its files and figures.

        `text` names one of `case.texts`, or else the last is taken. `hide` blacks out the map's hot region
        and asks again. An adapter that does not ship with vlmcd must be given.
        """
        return explain(
            self.backend, case, word, text, hide=hide, attention=attention, adapter=opened(adapter)
        )

    def with_claims(self, case: Explained) -> Explained:
        """A copy of the case in which every text has its checked `claims`."""
        return with_claims(self.backend, case)

    def with_scores(self, case: Explained, *, adapter: AdapterChoice = None) -> Explained:
        """A copy of the case in which every text has its `scored_words`."""
        return with_scores(self.backend, case, opened(adapter))
