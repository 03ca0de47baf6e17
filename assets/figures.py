"""Remakes the figures in the docs, from real runs: `python -m assets.figures`."""

import re
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "docs/notebooks.md"

for listing in re.findall(r"```python\n(.*?)```", NOTEBOOKS.read_text("utf-8"), re.S):
    if "assets/" in listing:  # the docs hold the only copy, so they cannot drift from their figures
        exec(listing, {})
