"""Gives methods the model's maps and claim checks, and the detector and the image-text matcher."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vlmcd.explain.checking import object_claims
from vlmcd.explain.maps import answer_map
from vlmcd.explain.questioning import Questioner
from vlmcd.methods.views import Views
from vlmcd.models.helpers import detector, matcher
from vlmcd.models.running.backend import Backend, Source
from vlmcd.settings import Box


class ModelTools:
    """Implements `vlmcd.methods.method.Tools` for one picture and prompt."""

    def __init__(self, backend: Backend, views: Views, original: Source) -> None:
        self.backend, self.views, self.original = backend, views, original

    @cached_property
    def _questioner(self) -> Questioner:
        return Questioner(self.backend, self.views.picture)

    def find(self, text: str) -> tuple[Box, ...]:
        return detector.find_boxes(self.views.picture, text)

    def match(self, texts: Sequence[str]) -> list[float]:
        return matcher.match(self.views.picture, texts)

    def look(self) -> np.ndarray:
        return answer_map(self.backend, self.views, self.original)

    def support(self, text: str, enough: float = 1) -> list[float]:
        return [claim.support for claim in object_claims(self._questioner, text, enough)]
