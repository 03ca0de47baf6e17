"""The rival methods against their papers' formulas, CRG's detector, and Coreset."""

import json
import math

import pytest
import torch
import transformers
from PIL import Image, ImageDraw, ImageOps

from tests.conftest import random_picture
from vlmcd import Settings, VlmcdError
from vlmcd.evaluate.runs.coreset import PRESETS, coreset_views, kept_views
from vlmcd.examples.gallery import labelled_questions
from vlmcd.images import load_image
from vlmcd.methods.views import Views, add_noise
from vlmcd.models.helpers import detector

DISTURBANCE = "You are a confused objects detector to provide a fuzzy overview or impression of the image."
PICTURE, QUESTION, TOKENS = random_picture(3), "Is there a dog?", 3

# The paper's table 4, in percent.
COLUMNS = ("noise", "color", "crop", "edge", "flip", "erase", "sharp")
TABLE_4 = {
    "mme": (5.42, 17.00, 16.00, 40.16, 15.72, 4.96, 0.74),
    "mmbench": (5.04, 13.84, 16.45, 36.27, 21.51, 5.82, 1.09),
    "vqav2": (7.38, 18.77, 14.51, 40.82, 12.16, 5.22, 1.14),
    "pope-coco": (8.03, 15.03, 17.40, 38.83, 13.03, 5.43, 1.74),
    "pope-aokvqa": (5.90, 15.43, 16.37, 40.20, 14.67, 5.63, 1.80),
    "pope-gqa": (3.00, 15.00, 18.27, 42.23, 13.77, 5.93, 1.80),
    "captioning": (1.60, 6.80, 28.20, 43.00, 14.00, 6.00, 0.40),
}


@pytest.fixture(scope="module")
def logits(tiny_folder):
    """One whole forward pass of plain transformers, with no cache and no batch."""
    model = transformers.AutoModelForImageTextToText.from_pretrained(tiny_folder)
    processor = transformers.AutoProcessor.from_pretrained(tiny_folder)

    @torch.no_grad()
    def run(written, picture=PICTURE, prompt=QUESTION, noise=False, system=None):
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]
        chat[0]["content"] = chat[0]["content"][picture is None :]
        chat[:0] = [{"role": "system", "content": [{"type": "text", "text": system}]}] * bool(system)
        text = processor.apply_chat_template(chat, add_generation_prompt=True)
        if picture is None:
            return model(input_ids=torch.tensor([processor.tokenizer(text)["input_ids"] + written])).logits[
                0, -1
            ]
        inputs = processor(text=text, images=[picture], do_image_splitting=False, return_tensors="pt")
        pixels = inputs["pixel_values"]
        pixels = add_noise(pixels, 500, Views(picture, Settings()).seed("noise")) if noise else pixels
        ids = torch.cat([inputs["input_ids"], torch.tensor([written], dtype=torch.long)], 1)
        return model(input_ids=ids, pixel_values=pixels).logits[0, -1]

    return run


def assert_follows(case, logits, contrast, rule, beta):
    written = []
    for step in case.contrasted.steps:
        original, other = logits(written), logits(written, **contrast)
        p = original.softmax(-1)
        q = (
            (2 * original - other).softmax(-1)
            if rule == "logit"
            else (2 * p - other.softmax(-1)).clamp(min=0)
        )
        q = q * (p >= beta * p.max())
        assert step.token == q.argmax()
        assert [c.final for c in step.candidates] == pytest.approx(
            [float(q[c.id] / q.sum()) for c in step.candidates], abs=2e-3
        )
        written.append(step.token)
    assert written


def test_vcd_icd_and_crg_follow_their_formulas(tiny, logits):
    masked = PICTURE.copy()
    ImageDraw.Draw(masked).rectangle((0, 18, 47, 71), "black")
    vcd, icd, crg = tiny.compare(
        PICTURE, QUESTION, ["vcd", "icd", "crg"], max_new_tokens=TOKENS, boxes=[(0, 0.25, 0.5, 1)]
    )
    assert_follows(vcd, logits, {"noise": True}, "logit", 0.1)
    assert_follows(icd, logits, {"system": DISTURBANCE}, "logit", 0.1)
    assert_follows(crg, logits, {"picture": masked}, "logit", 0)


def test_m3id_contrasts_with_no_picture_more_strongly_at_each_token(tiny, logits):
    case, written = tiny.ask(PICTURE, QUESTION, "m3id", max_new_tokens=30), []
    for t, step in enumerate(case.contrasted.steps):
        seen, blind, g = logits(written), logits(written, picture=None), math.exp(-0.02 * t)
        q = (seen + (1 - g) / g * (seen - blind)).masked_fill(seen < seen.max() + math.log(0.1), -math.inf)
        expected = q.softmax(-1)[[c.id for c in step.candidates]].tolist()
        assert [c.final for c in step.candidates] == pytest.approx(expected, abs=2e-3)
        written.append(int(q.argmax()))
    assert case.contrasted.tokens == written != case.plain.tokens
    assert "no picture" in case.views[1].note


@pytest.mark.parametrize("method", ["vcd", "icd", "crg", "m3id", "random", "coreset", "vscode-e", "edge"])
def test_a_method_writes_a_caption_as_it_writes_an_answer(tiny, method):
    options = {"boxes": [(0, 0.25, 0.5, 1)], "max_new_tokens": 8, "no_repeat_ngram": 2}
    caption = tiny.caption(PICTURE, f"base-{method}", prompt=QUESTION, **options).captions[f"base-{method}"]
    answer = tiny.ask(PICTURE, QUESTION, method, **options).contrasted
    assert [(s.token, s.view) for s in caption.steps] == [(s.token, s.view) for s in answer.steps]
    assert caption.steps[0].view


def test_coreset_takes_its_farthest_view_and_random_takes_any(tiny, logits):
    views = {"color": ImageOps.invert(PICTURE), "flip": ImageOps.flip(ImageOps.mirror(PICTURE))}
    far = {
        name: (logits([]).softmax(-1) - logits([], view).softmax(-1)).norm() for name, view in views.items()
    }
    case = tiny.ask(PICTURE, QUESTION, "coreset", coreset=list(views), max_new_tokens=TOKENS)
    assert case.selected == max(far, key=far.get)
    assert_follows(case, logits, {"picture": views[case.selected]}, "probability", 0.1)
    drawn = (
        tiny.ask(PICTURE, QUESTION, "random", views=list(views), seed=n, max_new_tokens=TOKENS)
        for n in range(6)
    )
    cases = {case.selected: case for case in drawn}
    assert cases.keys() == views.keys()
    for name, case in cases.items():
        assert_follows(case, logits, {"picture": views[name]}, "probability", 0.1)


def test_the_presets_follow_from_the_papers_percentages():
    assert {
        name: kept_views(dict(zip(COLUMNS, row, strict=True))) for name, row in TABLE_4.items()
    } == PRESETS


def test_a_view_exactly_at_the_threshold_is_kept():
    assert kept_views({"color": 10, "flip": 2, "edge": 0}) == ("color", "flip")


def test_a_coreset_comes_from_a_preset_or_a_file(tmp_path):
    file = tmp_path / "coreset.json"
    file.write_text(json.dumps({"coreset": ["edge", "color"]}))
    assert coreset_views(str(file)) == ("color", "edge")
    assert coreset_views(" Captioning") == ("flip", "crop", "edge")
    for damaged in ("[]", '{"coreset": []}', '{"coreset": ["blur"]}', "{"):
        file.write_text(damaged)
        with pytest.raises(VlmcdError, match="coreset"):
            coreset_views(file)
    with pytest.raises(VlmcdError, match="choose from mme"):
        coreset_views("pope-imagenet")


@pytest.fixture
def use_detector(monkeypatch):
    detector.detections.cache_clear()
    return lambda name: monkeypatch.setenv("VLMCD_DETECTOR", str(name))


def test_a_picture_is_searched_once_and_only_for_a_known_object(use_detector, monkeypatch, tiny):
    calls, dog, sofa = [], (0.1, 0.1, 0.4, 0.4), (0.5, 0.5, 1.0, 1.0)

    class Fixed:
        def detect(self, picture, phrases):
            calls.append(picture)
            return ("dog", dog), ("couch", sofa)

    use_detector("")
    monkeypatch.setattr(detector, "load_detector", lambda name: Fixed())
    assert (detector.find_boxes(PICTURE, "Is the sky blue?"), calls) == ((), [])
    assert detector.find_boxes(PICTURE, "Are the puppies on the sofa?") == (dog, sofa)
    found = tiny.ask(PICTURE.copy(), QUESTION, "crg", max_new_tokens=1)
    assert (found.views[1].boxes, found.settings.boxes) == ((dog,), ())
    assert tiny.ask(PICTURE, "Is there a sofa?", "crg", **dict(found.settings)).views[1].boxes == (sofa,)
    assert detector.find_boxes(PICTURE, "") == (dog, sofa)
    nothing = tiny.ask(PICTURE, "Is there a hot dog?", "crg", max_new_tokens=2)
    assert "nothing to mask" in nothing.notice and nothing.answer == nothing.plain_answer
    assert len(calls) == 1


def test_a_detector_that_cannot_be_had_gets_one_sentence(use_detector, tiny_folder, tmp_path):
    for name in (tmp_path / "missing", tiny_folder):
        use_detector(name)
        with pytest.raises(VlmcdError, match=r"^[^\n]*detector[^\n]*\.$"):
            detector.find_boxes(PICTURE, QUESTION)


def test_a_zero_shot_detector_is_given_the_questions_words(use_detector, tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "dog", "gnome"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    pictures = transformers.GroundingDinoImageProcessor(size={"shortest_edge": 96, "longest_edge": 128})
    transformers.GroundingDinoProcessor(pictures, tokenizer).save_pretrained(tmp_path)
    swin = transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4])
    bert = transformers.BertConfig(vocab_size=8, hidden_size=12, num_hidden_layers=1, intermediate_size=8)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "num_queries": 6}
    config = transformers.GroundingDinoConfig(backbone_config=swin, text_config=bert, **sizes)
    torch.manual_seed(0)
    transformers.GroundingDinoForObjectDetection(config).save_pretrained(tmp_path)
    use_detector(tmp_path)
    for question in (QUESTION, "Is there a gnome?"):
        boxes = detector.find_boxes(PICTURE, question)
        assert boxes and all(0 <= a < c <= 1 and 0 <= b < d <= 1 for a, b, c, d in boxes)
    assert {key[-1] for key in detector.detections.cache} == {("dog",), ("is there a gnome?",)}


@pytest.mark.real
def test_the_default_detector_finds_a_cup_and_no_dog(use_detector, tiny):
    use_detector("")
    coffee = load_image(next(e.picture for e in labelled_questions() if e.picture.stem == "coffee"))
    assert detector.find_boxes(coffee, "Is the mug full?") == (
        pytest.approx((0.28, 0.05, 0.69, 0.72), abs=0.04),
    )
    found = tiny.ask(coffee, "Is there a cup?", "crg", max_new_tokens=3)
    given = tiny.ask(coffee, "Is there a cup?", "crg", max_new_tokens=3, boxes=found.views[1].boxes)
    assert found.selected == "masked" and found.contrasted.tokens == given.contrasted.tokens
    assert detector.find_boxes(coffee, QUESTION) == ()
    assert detector.find_boxes(Image.new("RGB", (3, 4000)), QUESTION) == ()
