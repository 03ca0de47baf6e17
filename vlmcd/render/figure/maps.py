"""Draws each stored map on its photo, beside the photo with the map's hot region hidden."""

from PIL import Image

from vlmcd.render import explanations
from vlmcd.render.cards import percent
from vlmcd.render.figure.blocks import GAP, Block, column, fitted, in_lines, photo, row, share
from vlmcd.render.figure.sheet import HEADING, SMALL, TextStyle
from vlmcd.render.figure.text import line, paragraph
from vlmcd.render.study import StudySection

NARROWEST, WIDEST = 1.0, 1.4
TITLE = "Where the evidence lies, in bright (vlmcd’s own map)"


def _tiles(section: StudySection) -> list[tuple[str, Image.Image, str]]:
    tiles = []
    for shown in section.texts:
        picture = shown.case.image
        for found in shown.text.maps:
            name = "Evidence for yes" if found.for_yes else f"“{found.text}”"
            chance = f"{shown.passage.title}: “{found.text}” {percent(found.probability)}"
            tiles.append((name, explanations.overlay(picture, found.heat), chance))
            if found.hidden:
                chance = f"“{found.text}” {percent(found.hidden.probability)}"
                tiles.append(("With that hidden", explanations.hidden(picture, found), chance))
    return tiles


def maps(section: StudySection, width: float) -> Block | None:
    if not (tiles := _tiles(section)):
        return None
    lines = in_lines(tiles, int((width + GAP) / (NARROWEST + GAP)))
    side = min(share(width, len(lines[0])), WIDEST)
    _, height = fitted(section.cases[0].image, side, side)

    def tile(name: str, picture: Image.Image, chance: str) -> Block:
        parts = (
            line(name, TextStyle(7.5), side, 0.5),
            photo(picture, side, height),
            paragraph(chance, side, SMALL, 0.5),
        )
        return column(*parts, gap=0.025)

    rows = [row(*(tile(*each) for each in shown)) for shown in lines]
    return column(paragraph(TITLE, width, HEADING), *rows, gap=0.04)
