"""Draws what a case stores about single words: their maps on the photo, and their logit lens."""

from PIL import Image

from vlmcd.render import explanations
from vlmcd.render.cards import percent
from vlmcd.render.figure.blocks import GAP, Block, column, fitted, in_lines, photo, row, share
from vlmcd.render.figure.charts import lens_chart
from vlmcd.render.figure.sheet import HEADING, SMALL, TextStyle
from vlmcd.render.figure.text import line, paragraph
from vlmcd.render.study import StudySection

NARROWEST, WIDEST = 1.0, 1.4
TITLE = "Where the model looks, in bright (vlmcd’s own map)"


def _tiles(section: StudySection) -> list[tuple[str, Image.Image, str]]:
    tiles = []
    for shown in section.texts:
        picture = shown.case.image
        for found in shown.text.maps:
            is_about_yes = found.for_yes and not found.thing
            name = "Evidence for yes" if is_about_yes else f"“{found.thing or found.text}”"
            chance = f"{shown.passage.title}: “{found.text}” {percent(found.probability)}"
            tiles.append((name, explanations.overlay(picture, found.heat), chance))
            if found.hidden:
                chance = f"“{found.text}” {percent(found.hidden.probability)}"
                tiles.append(("With that hidden", explanations.hidden(picture, found), chance))
    return tiles


def maps(section: StudySection, width: float, compact: bool) -> Block | None:
    if not (tiles := _tiles(section)):
        return None
    lines = in_lines(tiles, int((width + GAP) / (NARROWEST + GAP)))
    side = min(share(width, len(lines[0])), NARROWEST if compact else WIDEST)
    _, height = fitted(section.cases[0].image, side, side)

    def tile(name: str, picture: Image.Image, chance: str) -> Block:
        parts = (
            line(name, TextStyle(7.5), side, 0.5),
            photo(picture, side, height),
            paragraph(chance, side, SMALL, 0.5),
        )
        return column(*parts, gap=0.025)

    rows = [row(*(tile(*each) for each in shown)) for shown in lines]
    notes = dict.fromkeys(
        f"“{found.thing or found.text}”: {caveat}"
        for shown in section.texts
        for found in shown.text.maps
        for caveat in found.caveats
    )
    caveats = (paragraph(note, width, SMALL) for note in notes)
    return column(paragraph(TITLE, width, HEADING), *rows, *caveats, gap=0.04)


def lenses(section: StudySection, width: float) -> Block:
    """A chart of the logit lens for each word that has one."""
    charts = []
    for shown in section.texts:
        for found in (found for found in shown.text.maps if found.layers):
            title = f"{shown.passage.title}: “{found.text}”, layer by layer (logit lens)"
            heading = paragraph(title, width, HEADING)
            summary = paragraph(explanations.takeover(found.layers), width, SMALL)
            charts.append(column(heading, summary, lens_chart(found.layers, width), gap=0.04))
    return column(*charts)
