import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

import pytest

from benchmarks.load import same
from tests.conftest import random_picture
from vlmcd.errors import VlmcdError
from vlmcd.progress import Stopped, announce_slow_step, listener, report
from vlmcd.serving import queue as queues
from vlmcd.serving.queue import UNEXPECTED, Client, ModelQueue

ME = Client()


class Steps:
    """Work that takes one step each time it is let."""

    def __init__(self, count=100):
        self.count, self.taken = count, 0
        self.permits, self.started, self.closed = threading.Semaphore(0), threading.Event(), threading.Event()

    def __call__(self):
        report("Loading", 0.5)
        self.started.set()
        try:
            while self.taken < self.count:
                self.permits.acquire()
                self.taken += 1
                yield self.taken
        finally:
            self.closed.set()


def at_once():
    yield "result"


def test_those_who_wait_see_their_place_and_a_full_queue_says_so():
    queue, running = ModelQueue(2), Steps(1)
    queue.submit(running, ME)
    second, third = queue.follow(queue.submit(at_once, ME)), queue.follow(queue.submit(at_once, ME))
    assert "number 1 in" in next(second).status
    assert "number 2 in" in next(third).status
    assert next(second).poll_seconds < next(third).poll_seconds < queues.ABANDONED_SECONDS
    with pytest.raises(VlmcdError, match="queue is full"):
        queue.wait(at_once, ME)
    second.close()
    assert "number 1 in" in next(third).status
    running.permits.release()
    last = list(third)[-1]
    assert (last.value, last.state) == ("result", "done")


def test_a_poll_is_held_only_while_a_running_job_has_no_news():
    work = Steps(2)
    ticket = ModelQueue(1).submit(work, ME)
    work.started.wait()
    with ThreadPoolExecutor(1) as threads:
        poll = partial(threads.submit, ticket.wait_for_news, 600)
        poll().result(60)  # the job has started, which is news
        held = poll()
        with pytest.raises(TimeoutError):
            held.result(0.2)
        work.permits.release()
        held.result(60)
        assert ticket.progress.value == 1
        work.permits.release()
        ticket.over.wait()
        for _ in range(2):  # no poll waits once it is over
            poll().result(60)


def test_the_first_load_shows_its_progress_to_everyone_behind_it():
    queue, loading = ModelQueue(2), Steps(1)
    queue.submit(loading, ME, public=True)
    loading.started.wait()
    update = next(queue.follow(queue.submit(at_once, ME)))
    assert (update.status, update.share) == ("Loading", 0.5)
    loading.permits.release()


def test_leaving_frees_the_model_within_one_step():
    queue, work = ModelQueue(1), Steps()
    updates = queue.follow(queue.submit(work, ME))
    work.started.wait()
    next(updates)
    updates.close()
    work.permits.release(50)
    work.closed.wait()
    assert work.taken == 1


def test_leaving_ends_a_download():
    def download():
        while True:
            report("Downloading", 0.1)
        yield

    queue = ModelQueue(1)
    updates = queue.follow(queue.submit(download, ME))
    next(update for update in updates if update.status == "Downloading")
    updates.close()
    assert list(queue.follow(queue.submit(at_once, ME)))[-1].over


def test_a_stop_reaches_progress_that_is_reported_from_another_thread():
    queue, reported = ModelQueue(1), []

    def download():
        queue.cancel(tickets.get())
        with ThreadPoolExecutor(1) as pool:
            reported.append(pool.submit(listener(), "Downloading", 0.1).exception())
        yield

    tickets = SimpleQueue()
    tickets.put(queue.submit(download, ME))
    list(queue.follow(queue.submit(at_once, ME)))
    assert isinstance(reported[0], Stopped)


def test_leaving_ends_a_beam_search_within_one_token(tiny, photo):
    queue, steps, submitted = ModelQueue(1), [], threading.Event()

    def leave_at_the_third_step(*_):
        submitted.wait()
        steps.append(1)
        if len(steps) == 3:
            queue.cancel(ticket)

    tiny.caption(photo, ["base"], max_new_tokens=1)  # reads the prompt, so that only beams are counted
    with tiny.backend.family.model.lm_head.register_forward_hook(leave_at_the_third_step):
        ticket = queue.submit(lambda: tiny.stream_captions([photo], ["blocked"], preset="paper"), ME)
        submitted.set()
        assert list(queue.follow(queue.submit(at_once, ME)))[-1].over
    assert (len(steps), ticket.progress.state) == (3, "stopped")


def test_a_client_with_many_requests_locks_nobody_out():
    queue, running, order = ModelQueue(8), Steps(1), []

    def submit(name, *client):
        return queue.submit(lambda: (order.append(name) for _ in "1"), Client(*client))

    queue.submit(running, Client("a", "0"))
    flood = [submit("flood", "a", str(number)) for number in range(80)]  # each under a name of its own
    pupils = [submit(name, "school", name) for name in ("keen", "keen", "keen", "shy")]
    running.permits.release()
    for ticket in (*flood, *pupils):
        ticket.over.wait()
    assert order[:4] == ["keen", "flood", "shy", "flood"]
    assert len(order) == 8 and order.count("keen") == 3
    assert "queue is full" in flood[-1].progress.status


def test_a_question_on_a_known_photo_waits_for_one_view_of_a_new_photo(tiny):
    queue, log, tickets = ModelQueue(8), [], {}
    photos = {name: random_picture(seed=seed) for seed, name in enumerate(("known", "new", "newer"), 710)}

    def ask(name):
        for (case,) in tiny.stream_answers(photos[name], "Why?", max_new_tokens=3):
            yield case
        log.append(f"answered {name}")

    def arrive_during_the_second_view(*_):
        log.append("view")
        if len(log) == 2:
            for name in "newer", "known":
                tickets[name] = queue.submit(partial(ask, name), Client(name))

    tiny.ask(photos["known"], "What?", max_new_tokens=1)
    with tiny.backend.family.encoder.register_forward_hook(arrive_during_the_second_view):
        answers = {"new": queue.wait(partial(ask, "new"), ME)}
        answers |= {name: list(queue.follow(ticket))[-1].value for name, ticket in tickets.items()}
    views = ["view"] * 8
    assert log == [*views[:2], "answered known", *views[2:], "answered new", *views, "answered newer"]
    tiny.backend.clear_caches()
    for name, case in answers.items():
        assert same(case.summary(), tiny.ask(photos[name], "Why?", max_new_tokens=3).summary())


def test_a_slow_job_pauses_at_its_reports_and_quick_jobs_do_not_starve_it():
    queue, log = ModelQueue(4), []

    def quick():
        log.append("quick")
        if log.count("view") < 3:
            queue.submit(quick, Client("other"))
        yield

    def slow():
        queue.submit(quick, Client("other"))
        for _ in range(3):
            announce_slow_step()
            log.append("view")
            report()
        yield

    queue.wait(slow, ME)
    assert log == ["view", "quick"] * 3


def test_a_changed_request_keeps_its_place():
    queue, running = ModelQueue(3), Steps(1)
    queue.submit(running, Client("a"))
    first, _ = queue.submit(at_once, Client("b")), queue.submit(at_once, Client("c"))
    changed = queue.submit(at_once, Client("b"), replaces=first)
    assert first.progress.state == "stopped" and "number 1 in" in queue.progress(changed).status
    running.permits.release()


def test_a_job_that_nobody_follows_is_stopped(monkeypatch):
    queue, work = ModelQueue(1), Steps()
    ticket = queue.submit(work, ME)
    work.started.wait()
    monkeypatch.setattr(queues, "ABANDONED_SECONDS", 0)
    work.permits.release(50)
    ticket.over.wait()
    assert (ticket.progress.state, work.taken) == ("stopped", 1)


def test_spare_work_gives_way_and_then_goes_on():
    queue, spare = ModelQueue(1), Steps(3)
    queue.when_idle(spare, Client("a"))
    spare.started.wait()
    ticket = queue.submit(at_once, ME)
    spare.started.clear()
    spare.permits.release()
    ticket.over.wait()
    assert (ticket.progress.value, spare.taken) == ("result", 1)
    assert spare.started.wait(60)
    spare.permits.release(2)


@pytest.mark.parametrize(("error", "shown"), [(VlmcdError("No."), "No."), (KeyError("secret"), UNEXPECTED)])
def test_a_fault_is_one_sentence_and_the_next_request_works(error, shown):
    def failing():
        yield "half"
        raise error

    queue = ModelQueue(2)
    with pytest.raises(VlmcdError) as raised:
        queue.wait(failing, ME)
    assert (str(raised.value), queue.wait(at_once, ME)) == (shown, "result")
