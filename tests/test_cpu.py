import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vlmcd
from vlmcd.models.cpu import packed_linear
from vlmcd.models.cpu.int8_encoder import quantise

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
@pytest.mark.skipif(torch.cuda.is_available(), reason="auto would use the GPU")
def test_auto_is_close_to_full_and_the_case_says_what_ran(tiny, tiny_folder, photo):
    fast, full = (model.ask(photo, "Is it?", max_new_tokens=1) for model in (vlmcd.load(tiny_folder), tiny))
    assert "int8" in fast.model.arithmetic
    assert [view.distance for view in fast.views] == pytest.approx([v.distance for v in full.views], abs=0.01)
