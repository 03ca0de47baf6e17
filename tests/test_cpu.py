import itertools
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vlmcd
from tests.reference import Reference
from vlmcd.models.cpu import onnx_encoder, packed_linear
from vlmcd.models.cpu.int8_graph import quantise

needs_x86 = pytest.mark.skipif(not packed_linear.available(), reason="the fast CPU path is for x86")


@given(arrays("float32", (3, 8), elements=st.floats(-100, 100, width=32)))
def test_int8_weights_are_close_and_cannot_overflow(values):
    weight = torch.tensor(values)
    whole, scale = quantise(weight)
    assert ((whole * scale[:, None] - weight).abs() <= 0.501 * scale[:, None]).all()
    assert whole.int().unflatten(1, (-1, 2)).sum(-1).abs().max() <= 128


@needs_x86
def test_a_packed_layer_has_the_same_output_and_gradient():
    linear, x = torch.nn.Linear(24, 10), torch.randn(2, 3, 24, requires_grad=True)
    results = [layer(x) for layer in (linear, packed_linear.PackedLinear(linear))]
    torch.testing.assert_close(*results, atol=2e-3, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(y.square().sum(), x) for y in results), atol=5e-3, rtol=0
    )


@needs_x86
@pytest.mark.parametrize(("published", "is_packed"), [(torch.bfloat16, True), (torch.float32, False)])
def test_only_weights_that_float16_holds_are_packed(published, is_packed):
    torch.manual_seed(0)
    linear = torch.nn.Linear(512, 64).requires_grad_(False)
    linear.weight.normal_().copy_(linear.weight.to(published))
    assert isinstance(packed_linear.packed(linear), packed_linear.PackedLinear) == is_packed
    linear.weight[0, 0] = 2.0**17  # bfloat16 holds it, and float16 overflows
    assert packed_linear.packed(linear) is linear


@needs_x86
@pytest.mark.parametrize(("precision", "error"), [("auto", 1e-5), ("fast", 0.01)])
def test_auto_is_exact_and_fast_says_that_it_is_not(tiny_folder, photo, precision, error):
    models = (vlmcd.load(tiny_folder, one, device="cpu") for one in (precision, "full"))
    ours, full = (model.ask(photo, "Is it?", max_new_tokens=1) for model in models)
    assert ours.summary()["model"]["approximate"] == (precision == "fast")
    assert [view.distance for view in ours.views] == pytest.approx(
        [v.distance for v in full.views], abs=error
    )


@pytest.mark.real
def test_on_the_real_model_auto_has_the_distances_and_the_view_of_full():
    full, auto = (vlmcd.load(precision=precision, device="cpu") for precision in ("full", "auto"))
    views = {"astronaut": ["color", "crop"], "coffee": ["flip", "erase"], "photographer": ["noise", "edge"]}
    errors = []
    for name, thing in itertools.product(views, ("person", "spoon")):
        picture, question = files("vlmcd.examples") / f"pictures/{name}.jpg", f"Is there a {thing}?"
        ours, true = (m.ask(picture, question, views=views[name], max_new_tokens=1) for m in (auto, full))
        assert (ours.selected, ours.answer) == (true.selected, true.answer)
        errors += [abs(a.distance - b.distance) for a, b in zip(ours.views[1:], true.views[1:], strict=True)]
    assert max(errors) < 0.002 and not auto.info.approximate


@pytest.fixture
def encoders(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_encoder, "user_cache_path", lambda *_, **__: tmp_path)
    return tmp_path / "encoders"


def distances(folder, photo, precision="auto"):
    case = vlmcd.load(folder, precision, device="cpu").ask(photo, "Is it?", views=["flip"], max_new_tokens=1)
    return case.views[1].distances


@needs_x86
def test_a_converted_encoder_is_reused_and_a_damaged_or_unwritable_one_costs_only_time(
    tiny_folder, photo, encoders
):
    first = distances(tiny_folder, photo)
    [weights] = encoders.glob("*/weights.bin")
    content, written = weights.read_bytes(), weights.stat().st_mtime_ns
    assert distances(tiny_folder, photo) == first and weights.stat().st_mtime_ns == written
    for damaged in (content[:-100], content[:2000] + bytes(500) + content[2500:]):
        weights.write_bytes(damaged)
        assert distances(tiny_folder, photo) == first and weights.read_bytes() == content
    shutil.rmtree(encoders)
    encoders.write_text("a file is in the way")
    assert distances(tiny_folder, photo) == first


@needs_x86
def test_other_weights_in_the_same_folder_get_their_own_encoder(tiny_folder, photo, encoders, monkeypatch):
    """They are stored in bfloat16, so they are packed, and the result is still that of float32."""
    folder = shutil.copytree(tiny_folder, encoders.parent / "model")
    first, network = distances(folder, photo), Reference(tiny_folder).model.bfloat16()
    network.model.vision_model.encoder.layers[0].mlp.fc2.weight.data *= -9
    network.save_pretrained(folder)
    monkeypatch.setattr(onnx_encoder, "MOST_BYTES_KEPT", 1)
    assert first != distances(folder, photo) == pytest.approx(distances(folder, photo, "full"), abs=1e-4)
    assert len(list(encoders.iterdir())) == 1


def test_loading_imports_onnx_only_to_convert_an_encoder():
    script = "import sys, vlmcd.models.loading.build; print({'onnx', 'onnxruntime'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
