import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import random_picture
from vlmcd import Settings
from vlmcd.methods.views import Views, add_noise
from vlmcd.settings import VIEWS


def drawn(name, **settings):
    return np.asarray(Views(random_picture(), Settings(**settings))[name].draw())


def test_color_inverts_and_flip_mirrors_both_ways():
    assert (drawn("color") == 255 - drawn("original")).all()
    assert (drawn("flip") == drawn("original")[::-1, ::-1]).all()


def test_erase_blanks_a_quarter():
    assert (drawn("erase").sum(-1) == 0).mean() == pytest.approx(0.25, abs=0.02)


def test_noise_is_vcds():
    assert float((add_noise(torch.ones(1), 500, 0) - add_noise(torch.zeros(1), 500, 0))[0]) == pytest.approx(
        0.863, abs=0.001
    )
    assert float(add_noise(torch.zeros(200_000), 500, 0).std()) == pytest.approx(0.505, abs=0.003)


def test_a_random_view_follows_the_seed_and_not_the_other_views():
    assert (drawn("erase") == drawn("erase", views=("erase",))).all()
    assert (drawn("erase") != drawn("erase", seed=1)).any()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 1000), st.floats(0.05, 1))
def test_views_keep_the_size(width, height, seed, side):
    views = Views(random_picture(size=(width, height)), Settings(seed=seed, crop_side=side, erase_side=side))
    assert {views[name].draw().size for name in VIEWS} == {(width, height)}


def test_each_picture_gets_random_views_of_its_own_and_always_the_same():
    views = [Views(random_picture(seed), Settings()) for seed in (*range(30), 0)]
    for name in ("crop", "erase", "noise"):
        drawn = [(each[name].boxes, each[name].noise) for each in views]
        assert len(set(drawn)) == 30 and drawn[0] == drawn[-1]
    crops, erased = ([each[name].boxes[0][0] for each in views] for name in ("crop", "erase"))
    assert abs(np.corrcoef(crops, erased)[0, 1]) < 0.5
