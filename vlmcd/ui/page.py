"""Puts the tabs together. Nothing here waits for torch or for a model."""

from collections.abc import Callable

import gradio as gr

from vlmcd.examples import ASK_EXAMPLES, CAPTION_EXAMPLES
from vlmcd.serving.config import on_space
from vlmcd.ui import api, copies, macros
from vlmcd.ui.ask import AskTab
from vlmcd.ui.caption import CaptionTab
from vlmcd.ui.cases_tab import CasesTab
from vlmcd.ui.class_tab import ClassTab
from vlmcd.ui.guard import GuardedBlocks
from vlmcd.ui.learn_tab import LearnTab
from vlmcd.ui.models_tab import ModelsTab
from vlmcd.ui.results_tab import ResultsTab
from vlmcd.ui.site import Site, place

TABS: dict[str, Callable[[Site], object]] = {
    "Ask": AskTab,
    "Caption": CaptionTab,
    "Learn": LearnTab,
    "Cases": CasesTab,
    "Results": ResultsTab,
    "Models": ModelsTab,
}
SWITCH_THEME = "element.querySelector('button').onclick = () => vlmcd.switchTheme();"


def build_page(site: Site) -> gr.Blocks:
    with GuardedBlocks(title="vlmcd", analytics_enabled=False, fill_width=True) as blocks:
        place(macros.page_masthead(), script=SWITCH_THEME, elem_id="masthead")
        api.build(site)
        with gr.Tabs(elem_id="tabs"):
            for title, build in (TABS | {"Class": ClassTab} if site.hand_ins else TABS).items():
                site.tab = title.lower()
                with gr.Tab(title, id=site.tab, elem_id=site.tab) as tab:
                    build(site)
                tab.select(None, js=f"() => vlmcd.set({{tab: '{site.tab}'}})", trigger_mode="multiple")
        examples = (*ASK_EXAMPLES, *CAPTION_EXAMPLES)
        place(macros.page_credits({example.title: example.credit for example in examples}))
        place(macros.page_messages())
        if on_space():
            copies.build(site)
        blocks.load(None, js="() => vlmcd.start()")
    return blocks
