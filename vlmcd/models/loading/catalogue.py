"""The models that the page lists. catalogue.csv has their sizes, to say what fits without any download."""

import csv
from dataclasses import dataclass
from pathlib import Path

from vlmcd.models.memory import Size


@dataclass(frozen=True)
class CatalogueModel:
    id: str
    title: str
    note: str
    size: Size  # loading measures it again, from the model's own config.json


def _entry(id: str, title: str, note: str, **size: str) -> CatalogueModel:
    return CatalogueModel(id, title, note, Size(**{name: int(count) for name, count in size.items()}))


_LINES = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()
CATALOGUE = tuple(_entry(**row) for row in csv.DictReader(_LINES))
