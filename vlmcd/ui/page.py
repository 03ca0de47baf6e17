"""Puts the tabs together. Nothing here waits for torch or for a model."""

import gradio as gr

from vlmcd.examples import ask_examples, caption_examples
from vlmcd.serving.config import on_space
from vlmcd.ui import (
    api,
    ask,
    caption,
    cases_tab,
    class_tab,
    copies,
    learn_tab,
    macros,
    models_tab,
    results_tab,
)
from vlmcd.ui.guard import GuardedBlocks
from vlmcd.ui.site import Site, place

TABS = [
    ("Ask", ask),
    ("Caption", caption),
    ("Learn", learn_tab),
    ("Cases", cases_tab),
    ("Results", results_tab),
    ("Models", models_tab),
]
CLASS_TAB = "Class", class_tab  # only on a server for a class
SWITCH_THEME = "element.querySelector('button').onclick = () => vlmcd.switchTheme();"


def build_page(site: Site) -> gr.Blocks:
    with GuardedBlocks(title="vlmcd", analytics_enabled=False, fill_width=True) as blocks:
        place(macros.page_masthead(), script=SWITCH_THEME, elem_id="masthead")
        api.build(site)
        with gr.Tabs(elem_id="tabs"):
            for title, module in [*TABS, CLASS_TAB] if site.hand_ins else TABS:
                site.tab = title.lower()
                with gr.Tab(title, id=site.tab, elem_id=site.tab) as tab:
                    module.build(site)
                tab.select(None, js=f"() => vlmcd.set({{tab: '{site.tab}'}})", trigger_mode="multiple")
        examples = (*ask_examples(), *caption_examples())
        place(macros.page_credits({example.title: example.credit for example in examples}))
        place(macros.page_messages())
        if on_space():
            copies.build(site)
        blocks.load(None, js="() => vlmcd.start()")
    return blocks
