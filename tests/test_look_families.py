"""What every family must give for maps and word probabilities."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from tests.test_families import PICTURE, QUESTION, model, reference  # noqa: F401
from vlmcd.explain import gradients, scoring
from vlmcd.generation.recording import tokenize_answer
from vlmcd.methods.views import Views
from vlmcd.methods.yes_no import YesNo
from vlmcd.models.running.backend import Source
from vlmcd.settings import Settings

# ruff: noqa: F811


@pytest.mark.parametrize("tiling", [False, True])
def test_a_painted_spot_changes_the_part_that_is_said_to_lie_there(model, tiling):
    family, size, (x, y) = model.backend.family, (336, 224), (0.69, 0.2)
    if tiling and not family.can_tile:
        pytest.skip("no tiles")
    grey = Image.new("RGB", size, "grey")
    spotted = grey.copy()
    spotted.paste(
        "red",
        (round(x * size[0]) - 6, round(y * size[1]) - 6, round(x * size[0]) + 6, round(y * size[1]) + 6),
    )
    views = [Views(picture, Settings(tiling=tiling))["original"] for picture in (grey, spotted)]
    before, after = (gradients.parts(model.backend, Source(view, QUESTION)) for view in views)
    places = family.places(size, model.backend.encode(views[0]).features.layout)
    assert len(places) == len(before)
    left, top, right, bottom = places[(after - before).norm(dim=-1).argmax()].tolist()
    assert left - 0.04 <= x <= right + 0.04 and top - 0.04 <= y <= bottom + 0.04


def test_the_evidence_for_yes_is_the_slope_of_the_log_odds(model):
    backend, source = model.backend, Source(Views(PICTURE, Settings())["original"], QUESTION)
    slopes, parts = gradients.for_yes(backend, source), gradients.parts(backend, source)
    top, answers = int(slopes.abs().argmax()), YesNo.of(backend.family.tokenizer)

    def odds(scale):
        scaled = parts.clone()
        scaled[top] *= scale
        with backend.running():
            return float(answers.log_odds(gradients._read(backend, source, scaled)[0][0].double()))

    assert (odds(1.02) - odds(0.98)) / 0.04 == pytest.approx(float(slopes[top]), rel=0.1, abs=2e-5)


def test_any_word_gets_a_map_of_the_whole_photo(model, reference):
    wide = PICTURE.resize((280, 112))
    maps = [model.look(wide, QUESTION, word, text="Yes a red dog") for word in (None, "red", "dog")]
    for heat in maps:
        assert heat.shape == (32, 32) and heat.min() == 0 and heat.max() == 1
        if reference.key == "llava":  # it sees only the middle square
            assert not heat[:, :9].any() and not heat[:, 23:].any()
    assert not np.array_equal(maps[1], maps[2])


def test_a_typed_text_is_scored_as_transformers_scores_it(model, reference):
    text = "a red dog"
    tokens, pieces = tokenize_answer(model.backend.family, QUESTION, text)
    assert "".join(pieces).strip() == text == model.backend.family.tokenizer.decode(tokens).strip()
    words = model.score(PICTURE, text, prompt=QUESTION)
    assert [text[word.start : word.end] for word in words] == text.split()
    source = Source(Views(PICTURE, Settings())["original"], QUESTION)
    for picture, one in ((PICTURE, source), (None, replace(source, view=None))):
        expected = reference.logits(picture, QUESTION, tokens[:-1]).log_softmax(-1)[
            range(len(tokens)), tokens
        ]
        torch.testing.assert_close(
            scoring.log_probabilities(model.backend, one, tokens), expected, atol=1e-3, rtol=0
        )
        last = [at for at in range(len(tokens)) if len("".join(pieces[: at + 1]).strip()) > len("a red")]
        got = words[-1].with_picture if picture else words[-1].without_picture
        assert got == pytest.approx(float(expected[last].sum().exp()), rel=1e-2)
