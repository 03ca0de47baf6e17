"""`vlmcd.load` on a transformers model that the user has loaded."""

import copy

import pytest
import torch
import transformers

import vlmcd
from tests.conftest import random_picture
from vlmcd import VlmcdError
from vlmcd.models.loading.build import import_bitsandbytes


def users_own(folder, **options):
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, use_kernels=False, **options)
    return model, transformers.AutoProcessor.from_pretrained(folder)


def state(model):
    return {
        "modules": [(name, id(module), module.training) for name, module in model.named_modules()],
        "flags": [(name, id(w), w.requires_grad, w.grad) for name, w in model.named_parameters()],
        "weights": [tensor.tolist() for tensor in (*model.parameters(), *model.buffers())],
        "configs": copy.deepcopy((model.config.to_dict(), model.generation_config.to_dict())),
        "attention": model.config.text_config._attn_implementation,
    }


def test_it_answers_as_its_folder_does_and_debiasing_leaves_it_unchanged(tiny_folder, tiny, photo, tmp_path):
    network, processor = users_own(tiny_folder, attn_implementation="eager")
    network.train()
    for layer in network.model.text_model.layers:
        layer.self_attn.attention_dropout = 0.5
    before = state(network)
    model = vlmcd.load(network, processor=processor)
    ours, expected = (one.ask(photo, "Why?", max_new_tokens=4) for one in (model, tiny))
    assert [v.distance for v in ours.views] == pytest.approx([v.distance for v in expected.views], abs=1e-4)
    assert (ours.answer, ours.model.id, ours.model.label) == (expected.answer, tiny_folder.name, "float32")

    (tmp_path / "photos").mkdir()
    for seed in range(2):
        random_picture(seed).save(tmp_path / "photos" / f"{seed}.png")
    outcome = model.debias(tmp_path / "photos", tmp_path / "out", max_steps=1, batch_size=2, accumulation=1)
    model.caption(photo, ["debiased"], adapter=outcome.adapter, max_new_tokens=3)
    assert state(network) == before


@pytest.mark.parametrize("bits", [None, "load_in_8bit", "load_in_4bit"])
def test_it_shares_the_weights_and_the_users_model_still_runs(tiny_folder, photo, bits):
    options = {}
    if bits:
        import_bitsandbytes()
        skipped = ["model.vision_model", "model.connector", "lm_head"]
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            llm_int8_skip_modules=skipped, **{bits: True}
        )
    network, processor = users_own(tiny_folder, dtype=torch.bfloat16, **options)
    model = vlmcd.load(network, processor=processor)
    assert model.ask(photo, "Why?", "plain", max_new_tokens=2).model.approximate == bool(bits)
    addresses = [[w.data_ptr() for w in one.parameters()] for one in (network, model.backend.family.model)]
    assert addresses[0] == addresses[1]
    assert network(torch.tensor([[1, 50]], device=network.device)).logits.isfinite().all()


def test_what_cannot_be_borrowed_is_refused(tiny_folder):
    network, processor = users_own(tiny_folder)
    for model, options, words in [
        (network, {}, "needs its processor"),
        (network, {"processor": processor.tokenizer}, "needs its processor"),
        (network, {"processor": processor, "precision": "4bit"}, "keeps its own precision"),
        (network, {"processor": processor, "device": "cpu"}, "keeps its own precision"),
        (network.model, {"processor": processor}, "AutoModelForImageTextToText"),
        (None, {}, "NoneType cannot be loaded"),
        (tiny_folder, {"processor": processor}, "already loaded"),
    ]:
        with pytest.raises(VlmcdError, match=words):
            vlmcd.load(model, **options)
