"""The benchmark still measures every figure that it prints. How fast anything is does not matter here."""

import pytest

from benchmarks import sides, speed


@pytest.mark.parametrize(("gpu", "figures"), [(False, speed.CPU), (True, speed.GPU)])
def test_each_figure_is_measured(tiny_folder, photo, monkeypatch, gpu, figures):
    monkeypatch.setattr(sides, "TOKENS", 6)
    monkeypatch.setattr(sides.limit, "TRIES", 1)
    jobs = [("warm_up", photo), *speed.scenarios([photo], gpu), ("pope", photo, ["Is it?"])]
    theirs, ours = (
        {name for scenario, *arguments in jobs for name in getattr(side, scenario)(*arguments)}
        for side in (sides.BaselineSide(str(tiny_folder)), sides.VlmcdSide(str(tiny_folder), "auto"))
    )
    without = {"", "captions"}  # no adapter ships for the tiny model
    assert {figure.theirs for figure in figures} - without <= theirs
    assert {figure.ours for figure in figures} - without <= ours
