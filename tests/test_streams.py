"""The GPU's way of working, which runs on a CPU too: fixed caches, their bound, and pictures in batches."""

import gc
import itertools
import threading
import weakref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import DynamicCache

import vlmcd
from tests import graphs
from tests.conftest import random_picture
from tests.reference import Reference
from vlmcd.adapters.format import Recipe
from vlmcd.methods.views import View
from vlmcd.model import Model
from vlmcd.models.decoder.kv_cache import rows_of
from vlmcd.models.running import cuda_graphs
from vlmcd.models.running.backend import Backend, Source
from vlmcd.models.running.policy import Policy, fast_policy
from vlmcd.tasks.train.trainer import Trainer

PICTURE = random_picture()
VIEW = View(("picture",), lambda: PICTURE)


@pytest.fixture
def fast(tiny, monkeypatch):
    monkeypatch.setattr(cuda_graphs, "record", graphs.record)
    backend = Backend(tiny.backend.family, tiny.info)
    backend.policy = fast_policy(backend.family)
    return backend


def streams(backend, *lengths):
    sources = [Source(VIEW, "Which?", opening=(70,) * length) for length in lengths]
    ready = {source: one for some in backend.prefill(sources) for source, one in some.items()}
    return [ready[source].stream for source in sources]


def test_a_fixed_cache_gives_a_growing_one_s_logits_however_rows_fork_and_end(tiny, fast):
    started = streams(fast, 0, 180)

    @settings(max_examples=8)
    @given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=10), min_size=1, max_size=6))
    def check(steps):
        fixed, growing, count = fast.join(started), fast.family.decoder.join(started), 2
        for numbers in steps:
            rows, count = [number % count for number in numbers], len(numbers)
            expected = fast.family.decoder.logits(growing.step(rows, numbers))
            torch.testing.assert_close(fixed.advance(rows, numbers), expected, atol=1e-3, rtol=1e-3)

    check()


def test_a_text_outgrows_its_fixed_cache(fast):
    [short] = streams(fast, 0)
    batch = fast.join(streams(fast, 223 - short.length, 3))
    for _ in range(40):
        logits = batch.advance([0, 1], [70, 70])
    assert [cache.shape for cache in fast.fixed_caches.kept] == [(4, 256), (4, 512)]
    expected = torch.stack([stream.logits for stream in streams(fast, 263 - short.length, 43)])
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=1e-3)


def test_a_step_is_captured_once_and_batches_at_one_time_share_no_cache(fast, monkeypatch):
    captures = []
    monkeypatch.setattr(cuda_graphs, "record", lambda *args: captures.append(1) or graphs.record(*args))
    expected = fast.join(streams(fast, 1)).advance([0], [80])
    fast.fixed_caches.kept[0].store.fill_(torch.nan)  # as an overflow leaves it
    first = fast.join(streams(fast, 1))
    assert len(captures) == 1
    fast.join(streams(fast, 9)).advance([0], [81])
    assert len(captures) == 2
    assert torch.equal(first.advance([0], [80]), expected)


def test_fixed_caches_keep_their_bound_and_are_freed(fast):
    fast.join(streams(fast, 1))
    fast.working_bytes = 3 * fast.fixed_caches.size()
    fast.clear_caches()
    for length in (1, 300, 1, 600, 1200, 300):
        fast.join(streams(fast, length)).advance([0], [80])
        assert fast.fixed_caches.size() <= fast.working_bytes
    store = weakref.ref(fast.fixed_caches.kept[0].store)
    gc.disable()
    try:
        fast.clear_caches()
        assert store() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("fault", ["operation not permitted when stream is capturing", "CUDA out of memory"])
def test_a_failed_capture_costs_only_speed(fast, monkeypatch, fault):
    def record(step, buffers):
        raise RuntimeError(fault)

    monkeypatch.setattr(cuda_graphs, "record", record)
    logits = fast.join(streams(fast, 1)).advance([0], [70])
    torch.testing.assert_close(logits[0], streams(fast, 2)[0].logits, atol=1e-3, rtol=1e-3)


def test_views_are_read_together_only_as_memory_allows(fast, monkeypatch):
    decoder, sizes = fast.family.decoder, []
    prefill = decoder.prefill

    def cramped(prompts, prefixes):
        sizes.append(len(prompts))
        if len(prompts) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return prefill(prompts, prefixes)

    monkeypatch.setattr(decoder, "prefill", cramped)
    sources = [Source(View((seed,), lambda: PICTURE), "Which?") for seed in range(8)]
    ready = {source: one for some in fast.prefill(sources) for source, one in some.items()}
    assert list(ready) == sources and sizes == [8, 4, 4]

    stream = ready[sources[0]].stream
    fast.working_bytes = 3 * sum(keys.nbytes + values.nbytes for keys, values in stream.prefix + stream.rest)
    fast.clear_caches()
    list(fast.prefill(sources))
    assert sizes[3:] == [3, 3, 2]


def test_no_model_call_uses_cudnn_attention(tiny):
    with tiny.backend.running():
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.filterwarnings("ignore:Passing")
@pytest.mark.parametrize(("beams", "ngram", "penalty", "least"), [(2, 0, 1, 0), (3, 2, 1, 5), (5, 3, 1.5, 0)])
def test_beams_that_end_equal_generate(fast, tiny_folder, monkeypatch, beams, ngram, penalty, least):
    reference, ends = Reference(tiny_folder), list(range(40, 340, 8))
    monkeypatch.setattr(fast.family, "end_tokens", ends)
    chosen = vlmcd.Settings(beams=beams, no_repeat_ngram=ngram, repetition_penalty=penalty, max_new_tokens=20)
    for question in ("Which?", "Is there a dog?", "A cat"):
        expected = reference.model.generate(
            inputs_embeds=reference.embeds(reference.inputs(PICTURE, question))[None],
            num_beams=beams,
            no_repeat_ngram_size=ngram,
            repetition_penalty=float(penalty),
            min_new_tokens=least,
            max_new_tokens=20,
            eos_token_id=ends,
        )
        assert list(fast.beam_search(Source(VIEW, question), chosen, least)) == expected[0].tolist()


@pytest.mark.parametrize("explore", ["sampling", "contrastive-search"])
def test_training_on_several_pictures_at_once_gives_the_same_gradients(fast, tmp_path, monkeypatch, explore):
    monkeypatch.setattr(fast.family, "end_tokens", list(range(40, 340, 8)))
    for seed in range(4):
        random_picture(seed).save(tmp_path / f"{seed}.png")
    (tmp_path / "4.png").write_text("damaged")
    outcomes = []
    for pictures, policy in (1, Policy()), (5, fast.policy):
        fast.policy, fast.pictures_per_batch = policy, pictures
        trainer = Trainer(
            fast, tmp_path, tmp_path / f"out{pictures}", Recipe(explore=explore, max_new_tokens=16)
        )
        with fast.family.model.model.text_model.register_forward_hook(lambda *_: outcomes[-1][0].append(1)):
            outcomes.append([[]])
            results = dict(trainer.learn_from(range(5), range(5)))
        assert isinstance(results.pop(4), str)
        outcomes[-1] += [[one.tokens for one in results.values()], next(trainer.bridge.parameters()).grad]
    (calls, texts, gradient), (fewer_calls, same_texts, same_gradient) = outcomes
    assert texts == same_texts and len(set(map(len, texts))) > 1
    assert len(fewer_calls) < len(calls) and gradient.abs().max() > 0
    torch.testing.assert_close(gradient, same_gradient, atol=1e-3, rtol=1e-3)


def test_a_roomy_gpu_keeps_every_shape_of_cache_and_a_full_one_keeps_its_bound(fast, monkeypatch):
    captures = []
    monkeypatch.setattr(
        cuda_graphs, "record", lambda step, _: captures.append(1) or cuda_graphs.EagerStep(step)
    )
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 10**9)
    fast.working_bytes, fast.roomy_bytes = 1, 2 * 10**9
    for length in (1, 300, 1, 300, 1):
        fast.join(streams(fast, length))
    assert len(captures) == 2
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 2 * 10**9)
    fast.join(streams(fast, 1))
    assert not fast.fixed_caches.kept


def test_cutting_eight_streams_out_of_a_cache_takes_two_copies_each():
    layers = [(torch.randn(8, 2, 9, 4), torch.randn(8, 2, 9, 4)) for _ in range(32)]
    cache, spans = DynamicCache(layers), [(row, *span) for row in range(8) for span in ((0, 6), (6, 9))]
    with graphs.Recording() as recording:
        parts = rows_of(cache, spans)
    assert (
        sum(not operation.is_view for operation, *_ in recording.calls) == 16 and len(recording.calls) < 300
    )
    assert torch.equal(parts[5][31][1], layers[31][1][2:3, :, 6:])


@pytest.mark.parametrize("together", [True, False])
def test_a_view_is_drawn_while_another_is_drawn_or_encoded(fast, monkeypatch, together):
    """Each of the two waits for the other, so doing them one after the other would time out."""
    meeting, encode = threading.Barrier(2, timeout=30), fast.family.encode

    def meet(result):
        meeting.wait()
        return result

    first, second = (View((number,), lambda: meet(PICTURE)) for number in range(2))
    if not together:
        fast.policy, first, calls = Policy(), VIEW, [meet, lambda result: result]
        monkeypatch.setattr(fast.family, "encode", lambda pixels: calls.pop(0)(encode(pixels)))
    assert sum(map(len, fast.prefill([Source(first, "Which?"), Source(second, "Which?")]))) == 2


@pytest.mark.parametrize("tokens", [2, 4])
def test_logits_that_stop_being_finite_are_refused_at_any_step(fast, monkeypatch, tokens):
    logits, calls = fast.family.decoder.logits, itertools.count()
    monkeypatch.setattr(fast.family.decoder, "logits", lambda hidden: logits(hidden) / (next(calls) != 1))
    with pytest.raises(vlmcd.VlmcdError, match="not finite"):
        Model(fast).ask(PICTURE, "Which?", "plain", sample=True, max_new_tokens=tokens)
