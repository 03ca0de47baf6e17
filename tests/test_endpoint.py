"""The judge's client, against a server on localhost."""

import pytest

from tests.measuring import judge_server, said
from vlmcd import VlmcdError
from vlmcd.evaluate.model_metrics import judge_client, prompts
from vlmcd.evaluate.model_metrics.judge_client import KEY_VARIABLE, JudgeClient

GOOD = said('{"grade": 4}')


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(judge_client, "BACKOFF_SECONDS", 0)
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with judge_server(lambda _: GOOD) as server:
        yield server


@pytest.fixture
def grade(server, tmp_path):
    def grade(*captions, url=server.url, model="judge"):
        asked = {prompts.coherence_prompt(caption): caption for caption in captions}
        client = JudgeClient(url, model)
        found, grade.note = client.ask_all(list(asked), prompts.read_grade, tmp_path / "memo", "")
        return {asked[prompt]: value for prompt, value in found.items()}

    return grade


@pytest.mark.parametrize(
    "reply", ['```json\n{"grade": 2}\n```', '<think>{"grade": 5}?</think>Sure: {"grade": "2", "why": "x"}']
)
def test_a_reply_is_read_through_its_wrapping(server, grade, reply):
    server.reply = lambda _: said(reply)
    assert grade('A "dog"\non a sofa.') == {'A "dog"\non a sofa.': 2}
    assert server.seen == [{"path": "/v1/chat/completions", "key": None, "material": 'A "dog"\non a sofa.'}]


@pytest.mark.parametrize(
    "bad",
    [
        said("I cannot rate this from 1 to 5."),
        said(None, refusal="No."),
        said('{"grade": 7}'),
        said('{"grade": 3.5}'),
        said('{"grade": true}'),
        said('{"grade": '),
        (200, b"<html>"),
        (200, {"choices": []}),
    ],
)
def test_a_refusal_or_bad_reply_is_no_score_and_is_asked_again(server, grade, bad):
    server.reply = lambda caption: bad if caption == "b" else GOOD
    assert grade("b", "a") == {"a": 4}
    assert "1 of 2 prompts got no usable reply" in grade.note
    assert len(server.seen) == 1 + judge_client.TRIES
    server.reply, server.seen = lambda _: GOOD, []
    assert grade("a", "b") == {"a": 4, "b": 4}
    assert [request["material"] for request in server.seen] == ["b"]


def test_a_judge_that_never_answers_in_form_stops_the_run_early(server, grade):
    server.reply = lambda _: said("Hello!")
    with pytest.raises(VlmcdError, match="first 12 prompts"):
        grade(*map(str, range(2000)))
    assert len(server.seen) < 1000


@pytest.mark.parametrize("status", [400, 413, 422])
def test_rejected_prompts_are_counted_with_the_reason_and_never_block_the_rest(server, grade, status):
    server.reply = lambda caption: GOOD if caption in "az" else (status, {"error": {"message": "Too long."}})
    for _ in range(2):  # on a resume, the rejected prompts are all that is left
        assert grade("a", *map(str, range(15)), "z") == {"a": 4, "z": 4}
        assert f"15 of 17 prompts got no usable reply (15 times status {status}: Too long.)" in grade.note


@pytest.mark.parametrize("answered", [5, 18])
def test_a_server_that_begins_to_reject_everything_stops_the_run(server, grade, answered):
    replies = iter([GOOD] * answered)
    server.reply = lambda _: next(replies, (400, {"error": {"message": "No credit left."}}))
    captions = [str(number) for number in range(20)]
    with pytest.raises(VlmcdError, match=r"No credit left.*resumes"):
        grade(*captions)
    server.reply, server.seen = lambda _: GOOD, []
    assert len(grade(*captions)) == 20
    assert (len(server.seen), grade.note) == (20 - answered, "")


def test_a_busy_server_is_tried_again(server, grade):
    replies = iter([(429, {}, ("Retry-After", 0)), (503, {}), (529, {}), GOOD])
    server.reply = lambda _: next(replies)
    assert grade("a") == {"a": 4}


def test_a_server_that_fails_midway_loses_nothing(server, grade, tmp_path):
    server.reply = lambda caption: (500, {}) if caption == "c" else GOOD
    with pytest.raises(VlmcdError, match=r"status 500.*resumes"):
        grade("a", "b", "c")
    with (tmp_path / "memo").open("a") as file:
        file.write('\n["cut sho')
    server.reply, server.seen = lambda _: GOOD, []
    assert grade("a", "b", "c") == grade("a", "b", "c") == {"a": 4, "b": 4, "c": 4}
    assert len(server.seen) == 1
    grade("a", model="another")
    assert len(server.seen) == 2


def test_only_our_own_key_is_sent_and_no_fault_repeats_it(server, grade, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-service")
    grade("a")
    monkeypatch.setenv(KEY_VARIABLE, "secret\n")
    server.reply = lambda _: (401, {"error": "secret is wrong"})
    with pytest.raises(VlmcdError, match=KEY_VARIABLE) as fault:
        grade("b", url=f"{server.url}/chat/completions/?key=secret")
    assert "secret" not in str(fault.value)
    assert [request["key"] for request in server.seen] == [None, "Bearer secret"]
    assert server.seen[1]["path"] == "/v1/chat/completions?key=secret"


def test_a_redirect_is_not_followed(server, grade):
    with judge_server(lambda _: GOOD) as other:
        server.reply = lambda _: (307, {}, ("Location", other.url))
        with pytest.raises(VlmcdError, match="status 307"):
            grade("a")
    assert not other.seen


def test_a_wrong_address_gets_a_sentence(server, grade):
    with judge_server(lambda _: GOOD) as stopped:
        pass
    server.reply = lambda _: (404, {})
    faults = {
        "localhost:8000": "web address",
        stopped.url: "did not answer",
        server.url: "has no model judge",
    }
    for url, fault in faults.items():
        with pytest.raises(VlmcdError, match=fault):
            grade("a", url=url)
