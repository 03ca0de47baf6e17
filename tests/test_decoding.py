import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import NoRepeatNGramLogitsProcessor

from vlmcd import Settings
from vlmcd.methods import LOGIT, PROBABILITY, Method, Moment
from vlmcd.methods.distances import DISTANCES
from vlmcd.methods.loop import Group, Writer
from vlmcd.methods.m3id import M3ID
from vlmcd.methods.samplers import apply_bans, make_sampler
from vlmcd.methods.table import METHODS
from vlmcd.methods.yes_no import YesNo

finite = st.floats(-6e4, 6e4, width=32) | st.floats(-8, 8, width=32)
logits = st.lists(finite | st.just(-math.inf), min_size=5, max_size=5).filter(
    lambda row: max(row) > -math.inf
)
logits = logits.map(torch.tensor)


def log(*probabilities):
    return torch.tensor(probabilities).log()


def final(rule, original, contrast, alpha, beta):
    method = Method("", rule=rule)
    now = Moment(7, Settings(alpha=alpha, beta=beta), original, {"view": contrast}, dict, YesNo())
    return method.final(now, "view", method.kept(now))


@pytest.mark.parametrize("rule", [PROBABILITY, LOGIT, M3ID.rule], ids=["probability", "logit", "m3id"])
@given(logits, logits, st.floats(0, 10), st.floats(0, 1))
def test_a_rule_gives_a_distribution_inside_the_cutoff(rule, original, contrast, alpha, beta):
    q, p = final(rule, original, contrast, alpha, beta), original.double().softmax(-1)
    assert q.isfinite().all()
    assert (q >= 0).all()
    assert float(q.sum()) == pytest.approx(1, abs=1e-5)
    assert (q[(p < 0.9999 * beta * p.max()) | original.isinf()] == 0).all()


@pytest.mark.parametrize("measure", DISTANCES.values())
@given(logits, logits)
def test_a_distance_is_finite_and_zero_from_itself(measure, a, b):
    own, other = measure(a.softmax(-1), torch.stack([a, b]).softmax(-1)).tolist()
    assert own == pytest.approx(0, abs=1e-6)
    assert 0 <= other < math.inf


def test_distances_by_hand():
    p, view = torch.tensor([0.2, 0.5, 0.3]), torch.tensor([[0.5, 0.25, 0.25]])
    assert {name: float(measure(p, view)) for name, measure in DISTANCES.items()} == pytest.approx(
        {
            "l1": 0.6,
            "l2": math.sqrt(0.09 + 0.0625 + 0.0025),
            "l3": (0.027 + 0.015625 + 0.000125) ** (1 / 3),
            "linf": 0.3,
            "cosine": 1 - 0.3 / math.sqrt(0.38 * 0.375),
            "kl": 0.2 * math.log(0.4) + 0.5 * math.log(2) + 0.3 * math.log(1.2),
            "emd": 0.25 * 2 + 0.05 * 1,
        },
        abs=1e-6,
    )


def test_rules_by_hand():
    p, contrast = log(0.5, 0.3, 0.16, 0.04), log(0.6, 0.05, 0.35, 0.0)
    assert final(PROBABILITY, p, contrast, 1, 0.1).tolist() == pytest.approx([0.4 / 0.95, 0.55 / 0.95, 0, 0])
    odds = torch.tensor([0.25 / 0.6, 0.09 / 0.05, 0.0256 / 0.35, 0])
    assert final(LOGIT, p, contrast, 1, 0.1).tolist() == pytest.approx((odds / odds.sum()).tolist())


def test_when_contrast_cancels_all_that_is_kept_the_original_decides():
    assert final(PROBABILITY, log(0.4, 0.3, 0.3), log(0.9, 0.05, 0.05), 1, 0.9).tolist() == [1, 0, 0]


def test_a_ban_comes_before_the_cutoff():
    group = Group("original", METHODS["edge"], Settings(), contrasts=(("edge", "edge"),), min_tokens=1)
    token, choice_of = Writer(group, end_tokens=[0]).choose(
        torch.stack([log(0.98, 0.015, 0.005), log(0.5, 0.25, 0.25)]), [{}, {}]
    )
    choice = choice_of(int(token))
    assert (choice.token, float(choice.original.softmax(-1)[0])) == (1, pytest.approx(0.98))


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({}, [0.5, 0.3, 0.2, 0]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.4}, [1, 0, 0, 0]),
        ({"temperature": 0.5}, [25 / 38, 9 / 38, 4 / 38, 0]),
    ],
)
def test_sampling_has_the_right_odds(options, shares):
    sample = make_sampler(Settings(sample=True, **options), seed=0)
    draws = torch.tensor([sample(torch.tensor([0.5, 0.3, 0.2, 0])) for _ in range(2000)])
    assert (draws.bincount(minlength=4) / 2000).tolist() == pytest.approx(shares, abs=0.04)


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12), st.integers(1, 4))
def test_the_ban_on_repeats_is_that_of_transformers(written, n):
    expected = NoRepeatNGramLogitsProcessor(n)(torch.tensor([written]), torch.zeros(1, 3))
    assert torch.equal(apply_bans(torch.zeros(1, 3), written, [], Settings(no_repeat_ngram=n)), expected)


@pytest.mark.parametrize(("written", "banned"), [([], [0]), ([1], [0, 2]), ([2], [0]), ([2, 1], [0, 1, 2])])
def test_a_banned_run_loses_its_last_token(written, banned):
    logits = apply_bans(torch.zeros(1, 3), written, [(0,), (1, 2), (2, 1, 1)], Settings())
    assert logits[0].isinf().nonzero().flatten().tolist() == banned
