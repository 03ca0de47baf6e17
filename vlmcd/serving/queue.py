"""The one line in front of the models.

One thread does the work and never waits for a browser. Whoever follows a ticket gets its newest result, a
few times a second, so a slow connection costs neither the model nor the other visitors any time.
"""

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from vlmcd.errors import VlmcdError
from vlmcd.progress import Stopped, listening

BEAT_SECONDS = 0.1
BEATS_WHILE_WAITING = 10  # a room full of people who wait must not take the processor from the model

Work = Callable[[], Generator[Any, None, None]]


@dataclass(frozen=True, eq=False)
class Update:
    result: Any = None  # the newest thing that the job yielded, if any
    status: str = ""  # why there is nothing newer: a place in the line, or a model that is loading
    share: float | None = None  # how much of that is done, if known
    done: bool = False


class Ticket:
    def __init__(self, work: Work, public: bool) -> None:
        self.work, self.public = work, public
        self.context = contextvars.copy_context()  # ZeroGPU reads the visitor's quota from it
        self.update = Update()
        self.error: Exception | None = None
        self.started = False
        self.over = threading.Event()  # finished, failed or cancelled

    def run(self) -> None:
        def report(status: str, share: float | None = None) -> None:
            if self.over.is_set():
                raise Stopped
            self.update = Update(self.update.result, status, share)

        self.started = True
        try:
            with listening(report), closing(self.work()) as results:
                for result in results:
                    self.update = Update(result)
                    if self.over.is_set():
                        return
            self.update = Update(self.update.result, done=True)
        except Stopped:
            pass
        except Exception as error:  # raised again for whoever follows the ticket
            self.error = error
        finally:
            self.over.set()


class ModelQueue:
    def __init__(self, size: int) -> None:
        self.size = size
        self._line: deque[Ticket] = deque()  # the first one is running
        self._changed = threading.Condition()
        threading.Thread(target=self._serve, name="models", daemon=True).start()

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._line)
                ticket = self._line[0]
            if not ticket.over.is_set():
                ticket.context.run(ticket.run)
            with self._changed:
                self._line.popleft()
            del ticket  # it holds a visitor's pictures

    def submit(self, work: Work, public: bool = False) -> Ticket:
        """Those who wait behind a `public` ticket see its status."""
        with self._changed:
            if len(self._line) > self.size:
                raise VlmcdError(f"The queue is full, with {self.size} waiting: try again in a moment.")
            ticket = Ticket(work, public)
            self._line.append(ticket)
            self._changed.notify()
            return ticket

    def cancel(self, ticket: Ticket) -> None:
        """A waiting ticket leaves the line now, and a running one after its next view or token."""
        with self._changed:
            ticket.over.set()
            if ticket in self._line and ticket is not self._line[0]:
                self._line.remove(ticket)

    def _update(self, ticket: Ticket) -> Update:
        with self._changed:
            place = self._line.index(ticket) if ticket in self._line else 0
            if place == 0:
                return ticket.update
            first = self._line[0]
        if first.public and first.update.status:
            return replace(first.update, result=None)
        return Update(status=f"Waiting for the model: you are number {place} in the queue.")

    def follow(self, ticket: Ticket) -> Generator[Update, None, None]:
        """Yields regularly, news or not, so that closing it can cancel the work at any time.

        The last update is `done`, unless the ticket was cancelled.
        """
        try:
            for beat in count():
                if ticket.over.wait(BEAT_SECONDS):
                    break
                due = ticket.started or beat % BEATS_WHILE_WAITING == 0
                if due and not (update := self._update(ticket)).done:
                    yield update
            if ticket.error:
                raise ticket.error
            if ticket.update.done:
                yield ticket.update
        finally:
            self.cancel(ticket)
