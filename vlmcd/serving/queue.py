"""The queue of jobs that need a model. Clients take turns in it, and one thread runs one job at a time.

That thread never waits for a browser: clients poll `ModelQueue.progress`. A job ends early on
`ModelQueue.cancel`, or when nobody has polled it for a while.

Encoding a new photo takes seconds, and a question on an encoded one takes a fraction of a second. So a job
that encodes pauses after each view, and the waiting jobs run meanwhile. Any of those that turns out to need
the encoder too goes back to its place in the queue, and starts again when its turn comes.
"""

import contextvars
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from vlmcd.errors import VlmcdError
from vlmcd.progress import Stopped, before_slow_steps, listening

POLL_SECONDS = 0.1
# A client far back in the queue polls less often. A whole class would otherwise take the model's CPU time.
POLL_SECONDS_PER_PLACE = 0.15
MAX_POLL_SECONDS = 3
ABANDONED_SECONDS = 20  # without a poll; long enough for a page reload or a short network failure
MAX_IDLE_JOBS = 8
UNEXPECTED = "Something went wrong on the server, and its log says what: your inputs are kept, so try again."

Work = Callable[[], Generator[Any, None, None]]


class Client(NamedTuple):
    """Who sent a request. Addresses take turns in the queue, and so do the browsers behind one address."""

    address: str = ""
    visitor: str = ""  # identifies one browser, or one session of the API
    is_owner: bool = False  # only the owner may name paths, load any model and see the owner's cases


@dataclass(frozen=True, eq=False)
class Progress:
    state: Literal["waiting", "running", "done", "stopped", "failed"] = "waiting"
    value: Any = None  # the newest thing that the job yielded, other than None
    status: str = ""  # the place in the queue, what the job reported, or why it failed
    share: float | None = None  # the fraction that is done, if known
    poll_seconds: float = POLL_SECONDS  # how long the client should wait before it polls again

    @property
    def over(self) -> bool:
        return self.state not in ("waiting", "running")


class Postponed(Stopped):
    """Ends a job that was let ahead of its turn, when it is about to take a slow step."""


class Ticket:
    """One job in the queue, with its progress."""

    def __init__(self, work: Work, client: Client, public: bool = False) -> None:
        self.work = work
        self.client = client
        self.public = public
        self.context = contextvars.copy_context()  # ZeroGPU reads the visitor's quota from it
        self.progress = Progress()
        self.submitted = self.polled = time.monotonic()
        self.seconds = 0.0  # from submission to the latest progress
        self.is_slow = False  # it was postponed, so it waits for its turn
        self.over = threading.Event()
        self._has_news = threading.Event()
        self._has_news.set()
        self._lock = threading.Lock()

    def advance(self, status: str = "", share: float | None = None, **changes: Any) -> None:
        """Updates the progress, unless the job is already over."""
        with self._lock:
            if not self.progress.over:
                self.seconds = time.monotonic() - self.submitted
                self.progress = replace(self.progress, status=status, share=share, **changes)
            if self.progress.over:
                self.over.set()
            self._has_news.set()

    def wait_for_news(self, seconds: float) -> None:
        """Waits at most this long for progress, unless there has been some since the last call."""
        if not self.over.is_set() and self._has_news.wait(seconds):
            self._has_news.clear()

    def is_polled(self) -> bool:
        return time.monotonic() - self.polled < ABANDONED_SECONDS

    def run(self, is_wanted: Callable[[], bool], pause: Callable[[], None] | None) -> None:
        """Runs the job, and calls `pause` after each slow step. Without `pause`, a slow step postpones it."""
        took_slow_step = threading.Event()
        thread = threading.current_thread()  # a download reports from other threads, which must run no job

        def allow_slow_step() -> None:
            if pause is None:
                raise Postponed
            took_slow_step.set()

        def report(status: str = "", share: float | None = None) -> None:
            if pause and took_slow_step.is_set() and threading.current_thread() is thread:
                took_slow_step.clear()
                pause()
            if self.over.is_set() or not is_wanted():
                raise Stopped
            self.advance(state="running", status=status, share=share)

        try:
            report()
            with listening(report), before_slow_steps(allow_slow_step), closing(self.work()) as values:
                for value in values:
                    if value is not None:
                        self.advance(value=value)
                    report()
            self.advance(state="done")
        except Postponed:
            self.is_slow = True
            self.advance(state="waiting")
        except Stopped:
            self.advance(state="stopped")
        except VlmcdError as error:
            self.advance(state="failed", status=str(error))
        except Exception:
            logging.getLogger("vlmcd").exception("A request failed")
            self.advance(state="failed", status=UNEXPECTED)


def in_turns(tickets: list[Ticket]) -> list[Ticket]:
    """Sorts jobs round-robin: among the browsers at each address, and then among the addresses."""
    for sender in (lambda ticket: ticket.client, lambda ticket: ticket.client.address):
        counts = Counter[Any]()
        turns = {}
        for ticket in tickets:
            counts[sender(ticket)] += 1
            turns[ticket] = counts[sender(ticket)]
        tickets = sorted(tickets, key=turns.__getitem__)
    return tickets


class ModelQueue:
    def __init__(self, size: int) -> None:
        self.size = size
        self._tickets: list[Ticket] = []  # the first one is running
        self._idle_jobs: dict[Client, Work] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="models", daemon=True).start()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tickets or self._idle_jobs)
            if self._tickets:
                self._run(self._tickets[0], pause=self._run_quick_jobs)
            else:
                self._run_idle_job()

    def _run(self, ticket: Ticket, pause: Callable[[], None] | None) -> None:
        ticket.context.run(ticket.run, ticket.is_polled, pause)
        with self._changed:
            if ticket.progress.over and ticket in self._tickets:
                self._tickets.remove(ticket)

    def _run_quick_jobs(self) -> None:
        """Runs only the jobs that are waiting now, so that new ones cannot starve the paused job."""
        for ticket in self._tickets[1:]:
            if not ticket.is_slow:
                self._run(ticket, pause=None)

    def _run_idle_job(self) -> None:
        with self._changed:
            client, work = next(iter(self._idle_jobs.items()), (Client(), None))
        if work:
            ticket = Ticket(work, client)
            ticket.run(lambda: not self._tickets and self._idle_jobs.get(client) is work, pause=lambda: None)
            with self._changed:
                if ticket.progress.state != "stopped" and self._idle_jobs.get(client) is work:
                    del self._idle_jobs[client]

    def submit(
        self, work: Work, client: Client, public: bool = False, replaces: Ticket | None = None
    ) -> Ticket:
        """Adds a job. If the queue is then too long, the job whose turn would come last fails.

        Everybody who waits sees the status of a `public` job, such as a model's download. If `replaces` is
        given, that job is cancelled and the new one takes its place.
        """
        ticket = Ticket(work, client, public)
        with self._changed:
            place = self._tickets.index(replaces) if replaces in self._tickets[1:] else len(self._tickets)
            self._tickets.insert(place, ticket)
            if replaces:
                self.cancel(replaces)
            self._tickets = in_turns(self._tickets)
            if len(self._tickets) > self.size + 1:
                full = f"The queue is full, with {self.size} waiting: try again in a moment."
                self._tickets.pop().advance(state="failed", status=full)
            self._idle_jobs.pop(client, None)
            self._changed.notify()
        return ticket

    def when_idle(self, work: Work, client: Client) -> None:
        """Runs cache-filling work while the queue is empty. Any job interrupts it, and it restarts later."""
        with self._changed:
            self._idle_jobs[client] = work
            if len(self._idle_jobs) > MAX_IDLE_JOBS:
                del self._idle_jobs[next(iter(self._idle_jobs))]
            self._changed.notify()

    def cancel(self, ticket: Ticket) -> None:
        """A waiting job leaves the queue now, and a running one after its next view or token."""
        with self._changed:
            ticket.advance(state="stopped")
            if ticket in self._tickets[1:]:
                self._tickets.remove(ticket)

    def progress(self, ticket: Ticket) -> Progress:
        ticket.polled = time.monotonic()
        with self._changed:
            if ticket.progress.state != "waiting" or ticket not in self._tickets[1:]:
                return ticket.progress
            first = self._tickets[0]
            ahead = self._tickets[1 : self._tickets.index(ticket)]
        place = 1 + sum(ticket.is_slow or not other.is_slow for other in ahead)  # it may pass the slow ones
        waiting = Progress(poll_seconds=min(MAX_POLL_SECONDS, place * POLL_SECONDS_PER_PLACE))
        if first.public and first.progress.status:
            return replace(waiting, status=first.progress.status, share=first.progress.share)
        return replace(waiting, status=f"Waiting for the model: you are number {place} in the queue.")

    def follow(self, ticket: Ticket) -> Generator[Progress, None, None]:
        """Polls until the job is done, and raises its error if it fails. Closing this cancels the job."""
        try:
            while not (now := self.progress(ticket)).over:
                yield now
                ticket.over.wait(now.poll_seconds)
            if now.state != "done":
                raise VlmcdError(now.status) if now.status else Stopped()
            yield now
        finally:
            self.cancel(ticket)

    def wait(self, work: Work, client: Client, public: bool = False) -> Any:
        """Submits the job and returns the last value that it yields."""
        return deque(self.follow(self.submit(work, client, public)), maxlen=1)[0].value
