"""Nouns, lemmas and synonyms, from the same NLTK and spaCy data that AMBER's and CAPTURE's authors use."""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.optional import import_optional

WORD_VECTORS = "en_core_web_lg"
NLTK_DATA = "punkt_tab averaged_perceptron_tagger_eng wordnet"


class English:
    def __init__(self) -> None:
        self._nltk = nltk = import_optional("nltk")
        self._lemmatizer = nltk.WordNetLemmatizer()
        # A report reads each caption several times, and matching looks up each word many times.
        self.nouns = lru_cache(2**16)(self._nouns)
        self.synonyms = lru_cache(2**16)(self._synonyms)
        try:
            self._tagger = nltk.PerceptronTagger()
            self.nouns("Two dogs.")
        except LookupError:
            raise VlmcdError(
                f"This measure needs NLTK's data: run `python -m nltk.downloader {NLTK_DATA}`."
            ) from None

    def sentences(self, text: str) -> list[str]:
        return self._nltk.sent_tokenize(text)

    def lemma(self, word: str, adjective: bool = False) -> str:
        return self._lemmatizer.lemmatize(word, "a" if adjective else "n")

    def _nouns(self, text: str) -> tuple[str, ...]:
        """The lemmas of the text's nouns, in order. Repeats and capitals are kept."""
        tagged = self._tagger.tag(self._nltk.word_tokenize(text))
        return tuple(self.lemma(word) for word, tag in tagged if tag.startswith("NN"))

    def _synonyms(self, phrase: str) -> frozenset[str]:
        senses = self._nltk.corpus.wordnet.synsets("_".join(phrase.split()))
        return frozenset(name for sense in senses for name in sense.lemma_names())


@cache
def english() -> English:
    return English()


@cache
def _spacy() -> Any:
    try:
        unused = ["tok2vec", "tagger", "parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
        return import_optional("spacy").load(WORD_VECTORS, exclude=unused)
    except OSError:
        raise VlmcdError(
            f"This measure needs spaCy's word vectors: run `python -m spacy download {WORD_VECTORS}`."
        ) from None


@cache
def _word_vector(word: str) -> np.ndarray:
    """The word's unit vector, or all zeros if spaCy does not know the word."""
    document = _spacy()(word)
    return document.vector / (document.vector_norm or 1)


def similarity(word: str, other: str) -> float:
    return float(_word_vector(word) @ _word_vector(other))
