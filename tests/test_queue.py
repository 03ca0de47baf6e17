import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import gradio as gr
import pytest

from vlmcd.errors import VlmcdError
from vlmcd.progress import Stopped, listener, report
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.queue import ModelQueue
from vlmcd.ui.live import UNEXPECTED, Live
from vlmcd.ui.shared import Page, Visitor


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
    queue.submit(running)
    second, third = queue.follow(queue.submit(at_once)), queue.follow(queue.submit(at_once))
    assert "number 1 in" in next(second).status
    assert "number 2 in" in next(third).status
    with pytest.raises(VlmcdError, match="queue is full"):
        queue.submit(at_once)
    second.close()
    assert "number 1 in" in next(third).status
    running.permits.release()
    last = list(third)[-1]
    assert (last.result, last.done) == ("result", True)


def test_the_first_load_shows_its_progress_to_everyone_behind_it():
    queue, loading = ModelQueue(2), Steps(1)
    queue.submit(loading, public=True)
    loading.started.wait()
    update = next(queue.follow(queue.submit(at_once)))
    assert (update.status, update.share) == ("Loading", 0.5)
    loading.permits.release()


def test_leaving_frees_the_model_within_one_step():
    queue, work = ModelQueue(1), Steps()
    updates = queue.follow(queue.submit(work))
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
    updates = queue.follow(queue.submit(download))
    next(update for update in updates if update.status == "Downloading")
    updates.close()
    assert list(queue.follow(queue.submit(at_once)))[-1].done


def test_a_stop_reaches_progress_that_is_reported_from_another_thread():
    queue, reported = ModelQueue(1), []

    def download():
        queue.cancel(tickets.get())
        with ThreadPoolExecutor(1) as pool:
            reported.append(pool.submit(listener(), "Downloading", 0.1).exception())
        yield

    tickets = SimpleQueue()
    tickets.put(queue.submit(download))
    list(queue.follow(queue.submit(at_once)))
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
        ticket = queue.submit(lambda: tiny.stream_captions([photo], ["blocked"], preset="paper"))
        submitted.set()
        assert list(queue.follow(queue.submit(at_once)))[-1].done
    assert (len(steps), ticket.error) == (3, None)


@pytest.fixture
def live():
    """A result whose jobs need no model."""
    with gr.Blocks(analytics_enabled=False) as blocks:
        page = Page(ServerConfig(), blocks, Visitor())
        page.manager.run = lambda name, precision, job: job()
        live = Live(
            page,
            "ask",
            lambda visitor: {"text": visitor.truth},
            lambda v, new: setattr(v, "truth", str(new)),
            {},
        )
        live.place("text"), live.place("status")
    return live


def drawn(live, outputs, part):
    return [output[live.parts[part]] for output in outputs if live.parts[part] in output]


def test_a_late_result_never_overwrites_a_newer_one(live):
    visitor, slow = Visitor(), Steps()
    old = live.run(visitor, lambda: (slow,))
    next(old)
    slow.started.wait()
    new = live.run(visitor, lambda: (at_once,))
    assert "number 1 in" in drawn(live, [next(new)], "status")[0]
    slow.permits.release(50)
    assert drawn(live, list(new), "text")[-1].endswith("result")
    assert list(old) == [gr.skip()]
    assert (visitor.truth, slow.taken) == ("result", 1)


def test_stop_ends_only_that_visitors_request(live):
    stopping, other, slow = Visitor(), Visitor(), Steps()
    stopped, waiting = live.run(stopping, lambda: (slow,)), live.run(other, lambda: (at_once,))
    next(stopped), next(waiting)
    assert "Stopped." in drawn(live, [live.stop(stopping)], "status")[0]
    slow.permits.release(50)
    assert "Done in" in drawn(live, list(waiting), "status")[-1]
    assert (stopping.truth, other.truth) == ("", "result")


@pytest.mark.parametrize(
    ("error", "shown"), [(VlmcdError("No <b>."), "No &lt;b&gt;."), (KeyError("secret"), UNEXPECTED)]
)
def test_a_fault_is_one_sentence_and_the_next_request_works(live, error, shown):
    def failing():
        yield "half"
        raise error

    visitor = Visitor()
    assert shown in drawn(live, list(live.run(visitor, lambda: (failing,))), "status")[-1]
    assert "Done in" in drawn(live, list(live.run(visitor, lambda: (at_once,))), "status")[-1]
