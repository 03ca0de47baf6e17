"""`metrics/english.py` with the real NLTK and spaCy, on tiny data that is written in their own formats."""

import nltk
import numpy as np
import pytest
import spacy
from nltk.tokenize.punkt import PunktParameters, save_punkt_params

from vlmcd.errors import VlmcdError
from vlmcd.evaluate.metrics import english

TAGGED = (
    "Two/CD dogs/NNS sleep/VBP on/IN the/DT larger/JJR sofas/NNS ./. Geese/NNS watch/VBP the/DT geese/NNS"
)
SYNSETS = {"noun": [["dog"], ["goose"], ["sofa", "couch"], ["hot_dog", "frank"]], "adj": [["large"]]}


def write_wordnet(folder):
    folder.mkdir(parents=True)
    (folder / "lexnames").write_text("00\tall\t1\n")
    (folder / "index.sense").touch()
    for part in ("noun", "verb", "adj", "adv"):
        data = index = ""
        for words in SYNSETS.get(part, ()):
            offset = f"{len(data):08d}"
            data += f"{offset} 00 {part[0]} {len(words):02x} {' 0 '.join(words)} 0 000 | a gloss\n"
            index += "".join(f"{word} {part[0]} 1 0 1 0 {offset}\n" for word in words)
        (folder / f"data.{part}").write_text(data)
        (folder / f"index.{part}").write_text(index)
        (folder / f"{part}.exc").write_text("geese goose\n" if part == "noun" else "")


def test_nouns_lemmas_and_synonyms(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with pytest.raises(VlmcdError, match=r"nltk\.downloader punkt_tab"):
        english.English()

    write_wordnet(tmp_path / "corpora" / "wordnet")
    (punkt := tmp_path / "tokenizers" / "punkt_tab" / "english").mkdir(parents=True)
    save_punkt_params(PunktParameters(), dir=str(punkt))
    (taggers := tmp_path / "taggers" / "averaged_perceptron_tagger_eng").mkdir(parents=True)
    tagger = nltk.PerceptronTagger(load=False)
    tagger.train([[tuple(word.split("/")) for word in TAGGED.split()]] * 20, nr_iter=1)
    tagger.save_to_json(loc=str(taggers), lang="eng")

    reader = english.English()
    text = "Two dogs sleep on the larger sofas. Geese watch the geese."
    assert reader.sentences(text) == ["Two dogs sleep on the larger sofas.", "Geese watch the geese."]
    assert reader.nouns(text) == ("dog", "sofa", "Geese", "goose")  # AMBER's scorer keeps capitals too
    assert (reader.lemma("larger", adjective=True), reader.lemma("larger")) == ("large", "larger")
    assert (reader.synonyms("sofa"), reader.synonyms("hot dog")) == ({"sofa", "couch"}, {"hot_dog", "frank"})


def test_similarity_is_spacys(tmp_path, monkeypatch, request):
    request.addfinalizer(english._spacy.cache_clear)
    request.addfinalizer(english._word_vector.cache_clear)
    monkeypatch.setattr(english, "WORD_VECTORS", str(tmp_path / "vectors"))
    with pytest.raises(VlmcdError, match="spacy download"):
        english.similarity("boat", "ship")

    pipeline = spacy.blank("en")
    pipeline.vocab.set_vector("boat", np.array([3, 4], "float32"))
    pipeline.vocab.set_vector("ship", np.array([8, 6], "float32"))
    pipeline.to_disk(tmp_path / "vectors")
    assert english.similarity("boat", "ship") == pytest.approx(48 / 50)
    assert english.similarity("boat", "unheard") == 0
