"""DoLa, DeCo, PAI and VAF against loops over plain transformers, on 32 layers as in their papers."""

import math
import shutil

import pytest
import torch
import transformers

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd.cases import replay
from vlmcd.cases.file import case_bytes, read_case
from vlmcd.render import verdict
from vlmcd.render.export import export_bytes

PICTURE, QUESTION, TOKENS = random_picture(3), "What is this?", 5


@pytest.fixture(scope="module")
def deep_folder(tiny_folder, tmp_path_factory):
    folder = shutil.copytree(tiny_folder, tmp_path_factory.mktemp("deep") / "model")
    config = transformers.AutoConfig.from_pretrained(folder)
    config.text_config.num_hidden_layers = 32
    torch.manual_seed(0)
    network = transformers.AutoModelForImageTextToText.from_config(config)
    network.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    network.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def deep(deep_folder):
    return vlmcd.load(deep_folder, precision="full")


class Stream:
    """One prompt with transformers' own KV cache. `edit(layer, scores, picture)` changes scores in place."""

    def __init__(self, folder, picture, edit=None):
        reference = Reference(folder)
        self.model, self.cache = reference.model, None
        if picture:
            self.inputs = reference.inputs(picture, QUESTION)
        else:
            turn = {"role": "user", "content": [{"type": "text", "text": QUESTION}]}
            text = reference.processor.apply_chat_template([turn], add_generation_prompt=True)
            self.inputs = dict(reference.processor.tokenizer([text], return_tensors="pt"))
        places = (self.inputs["input_ids"][0] == self.model.config.image_token_id).nonzero()[:, 0].tolist()

        def attend(module, query, key, value, mask, scaling, **_):
            key, value = (each.repeat_interleave(module.num_key_value_groups, 1) for each in (key, value))
            scores = query @ key.mT * scaling
            edit(module.layer_idx, scores, slice(places[0], places[-1] + 1))
            future = torch.ones(scores.shape[-2:]).triu(1 + key.shape[2] - query.shape[2]).bool()
            return (scores.masked_fill(future, -math.inf).softmax(-1) @ value).transpose(1, 2), None

        if edit:
            transformers.AttentionInterface.register("edited_in_a_test", attend)
            self.model.model.text_model.config._attn_implementation = "edited_in_a_test"

    @torch.no_grad()
    def step(self, written):
        """The last layer's logits, and the logit lens of `hidden_states[i]` for every i."""
        inputs = {"input_ids": torch.tensor([written[-1:]])} if written else self.inputs
        output = self.model(**inputs, cache=self.cache, use_cache=True, output_hidden_states=True)
        self.cache = output.past_key_values
        states = torch.stack(output.hidden_states)[:, 0, -1]
        return output.logits[0, -1], self.model.lm_head(self.model.model.text_model.norm(states))


def cut(logits, by):
    return logits.masked_fill(by.softmax(-1) < 0.1 * by.softmax(-1).max(), -math.inf)


def dola(folder):
    stream = Stream(folder, PICTURE)

    def final(written):
        last, lens = stream.step(written)
        p = last.softmax(-1)

        def divergence(layer):
            q = lens[layer].softmax(-1)
            return sum((each * (2 * each / (p + q)).log()).sum() for each in (p, q))

        early = lens[max(range(2, 16, 2), key=divergence)]
        return cut(last.log_softmax(-1) - early.log_softmax(-1), last)

    return final


def deco(folder, alpha=0.6):
    stream = Stream(folder, PICTURE)

    def final(written):
        last, lens = stream.step(written)
        top = last.softmax(-1).topk(20)
        ids = top.indices[: int(torch.searchsorted(top.values.cumsum(-1), 0.9)) + 1]
        table = lens[20:29].softmax(-1)[:, ids]
        corrected = last + alpha * table.max() * lens[20 + int(table.argmax()) // len(ids)]
        return torch.full_like(last, -math.inf).index_copy(0, ids, corrected[ids])

    return final


def pai(folder, alpha=0.2, gamma=1.1):
    def edit(layer, scores, picture):
        if layer >= 2:
            scores[:, :, -1, picture] += alpha * scores[:, :, -1, picture].abs()

    streams = Stream(folder, PICTURE, edit), Stream(folder, None)

    def final(written):
        seeing, blind = (stream.step(written)[0].log_softmax(-1) for stream in streams)
        return cut(gamma * (seeing - blind) + blind, seeing)

    return final


def vaf(folder, picture=1.15):
    def edit(layer, scores, span):
        first = span.stop if scores.shape[2] > 1 else 0
        if 9 <= layer <= 14:
            scores[:, :, first:, span] *= picture
            scores[:, :, first:, : span.start] *= 0.95

    stream = Stream(folder, PICTURE, edit)
    return lambda written: stream.step(written)[0]


@pytest.mark.parametrize(
    ("loop", "changes"),
    [
        (dola, {}),
        (deco, {}),
        (deco, {"alpha": 3}),
        (pai, {}),
        (pai, {"alpha": 1, "gamma": 2}),
        (vaf, {}),
        (vaf, {"picture": 2}),
    ],
)
def test_every_step_equals_a_loop_over_transformers(deep, deep_folder, loop, changes):
    name = loop.__name__
    settings = {f"{name}_{key}": value for key, value in changes.items()}
    text = deep.ask(PICTURE, QUESTION, name, max_new_tokens=TOKENS, **settings).contrasted
    final = loop(deep_folder, **changes)
    for place, step in enumerate(text.steps):
        expected = final(text.tokens[:place]).softmax(-1)
        assert step.token == expected.argmax()
        assert [c.final for c in step.candidates] == pytest.approx(
            [float(expected[c.id]) for c in step.candidates], abs=2e-4
        )
    assert len(text.steps) == TOKENS and max(step.moved for step in text.steps) > 0.01


def test_together_they_give_what_each_gives_alone_and_their_cases_replay(deep):
    names = ["dola", "deco", "pai", "vaf", "vcd"]
    cases = deep.compare(PICTURE, QUESTION, names, truth="cat", max_new_tokens=3)
    for name, case in zip(names, cases, strict=True):
        deep.backend.clear_caches()
        alone = deep.ask(PICTURE, QUESTION, name, max_new_tokens=3)
        assert (case.contrasted.tokens, case.plain.tokens) == (alone.contrasted.tokens, alone.plain.tokens)
        opened = read_case(case_bytes(case), "case.zip")
        best = max(
            replay.contrast(opened, next(v for v in opened.views if v.name == case.selected), case.settings),
            key=lambda c: c.final,
        )
        assert best.id == case.contrasted.tokens[0]
        assert verdict.sentence(opened).startswith(case.about.cause.replace("{view}", case.selected))
    assert cases[2].settings.pai_alpha == 0.2 and not hasattr(cases[0].settings, "pai_alpha")
    assert b"pai alpha 0.2" in export_bytes(cases[2:3], "html").data


@pytest.mark.parametrize("name", ["dola", "deco", "pai", "vaf"])
def test_they_write_captions_under_bans_in_a_model_of_two_layers(tiny, name):
    case = tiny.caption(PICTURE, f"base-{name}", max_new_tokens=6, no_repeat_ngram=1)
    (text,) = case.captions.values()
    assert len(set(text.tokens)) == len(text.tokens) and all(step.view for step in text.steps)
