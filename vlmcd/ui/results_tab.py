"""The Results tab: the reports that ship, any other run's, and the rows of a run that are worth opening."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.errors import VlmcdError
from vlmcd.evaluate.reports.page import report_html
from vlmcd.evaluate.reports.report import open_report, shipped_reports
from vlmcd.evaluate.runs.folder import REPORT, SOURCES
from vlmcd.evaluate.runs.mining import KINDS, Mine, as_case
from vlmcd.render.html import macro
from vlmcd.ui.models_tab import ON_BUTTONS
from vlmcd.ui.shared import Page, fragment

MOST_ROWS = 20


@lru_cache(maxsize=1)
def _mine(folder: Path, written: int) -> Mine:
    return Mine(folder)


def build(page: Page) -> None:
    shipped, local = shipped_reports(), not page.config.shared
    tab = gr.context.Context.block
    folder = gr.State()  # of the open run, if it is on this machine
    with gr.Row(equal_height=True, elem_id="results-choice"):
        ours = gr.Radio(list(shipped), label="Our runs", visible=bool(shipped), min_width=280, scale=3)
        path = gr.Textbox(
            label="Your run",
            placeholder="Its folder, then Enter",
            max_lines=1,
            visible=local,
            min_width=240,
            scale=2,
        )
        upload = gr.UploadButton("Upload a report.json", file_types=[".json"], min_width=200, scale=0)
    with gr.Accordion(
        "Cases from this run: fixed, broken, largest distance",
        open=False,
        visible=False,
        elem_id="results-mine",
    ) as mining:
        with gr.Row():
            kind = gr.Radio([(title, name) for name, title in KINDS.items()], value="fixed", label="Rows")
            arm = gr.Dropdown([], label="Method")
        rows = fragment(js_on_load=ON_BUTTONS)
    report = fragment(macro("report", "empty"), elem_id="results-report")
    seen = gr.State(False)
    outputs = [report, ours, folder, mining, arm, rows, seen]

    def mine(run: Path | None) -> Mine:
        if not local or run is None or not (run / REPORT).is_file():
            raise VlmcdError("Open a run's folder first.")
        return _mine(run, (run / REPORT).stat().st_mtime_ns)

    def show(file: Path, name: str | None = None) -> dict[Any, Any]:
        drawn = report_html(open_report(file))
        return {report: drawn, ours: name, folder: None, mining: gr.Accordion(visible=False), seen: True}

    def open_ours(name: str | None) -> dict[Any, Any]:
        if name not in shipped:
            raise VlmcdError("Choose one of the runs in the list.")
        return show(shipped[name], name)

    def open_first(already: bool) -> Any:
        return (
            gr.skip() if already or not shipped else open_ours("pope" if "pope" in shipped else min(shipped))
        )

    def open_upload(file: str | None) -> dict[Any, Any]:
        if not file:
            raise VlmcdError("Upload a run's report.json.")
        return show(Path(file))

    def list_rows(run: Path | None, wanted: str, name: str | None) -> str:
        found = mine(run).find(wanted, name)
        return macro("report", "picks", found[:MOST_ROWS], len(found))

    def open_path(typed: str | None, wanted: str) -> Iterator[dict[Any, Any]]:
        if not local:
            raise VlmcdError("This server opens no folders: upload the run's report.json.")
        if not (typed or "").strip():
            raise VlmcdError("Type the folder that you gave to `vlmcd eval --out`.")
        given = Path(str(typed).strip()).expanduser()
        yield show(given)
        run = given if given.is_dir() else given.parent
        if (run / SOURCES).is_file():
            names = [each.name for each in mine(run).answers.arms[1:]]
            yield {
                folder: run,
                mining: gr.Accordion(visible=True),
                arm: gr.Dropdown(names, value=mine(run).arm().name),
                rows: list_rows(run, wanted, None),
            }

    def remake(run: Path | None, event: gr.EventData) -> AskCase | CaptionCase:
        opened = mine(run)
        seed = str(getattr(event, "seed", ""))
        item, name = str(getattr(event, "item", "")), str(getattr(event, "arm", ""))
        pick = opened.pick(item, name, int(seed) if seed.isdecimal() else None)
        setup, sources = opened.answers.run.setup, opened.sources
        gr.Info("Asking the run's model again, to record the views and steps.", duration=5)
        ticket = page.queue.submit(
            lambda: page.manager.run(sources.model, setup.model.precision, as_case, setup, sources, pick)
        )
        *_, last = page.queue.follow(ticket)
        return last.result

    page.on(tab.select, open_first, [seen], outputs)
    page.on(ours.input, open_ours, [ours], outputs)
    page.on(upload.upload, open_upload, [upload], outputs)
    page.on(path.submit, open_path, [path, kind], outputs)
    page.on([kind.input, arm.input], list_rows, [folder, kind, arm], [rows])
    page.opens_case(rows.click, remake, [folder])
