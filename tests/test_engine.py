import pytest
import torch
from PIL import Image

import vlmcd
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd import Settings, VlmcdError
from vlmcd.cases import replay
from vlmcd.images import load_image
from vlmcd.methods.views import Views, add_noise
from vlmcd.models.family import Message
from vlmcd.models.running.policy import Policy
from vlmcd.settings import DISTANCE_NAMES, VIEWS

QUESTION = "Is there a dog in the image?"


@pytest.fixture(scope="module")
def reference(tiny_folder):
    return Reference(tiny_folder)


def view_inputs(reference, picture, question, names=("original", *VIEWS)):
    views, inputs = Views(picture, Settings()), {}
    for name in names:
        inputs[name] = reference.inputs(views[name].draw(), question)
        if views[name].noise:
            inputs[name]["pixel_values"] = add_noise(inputs[name]["pixel_values"], *views[name].noise)
    return inputs


def assert_matches_transformers(case, reference, picture):
    inputs = view_inputs(reference, picture, case.prompt)
    p = {name: reference.probabilities(one) for name, one in inputs.items()}
    assert [view.name for view in case.views] == ["original", *VIEWS]
    for view in case.views:
        assert view.distance == pytest.approx(float((p["original"] - p[view.name]).norm()), abs=1e-3)
        expected = p[view.name][[token.id for token in view.top]].tolist()
        assert [token.probability for token in view.top] == pytest.approx(expected, abs=1e-3)
    assert case.selected == max(case.views, key=lambda view: view.distance).name
    count = case.settings.max_new_tokens
    assert case.plain.tokens == reference.generate(inputs["original"], max_new_tokens=count)
    assert len(case.contrasted.tokens) >= 30
    assert case.contrasted.tokens == reference.contrasted(inputs["original"], [inputs[case.selected]], count)
    assert case.answer != case.plain_answer


def test_tiny_model_matches_transformers(tiny, reference, photo):
    assert_matches_transformers(tiny.ask(photo, QUESTION, max_new_tokens=32), reference, Image.open(photo))


@pytest.mark.real
def test_real_model_matches_transformers():
    from importlib.resources import files

    path, question = str(files("vlmcd.examples") / "pictures/coffee.jpg"), "Describe this image in detail."
    case = vlmcd.load(precision="full").ask(path, question, max_new_tokens=30)
    assert_matches_transformers(case, Reference(vlmcd.DEFAULT_MODEL), Image.open(path))


def test_selecting_at_every_token_matches_the_naive_loop(tiny, reference, photo):
    case = tiny.ask(photo, QUESTION, "vscode-e", max_new_tokens=12)
    original, *views = view_inputs(reference, load_image(photo), QUESTION).values()
    assert case.contrasted.tokens == reference.contrasted(original, views, 12, every_token=True)
    assert len({step.view for step in case.contrasted.steps}) > 1


def test_tiling_matches_transformers(tiny, reference, photo):
    case = tiny.ask(photo, QUESTION, "plain", tiling=True, max_new_tokens=10)
    inputs = reference.inputs(Image.open(photo), QUESTION, tiling=True)
    assert inputs["pixel_values"].shape[1] > 1
    assert case.plain.tokens == reference.generate(inputs, max_new_tokens=10)


@pytest.mark.parametrize("options", [{"alpha": 0}, {"method": "cutoff"}, {"method": "plain"}])
def test_no_contrast_gives_the_plain_greedy_answer(tiny, photo, options):
    case = tiny.ask(photo, QUESTION, max_new_tokens=20, **options)
    assert case.contrasted.tokens == case.plain.tokens


def test_methods_run_together_equal_each_alone(tiny, photo):
    methods, options = ["vscode", "icd", "vcd", "vscode-e", "random"], {"max_new_tokens": 12, "sample": True}
    for case in tiny.compare(photo, QUESTION, methods, **options):
        tiny.backend.clear_caches()
        alone = tiny.ask(photo, QUESTION, case.method, **options)
        assert (alone.contrasted.tokens, alone.plain.tokens) == (case.contrasted.tokens, case.plain.tokens)


def test_sampling_follows_the_seed_and_both_answers_share_it(tiny, photo):
    def ask(seed):
        return tiny.ask(
            photo, QUESTION, "edge", preset="paper", alpha=0, beta=0, seed=seed, max_new_tokens=12
        )

    assert ask(1).plain.tokens == ask(1).contrasted.tokens != ask(2).plain.tokens


def test_each_view_is_encoded_once_and_a_new_alpha_reads_no_prompt(tiny, monkeypatch):
    family, calls, picture = tiny.backend.family, [], random_picture(7)
    encode = family.encode
    monkeypatch.setattr(
        family, "encode", lambda pixels: calls.extend(pixels["pixel_values"]) or encode(pixels)
    )
    for question in (QUESTION, "What is this?"):
        tiny.ask(picture, question, max_new_tokens=2)
    assert len(calls) == 8
    tiny.ask(picture, "What is this?", seed=1, max_new_tokens=2)
    assert len(calls) == 8 + len(["crop", "erase", "noise"])
    monkeypatch.setattr(family.decoder, "prefill", None)
    assert tiny.ask(picture, "What is this?", alpha=2, distance="kl", max_new_tokens=2).answer


def test_the_plain_answer_comes_first_and_then_the_cards_one_by_one(tiny, monkeypatch):
    monkeypatch.setattr(tiny.backend, "policy", Policy())  # a GPU reads them all at once
    updates = [case for (case,) in tiny.stream_answers(random_picture(8), QUESTION, max_new_tokens=3)]
    assert list(dict.fromkeys(len(case.views) for case in updates)) == list(range(9))
    assert [case.plain for case in updates if len(case.views) == 1][-1] == updates[-1].plain
    assert [case.done for case in updates] == [False] * (len(updates) - 1) + [True]


@pytest.mark.parametrize("distance", DISTANCE_NAMES)
def test_replay_equals_asking_again(tiny, photo, distance):
    changes = {"alpha": 2.5, "beta": 0.3, "distance": distance}
    replayed = replay.first_token(tiny.ask(photo, QUESTION, max_new_tokens=1), Settings(**changes))
    asked = tiny.ask(photo, QUESTION, max_new_tokens=1, **changes)
    assert replayed.selected == asked.selected
    final = {candidate.id: candidate.final for candidate in replayed.candidates}
    for candidate in asked.contrasted.steps[0].candidates:
        assert final[candidate.id] == pytest.approx(candidate.final, abs=1e-4)


def test_gain_is_what_contrast_adds_to_the_true_token(tiny, photo):
    case = tiny.ask(photo, QUESTION, max_new_tokens=1)
    best = max(case.contrasted.steps[0].candidates, key=lambda candidate: candidate.final)
    renamed = [t.model_copy(update={"text": " Giraffe"}) if t.id == best.id else t for t in case.first_tokens]
    gains = replay.gains(case.model_copy(update={"first_tokens": renamed}), "giraffe")
    assert gains[case.selected] == pytest.approx(best.final - best.original, abs=1e-4)


def test_typed_special_tokens_stay_text(tiny, photo):
    family, typed = tiny.backend.family, "猫 🐈\n<image> <end_of_utterance><|im_start|> <row_1_col_1>?"
    special = set(family.tokenizer.added_tokens_decoder)

    def special_ids(text):
        return [token for token in family.token_ids(Message(family.as_plain_text(text))) if token in special]

    assert special_ids(typed) == special_ids("Hello")
    assert tiny.ask(photo, typed + "\ud83d", max_new_tokens=2).done


@pytest.mark.parametrize("size", [(1, 1), (31, 4000), (4000, 1)])
def test_any_shape_of_picture_works(tiny, size):
    assert len(tiny.ask(random_picture(size=size), QUESTION, max_new_tokens=1).views) == 8


def test_a_style_adds_its_suffix_once(tiny, photo):
    prompt = tiny.ask(photo, QUESTION, "plain", style="yes-no", max_new_tokens=1).prompt
    assert prompt == f"{QUESTION} Please answer yes or no."
    assert tiny.ask(photo, prompt, "plain", style="yes-no", max_new_tokens=1).prompt == prompt


@pytest.mark.parametrize(
    ("question", "options", "message"),
    [
        ("  ", {}, "question is empty"),
        ("a" * 2001, {}, "limit is 2,000"),
        ("🐈" * 1500, {}, "reads 4,096 at most"),
        (QUESTION, {"beta": 2}, "beta is not valid"),
        (QUESTION, {"alpha": float("nan")}, "alpha is not valid"),
        (QUESTION, {"max_new_tokens": 513}, "512"),
        (QUESTION, {"views": []}, "at least one view"),
        (QUESTION, {"alhpa": 1}, "no setting called alhpa"),
        (QUESTION, {"method": "magic"}, "no method called 'magic'"),
        (QUESTION, {"beams": 3}, "captions only"),
    ],
    ids=range(10),
)
def test_bad_input_gets_one_sentence(tiny, photo, question, options, message):
    with pytest.raises(VlmcdError, match=message):
        tiny.ask(photo, question, **options)


def test_nan_logits_are_reported_and_the_next_request_works(tiny, monkeypatch):
    decoder, picture = tiny.backend.family.decoder, random_picture(9)
    logits = decoder.logits
    with monkeypatch.context() as patch, pytest.raises(VlmcdError, match="not finite"):
        patch.setattr(decoder, "logits", lambda hidden: logits(hidden) * torch.nan)
        tiny.ask(picture, QUESTION)
    assert tiny.ask(picture, QUESTION, max_new_tokens=4).answer


def test_out_of_memory_retries_view_by_view_then_says_so(tiny, photo, monkeypatch):
    decoder, room = tiny.backend.family.decoder, [1]
    expected = tiny.ask(photo, "Which?", max_new_tokens=4).contrasted.tokens
    for question in ("One?", "Two?"):  # pushes the first question out of the cache
        tiny.ask(photo, question, max_new_tokens=1)
    prefill = decoder.prefill

    def cramped(prompts, prefixes):
        if len(prompts) > room[0]:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return prefill(prompts, prefixes)

    monkeypatch.setattr(decoder, "prefill", cramped)
    assert tiny.ask(photo, "Which?", max_new_tokens=4).contrasted.tokens == expected
    room[0] = 0
    with pytest.raises(VlmcdError, match="ran out of memory"):
        tiny.ask(photo, "Another?")
