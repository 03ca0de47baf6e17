"""Taps, edits and trees of prompts in every family, against plain hooks on transformers' own model."""

import copy
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

import vlmcd
from tests.test_families import PICTURE, QUESTION, assert_close, each_policy, model, reference  # noqa: F401
from vlmcd.methods.probes import AddVector, Attention, Probe, ScaleAttention, SilenceHeads, States
from vlmcd.methods.views import Views
from vlmcd.models.running.backend import Source

# ruff: noqa: F811
NORMS = "norm", "embedding_norm", "final_layer_norm"
VIEW = Views(PICTURE, vlmcd.Settings())["original"]


def hooked_run(reference, picture, last, vector, written):
    """One layer gives the picture four times the attention and gets the vector. The next loses its head 1."""
    hooked = copy.copy(reference)
    hooked.model = model = copy.deepcopy(reference.model)
    language = next(module for module in model.modules() if hasattr(module, "embed_tokens"))
    language.config._attn_implementation = "eager"
    first, second, *_ = (layer for layer in language.layers if hasattr(layer, "self_attn"))
    seen = {}

    def favour_the_picture(_, arguments, keywords):
        mask = keywords["attention_mask"].clone()
        mask[:, :, picture[-1] + 1 :, picture] += math.log(4)
        return arguments, keywords | {"attention_mask": mask}

    def silence(_, inputs):
        heads = inputs[0].unflatten(-1, (-1, second.self_attn.head_dim)).clone()
        heads[:, :, 1] = 0
        return heads.flatten(-2)

    def steer(_, inputs, output):
        output[:, last:] += torch.tensor(vector)
        seen["states"] = output[0, last:].clone()

    def watch(layer):
        return lambda _, inputs, output: seen.update({layer: output[1][0, :, last:][..., picture]})

    first.self_attn.register_forward_pre_hook(favour_the_picture, with_kwargs=True)
    (getattr(second.self_attn, "o_proj", None) or second.self_attn.out_proj).register_forward_pre_hook(
        silence
    )
    first.register_forward_hook(steer)
    first.self_attn.register_forward_hook(watch(0))
    second.self_attn.register_forward_hook(watch(1))
    logits = hooked.logits(PICTURE, QUESTION, written)
    norm = next(module for name, module in language.named_children() if name in NORMS)
    with torch.no_grad():
        lens = model.get_output_embeddings()(norm(seen["states"]))
    if cap := getattr(language.config, "final_logit_softcapping", None):
        lens = (lens / cap).tanh() * cap
    attention = torch.stack([seen[1][0], seen[0][1]], 1)
    return SimpleNamespace(logits=logits, lens=lens, states=seen["states"], attention=attention)


def test_a_tree_of_prompts_equals_each_prompt_alone(model, reference):
    texts = QUESTION, "Is there a cat?", "Is there a cat and a person at a red table?", "Which?"
    sources = [*(Source(VIEW, text) for text in texts), Source(VIEW, texts[1], opening=(70, 71))]
    logits = {source: row for some in model.backend.next_logits(sources) for source, row in some.items()}
    for source in sources:
        assert_close(logits[source], reference.logits(PICTURE, source.prompt, source.opening)[-1])


def test_taps_and_edits_equal_hooks_on_transformers(model, reference, each_policy):
    backend = model.backend
    width = backend.family.model.get_input_embeddings().embedding_dim
    vector = tuple(torch.linspace(-1, 1, width).tolist())
    first, second, *_ = backend.family.decoder.attention_layers or (0, 1)
    edits = (
        ScaleAttention((first,), 4.0),
        SilenceHeads((second,), (1,), scope="all"),
        AddVector((first,), vector, scope="answer"),
    )
    taps = States((first,)), Attention(((second, 0), (first, 1)))
    edited = Source(VIEW, QUESTION, probe=Probe(edits, taps))
    sources = [
        edited,
        replace(edited, probe=Probe(edits, layer=first)),
        Source(VIEW, "Is there a cat and a person at a red table?"),
        Source(VIEW, QUESTION),
    ]
    if reference.key == "t5":
        with pytest.raises(vlmcd.VlmcdError, match="decoder-only"):
            next(backend.prefill(sources))
        return
    ready = {source: one.stream for some in backend.prefill(sources) for source, one in some.items()}
    batch = backend.join([ready[source] for source in sources])
    batch.advance(range(4), [70] * 4)
    following = batch.advance([3, 0, 1], [71] * 3)

    parts = ready[edited].parts
    expected = hooked_run(reference, parts.picture, parts.last, vector, written=(70, 71))
    for step, logits, lens, tapped in (
        (0, ready[edited].logits, ready[sources[1]].logits, ready[edited].tapped),
        (2, following[1], following[2], batch.tapped[1]),
    ):
        assert_close(logits, expected.logits[step])
        assert_close(lens, expected.lens[step])
        assert_close(tapped[taps[0]][0], expected.states[step])
        assert_close(tapped[taps[1]], expected.attention[step])
    plain = reference.logits(PICTURE, QUESTION, (70, 71))
    assert_close(ready[sources[3]].logits, plain[0])
    assert_close(following[0], plain[2])
    assert (plain - expected.logits).abs().max() > 0.02, "the edits change nothing"


@pytest.mark.parametrize(
    ("probe", "message"),
    [(Probe(layer=99), "no layer 99"), (Probe(taps=(Attention(((0, 99),)),)), "no attention head")],
)
def test_a_layer_or_head_that_the_model_lacks_is_named(tiny, probe, message):
    with pytest.raises(vlmcd.VlmcdError, match=message):
        next(tiny.backend.prefill([Source(VIEW, QUESTION, probe=probe)]))
    assert next(tiny.backend.prefill([Source(VIEW, "Which?")]))
