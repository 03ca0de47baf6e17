"""Remakes the figures in the docs, from real runs: `python -m assets.figures`."""

import re
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "docs/notebooks.md"

for listing in re.findall(r"```python\n(.*?)```", NOTEBOOKS.read_text("utf-8"), re.S):
    # The docs hold the only copy of this code, so they cannot drift from their figures.
    if figure := re.search(r"assets/\w+\.png", listing):
        Path(figure[0]).unlink(missing_ok=True)  # an export refuses to replace a file from another clone
        exec(listing, {})
