import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import vlmcd
from vlmcd import Settings
from vlmcd.cases import replay
from vlmcd.examples.gallery import FOLDER
from vlmcd.methods import Moment, zoom
from vlmcd.methods.yes_no import YesNo
from vlmcd.methods.zoom import CORNERS, ZOOM


def weigh(logits):
    """From the logits of the original, each corner and the blank picture."""
    names = [*map(str, range(len(logits) - 2)), "blank"]
    now = Moment(0, Settings(), logits[0], dict(zip(names, logits[1:], strict=True)), dict, YesNo((0,), (1,)))
    best = ZOOM.select.pick(now)
    return best and int(best), ZOOM.final(now, best, ZOOM.kept(now))


def streams(*odds, other=-20.0):
    return torch.tensor([[value, 0.0, other] for value in odds])


def test_the_rule_by_hand():
    best, q = weigh(streams(-2, -4, 1, -3, -3, -2.5))
    assert best == 1
    assert float((q[0] / q[1]).log()) == pytest.approx((-2 + 1 + 2.5) / 2, abs=1e-5)


@pytest.mark.parametrize("logits", [streams(-1, 5, 0.5), streams(-1, 5, -3, other=3.0)])
def test_a_yes_to_a_blank_picture_or_another_kind_of_answer_is_left_alone(logits):
    best, q = weigh(logits)
    assert best is None
    assert torch.equal(q, logits[0].softmax(-1))


@given(
    st.lists(
        st.lists(st.floats(-50, 50) | st.just(-torch.inf), min_size=2, max_size=2), min_size=3, max_size=6
    )
)
def test_zoom_only_moves_mass_between_yes_and_no(rows):
    logits = torch.tensor([[*row, 0.0] for row in rows])
    _, q = weigh(logits)
    assert float(q.sum()) == pytest.approx(1, abs=1e-5)
    assert float(q[2]) == pytest.approx(float(logits[0].softmax(-1)[2]), rel=1e-4)


@pytest.mark.parametrize(
    "question",
    [
        "Is there a dog in the image? Please answer yes or no.",
        "Can you spot a wireless mouse? (yes/no)",
        "Does the photo contain forks?",
        "is a red kite visible",
        "Do any people wear hats? Reply with one word.",
    ],
)
def test_questions_of_existence_are_taken(question):
    assert zoom.objection(question) is None


@pytest.mark.parametrize(
    "question",
    [
        "Is the table empty?",
        "Is there an empty chair?",
        "Is there no dog? Answer yes or no.",
        "Isn’t there a dog?",
        "Is there a room without people?",
        "Is the sky cloudless?",
        "Are there 2 dogs?",
        "Is there only one horse?",
        "Are all the cars there red?",
        "Is there a cat on the left?",
        "Is this a kitchen?",
        "What is there to eat?",
        "Gibt es keinen Hund?",
    ],
)
def test_other_questions_are_left_alone(question):
    assert "left the answer alone" in zoom.objection(question)


def test_a_question_that_is_left_alone_costs_no_zoom(tiny, photo):
    case = tiny.ask(photo, "Is the table empty?", "zoom", sample=True, max_new_tokens=5)
    assert ([view.name for view in case.views], case.selected) == (["original"], None)
    assert case.contrasted.tokens == case.plain.tokens
    assert "negated" in case.notice


def test_zoom_end_to_end(tiny, photo, monkeypatch):
    assert tiny.ask(photo, "Is there a cat?", "zoom", max_new_tokens=1).notice == zoom.NOT_SURE

    decoder, answers = tiny.backend.family.decoder, YesNo.of(tiny.backend.family.tokenizer)
    logits, lift = decoder.logits, torch.zeros(len(tiny.backend.family.tokenizer))
    lift[list(answers.yes)], lift[list(answers.no)] = (
        20,
        24,
    )  # makes the random model a sceptic that answers the question
    monkeypatch.setattr(decoder, "logits", lambda hidden: logits(hidden) + lift.to(hidden.device))
    case = tiny.ask(photo, "Is there a zebra?", "zoom", max_new_tokens=3)
    tiny.backend.clear_caches()

    assert [view.name for view in case.views] == ["original", *CORNERS, "blank"]
    assert case.selected in CORNERS
    assert [step.view for step in case.contrasted.steps] == [case.selected, None, None]
    replayed = {candidate.id: candidate.final for candidate in replay.first_token(case).candidates}
    best = max(case.contrasted.steps[0].candidates, key=lambda candidate: candidate.final)
    assert replayed[best.id] == pytest.approx(best.final, abs=1e-3)


@pytest.mark.real
def test_the_real_model_finds_a_small_balloon_by_zoom_and_doubts_a_dog():
    """One test for zoom and checking, as they encode the same corners."""
    model, photo = vlmcd.load(), FOLDER / "balloons.png"
    there, absent = (
        model.ask(photo, f"Is there a {thing} in the image?", "zoom", style="yes-no")
        for thing in ("blue balloon", "dog")
    )
    assert (there.plain_answer, there.answer, there.selected) == ("No.", "Yes.", "top-right")
    assert (absent.plain_answer, absent.answer) == ("No.", "No.")
    claims = {claim.text: claim for claim in model.check(photo, "There are balloons and a dog.")}
    assert claims["dog"].doubtful and not claims["balloons"].doubtful
    claims = {claim.text: claim for claim in model.check(photo, "The sky is green. There are no balloons.")}
    assert claims["green"].doubtful and claims["green"].rival == "blue"
    assert claims["balloons"].denied and claims["balloons"].doubtful
