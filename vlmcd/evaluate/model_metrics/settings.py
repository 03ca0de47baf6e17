"""Which further measures to take, and with which models."""

from pathlib import Path

from pydantic import Field

from vlmcd.settings import Checked

RETRIEVER = "google/siglip-base-patch16-224"
PARSER = "lizhuang144/flan-t5-base-VG-factual-sg"
EMBEDDER = "sentence-transformers/all-mpnet-base-v2"


class MeasureSettings(Checked):
    measures: tuple[str, ...] = ()
    retriever: str = RETRIEVER
    parser: str = PARSER
    embedder: str = EMBEDDER
    stop_words: Path | None = None
    endpoint: str | None = Field(default=None, repr=False)  # it may hold a password
    judge: str | None = None
