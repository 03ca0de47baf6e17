"""A result that is drawn while the model works on it: its parts, its status line, and their order."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import gradio as gr

from vlmcd.errors import VlmcdError
from vlmcd.render.html import macro
from vlmcd.serving.queue import Update
from vlmcd.ui.shared import Page, Visitor, fragment

UNEXPECTED = "Something went wrong on the server, and its log says what: your inputs are kept, so try again."
STORED = {"status": macro("page", "status", "A stored real run, picked as an example. Now try your own.")}
SECONDS_TO_SETTLE = 0.25  # how long a slider must rest before the model is asked
SECONDS_OF_SILENCE = 0.5  # Gradio notices a closed tab only at a yield, but each one is work for the browser

# Each value starts with the time at which it was drawn. One that arrives after a newer one is put back.
KEEP_NEWEST = """
const stamp = (html) => Number(/^<!--(\\d+)/.exec(html)?.[1] ?? 0);
let newest = props.value;
watch("value", () => stamp(props.value) < stamp(newest) ? (props.value = newest) : (newest = props.value));
"""

Changes = dict[Any, Any]  # new values by component
Request = tuple[Any, ...]  # a job and its arguments


class Live:
    """`draw(visitor)` gives each part's HTML by name, and `keep(visitor, result)` stores a job's result."""

    def __init__(
        self,
        page: Page,
        lane: str,
        draw: Callable[[Visitor], dict[str, str]],
        keep: Callable[[Visitor, Any], None],
        first: dict[str, str],
    ) -> None:
        self.page, self.lane, self.draw, self.keep, self.first = page, lane, draw, keep, first
        self.slider_lane = f"{lane} slider"
        self.parts: dict[str, gr.HTML] = {}

    def place(self, name: str, script: str = "") -> gr.HTML:
        """Puts a part on the page. One must be called "status"."""
        self.parts[name] = fragment(
            self.first.get(name, macro("page", "status") if name == "status" else ""),
            js_on_load=KEEP_NEWEST + script,
            elem_id=f"{self.lane}-{name}",
        )
        return self.parts[name]

    @property
    def outputs(self) -> list[gr.HTML]:
        return list(self.parts.values())

    def _stamped(self, parts: dict[str, str]) -> Changes:
        return {self.parts[name]: f"<!--{time.time_ns() // 1000}-->{html}" for name, html in parts.items()}

    def status(self, text: str = "", state: str = "") -> Changes:
        return self._stamped({"status": macro("page", "status", text, state)})

    def redraw(self, visitor: Visitor) -> Changes:
        return self._stamped(self.draw(visitor))

    def busy(self, visitor: Visitor, lane: str | None = None) -> bool:
        """Whether a request is waiting or running. One that only follows a slider has a lane of its own."""
        ticket = visitor.tickets.get(lane or self.lane)
        return ticket is not None and not ticket.over.is_set()

    def _begin(self, visitor: Visitor) -> int:
        self.page.begin(visitor, self.slider_lane)
        return self.page.begin(visitor, self.lane)

    def show(self, visitor: Visitor, result: Any) -> Changes:
        """Replaces whatever is shown or running."""
        self._begin(visitor)
        self.keep(visitor, result)
        return self.redraw(visitor) | self.status()

    def stop(self, visitor: Visitor) -> Changes:
        running = self.busy(visitor) or self.busy(visitor, self.slider_lane)
        self._begin(visitor)
        return self.redraw(visitor) | self.status("Stopped." if running else "")

    def run(self, visitor: Visitor, request: Callable[[], Request], settle: bool = False) -> Iterator[Any]:
        """Streams the job that `request()` gives, until it ends or the visitor asks for something newer."""
        turn = self._begin(visitor)
        try:
            if settle:
                time.sleep(SECONDS_TO_SETTLE)
            job = request()
            if visitor.turns[self.lane] == turn:
                yield from self._follow(visitor, turn, self.slider_lane if settle else self.lane, job)
        except Exception as error:
            if not isinstance(error, VlmcdError):
                logging.getLogger("vlmcd").exception("A request failed")
            if visitor.turns[self.lane] == turn:
                yield self.status(str(error) if isinstance(error, VlmcdError) else UNEXPECTED, "error")
        yield gr.skip()  # Gradio sends the last value once more, and by then it may be stale

    def _follow(self, visitor: Visitor, turn: int, lane: str, job: Request) -> Iterator[Any]:
        start, result, sent = time.monotonic(), None, dict[str, str]()
        last_sent = start
        with closing(self.page.run(visitor, lane, *job)) as updates:
            for update in updates:
                if visitor.turns[self.lane] != turn:
                    return
                parts = {"status": _status(update, time.monotonic() - start)}
                if update.result is not result:
                    result = update.result
                    self.keep(visitor, result)
                    parts |= self.draw(visitor)
                news = {name: html for name, html in parts.items() if sent.get(name) != html}
                sent |= news
                if news or time.monotonic() - last_sent > SECONDS_OF_SILENCE:
                    yield self._stamped(news) if news and visitor.turns[self.lane] == turn else gr.skip()
                    last_sent = time.monotonic()


def _status(update: Update, seconds: float) -> str:
    if update.done:
        return macro("page", "status", f"Done in {seconds:.1f} s.", "done")
    if update.status or update.result is None:
        state = "busy" if update.result else "busy waiting"
        return macro("page", "status", update.status or "Starting…", state, update.share)
    cases = update.result if isinstance(update.result, list) else [update.result]
    if pending := list(dict.fromkeys(name for case in cases for name in case.pending)):
        seen = len({view.name for case in cases for view in getattr(case, "views", ())})
        text = f"Looking at the {pending[0]} view…"
        return macro("page", "status", text, "busy", seen / (seen + len(pending)) if seen else None)
    return macro("page", "status", "Writing…", "busy")
