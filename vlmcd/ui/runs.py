"""A panel whose result comes from the model and knows the inputs that it was made from.

The inputs are the fields that `job(screen)` read. At every edit the browser compares them with the fields on
screen, and marks the result as earlier if any differs. If only `live` fields differ, it runs the job again.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from vlmcd.cases.document import AnyCase
from vlmcd.errors import VlmcdError
from vlmcd.serving.jobs import Job
from vlmcd.serving.queue import Client
from vlmcd.serving.recent import JobResult, picture_name
from vlmcd.ui import macros
from vlmcd.ui.screen import Field, FieldValues, Reply, Screen
from vlmcd.ui.site import UPLOADED, ElementData, Panel, Site

EXAMPLE = "A stored real run, picked as an example. Now try your own."
LOST = "The server no longer has that run, but your inputs are kept: press {}."
NOT_YET = "There is no result yet: run one first."

# Returns a result's value with the visitor's marks and other additions.
Annotator = Callable[[Screen, JobResult, Any], Any]
# Returns a value to show until the job gives one, from an earlier result and the names of the changed inputs.
Preview = Callable[[Screen, JobResult, set[str]], Any]


class RunPanel:
    """`button` is the label of the button that starts the job, for messages to name.

    A job that works on another result or on a saved case is `about` the field that names it. The panel
    then keeps a run for each, and never shows one's result or error under another.
    """

    def __init__(
        self,
        site: Site,
        name: str,
        button: str,
        job: Callable[[Screen], Job],
        draw: Callable[[Screen, JobResult], Reply],
        live: Sequence[Field[Any]] = (),
        preview: Preview | None = None,
        about: tuple[Field[str], ...] = (),
    ) -> None:
        self.site = site
        self.name = name
        self.button = button
        self.job = job
        self.draw = draw
        self.preview = preview
        self.annotators: list[Annotator] = []
        self.first_parts: dict[str, str] = {}
        self.part_names: list[str] = []
        self.run_id = site.field(f"{name}.run", "", about=about)  # the newest run, perhaps with no value yet
        self.result_id = site.field(f"{name}.result", "", "result above", about=about)  # the run on screen
        self.panel = site.panel(name, self._draw)
        self.panel.settings = {"button": button, "live": list(map(str, live))}
        site.add_actions(name, self.start, self.stop, self.progress)

    def place(self, part: str, **options: Any) -> None:
        self.part_names.append(part)
        self.panel.place(part, self.first_parts.get(part, ""), **options)

    def place_status(self) -> None:
        self.panel.place("status", macros.page_status(EXAMPLE if self.first_parts else ""))

    def add_dependents(self, *panels: Panel) -> None:
        """These panels draw from this one's result. They turn grey with it, and are drawn when it ends."""
        for panel in panels:
            panel.settings["source"] = self.name

    def find(self, screen: Screen, result_id: str) -> JobResult | None:
        """The result with this id, after the annotators."""
        result = self.site.results.find(screen.client.visitor, result_id)
        if result and result.value is not None:
            for annotate in self.annotators:
                result = replace(result, value=annotate(screen, result, result.value))
        return result

    def shown(self, screen: Screen) -> JobResult:
        """The result that was drawn when the visitor acted."""
        result = self.find(screen, screen[self.result_id])
        if result is None or result.value is None:
            raise VlmcdError(LOST.format(self.button) if screen[self.result_id] else NOT_YET)
        return result

    def current(self, screen: Screen, *only: Field[Any]) -> JobResult:
        """Like `shown`, but refuses a result whose inputs (or `only` those) differ from the ones on screen.

        Only the fields that differ are recorded as read, so that the refusal lasts as long as they do.
        """
        now = screen.unrecorded()
        result = self.shown(now)
        inputs = only or [self.site.fields[name] for name in result.inputs if name in self.site.fields]
        if changed := [field for field in inputs if not same(now[field], field.among(result.inputs))]:
            screen.read |= set(map(str, changed))
            labels = " and ".join(sorted({field.label or "settings" for field in changed}))
            raise VlmcdError(f"The {labels} changed since that result: press {self.button} first.")
        return result

    def open(self, screen: Screen, value: Any, inputs: FieldValues, status: str) -> Reply:
        """Shows a value that was made earlier, and sets the fields that it was made from."""
        self.stop(screen, {})
        result = self._stored(secrets.token_hex(8), screen, value, inputs, status)
        self.site.recent.add_result(screen.client.visitor, result)
        return Reply(fields=inputs | self.run_id.to(result.id), tab=self.panel.tab)

    def begin_with(self, value: Any, inputs: FieldValues) -> tuple[Screen, JobResult]:
        """Makes every new visitor start on this value. Returns their first screen and its result."""
        blank = Screen(self.site.fields, self.site.first, Client())
        result = self._stored(f"{self.name}-example", blank, value, inputs, EXAMPLE)
        self.site.recent.add_result("", result, lasting=True)
        self.panel.settings["inputs"] = result.inputs
        first = blank.changed(inputs | self.run_id.to(result.id) | self.result_id.to(result.id))
        self.site.first = first.values
        return first, result

    def _stored(
        self, result_id: str, screen: Screen, value: Any, inputs: FieldValues, status: str
    ) -> JobResult:
        filled = screen.changed(inputs)
        try:
            self.site.work(filled, self.job(filled))  # never run: this only records which fields it reads
        except VlmcdError:  # for example, the value needs a plug-in that this server lacks
            filled.read |= inputs.keys()
        return JobResult(result_id, filled.inputs(), value, "stored", status)

    def start(self, screen: Screen, data: ElementData) -> Reply:
        """The browser has already chosen the run's id. Invalid inputs become a failed run with that id."""
        asked = screen.unrecorded()
        run_id = screen[self.run_id]
        earlier_id = data.get("instead", "")
        try:
            work = self.site.work(asked, self.job(asked))
        except VlmcdError as error:
            self.site.results.stop(screen.client.visitor, earlier_id)
            refused = JobResult(run_id, asked.inputs(), None, "failed", str(error))
            self.site.recent.add_result(screen.client.visitor, refused)
        else:
            inputs = self._with_uploads_named(screen, asked.inputs())
            first = JobResult(run_id, inputs, self._previewed(screen, inputs, earlier_id))
            self.site.results.start(screen.client, first, work, earlier_id)
        return Reply()

    def stop(self, screen: Screen, data: ElementData) -> Reply:
        self.site.results.stop(screen.client.visitor, screen[self.run_id])
        return Reply()

    def progress(self, screen: Screen, data: ElementData) -> Reply:
        """Only the run's status. Pages that wait in the queue poll this, as it is cheaper than drawing."""
        if not (run := self.site.results.find(screen.client.visitor, screen[self.run_id])):
            return Reply()
        return Reply(progress={"id": run.id, "state": run.state, **_status(run)}, again=run.poll_seconds)

    def _previewed(self, screen: Screen, inputs: FieldValues, earlier_id: str) -> Any:
        earlier = self.site.results.find(screen.client.visitor, earlier_id)
        if not (self.preview and earlier and earlier.value):
            return None
        changed = {name for name, value in inputs.items() if earlier.inputs.get(name) != value}
        return self.preview(screen, earlier, changed) if changed else None

    def _with_uploads_named(self, screen: Screen, inputs: FieldValues) -> FieldValues:
        """A picture that was only just uploaded gets the name that the browser is about to learn."""
        for field in map(self.site.fields.__getitem__, list(inputs)):
            if field.is_picture and screen[field].startswith(UPLOADED):
                inputs |= field.to(picture_name(self.site.picture(screen, field)))
        return inputs

    def _draw(self, screen: Screen) -> Reply:
        """Draws the newest run, or the previous result for as long as that run has no value."""
        run_id = screen[self.run_id]
        self.site.results.wait_briefly(screen.client.visitor, run_id)
        lost = JobResult(run_id, {}, None, "failed", LOST.format(self.button))
        run = self.find(screen, run_id) or (lost if run_id else JobResult("", {}, state=""))
        shown = run if run.value is not None else self.find(screen, screen[self.result_id])
        progress = {"id": run.id, "asked": run.inputs, "state": run.state, **_status(run)}
        reply = Reply()
        if shown and shown.value is not None:
            reply = self.draw(screen, shown)
            reply.fields |= self.result_id.to(shown.id)
            progress["inputs"] = shown.inputs
        elif self.run_id.about:  # whatever is drawn belongs to another subject
            reply.parts = dict.fromkeys(self.part_names, "")
            progress["inputs"] = {}
        reply.progress = progress
        reply.again = 0 if run.state == "running" else run.poll_seconds  # `wait_briefly` paces a running job
        return reply


def same(first: Any, second: Any) -> bool:
    """Whether two values of a field are equal, as in static/fields.js: the order of a list does not count."""
    if isinstance(first, list) and isinstance(second, list):
        return sorted(first, key=repr) == sorted(second, key=repr)
    return bool(first == second)


def _status(run: JobResult) -> dict[str, Any]:
    """The text and the progress bar of a run's status line."""
    if run.status or not run.busy:
        return {"text": run.status, "share": run.share}
    values = run.value if isinstance(run.value, list) else [run.value]
    cases = [value for value in values if isinstance(value, AnyCase)]
    if pending := list(dict.fromkeys(name for case in cases for name in case.pending)):
        seen = len({view.name for case in cases for view in case.views})
        return {"text": f"Looking at the {pending[0]} view…", "share": seen / (seen + len(pending)) or None}
    return {"text": "Writing…" if cases else "Starting…", "share": None}
