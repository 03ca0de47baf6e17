import json

import pytest
from typer.testing import CliRunner

import vlmcd
from tests.conftest import random_picture
from vlmcd import VlmcdError
from vlmcd.cases.annotate import annotate
from vlmcd.cases.diff import CaseDifference, compare_cases
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.cli import app
from vlmcd.methods.table import METHODS
from vlmcd.model import last
from vlmcd.tasks.rerun import rerun

SAMPLED = {"sample": True, "seed": 7, "max_new_tokens": 6}


def again(model, case, adapter=None):
    opened = read_case(case_bytes(case), "case.zip")
    model.backend.clear_caches()
    return last(rerun(model.backend, opened, adapter))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_saves_and_gives_the_same_tokens_again(tiny, photo, method):
    options = {"style": "yes-no", "boxes": [(0, 0, 0.5, 0.5)], "show": ["edge"], **SAMPLED}
    case = annotate(tiny.ask(photo, "Is it red?", method, **options), "Kept", truth="no").model_copy(
        update={"author": "A student"}
    )
    new = again(tiny, case)
    assert new.contrasted.tokens == case.contrasted.tokens and new.plain.tokens == case.plain.tokens
    assert [view.name for view in new.views] == [view.name for view in case.views]
    assert (new.title, new.truth, new.author) == ("Kept", "no", "A student")
    comparison = compare_cases(case, new)
    assert (comparison.same_tokens, comparison.setup, comparison.results) == (True, (), ())


def test_captions_need_their_adapter_and_then_repeat(tiny, photo, tmp_path):
    for number in range(2):
        random_picture(number).save(tmp_path / f"{number}.png")
    adapter = tiny.debias(tmp_path, tmp_path / "mine", max_steps=1, batch_size=2, max_new_tokens=64).adapter
    case = tiny.caption(photo, ["base", "blocked", "debiased", "base-vscode"], adapter=adapter, **SAMPLED)
    with pytest.raises(VlmcdError, match="needs the adapter mine"):
        again(tiny, case)
    comparison = compare_cases(case, again(tiny, case, adapter))
    assert (comparison.same_tokens, comparison.setup) == (True, ())


def test_a_case_of_a_replaced_shipped_adapter_runs_again_and_names_both(tiny, photo, tmp_path, monkeypatch):
    random_picture(0).save(tmp_path / "0.png")
    old, new = (
        tiny.debias(tmp_path, tmp_path / name / "shipped", max_steps=1, seed=seed, photos=1).adapter
        for seed, name in enumerate(["old", "new"])
    )
    case = tiny.caption(photo, ["debiased"], adapter=old, max_new_tokens=2)
    monkeypatch.setattr("vlmcd.generation.adapters.shipped_adapters", lambda: (new,))
    (difference,) = compare_cases(case, again(tiny, case)).setup
    assert difference == CaseDifference("Adapter", *(f"shipped, step 1 ({a.digest[:8]})" for a in (old, new)))


def test_a_comparison_names_what_changed_and_where(tiny, photo):
    first, second = (tiny.ask(photo, "What?", **SAMPLED | {"seed": seed}) for seed in (7, 8))
    comparison = compare_cases(first, second)
    assert comparison.setup == (CaseDifference("Setting seed", "7", "8"),) and not comparison.same_tokens
    assert CaseDifference("Answer, from token 1", first.answer, second.answer) in comparison.results
    across = compare_cases(first, tiny.caption(random_picture(1), max_new_tokens=2))
    assert across.setup[0].what == "Picture" and not across.same_tokens


def test_the_command(tiny, tiny_folder, photo, tmp_path):
    path = vlmcd.save_case(tiny.ask(photo, "What?", **SAMPLED), tmp_path / "case.zip")
    assert "--model" in str(CliRunner().invoke(app, ["rerun", str(path)]).exception)
    arguments = ["rerun", path, "--model", tiny_folder, "--json", "--save", tmp_path / "new.zip"]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert json.loads(result.stdout) == {"same_tokens": True, "setup": [], "results": []}
    assert vlmcd.open_case(tmp_path / "new.zip").answer == vlmcd.open_case(path).answer
