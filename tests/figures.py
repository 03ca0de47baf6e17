"""Reads a figure as a reader would."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg

import vlmcd
from vlmcd.render.figure.sheet import our_style


@our_style()
def drawn_texts(cases, *args, **options):
    """The figure's texts, after a check that none leaves the sheet, meets another or is too small."""
    figure = vlmcd.figure(cases, *args, **options)
    figure.set_dpi(300)
    renderer, texts = FigureCanvasAgg(figure).get_renderer(), list(figure.texts)
    for axes in (axes for axes in figure.axes if axes.axison):
        texts += [*axes.texts, *axes.get_yticklabels()]
        if legend := axes.get_legend():
            legend.draw(renderer)  # which gives its texts their places
            texts += [*legend.texts, *axes.get_xticklabels()[:4]]
    boxes = [(text, text.get_window_extent(renderer)) for text in texts if text.get_text().strip()]
    for text, box in boxes:
        assert figure.bbox.padded(3).contains(*box.min) and figure.bbox.padded(3).contains(*box.max), text
        assert text.get_fontsize() >= 6.5
    for (first, a), (second, b) in combinations([(text, box.padded(-4)) for text, box in boxes], 2):
        assert not a.overlaps(b), (first, second)
    return [text.get_text() for text, _ in boxes]


def words(cases, *args, **options):
    return " ".join(" ".join(drawn_texts(cases, *args, **options)).split())
