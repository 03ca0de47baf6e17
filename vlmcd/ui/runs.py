"""A panel whose result comes from the model, and knows the inputs that it was made from.

Those are the fields that `job(screen)` read. The browser compares them with the fields on screen at every
edit, and marks the panel as earlier if any differs. If only `live` fields differ, it runs the job again.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from vlmcd.cases.types import Case
from vlmcd.errors import VlmcdError
from vlmcd.serving.queue import POLL_SECONDS, WAITING_POLL_SECONDS, Client, Work
from vlmcd.serving.recent import JobResult, picture_name
from vlmcd.ui.macros import page_status
from vlmcd.ui.screen import Reply, Screen
from vlmcd.ui.site import UPLOADED, Job, Site

EXAMPLE = "A stored real run, picked as an example. Now try your own."
LOST = "The server no longer has that run, but your inputs are kept: press {}."
NOT_YET = "There is no result yet: run one first."

Annotator = Callable[[Screen, JobResult, Any], Any]  # adds what the visitor has said of a result to its value
# A value to show until the job gives one, from an earlier result and the names of the inputs that differ.
Preview = Callable[[Screen, JobResult, set[str]], Any]


class RunPanel:
    """The field `NAME.run` has the newest run's id, and `NAME.result` that of the one that is drawn."""

    def __init__(
        self,
        site: Site,
        name: str,
        button: str,
        job: Callable[[Screen], Job],
        draw: Callable[[Screen, JobResult], Reply],
        live: Sequence[str] = (),
        preview: Preview | None = None,
    ) -> None:
        self.site, self.name, self.button, self.job, self.draw = site, name, button, job, draw
        self.preview = preview
        self.annotators: list[Annotator] = []
        self.panel = site.panel(name, self._draw)
        self.panel.settings = {"button": button, "live": live}
        site.runs[name] = self
        self.first_parts: dict[str, str] = {}
        for kind in ("run", "result"):
            site.field(f"{name}.{kind}")
        site.actions |= {f"{name}.start": self._start, f"{name}.stop": self._stop}

    def place(self, part: str, **options: Any) -> None:
        self.panel.place(part, self.first_parts.get(part, ""), **options)

    def place_status(self) -> None:
        self.panel.place("status", page_status(EXAMPLE if self.first_parts else ""))

    def work(self, screen: Screen) -> Work:
        return self.site.work(screen, self.job(screen))

    def find(self, screen: Screen, result_id: str) -> JobResult | None:
        """With all that the visitor has said of it."""
        result = self.site.results.find(screen.client.visitor, result_id)
        if result and result.value is not None:
            for annotate in self.annotators:
                result = replace(result, value=annotate(screen, result, result.value))
        return result

    def shown(self, screen: Screen) -> JobResult:
        """The result that was drawn when the visitor acted."""
        result = self.find(screen, screen[f"{self.name}.result"])
        if result is None or result.value is None:
            raise VlmcdError(LOST.format(self.button) if screen[f"{self.name}.result"] else NOT_YET)
        return result

    def open(self, screen: Screen, value: Any, fields: dict[str, Any], status: str) -> Reply:
        """Shows a value that was made earlier, from these fields."""
        self.site.results.stop(screen.client.visitor, screen[f"{self.name}.run"])
        result = self._stored(secrets.token_hex(8), screen, value, fields, status)
        self.site.recent.add_result(screen.client.visitor, result)
        return Reply(fields=fields | {f"{self.name}.run": result.id}, tab=self.panel.tab)

    def begin_with(self, value: Any, fields: dict[str, Any]) -> JobResult:
        """Every new visitor starts on this value and these fields."""
        blank = Screen(self.site.fields, {}, Client())
        result = self._stored(f"{self.name}-example", blank, value, fields, EXAMPLE)
        self.site.recent.add_result("", result, lasting=True)
        self.panel.settings["inputs"] = result.inputs
        ids = {f"{self.name}.{kind}": result.id for kind in ("run", "result")}
        self.site.first |= blank.changed(fields | ids).values
        return result

    def _stored(
        self, result_id: str, screen: Screen, value: Any, fields: dict[str, Any], status: str
    ) -> JobResult:
        filled = screen.changed(fields)
        try:
            self.work(filled)
        except VlmcdError:  # such as a plug-in that this server lacks
            filled.read |= fields.keys()
        return JobResult(result_id, filled.inputs(), value, "stored", status)

    def _start(self, screen: Screen, data: dict[str, str]) -> Reply:
        """The browser has named the run, and shows a refusal as it shows any other failure."""
        asked, run_id, earlier = screen.changed({}), screen[f"{self.name}.run"], data.get("instead", "")
        try:
            work = self.work(asked)
        except VlmcdError as error:
            self.site.results.stop(screen.client.visitor, earlier)
            refused = JobResult(run_id, asked.inputs(), None, "failed", str(error))
            self.site.recent.add_result(screen.client.visitor, refused)
        else:
            inputs = {name: self._named(screen, name, value) for name, value in asked.inputs().items()}
            first = JobResult(run_id, inputs, self._previewed(screen, inputs, earlier))
            self.site.results.start(screen.client, first, work, earlier)
        return Reply()

    def _previewed(self, screen: Screen, inputs: dict[str, Any], earlier_id: str) -> Any:
        earlier = self.site.results.find(screen.client.visitor, earlier_id)
        if not (self.preview and earlier and earlier.value):
            return None
        changed = {name for name, value in inputs.items() if earlier.inputs.get(name) != value}
        return self.preview(screen, earlier, changed) if changed else None

    def _named(self, screen: Screen, name: str, value: Any) -> Any:
        """A picture that was only just uploaded gets the name that the browser is about to give it."""
        is_upload = self.site.fields[name].is_picture and value.startswith(UPLOADED)
        return picture_name(self.site.picture(screen, name)) if is_upload else value

    def _stop(self, screen: Screen, data: dict[str, str]) -> Reply:
        self.site.results.stop(screen.client.visitor, screen[f"{self.name}.run"])
        return Reply()

    def _draw(self, screen: Screen) -> Reply:
        run_id = screen[f"{self.name}.run"]
        lost = JobResult(run_id, {}, None, "failed", LOST.format(self.button))
        run = self.find(screen, run_id) or (lost if run_id else JobResult("", {}, state=""))
        shown = run if run.value is not None else self.find(screen, screen[f"{self.name}.result"])
        reply, progress = Reply(), {"id": run.id, "asked": run.inputs, "state": run.state, **_status(run)}
        if shown and shown.value is not None:
            reply, progress["inputs"] = self.draw(screen, shown), shown.inputs
            reply.fields[f"{self.name}.result"] = shown.id
        reply.progress = progress
        reply.again = {"waiting": WAITING_POLL_SECONDS, "running": POLL_SECONDS}.get(run.state)
        return reply


def _status(run: JobResult) -> dict[str, Any]:
    if run.status or not run.busy:
        return {"text": run.status, "share": run.share}
    values = run.value if isinstance(run.value, list) else [run.value]
    cases = [value for value in values if isinstance(value, Case)]
    if pending := list(dict.fromkeys(name for case in cases for name in case.pending)):
        seen = len({view.name for case in cases for view in getattr(case, "views", ())})
        return {"text": f"Looking at the {pending[0]} view…", "share": seen / (seen + len(pending)) or None}
    return {"text": "Writing…" if cases else "Starting…", "share": None}
