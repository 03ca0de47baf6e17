"""The Caption tab."""

import gradio as gr

from vlmcd.cases.types import CaptionCase
from vlmcd.render.html import render_case
from vlmcd.ui.shared import Opener, Page, Visitor, fragment


def build(page: Page) -> None:
    result = fragment()
    page.slots["caption"] = gr.Column()

    def fill(visitor: Visitor, case: CaptionCase) -> dict[gr.HTML, str]:
        visitor.caption = case
        return {result: render_case(case)}

    page.openers["caption"] = Opener([result], fill)
