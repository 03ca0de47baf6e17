"""The map from attention heads: where it is read, how it is fitted and kept, and the real model's aim."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd.examples import PICTURES
from vlmcd.explain import heads
from vlmcd.images import load_image
from vlmcd.methods.views import Views
from vlmcd.models.geometry import cells, coverage
from vlmcd.models.running.backend import Source

PICTURE = random_picture()
QUESTION = "Is there a dog in the image?"


@pytest.fixture(scope="module")
def real():
    return vlmcd.load()


@given(st.integers(1, 6), st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_the_cells_of_a_grid_share_out_a_box_s_area(side, edges):
    (left, right), (top, bottom) = sorted(edges[:2]), sorted(edges[2:])
    covered = coverage(cells(side, side), [(left, top, right, bottom)])
    assert float(covered.mean()) == pytest.approx((right - left) * (bottom - top), abs=1e-5)


def test_attention_is_read_at_the_name_s_last_token(tiny, tiny_folder):
    reference = Reference(tiny_folder)
    reference.model.set_attn_implementation("eager")
    inputs = reference.inputs(PICTURE, QUESTION)
    ids = inputs["input_ids"][0]
    decode = tiny.backend.family.tokenizer.decode
    name = next(place for place in range(len(ids)) if decode(ids[: place + 1]).endswith("dog"))
    with torch.no_grad():
        layers = reference.model(**inputs, output_attentions=True).attentions
    expected = torch.cat(layers, 1)[0, :, name][:, ids == tiny.backend.family.placeholder]
    source = Source(Views(PICTURE, vlmcd.Settings())["original"], "Any other question?")
    torch.testing.assert_close(
        heads.attention_on(tiny.backend, source, "dog"), expected, atol=1e-4, rtol=1e-3
    )


def test_weights_are_fitted_once_and_again_if_their_file_is_damaged(tiny, tmp_path, monkeypatch):
    fits = []
    fit = heads.fit_weights
    monkeypatch.setattr(heads, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(heads, "fit_weights", lambda backend: fits.append(1) or fit(backend))
    first = tiny.look(PICTURE, QUESTION, text="Yes")
    np.testing.assert_array_equal(tiny.look(PICTURE, QUESTION, text="Yes"), first)
    assert len(fits) == 1
    next(tmp_path.rglob("*.json")).write_text("[0.1,")
    np.testing.assert_allclose(tiny.look(PICTURE, QUESTION, text="Yes"), first, atol=1e-4)
    assert len(fits) == 2


def test_a_gradient_is_taken_only_for_a_word_that_names_no_thing_and_only_if_it_fits(tiny, monkeypatch):
    case = tiny.ask(PICTURE, QUESTION, "plain", opening="A red cat sits", max_new_tokens=12)

    def kinds():
        return [tiny.explain(case, word).plain.maps[0].by for word in ("red", "cat")]

    assert kinds() == ["gradient", "heads"]
    monkeypatch.setattr(tiny.backend, "working_bytes", 1000)
    assert kinds() == ["heads", "heads"]
    with pytest.raises(vlmcd.VlmcdError, match="memory"):
        tiny.look(PICTURE, QUESTION, by="gradient")


@pytest.mark.real
def test_the_real_model_finds_things_in_a_new_picture_and_focus_enlarges_them(real):
    collage = Image.new("RGB", (800, 800))
    quarters = {"cat": (0, 0), "coin": (1, 0), "flower": (0, 1), "rocket": (1, 1)}
    for name, (x, y) in quarters.items():
        file = next(PICTURES.glob(f"{name}*"))
        collage.paste(load_image(file).resize((400, 400)), (400 * x, 400 * y))
    for name, quarter in quarters.items():
        heat = real.look(collage, f"Is there a {name} in the image?")
        row, column = np.unravel_index(heat.argmax(), heat.shape)
        assert (column // 16, row // 16) == quarter, name
    case = real.ask(collage, "Is there a flower in the image?", "focus")
    assert case.views[1].boxes == (pytest.approx((0, 0.4, 0.6, 1)),) and case.answer.startswith("Yes")


@pytest.mark.real
def test_the_shipped_weights_are_those_that_fitting_gives(real):
    (path,) = heads.SHIPPED.iterdir()
    shipped = torch.tensor(json.loads(path.read_text()))
    torch.testing.assert_close(heads.fit_weights(real.backend), shipped, atol=1e-3, rtol=0)
