"""What the tabs share. A tab is a module with `build(page: Page)`, listed in `vlmcd.ui.page.TABS`.

def build(page):
    button, result = gr.Button("Open"), fragment()
    page.on(button.click, describe, [page.visitor], [result])  # describe(visitor) may raise VlmcdError
    page.opens_case(button.click, lambda: stored_case("ask"))
    with page.slots["ask"]:
        gr.Button("Save")
"""

import functools
import html
import inspect
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import gradio as gr

from vlmcd.adapters.format import Adapter
from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.serving.config import ServerConfig
from vlmcd.serving.manager import ModelManager
from vlmcd.serving.queue import ModelQueue, Ticket, Update

IDLE_LANE = "idle"  # for work that gives way to any request of the same visitor

Trigger = Callable[..., Any]  # such as `button.click`


@dataclass
class Visitor:
    """One browser tab's state. List `page.visitor` among a handler's inputs, and change it in place."""

    model: str | None = None  # None: the server's default
    precision: str | None = None
    ask: AskCase | None = None  # what the Ask tab shows; not `done` while it runs, or if it was stopped
    caption: CaptionCase | None = None
    compared: tuple[AskCase, ...] = ()
    truth: str = ""  # what the visitor says is true, which each new result is marked with
    objects: tuple[str, ...] | None = None
    adapters: tuple[Adapter, ...] = ()  # the stages of their own adapter
    turns: dict[str, int] = field(default_factory=dict)  # by lane: when its newest request began
    tickets: dict[str, Ticket] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> "Visitor":
        """Gradio copies the first state for each visitor. Cases never change, so they can be shared."""
        return replace(self, turns={}, tickets={})


@dataclass(frozen=True)
class Opener:
    """How a tab takes a case: `fill(visitor, case)` gives values for `outputs`, by component."""

    outputs: Sequence[Any]
    fill: Callable[[Visitor, Any], dict[Any, Any]]


def shown_error(error: VlmcdError) -> gr.Error:
    """The standard way to show a fault. `Page.on` does this for you."""
    return gr.Error(html.escape(str(error), quote=False), title="That did not work", print_exception=False)


def fragment(value: str = "", **options: Any) -> gr.HTML:
    """A place for HTML from `vlmcd.render`, free of Gradio's own text styles."""
    return gr.HTML(value, **{"apply_default_css": False, "js_on_load": None, **options})


def _showing_errors(handler: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(handler)
    def once(*args: Any) -> Any:
        try:
            return handler(*args)
        except VlmcdError as error:
            raise shown_error(error) from None

    @functools.wraps(handler)
    def streaming(*args: Any) -> Iterator[Any]:
        try:
            yield from handler(*args)
        except VlmcdError as error:
            raise shown_error(error) from None

    return streaming if inspect.isgeneratorfunction(handler) else once


class Page:
    def __init__(self, config: ServerConfig, blocks: gr.Blocks, first: Visitor) -> None:
        self.config, self.blocks, self.first = config, blocks, first
        self.manager = ModelManager(config)
        self.queue = ModelQueue(config.queue_size)
        self.visitor = gr.State(first)
        self.tabs = gr.Tabs(elem_id="tabs")  # a tab's id is its module's name, such as "ask"
        self.slots: dict[str, gr.Column] = {}  # under the "ask" and "caption" results: `with` adds controls
        self.openers: dict[str, Opener] = {}

    def on(
        self,
        triggers: Trigger | Sequence[Trigger],
        handler: Callable[..., Any],
        inputs: Any = None,
        outputs: Any = None,
        **options: Any,
    ) -> Any:
        """`gr.on` for a handler that never waits for other visitors, is left out of the API, and whose
        VlmcdError shows as a message. It can still be called by anyone, so it checks its own input."""
        usual = {"api_visibility": "private", "show_progress": "hidden", "concurrency_limit": None}
        listen = triggers if callable(triggers) else functools.partial(gr.on, triggers)
        return listen(_showing_errors(handler), inputs, outputs, **usual | options)

    def begin(self, visitor: Visitor, lane: str) -> int:
        """Cancels what the visitor has running in this lane. Returns the new turn's number."""
        visitor.turns[lane] = turn = max(time.time_ns() // 1000, visitor.turns.get(lane, 0) + 1)
        if ticket := visitor.tickets.pop(lane, None):
            self.queue.cancel(ticket)
        return turn

    def submit(self, visitor: Visitor, lane: str, job: Callable[..., Iterator[Any]], *args: Any) -> Ticket:
        """Puts `job(model, *args)` in line for the visitor's model, instead of this lane's last job."""
        for replaced in {lane, IDLE_LANE}:
            if earlier := visitor.tickets.pop(replaced, None):
                self.queue.cancel(earlier)
        choice = visitor.model, visitor.precision
        ticket = self.queue.submit(lambda: self.manager.run(*choice, job, *args))
        visitor.tickets[lane] = ticket
        return ticket

    def run(
        self, visitor: Visitor, lane: str, job: Callable[..., Iterator[Any]], *args: Any
    ) -> Generator[Update, None, None]:
        """`submit`, followed: ten updates a second, of which the last is `done` unless it was cancelled.

        Every model call goes through here. Yield to Gradio regularly (`gr.skip()` will do), so that a
        closed tab frees the model. For work that is no job, see `queue.submit` and `queue.follow`.
        """
        yield from self.queue.follow(self.submit(visitor, lane, job, *args))

    def opens_case(
        self,
        triggers: Trigger | Sequence[Trigger],
        find: Callable[..., AskCase | CaptionCase],
        inputs: Sequence[Any] = (),
    ) -> Any:
        """On a trigger, opens the case `find(*inputs)` in Ask or Caption: inputs, result and tab.

        `find` may also have parameters annotated `gr.EventData` or `gr.Request`, after its inputs.
        """
        found = gr.State()

        def show(visitor: Visitor, case: AskCase | CaptionCase | None) -> dict[Any, Any]:
            if case is None:
                raise VlmcdError("Choose a case first.")
            return {self.tabs: gr.Tabs(selected=case.kind), **self.openers[case.kind].fill(visitor, case)}

        outputs = [self.tabs, *(output for opener in self.openers.values() for output in opener.outputs)]
        looked_up = self.on(triggers, find, list(inputs), found)
        shown = self.on(looked_up.success, show, [self.visitor, found], outputs)
        shown.success(None, js="() => window.scrollTo(0, 0)")
        return shown
