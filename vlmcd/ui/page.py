"""Puts the tabs together. Nothing here waits for torch or for a model. `Page` is in `vlmcd.ui.shared`."""

import gradio as gr

from vlmcd.config import ServerConfig
from vlmcd.ui import ask, caption
from vlmcd.ui.shared import Page, Visitor

# In this order: Ask, Caption, Learn, Cases, Results, Models.
TABS = [
    ("Ask", ask),
    ("Caption", caption),
]


def build_page(config: ServerConfig) -> Page:
    """The page's Gradio app is its `blocks`."""
    with gr.Blocks(title="vlmcd", analytics_enabled=False, fill_width=True) as blocks:
        page = Page(config, blocks, Visitor())
        with page.tabs:
            for title, tab in TABS:
                with gr.Tab(title, id=title.lower(), elem_id=title.lower()):
                    tab.build(page)
    return page
