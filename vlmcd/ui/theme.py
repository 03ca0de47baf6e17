"""The Gradio theme, which uses our CSS colour variables, and the styles and scripts in the page's head."""

import json
from typing import Any

import gradio as gr

from vlmcd.render.html import script, stylesheet
from vlmcd.render.saved import saved_stylesheet
from vlmcd.ui.site import STATIC, static_text

ICON = STATIC / "icon.svg"
STYLES = ("gradio", "page", "controls", "learn", "hunt", "results", "class", "models")
SCRIPTS = ("gradio", "fields", "server", "panels", "drafts", "controls", "pictures", "addresses", "terms")

# For each of our `--vl-*` colours, the theme variables that take it.
TOKENS = {
    "page": "body_background_fill",
    "surface": "background_fill_primary block_background_fill input_background_fill panel_background_fill "
    "button_secondary_background_fill block_label_background_fill",
    "sunken": "background_fill_secondary button_secondary_background_fill_hover code_background_fill",
    "line": "border_color_primary block_border_color input_border_color button_secondary_border_color",
    "ink": "body_text_color button_secondary_text_color accordion_text_color",
    "muted": "body_text_color_subdued block_title_text_color block_label_text_color input_placeholder_color",
    "accent": "color_accent border_color_accent link_text_color loader_color input_border_color_focus "
    "button_primary_background_fill button_primary_background_fill_hover button_primary_border_color",
    "accent-soft": "color_accent_soft",
    "on-accent": "button_primary_text_color button_primary_text_color_hover",
}

THEME = gr.themes.Base(
    primary_hue="indigo",
    font=[gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "system-ui", "sans-serif"],
    font_mono=[gr.themes.LocalFont("IBM Plex Mono", weights=(400, 700)), "ui-monospace", "monospace"],
).set(block_radius="12px", layout_gap="12px")
for token, variables in TOKENS.items():
    for variable in variables.split():
        for name in (variable, f"{variable}_dark"):
            if hasattr(THEME, name):
                setattr(THEME, name, f"var(--vl-{token})")


def head(site: dict[str, Any]) -> str:
    """The styles go here because Gradio's `css` option rewrites selectors and drops container queries."""
    styles = stylesheet() + saved_stylesheet() + "\n".join(static_text(f"{name}.css") for name in STYLES)
    description = json.dumps(site).replace("<", "\\u003c")
    scripts = "\n".join(static_text(f"{name}.js") for name in SCRIPTS)
    page = f"((site) => {{\n{scripts}}})({description});"
    return f"<style>{styles}</style><script>{script()}</script><script>{page}</script>"
