"""Finds installed fonts for a figure's characters."""

import logging
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FaceFlags, FT2Font

PREFERRED = ("Arial", "Liberation Sans", "DejaVu Sans")  # the last one comes with Matplotlib

# Matplotlib would warn about every font that we open and that lacks a bold or a regular weight.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


@cache
def installed_families() -> tuple[str, ...]:
    """The font families, best first. "Last Resort" is left out, as it has only placeholder glyphs."""
    names = {font.name for font in fontManager.ttflist if "Last Resort" not in font.name}
    others = sorted(names - set(PREFERRED), key=lambda name: ("Sans" not in name, len(name), name))
    return (*(name for name in PREFERRED if name in names), *others)


@lru_cache(maxsize=4096)
def family_with(character: str, weight: str = "normal") -> str | None:
    for family in installed_families():
        try:
            font = FT2Font(_file(family, weight))
        except (OSError, RuntimeError):  # removed since Matplotlib listed it, or damaged
            continue
        if FaceFlags.SCALABLE in font.face_flags and font.get_char_index(ord(character)):
            return family
    return None


@cache
def _file(family: str, weight: str) -> str:
    return fontManager.findfont(FontProperties(family=[family], weight=weight))
