"""Puts the tabs together. Nothing here waits for torch or for a model. `Page` is in `vlmcd.ui.shared`."""

import gradio as gr

from vlmcd.cases.types import AskCase, CaptionCase
from vlmcd.examples import ask_examples, caption_examples, stored_case
from vlmcd.render.html import macro
from vlmcd.serving.config import ServerConfig
from vlmcd.ui import api, ask, caption, cases_tab, learn_tab, models_tab, results_tab
from vlmcd.ui.guard import GuardedBlocks
from vlmcd.ui.shared import Page, Visitor, fragment

# In this order: Ask, Caption, Learn, Cases, Results, Models.
TABS = [
    ("Ask", ask),
    ("Caption", caption),
    ("Learn", learn_tab),
    ("Cases", cases_tab),
    ("Results", results_tab),
    ("Models", models_tab),
]


UPLOAD_SECONDS, SWEEP_SECONDS = 7200, 600  # how long an upload is kept, and how often that is checked
SWITCH_THEME = "element.querySelector('button').onclick = () => document.body.classList.toggle('dark');"


def first_visitor() -> Visitor:
    """Everybody starts on the worked examples."""
    ask, caption = stored_case("ask"), stored_case("caption")
    assert isinstance(ask, AskCase) and isinstance(caption, CaptionCase)
    return Visitor(ask=ask, caption=caption, truth=ask.truth, objects=caption.objects)


def build_page(config: ServerConfig) -> Page:
    """The page's Gradio app is its `blocks`."""
    expiry = SWEEP_SECONDS, UPLOAD_SECONDS
    with GuardedBlocks(
        title="vlmcd", analytics_enabled=False, fill_width=True, delete_cache=expiry
    ) as blocks:
        fragment(macro("page", "masthead"), elem_id="masthead", js_on_load=SWITCH_THEME)
        page = Page(config, blocks, first_visitor())
        api.build(page)  # first, so that no handler takes its endpoints' names
        with page.tabs:
            for title, tab in TABS:
                with gr.Tab(title, id=title.lower(), elem_id=title.lower()):
                    tab.build(page)
        examples = (*ask_examples(), *caption_examples())
        fragment(macro("page", "credits", {example.title: example.credit for example in examples}))
    return page
