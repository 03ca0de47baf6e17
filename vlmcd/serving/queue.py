"""The one line in front of the models, in which clients take turns.

One thread does the work and never waits for a browser. A job is followed with `ModelQueue.progress` and ended
with `ModelQueue.cancel`. One that nobody follows any more is cancelled too.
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
from vlmcd.progress import Stopped, listening

BEAT_SECONDS = 0.1
WAITING_BEAT_SECONDS = 0.5  # a room full of people who wait must not take the processor from the model
UNFOLLOWED_SECONDS = 20  # long enough for a reload or a short drop of the network
MOST_SPARE_JOBS = 8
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
    status: str = ""  # a place in the line, what the job reported, or why it failed
    share: float | None = None  # how much of that is done, if known

    @property
    def over(self) -> bool:
        return self.state not in ("waiting", "running")

    @property
    def beat(self) -> float:
        """The seconds after which it is worth asking again."""
        return WAITING_BEAT_SECONDS if self.state == "waiting" else BEAT_SECONDS


class Ticket:
    def __init__(self, work: Work, client: Client, public: bool = False) -> None:
        self.work, self.client, self.public = work, client, public
        self.context = contextvars.copy_context()  # ZeroGPU reads the visitor's quota from it
        self.progress = Progress()
        self.submitted = self.followed = time.monotonic()
        self.seconds = 0.0  # from then until its latest progress
        self.over = threading.Event()
        self._lock = threading.Lock()

    def advance(self, status: str = "", share: float | None = None, **changes: Any) -> None:
        """Nothing changes once it is over."""
        with self._lock:
            if not self.progress.over:
                self.seconds = time.monotonic() - self.submitted
                self.progress = replace(self.progress, status=status, share=share, **changes)
            if self.progress.over:
                self.over.set()

    def run(self, is_wanted: Callable[[], bool]) -> None:
        def report(status: str = "", share: float | None = None) -> None:
            if self.over.is_set() or not is_wanted():
                raise Stopped
            self.advance(state="running", status=status, share=share)

        try:
            report()
            with listening(report), closing(self.work()) as values:
                for value in values:
                    if value is not None:
                        self.advance(value=value)
                    report()
            self.advance(state="done")
        except Stopped:
            self.advance(state="stopped")
        except VlmcdError as error:
            self.advance(state="failed", status=str(error))
        except Exception:
            logging.getLogger("vlmcd").exception("A request failed")
            self.advance(state="failed", status=UNEXPECTED)


def in_turns(tickets: list[Ticket]) -> list[Ticket]:
    """Every address's first job, then their second, and so on. Within an address, every visitor's."""
    for owner in (lambda ticket: ticket.client, lambda ticket: ticket.client.address):
        counts, turns = Counter[Any](), {}
        for ticket in tickets:
            counts[owner(ticket)] += 1
            turns[ticket] = counts[owner(ticket)]
        tickets = sorted(tickets, key=turns.__getitem__)
    return tickets


class ModelQueue:
    def __init__(self, size: int) -> None:
        self.size = size
        self._line: list[Ticket] = []  # the first one is running
        self._spare: dict[Client, Work] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="models", daemon=True).start()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._line or self._spare)
            if self._line:
                self._run_first()
            else:
                self._run_spare()

    def _run_first(self) -> None:
        ticket = self._line[0]
        ticket.context.run(ticket.run, lambda: time.monotonic() - ticket.followed < UNFOLLOWED_SECONDS)
        with self._changed:
            del self._line[0]

    def _run_spare(self) -> None:
        with self._changed:
            client, work = next(iter(self._spare.items()), (Client(), None))
        if work:
            ticket = Ticket(work, client)
            ticket.run(lambda: not self._line and self._spare.get(client) is work)
            with self._changed:
                if ticket.progress.state != "stopped" and self._spare.get(client) is work:
                    del self._spare[client]

    def submit(
        self, work: Work, client: Client, public: bool = False, instead: Ticket | None = None
    ) -> Ticket:
        """Those who wait behind a `public` job see its status. `instead` is cancelled, and leaves its place.

        In a full line, the job whose turn would come last is refused.
        """
        ticket = Ticket(work, client, public)
        with self._changed:
            waiting = self._line[1:]
            self._line.insert(self._line.index(instead) if instead in waiting else len(self._line), ticket)
            if instead:
                self.cancel(instead)
            self._line = in_turns(self._line)
            if len(self._line) > self.size + 1:
                full = f"The queue is full, with {self.size} waiting: try again in a moment."
                self._line.pop().advance(state="failed", status=full)
            self._spare.pop(client, None)
            self._changed.notify()
        return ticket

    def when_idle(self, work: Work, client: Client) -> None:
        """For work that only fills a cache. It gives way to any job, and then starts again."""
        with self._changed:
            self._spare[client] = work
            if len(self._spare) > MOST_SPARE_JOBS:
                del self._spare[next(iter(self._spare))]
            self._changed.notify()

    def cancel(self, ticket: Ticket) -> None:
        """A waiting job leaves the line now, and a running one after its next view or token."""
        with self._changed:
            ticket.advance(state="stopped")
            if ticket in self._line[1:]:
                self._line.remove(ticket)

    def progress(self, ticket: Ticket) -> Progress:
        ticket.followed = time.monotonic()
        with self._changed:
            if ticket not in self._line[1:]:
                return ticket.progress
            first, place = self._line[0], self._line.index(ticket)
        if first.public and first.progress.status:
            return Progress(status=first.progress.status, share=first.progress.share)
        return Progress(status=f"Waiting for the model: you are number {place} in the queue.")

    def follow(self, ticket: Ticket) -> Generator[Progress, None, None]:
        """`progress` at every beat, until it is done. A fault is raised, and closing this cancels the job."""
        try:
            while not (now := self.progress(ticket)).over:
                yield now
                ticket.over.wait(now.beat)
            if now.state != "done":
                raise VlmcdError(now.status) if now.status else Stopped()
            yield now
        finally:
            self.cancel(ticket)

    def wait(self, work: Work, client: Client, public: bool = False) -> Any:
        """Submits the job and follows it to its last value."""
        return deque(self.follow(self.submit(work, client, public)), maxlen=1)[0].value
