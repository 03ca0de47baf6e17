"""The Ask tab."""

import gradio as gr

from vlmcd.cases.types import AskCase
from vlmcd.render.html import render_case
from vlmcd.ui.shared import Opener, Page, Visitor, fragment


def build(page: Page) -> None:
    result = fragment()
    page.slots["ask"] = gr.Column()

    def fill(visitor: Visitor, case: AskCase) -> dict[gr.HTML, str]:
        visitor.ask = case
        return {result: render_case(case)}

    page.openers["ask"] = Opener([result], fill)
