"""`vlmcd.load` on a transformers model that the user has loaded."""

import copy

import pytest
import torch
import transformers

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd import VlmcdError
from vlmcd.methods.probes import Probe, States
from vlmcd.methods.views import View
from vlmcd.models.loading.build import import_bitsandbytes
from vlmcd.models.running.backend import Source

PICTURE, QUESTION = random_picture(), "Is there a dog?"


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
def test_a_quantised_model_is_approximate_and_still_runs_for_its_user(tiny_folder, photo, bits):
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


def ablate_a_head(network):
    keep = torch.ones(network.config.text_config.hidden_size).index_fill(0, torch.arange(8), 0)
    projection = network.model.text_model.layers[0].self_attn.o_proj
    return projection.register_forward_pre_hook(lambda _, inputs: inputs[0] * keep)


def steer_the_last_position(network):
    def steer(_, __, hidden):
        hidden[0, -1, :4] += 30  # as people write it for one unpadded prompt

    return network.model.text_model.layers[0].register_forward_hook(steer)


def negate_a_vision_layer(network):
    return network.model.vision_model.encoder.layers[0].mlp.register_forward_hook(lambda _, __, out: -9 * out)


def bias_the_logits(network):
    def bias(_, __, logits):
        logits[:, -1, 70:90] += 4

    return network.lm_head.register_forward_hook(bias)


def patch_a_method(network):
    network.model.text_model.layers[1].mlp.forward = lambda hidden: -hidden


def use_another_attention(network):
    def uniform(module, query, *rest, **options):
        return transformers.AttentionInterface()["sdpa"](module, 0 * query, *rest, **options)

    transformers.AttentionInterface.register("uniform", uniform)
    network.config.text_config._attn_implementation = "uniform"


def skip_a_module(network):
    network.model.text_model.layers[1].mlp.forward = torch.nn.Identity().forward


def edit_weights_through_data(network):
    network.model.vision_model.encoder.layers[0].mlp.fc2.weight.data.mul_(-9)


def swap_two_rows(network):
    weight = network.model.connector.modality_projection.proj.weight.data
    weight[[0, 1]] = weight[[1, 0]]


def replace_the_head(network):
    network.lm_head = torch.nn.Linear(*network.lm_head.weight.shape[::-1])


def change_an_attribute(network):
    network.model.text_model.layers[0].self_attn.scaling = 0.01


HOOKS = ablate_a_head, steer_the_last_position, negate_a_vision_layer, bias_the_logits, patch_a_method
EDITS = edit_weights_through_data, swap_two_rows, replace_the_head, change_an_attribute, skip_a_module


@pytest.fixture
def users(tiny_folder):
    return Reference(tiny_folder)


def probabilities(model):
    """For the first token, from a batch in which another question on the same picture comes first."""
    view = View(("picture",), lambda: PICTURE)
    sources = [Source(view, "What is on the table, and why?"), Source(view, QUESTION)]
    logits = {source: one for some in model.backend.next_logits(sources) for source, one in some.items()}
    return logits[sources[1]].softmax(-1).cpu()


@pytest.mark.parametrize("change", [*HOOKS, *EDITS, use_another_attention])
def test_a_change_before_or_after_loading_acts_as_it_does_in_transformers(users, change):
    inputs, before = users.inputs(PICTURE, QUESTION), vlmcd.load(users.model, processor=users.processor)
    unchanged = probabilities(before)
    handle = change(users.model)
    expected = users.probabilities(inputs)
    assert (expected - unchanged).abs().max() > 1e-3
    for model in (before, vlmcd.load(users.model, processor=users.processor)):
        torch.testing.assert_close(probabilities(model), expected, atol=1e-4, rtol=0)
    case = before.ask(PICTURE, QUESTION, "flip", max_new_tokens=4)
    assert case.plain.tokens == users.generate(inputs, max_new_tokens=4)
    if handle:
        handle.remove()
        torch.testing.assert_close(probabilities(before), unchanged)


def test_a_probe_reads_each_step_under_a_hook(users):
    model, tap = vlmcd.load(users.model, processor=users.processor).backend, States((0,))
    source = Source(View(("picture",), lambda: PICTURE), QUESTION, probe=Probe(taps=(tap,)))

    def tapped():
        batch = model.join([next(model.prefill([source]))[source].stream])
        batch.advance([0, 0], [70, 71])
        return torch.stack([row[tap] for row in batch.tapped])

    without = tapped()
    users.model.lm_head.register_forward_hook(lambda *_: None)
    torch.testing.assert_close(tapped(), without, atol=1e-4, rtol=1e-4)


def test_beams_fork_under_a_hook(users):
    ablate_a_head(users.model)
    model = vlmcd.load(users.model, processor=users.processor)
    case = model.caption(PICTURE, ["base"], prompt=QUESTION, beams=3, max_new_tokens=5, no_repeat_ngram=0)
    assert case.captions["base"].tokens == users.generate(
        users.inputs(PICTURE, QUESTION), num_beams=3, max_new_tokens=5
    )


def test_only_a_model_without_hooks_is_answered_from_the_cache(users, monkeypatch):
    model, calls = vlmcd.load(users.model, processor=users.processor), []
    encode = model.backend.family.encode
    monkeypatch.setattr(model.backend.family, "encode", lambda pixels: calls.append(1) or encode(pixels))

    def encodings():
        calls.clear()
        model.ask(PICTURE, QUESTION, "plain", max_new_tokens=2)
        return len(calls)

    assert [encodings(), encodings()] == [1, 0] and model.backend.digest() == model.backend.digest()
    users.model.lm_head.register_forward_hook(lambda *_: None)
    assert [encodings(), encodings()] == [1, 1] and model.backend.digest() != model.backend.digest()


def test_what_we_cannot_reproduce_is_refused(users):
    model = vlmcd.load(users.model, processor=users.processor)
    with users.model.model.register_forward_hook(lambda *_: None):
        for call in (
            lambda: probabilities(model),
            lambda: vlmcd.load(users.model, processor=users.processor),
        ):
            with pytest.raises(VlmcdError, match="cannot run the hook or patch on model:"):
                call()
    users.model.bfloat16()
    with pytest.raises(VlmcdError, match="converted or moved"):
        probabilities(model)
