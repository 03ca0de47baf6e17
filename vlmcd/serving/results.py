"""Finds a visitor's result by its id, whether its job is waiting, running or over."""

import threading
import time
from dataclasses import dataclass, replace

from vlmcd.serving.queue import POLL_SECONDS, Client, ModelQueue, Ticket, Work
from vlmcd.serving.recent import JobResult, Recent

QUICK_SECONDS = 0.5  # drawing the progress of a job this short would only take the CPU from it
# Nothing changes while a view is encoded, and each poll takes CPU time from the model. But an edit on the
# page is not drawn until the poll returns, so a poll cannot be held for long.
MOST_HELD_SECONDS = 0.6


@dataclass(frozen=True)
class Running:
    first: JobResult  # its value, if it has one, is shown until the job yields a value
    ticket: Ticket


class Results:
    def __init__(self, recent: Recent, queue: ModelQueue) -> None:
        self.recent, self.queue = recent, queue
        self._running: dict[tuple[str, str], Running] = {}  # by visitor and id
        self._starting = threading.Lock()

    def start(
        self, client: Client, first: JobResult, work: Work, instead: str = "", public: bool = False
    ) -> None:
        """Queues the job in place of the one with the id `instead`. Sending the same id twice is harmless."""
        for (visitor, result_id), running in list(self._running.items()):
            if running.ticket.over.is_set():  # store it now, as its page may have been closed
                self.find(visitor, result_id)
        with self._starting:
            if not self.find(client.visitor, first.id):
                earlier = self._running.get((client.visitor, instead))
                ticket = self.queue.submit(work, client, public, earlier.ticket if earlier else None)
                self._running[client.visitor, first.id] = Running(first, ticket)

    def stop(self, visitor: str, result_id: str) -> None:
        if running := self._running.get((visitor, result_id)):
            self.queue.cancel(running.ticket)

    def wait_briefly(self, visitor: str, result_id: str) -> None:
        """Holds a poll until the job ends or its progress is worth drawing, so that the end shows at once.

        A job that waits behind others is not held, as a long queue would then use up the server's threads.
        """
        if running := self._running.get((visitor, result_id)):
            now = self.queue.progress(running.ticket)
            age = time.monotonic() - running.ticket.submitted
            quiet = QUICK_SECONDS - age if running.first.value is None else 0  # a preview should show soon
            if now.state == "running" or not now.status:
                running.ticket.over.wait(max(POLL_SECONDS, quiet))
                running.ticket.wait_for_news(MOST_HELD_SECONDS)

    def find(self, visitor: str, result_id: str) -> JobResult | None:
        """The result so far. A finished one is written to disk before it is returned."""
        if not (running := self._running.get((visitor, result_id))):
            return self.recent.result(visitor, result_id)
        now = self.queue.progress(running.ticket)
        endings = {"done": f"Done in {running.ticket.seconds:.1f} s.", "stopped": "Stopped."}
        result = replace(
            running.first,
            value=running.first.value if now.value is None else now.value,
            state=now.state,
            status=endings.get(now.state, now.status),
            share=now.share,
            poll_seconds=None if now.over else now.poll_seconds,
        )
        if now.over:
            self.recent.add_result(visitor, result)
            self._running.pop((visitor, result_id), None)
        return result
