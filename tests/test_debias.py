import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file

import vlmcd
from benchmarks.resaved_photos import MARKDOWN
from tests.conftest import CPU_PROCESSES, random_picture
from tests.reference import Reference
from tests.tiny import smolvlm
from vlmcd import VlmcdError
from vlmcd.adapters.format import (
    FORMAT_VERSION,
    INFO_FILE,
    WEIGHTS_FILE,
    Adapter,
    LogRow,
    Recipe,
    shipped_adapters,
)
from vlmcd.adapters.weights import adapted_bridge, difference
from vlmcd.outputs import claimed_folder
from vlmcd.tasks.train import monitor
from vlmcd.tasks.train.photos import LONGEST_SIDES, Photos
from vlmcd.tasks.train.trainer import Trainer

RECIPE = {
    "learning_rate": 0.003,
    "batch_size": 6,
    "top_k": 100,
    "temperature": 1.5,
    "max_new_tokens": 60,
    "target_tokens": 100,
    "max_steps": 4,
    "save_every": 2,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(7):
        random_picture(seed).save(folder / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def adapter(tiny, folder, tmp_path_factory):
    return tiny.debias(folder, tmp_path_factory.mktemp("adapter"), **RECIPE).adapter


def test_only_the_bridge_changes_and_only_in_a_copy(tiny, tiny_folder, adapter):
    family, changes = tiny.backend.family, load_file(adapter.folder / WEIGHTS_FILE)
    assert changes.keys() == dict(family.bridge.named_parameters()).keys()
    assert all(change.any() for change in changes.values())
    fresh = Reference(tiny_folder).model.state_dict()
    assert all(torch.equal(value.cpu(), fresh[name]) for name, value in family.model.state_dict().items())


def test_the_gradient_is_that_of_log_p_eos_where_each_caption_ended(tiny, tiny_folder, folder, tmp_path):
    trainer, reference = Trainer(tiny.backend, folder, tmp_path, Recipe(**RECIPE)), Reference(tiny_folder)
    results = trainer.learn_from([*range(7)] * 4, range(28))
    ended = [(index, rollout.tokens) for index, rollout in results if rollout.tokens[-1] == reference.end]
    assert 0 < len(ended) < len(results)
    for index, tokens in ended:
        inputs = reference.inputs(random_picture(index), trainer.text)
        ids = torch.cat([inputs["input_ids"], torch.tensor([tokens[:-1]], dtype=torch.long)], 1)
        logits = reference.model(input_ids=ids, pixel_values=inputs["pixel_values"]).logits
        logits[0, -1].log_softmax(-1)[reference.end].backward()
    (ours,), (expected,) = trainer.bridge.parameters(), reference.model.model.connector.parameters()
    torch.testing.assert_close(ours.grad.cpu(), expected.grad, atol=1e-3, rtol=1e-3)


def test_a_resumed_run_equals_an_unbroken_one(tiny, folder, adapter, tmp_path):
    def interrupt(row):
        if row.step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tiny.debias(folder, tmp_path, on_step=interrupt, **RECIPE)
    with pytest.raises(VlmcdError, match="another recipe"):
        tiny.debias(folder, tmp_path, **{**RECIPE, "seed": 1})
    steps = []
    resumed = tiny.debias(folder, tmp_path, on_step=lambda row: steps.append(row.step), **RECIPE).adapter
    assert (steps, resumed.digest, resumed.info) == ([4], adapter.digest, adapter.info)
    assert [stage.info.step for stage in resumed.stages()] == [2, 4]


def test_two_processes_train_the_same_adapter(tiny_folder, folder, tmp_path):
    """On the CPU, as two processes cannot share one GPU."""
    launch = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2 -m vlmcd debias"
    options = [folder, "--out", tmp_path / "two", "--model", tiny_folder, "--precision", "full"]
    options += [f"--set={name}={value}" for name, value in RECIPE.items()]
    subprocess.run([sys.executable, *launch.split(), *options], env=os.environ | CPU_PROCESSES, check=True)
    vlmcd.load(tiny_folder, "full", device="cpu").debias(folder, tmp_path / "one", **RECIPE)
    weights = (load_file(tmp_path / name / WEIGHTS_FILE) for name in ("one", "two"))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_features_are_computed_once_and_a_damaged_picture_is_listed(tiny, folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "photos")
    (tmp_path / "photos" / "broken.jpg").write_text("not a picture")
    calls, encode = [], tiny.backend.family.encode
    monkeypatch.setattr(
        tiny.backend.family, "encode", lambda pixels: calls.extend(pixels["pixel_values"]) or encode(pixels)
    )
    outcome = tiny.debias(tmp_path / "photos", tmp_path / "out", **RECIPE)
    assert len(calls) == len(outcome.adapter.info.photos) == 7
    assert ["broken.jpg" in reason for reason in outcome.unreadable] == [True]


def test_training_stops_at_the_target_length(tiny, folder, tmp_path):
    outcome = tiny.debias(folder, tmp_path, **{**RECIPE, "target_tokens": 5, "max_steps": 50})
    assert (outcome.adapter.info.step, outcome.message[:16]) == (monitor.WINDOW, "Captions reached")


def test_degraded_text_stops_training_and_an_earlier_stage_is_kept(tiny, folder, tmp_path, monkeypatch):
    log_row = monitor.log_row

    def worsening(step, *rest):
        return log_row(step, *rest).model_copy(update={"repetition": 0.9 * (step >= 6)})

    monkeypatch.setattr(monitor, "log_row", worsening)
    outcome = tiny.debias(folder, tmp_path, **{**RECIPE, "max_steps": 50})
    assert (outcome.degraded, outcome.adapter.info.step) == (True, 2)
    assert "repeat themselves" in outcome.message


def test_unlikely_words_count_as_degradation():
    row = LogRow(step=1, tokens=9, ended=1, end_log_probability=-1, text_log_probability=-1, repetition=0)
    assert monitor.degradation([row] * 6) is None
    assert "less likely" in monitor.degradation(
        [row] * 3 + [row.model_copy(update={"text_log_probability": -2})] * 3
    )


def test_contrastive_search_without_its_penalty_is_greedy(tiny, folder, tmp_path):
    def explored(penalty):
        recipe = Recipe(explore="contrastive-search", degeneration_penalty=penalty, max_new_tokens=12)
        return Trainer(tiny.backend, folder, tmp_path, recipe).learn_from([0], [0])[0][1].tokens

    greedy = tiny.caption(folder / "0.png", ["base"], max_new_tokens=12, no_repeat_ngram=0).captions["base"]
    assert explored(0) == greedy.tokens != explored(0.7)


def test_a_low_rank_difference_keeps_a_low_rank_change():
    base, trained = torch.nn.Linear(40, 30), torch.nn.Linear(40, 30)
    change = torch.randn(30, 2) @ torch.randn(2, 40)
    trained.weight.data = base.weight.data + change
    stored = difference(trained, base, rank=2)
    torch.testing.assert_close(
        stored["weight.left"] @ stored["weight.right"].float(), change, atol=0.01, rtol=0
    )


def test_the_base_is_bit_identical_before_and_after_an_adapter(tiny, adapter, photo):
    def base():
        tiny.backend.clear_caches()
        return tiny.caption(photo, ["base"], max_new_tokens=12).captions["base"]

    before = base()
    both = tiny.caption(photo, ["base", "debiased"], adapter=adapter.folder, max_new_tokens=12).captions
    assert both["debiased"].steps[0] != before.steps[0]
    assert both["base"].tokens == before.tokens
    assert base() == before


def test_blocked_continues_the_base_caption(tiny, adapter):
    cases = (tiny.caption(random_picture(seed), adapter=adapter, sample=True) for seed in range(30))
    usual = adapter.info.usual_tokens
    captions = next(case.captions for case in cases if len(case.captions["base"].tokens) < usual)
    base, blocked = captions["base"], captions["blocked"]
    assert base.ended
    assert blocked.tokens[: len(base.tokens) - 1] == base.tokens[:-1]
    assert len(blocked.tokens) >= blocked.min_tokens == usual


def test_beam_search_equals_transformers(tiny, tiny_folder, photo):
    case = tiny.caption(photo, ["base"], beams=3, no_repeat_ngram=0, max_new_tokens=8)
    reference = Reference(tiny_folder)
    expected = reference.generate(reference.inputs(case.image, case.prompt), num_beams=3, max_new_tokens=8)
    assert case.captions["base"].tokens == expected


def test_nothing_is_called_debiased_without_an_adapter(tiny, photo):
    assert list(tiny.caption(photo, max_new_tokens=2).captions) == ["base", "blocked"]
    with pytest.raises(VlmcdError, match="vlmcd debias"):
        tiny.caption(photo, ["debiased"])


def test_an_adapter_is_refused_on_another_model(adapter, photo, tmp_path):
    with pytest.raises(VlmcdError, match="trained on other weights"):
        vlmcd.load(smolvlm.build(tmp_path / "other", seed=1)).caption(photo, adapter=adapter)


def test_an_adapter_of_format_1_opens_whole_and_captions(tiny, adapter, photo, tmp_path):
    released = json.loads((Path(__file__).parent / "adapters/format-1" / INFO_FILE).read_text())
    released["signature"] = list(adapter.info.signature)  # so that it fits the tiny model
    (tmp_path / INFO_FILE).write_text(json.dumps(released))
    shutil.copy(adapter.folder / WEIGHTS_FILE, tmp_path)
    opened = Adapter.open(tmp_path)
    assert opened.info.model_dump(mode="json") == released | {"recipe": released["recipe"] | {"resaved": 0}}
    assert tiny.caption(photo, ["debiased"], adapter=opened, max_new_tokens=2).adapter == opened.identity


def test_a_share_of_the_training_photos_is_resized_and_compressed_again(tiny, folder, tmp_path):
    def sizes(**recipe):
        photos = Photos(tiny.backend, folder, Recipe(**recipe), tmp_path)
        return [photos.picture(index).size for index in range(7)]

    width, height = random_picture(0).size
    assert set(sizes(resaved=0)) == {(width, height)}
    assert {max(size) for size in sizes(resaved=1)} == set(LONGEST_SIDES)
    assert all(w / h == pytest.approx(width / height, abs=0.01) for w, h in sizes(resaved=1))
    assert 0 < sizes(resaved=0.5).count((width, height)) < 7
    assert sizes(resaved=1) == sizes(resaved=1) != sizes(resaved=1, seed=1)


def test_a_newer_adapter_is_refused(adapter, tmp_path):
    (tmp_path / INFO_FILE).write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(VlmcdError, match="newer vlmcd"):
        Adapter.open(tmp_path)


@settings(max_examples=60)
@given(
    name=st.sampled_from([INFO_FILE, WEIGHTS_FILE]),
    at=st.integers(0, 1500),
    junk=st.binary(max_size=4),
    cut=st.booleans(),
)
def test_a_damaged_adapter_opens_whole_or_gets_one_sentence(
    tiny, adapter, tmp_path_factory, name, at, junk, cut
):
    copy = tmp_path_factory.mktemp("damaged")
    for file in (INFO_FILE, WEIGHTS_FILE):
        data = (adapter.folder / file).read_bytes()
        damaged = data[:at] + junk + (b"" if cut else data[at + len(junk) :])
        (copy / file).write_bytes(damaged if file == name else data)
    try:
        bridge = adapted_bridge(tiny.backend.family.bridge, Adapter.open(copy))
    except VlmcdError as error:
        assert "\n" not in str(error)
    else:
        assert all(weight.isfinite().all() for weight in bridge.parameters())


def test_shipped_adapters_have_stages_and_are_small():
    assert vlmcd.DEFAULT_MODEL in [adapter.info.base_model for adapter in shipped_adapters()]
    sizes = [file.stat().st_size for a in shipped_adapters() for file in a.folder.rglob("*.safetensors")]
    assert max(sizes) < 10e6
    assert sum(sizes) < 30e6
    assert all(len(adapter.stages()) >= 4 for adapter in shipped_adapters())


@pytest.mark.real
def test_the_shipped_adapter_lengthens_real_captions_and_all_end():
    from vlmcd.examples.gallery import FOLDER

    cases = vlmcd.load().captions(sorted(FOLDER.iterdir()), ["base", "debiased"])
    base, debiased = ([case.captions[name] for case in cases] for name in ("base", "debiased"))
    assert sum(caption.words for caption in debiased) > 1.4 * sum(caption.words for caption in base)
    assert all(caption.ended and not MARKDOWN.search(caption.text) for caption in debiased)


@pytest.mark.parametrize("name", ["work/features/0.pt", WEIGHTS_FILE, "work/checkpoint.pt"])
def test_a_folder_in_use_is_left_as_it_is(tiny, folder, tmp_path, name):
    (own := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    own.write_text("Mine")
    with pytest.raises(VlmcdError, match=r"holds other files|is damaged"):
        tiny.debias(folder, tmp_path, **RECIPE)
    assert [path for path in tmp_path.rglob("[!.]*") if path.is_file()] == [own] and own.read_text() == "Mine"


def test_a_run_goes_on_only_alone_and_with_its_own_pictures_and_weights(tiny, folder, adapter, tmp_path):
    out, photos = shutil.copytree(adapter.folder, tmp_path / "out"), shutil.copytree(folder, tmp_path / "in")
    (own := out / "work" / "features" / "notes.txt").parent.mkdir()
    own.write_text("Mine")
    assert tiny.debias(photos, out, **RECIPE).adapter.digest == adapter.digest and own.exists()
    with claimed_folder(out, INFO_FILE), pytest.raises(VlmcdError, match="already writing"):
        tiny.debias(photos, out, **RECIPE)
    (out / WEIGHTS_FILE).write_text("Mine")
    with pytest.raises(VlmcdError, match="none of this run's stages"):
        tiny.debias(photos, out, **RECIPE)
    random_picture(99).save(next(photos.glob(f"{adapter.info.photos[0]}.*")))
    with pytest.raises(VlmcdError, match="another picture"):
        tiny.debias(photos, out, **RECIPE)
