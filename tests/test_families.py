"""The contract that every family keeps, checked against transformers' own forward pass and `generate`."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import vlmcd
from tests import graphs
from tests.conftest import random_picture
from tests.tiny import blip, gemma3, gemma4, internvl, lfm2, llava, paligemma, qwen, smolvlm
from vlmcd.adapters.format import Recipe
from vlmcd.adapters.weights import adapted_bridge
from vlmcd.methods.views import Views
from vlmcd.models.families import FAMILIES
from vlmcd.models.family import Message
from vlmcd.models.loading.planning import measure
from vlmcd.models.running import cuda_graphs
from vlmcd.models.running.backend import Source
from vlmcd.models.running.policy import Policy, fast_policy
from vlmcd.tasks.train.trainer import Trainer
from vlmcd.tasks.verify import verify

QUESTION = "Is there a dog?"
PICTURE = random_picture(size=(140, 112))
VICUNA = (
    "A chat between a curious human and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the human's questions."
)


@dataclass
class Spec:
    """A tiny model, and its prompt as its own processor wants it."""

    family: str
    build: Callable
    template: str
    picture: str = ""
    system: str = "{} "
    usual_system: str | None = None
    ends: tuple[str, ...] = ("</s>",)


SMOL = (
    "<|im_start|>{system}User:{picture}{text}<end_of_utterance>\nAssistant:",
    "<image>",
    "System:{}<end_of_utterance>\n",
    None,
    ("<end_of_utterance>",),
)
CHAT, SYSTEM_TURN = "{system}<s>user\n{picture}{text}</s>\n<s>assistant", "<s>system\n{}</s>\n"
QWEN = CHAT, "<|vision_start|><|image_pad|><|vision_end|>", SYSTEM_TURN, None, ("</s>", "<pad>")
PALIGEMMA = "{picture}{system}answer en {text}", "<image>"
MODELS = {
    "idefics3": Spec("SmolVLM", smolvlm.build, *SMOL),
    "smolvlm": Spec("SmolVLM", partial(smolvlm.build, kind="SmolVLM"), *SMOL),
    "llava": Spec(
        "LLaVA-1.5", llava.build, "{system}USER: {picture}{text} ASSISTANT:", "<image>\n", "{} ", VICUNA
    ),
    "instructblip": Spec("InstructBLIP", blip.build_instruct, "{text}"),
    "qwen": Spec("Qwen-VL", qwen.build, *QWEN),
    "qwen2": Spec("Qwen-VL", partial(qwen.build, kind="Qwen2VL"), *QWEN),
    "qwen3": Spec("Qwen3-VL", partial(qwen.build, seed=1, kind="Qwen3VL"), *QWEN),
    "qwen3_5": Spec("Qwen3.5", partial(qwen.build, kind="Qwen3_5"), *QWEN),
    "lfm2": Spec("LFM2-VL", lfm2.build, CHAT, "<image>", SYSTEM_TURN),
    "gemma4": Spec("Gemma 4", gemma4.build, CHAT, "<image>", SYSTEM_TURN),
    "internvl": Spec("InternVL", internvl.build, CHAT, "<IMG_CONTEXT>\n", SYSTEM_TURN),
    "next": Spec("LLaVA-NeXT", llava.build_next, CHAT, "<image>\n", SYSTEM_TURN),
    "onevision": Spec("LLaVA-OneVision", llava.build_onevision, CHAT, "<image>\n", SYSTEM_TURN),
    "gemma3": Spec(
        "Gemma 3",
        gemma3.build,
        "<s>user\n{system}{picture}{text}<end_of_turn>\nmodel",
        "<start_of_image>",
        "{}\n\n",
        ends=("</s>", "<end_of_turn>"),
    ),
    "opt": Spec("BLIP-2 OPT", blip.build_opt, "{system}Question: {text} Answer:", ends=("\n", "</s>")),
    "t5": Spec("BLIP-2 FlanT5", blip.build_t5, "{system}Question: {text} Answer:"),
    "paligemma": Spec("PaliGemma", paligemma.build, *PALIGEMMA),
    "paligemma2": Spec("PaliGemma", partial(paligemma.build, **paligemma.GEMMA2), *PALIGEMMA),
}


TILING = {"SmolVLM": "do_image_splitting", "LFM2-VL": "do_image_splitting", "InternVL": "crop_to_patches"}


class Reference:
    """The same files, run by transformers alone, on the CPU."""

    def __init__(self, key, folder):
        self.key, self.folder, self.tiling = key, folder, False
        self.spec, self.name = MODELS[key], MODELS[key].family
        self.model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
        self.processor = transformers.AutoProcessor.from_pretrained(folder)

    def inputs(self, picture, question, system=None):
        spec, system = self.spec, system or self.spec.usual_system
        text = spec.template.format(
            system=spec.system.format(system) if system else "",
            picture=spec.picture if picture else "",
            text=question,
        )
        options = {"add_special_tokens": False} if text.startswith("<s>") else {}
        if picture is None:
            text = f"<s>{text}\n" if self.name == "PaliGemma" else text
            inputs = dict(self.processor.tokenizer([text], return_tensors="pt", **options))
            if self.name == "PaliGemma":
                inputs["token_type_ids"] = 0 * inputs["input_ids"]
            return inputs
        options |= {TILING[self.name]: self.tiling} if self.name in TILING else {}
        inputs = dict(self.processor(images=[picture], text=[text], return_tensors="pt", **options))
        if self.key == "instructblip" and system:
            read = self.processor.qformer_tokenizer([f"{system} {question}"], return_tensors="pt")
            inputs |= {f"qformer_{name}": read[name] for name in ("input_ids", "attention_mask")}
        inputs.pop("labels", None)
        return inputs

    @torch.no_grad()
    def logits(self, picture, question, written=(), system=None):
        """For the first token and after each written one, with no cache and no batch."""
        inputs, tokens = self.inputs(picture, question, system), torch.tensor([written], dtype=torch.long)
        model = self.model if picture else getattr(self.model, "language_model", self.model)
        if self.key == "t5":
            inputs["decoder_input_ids"] = torch.tensor([[0, *written]])
        else:
            ones = torch.ones_like(tokens)
            tails = {"input_ids": tokens, "attention_mask": ones, "mm_token_type_ids": 0 * ones}
            tails["token_type_ids"] = ones * (self.name == "PaliGemma")  # what follows its prefix
            inputs |= {name: torch.cat([inputs[name], tails[name]], 1) for name in tails.keys() & inputs}
        return model(**inputs, use_cache=False).logits[0, -len(written) - 1 :]

    def generate(self, picture, question, **options):
        inputs = self.inputs(picture, question)
        tokens = self.model.generate(**inputs, do_sample=False, **options)[0].tolist()
        return tokens[1 if self.key == "t5" else inputs["input_ids"].shape[1] :]


@pytest.fixture(scope="module", params=MODELS)
def reference(request, tmp_path_factory):
    return Reference(request.param, MODELS[request.param].build(tmp_path_factory.mktemp(request.param)))


@pytest.fixture(scope="module")
def model(reference):
    return vlmcd.load(reference.folder, precision="full")


@pytest.fixture(params=["eager", "as on a GPU"])
def each_policy(request, model, monkeypatch):
    backend = model.backend
    monkeypatch.setattr(cuda_graphs, "record", graphs.record)
    monkeypatch.setattr(
        backend, "policy", Policy() if request.param == "eager" else fast_policy(backend.family)
    )
    backend.clear_caches()
    yield
    assert not backend.fixed_caches.capturer.failed


def streams(model, *pairs):
    sources = [Source(Views(picture, vlmcd.Settings())["original"], text) for picture, text in pairs]
    ready = {source: one for some in model.backend.prefill(sources) for source, one in some.items()}
    return [ready[source].stream for source in sources]


def assert_close(logits, expected):
    torch.testing.assert_close(logits.cpu(), expected, atol=2e-3, rtol=1e-3)


def test_every_family_is_under_contract():
    assert {spec.family for spec in MODELS.values()} == {family.name for family in FAMILIES}


def test_first_token_logits_equal_transformers(model, reference, each_policy):
    assert model.info.family == reference.name
    pictures = PICTURE, random_picture(1, (140, 112))
    for question in (QUESTION, "A cat sit at a red table?"):  # the second reuses the views, in one batch
        first, second = streams(model, *((picture, question) for picture in pictures))
        assert_close(first.logits, reference.logits(pictures[0], question)[0])
        assert_close(second.logits, reference.logits(pictures[1], question)[0])
        assert (first.logits - second.logits).abs().max() > 0.02, "the model ignores the picture"


def test_greedy_text_equals_generate(model, reference):
    ends = model.backend.family.end_tokens
    expected = reference.generate(PICTURE, QUESTION, max_new_tokens=16, eos_token_id=ends)
    assert len(set(expected)) > 2
    assert model.ask(PICTURE, QUESTION, "plain", max_new_tokens=16).plain.tokens == expected


def test_streams_of_different_lengths_do_not_disturb_each_other(model, reference, each_policy):
    pairs = (PICTURE, QUESTION), (random_picture(2, (60, 200)), "Is there a cat and a person at a red table?")
    batch = model.backend.join(streams(model, *pairs))
    batch.advance([0, 1], [70, 80])
    batch.advance([1, 0, 1], [81, 71, 91])
    logits = batch.advance([1, 2], [72, 92])
    assert_close(logits[0], reference.logits(*pairs[0], (70, 71, 72))[-1])
    assert_close(logits[1], reference.logits(*pairs[1], (80, 91, 92))[-1])


def test_no_picture_a_system_message_and_an_opening_equal_transformers(model, reference, each_policy):
    view, confused = Views(PICTURE, vlmcd.Settings())["original"], "You are confused."
    sources = [
        Source(view, QUESTION),
        Source(None, QUESTION),
        Source(view, QUESTION, system=confused),
        Source(view, QUESTION, opening=(70, 71, 72)),
        Source(None, QUESTION, system=confused, opening=(80,)),
    ]
    ready = {source: one for some in model.backend.prefill(sources) for source, one in some.items()}
    following = model.backend.join([ready[source].stream for source in sources]).advance(range(5), [90] * 5)
    for source, second in zip(sources, following, strict=True):
        expected = reference.logits(source.view and PICTURE, QUESTION, (*source.opening, 90), source.system)
        assert_close(ready[source].stream.logits, expected[-2])
        assert_close(second, expected[-1])
        assert (ready[source].picture is None) == (source.view is None)
    assert len({float(one.stream.logits.sum()) for one in ready.values()}) == 5


HISTORY = (("Is there a dog?", "No."), ("And a cat?", "Yes, one."))
TRANSCRIPT = (
    "Question: Is there a dog? Answer: No. Question: And a cat? Answer: Yes, one. Question: Sure? Answer:"
)


def templated(reference):
    if not reference.processor.chat_template:
        return reference.spec.picture + "answer en " * (reference.name == "PaliGemma") + TRANSCRIPT
    turns = [("system", reference.spec.usual_system)] if reference.spec.usual_system else []
    for question, answer in HISTORY:
        turns += [("user", question), ("assistant", answer)]
    turns.append(("user", "Sure?"))
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in turns]
    messages[-5]["content"].insert(0, {"type": "image"})
    return reference.processor.apply_chat_template(
        messages, add_generation_prompt=True, enable_thinking=False
    )


def test_a_conversation_equals_the_chat_template_and_shares_the_pictures_keys(model, reference):
    text = templated(reference)
    assert "Yes, one." in text
    verbatim = copy.copy(reference)
    verbatim.spec = replace(reference.spec, template="{text}")
    view = Views(PICTURE, vlmcd.Settings())["original"]
    sources = [Source(view, "Sure?"), Source(view, "Sure?", history=HISTORY)]
    alone, followed = (next(model.backend.prefill([source]))[source].stream for source in sources)
    assert_close(followed.logits, verbatim.logits(PICTURE, text)[-1])
    assert not torch.allclose(alone.logits, followed.logits)
    assert followed.prefix is alone.prefix or not alone.prefix


def test_contrasted_answer_equals_a_loop_without_a_cache(model, reference):
    case = model.ask(PICTURE, QUESTION, views=["color", "flip", "edge"], alpha=5, max_new_tokens=12)
    contrast, written = Views(PICTURE, case.settings)[case.selected].draw(), []
    while len(written) < 12 and not set(written) & set(model.backend.family.end_tokens):
        p, other = (reference.logits(one, QUESTION, written)[-1].softmax(-1) for one in (PICTURE, contrast))
        written.append(int((6 * p - 5 * other).masked_fill(p < 0.1 * p.max(), -9).argmax()))
    assert len(written) > 3
    assert case.contrasted.tokens == written != case.plain.tokens


def test_tiles_equal_transformers(model, reference, monkeypatch):
    monkeypatch.setattr(reference, "tiling", True)
    source = Source(Views(PICTURE, vlmcd.Settings(tiling=True))["original"], QUESTION)
    if model.backend.family.can_tile:
        [ready] = model.backend.prefill([source])
        assert_close(ready[source].stream.logits, reference.logits(PICTURE, QUESTION)[0])
    else:
        with pytest.raises(vlmcd.VlmcdError, match="no high-resolution tiling"):
            model.backend.encode(source.view)


def test_verify_passes(reference):
    _, _, checks = verify(str(reference.folder), "full", PICTURE)
    assert [check for check in checks if not check.passed] == []


def test_end_tokens(model, reference):
    family = model.backend.family
    assert {family.tokenizer.decode(token) for token in family.end_tokens} == set(reference.spec.ends)


def test_a_gpu_reads_all_views_in_three_calls(model, monkeypatch):
    backend, calls = model.backend, []
    family = backend.family
    monkeypatch.setattr(backend, "policy", fast_policy(family))
    for owner, name in (family, "encode"), (family, "run_bridge"), (family.decoder, "prefill"):
        call = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *args, call=call, name=name: calls.append(name) or call(*args)
        )
    together = model.ask(random_picture(3), QUESTION, max_new_tokens=1)
    assert calls == ["encode", "run_bridge", "prefill"]
    model.ask(random_picture(3), "What is it?", max_new_tokens=1)
    assert calls[3:] == ["run_bridge"] * family.bridge_reads_text + ["prefill"]

    backend.policy = Policy()
    backend.clear_caches()
    alone = model.ask(random_picture(3), QUESTION, max_new_tokens=1)
    assert len(alone.views) == 8
    for one, other in zip(alone.views[1:], together.views[1:], strict=True):
        assert one.distances == pytest.approx(other.distances, abs=2e-3)


def test_beam_search_equals_generate(model, reference):
    case = model.caption(PICTURE, ["base"], prompt=QUESTION, beams=3, max_new_tokens=8, no_repeat_ngram=0)
    ends = model.backend.family.end_tokens
    expected = reference.generate(PICTURE, QUESTION, num_beams=3, max_new_tokens=8, eos_token_id=ends)
    assert case.captions["base"].tokens == expected


def test_training_sees_the_logits_that_decoding_does(model, reference):
    family = model.backend.family
    features = model.backend.encode(Views(PICTURE, vlmcd.Settings())["original"]).features
    prompt = family.prompt(family.image_tokens(features, QUESTION, family.bridge), features.layout, QUESTION)
    longer = family.prompt(None, None, QUESTION * 9)
    states, _ = family.decoder.answer_states([replace(prompt, opening=(70, 71, 72)), longer])
    assert_close(family.decoder.logits(states), reference.logits(PICTURE, QUESTION, (70, 71, 72)))


def test_typed_special_tokens_stay_text(model):
    family = model.backend.family
    added = family.tokenizer.added_tokens_decoder
    typed = " ".join(token.content for token in list(added.values())[:7])
    layout = family.layout(family.preprocess(PICTURE, False))

    def controls(text):
        return [
            token
            for token in family.token_ids(Message(family.as_plain_text(text), layout=layout))
            if token in added
        ]

    assert controls(typed) == controls("a dog")
    assert model.ask(PICTURE, typed, "plain", max_new_tokens=2).done


@pytest.mark.parametrize("size", [(1, 1), (31, 4000), (4000, 1)])
def test_any_shape_of_picture(model, size):
    case = model.ask(random_picture(size=size), QUESTION, views=["crop", "noise"], max_new_tokens=2)
    assert [view.name for view in case.views] == ["original", "crop", "noise"]


def test_shown_is_the_picture_that_the_model_got(model):
    picture = random_picture(size=(112, 112))
    shown = model.ask(picture, QUESTION, "plain", max_new_tokens=1).views[0].picture
    expected = picture.resize(shown.size, Image.Resampling.BICUBIC)
    assert np.abs(np.asarray(shown, float) - np.asarray(expected, float)).mean() < 3


def test_a_prompt_that_is_too_long_is_refused(model):
    with pytest.raises(vlmcd.VlmcdError, match="shorten the prompt"):
        model.ask(PICTURE, "🐕" * 2000, "plain")


def test_the_estimate_counts_the_real_keys_and_values(model, reference):
    size, _ = measure(type(model.backend.family), reference.model.config)
    [stream] = streams(model, (PICTURE, QUESTION))
    layers = stream.rest[: len(stream.rest) // 2] if reference.key == "t5" else stream.rest
    assert size.keys_values == sum(2 * keys[0, :, 0].numel() for keys, _ in layers if keys.dim() == 4)
    assert size.parameters == reference.model.num_parameters()


@pytest.mark.parametrize("precision", ["full", "half", "8bit", "4bit"])
def test_a_debiasing_step_changes_the_bridge_alone(reference, precision, tmp_path):
    if precision != "full" and reference.key in ("smolvlm", "qwen2", "onevision", "paligemma2"):
        pytest.skip("a sibling has the same bridge")
    model = vlmcd.load(reference.folder, precision=precision)
    family = model.backend.family
    family.end_tokens = list(range(0, len(family.tokenizer), 3))  # so that a random model's captions end
    for seed in range(2):
        random_picture(seed).save(tmp_path / f"{seed}.png")
    weights = {name: weight.data.clone() for name, weight in family.model.named_parameters()}
    base = copy.deepcopy(family.bridge).float()
    recipe = Recipe(batch_size=2, max_steps=1, max_new_tokens=12, learning_rate=1e-3, rank=None)
    adapter = Trainer(model.backend, tmp_path, tmp_path / "out", recipe).run().adapter

    assert all(torch.equal(weight.data, weights[name]) for name, weight in family.model.named_parameters())
    trained = adapted_bridge(family.bridge, adapter)
    assert not all(map(torch.equal, trained.parameters(), base.parameters()))
    captions = model.caption(PICTURE, ["base", "debiased"], adapter=adapter, max_new_tokens=2).captions
    assert captions["base"].steps[0].end_probability != captions["debiased"].steps[0].end_probability
    quantised = [name for name, layer in family.model.named_modules() if "bit" in type(layer).__name__]
    assert bool(quantised) == precision.endswith("bit")
    assert all("language_model" in name or "text_model" in name for name in quantised)


def test_qwen_caps_a_view_unless_tiling_is_on(tmp_path):
    family = vlmcd.load(qwen.build(tmp_path)).backend.family
    family.processor.image_processor.size["longest_edge"] = 16384 * 28**2  # as published
    picture = random_picture(size=(1120, 1120))
    assert family.layout(family.preprocess(picture, tiling=False)) == (1, 64, 64)
    assert family.layout(family.preprocess(picture, tiling=True)) == (1, 80, 80)


def test_a_users_own_model_counts_as_hooked_only_when_it_is(reference):
    backend = vlmcd.load(reference.model, processor=reference.processor).backend
    source = Source(Views(PICTURE, vlmcd.Settings())["original"], QUESTION)
    assert backend.stream(source).rest is backend.stream(source).rest, "the second comes from the cache"

    def steer(_, __, hidden):
        hidden[:, -1, :4] += 30

    with (
        backend.family.decoder.layers[0].register_forward_hook(steer)
        if reference.key != "t5"
        else nullcontext()
    ):
        assert_close(backend.stream(source).logits, reference.logits(PICTURE, QUESTION)[0])
