"""A study as a LaTeX float. The texts are set in the paper's own font, and the drawings come from a PDF."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vlmcd.render.figure import draw_bodies, fitted_to_page, pdf_pages
from vlmcd.render.latex import escape, needs_unicode_engine
from vlmcd.render.passages import MARK_STYLES, MarkStyle, TextRun
from vlmcd.render.study import Study, StudySection

ONE_COLUMN_UP_TO = 4.8  # inches
IN_LATEX = frozenset({"texts", "verdict"})
UNICODE = (
    "This fragment has characters that pdfLaTeX lacks: use XeLaTeX or LuaLaTeX, with a font that has them."
)
LINES = {
    None: "#1",
    "under": r"\underline{#1}",
    "dotted": r"\textit{#1}",
    "through": r"\sbox0{#1}\rlap{\rule[0.5ex]{\wd0}{0.4pt}}#1",
}


class Fragment(NamedTuple):
    text: str
    pdf: bytes  # empty if nothing is drawn
    notice: str


def drawings_name(stem: str) -> str:
    """The PDF's name, in characters that LaTeX accepts. It is never STEM.pdf, which may be the paper."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", stem) + "-drawings.pdf"


def fragment(study: Study, stem: str) -> Fragment:
    study, left_out = fitted_to_page(study)
    wide = study.width > ONE_COLUMN_UP_TO
    drawn = draw_bodies(study, study.panels - IN_LATEX)
    figures = [drawing.figure for drawing in drawn if drawing]
    kinds = [run.kind for run in study.key]
    lines = [
        r"% Needs \usepackage{graphicx,color}, or xcolor. Define a \vlmcd command first to restyle its mark.",
        *(rf"\providecommand{{\vlmcd{kind}}}[1]{{{_definition(MARK_STYLES[kind])}}}" for kind in kinds),
        rf"\begin{{figure{'*' * wide}}}[tp]",
        r"\footnotesize\raggedright\renewcommand{\arraystretch}{1.3}",
    ]
    for section, drawing in zip(study.sections, drawn, strict=True):
        heading = " ".join(filter(None, (section.letter.strip(), section.title, section.prompt)))
        lines.append(rf"\textbf{{{escape(heading)}}} {escape(section.setup)}\par\smallskip")
        words = list(_words(section, study.panels))
        if drawing:
            page = figures.index(drawing.figure) + 1
            part = drawing.figure.get_figwidth() / study.width
            words = _with_drawing(words, drawings_name(stem), page, part)
        lines += [*words, r"\medskip"]
    key = ["Marks: " + "; ".join(_runs([run]) for run in study.key)] * bool(kinds)
    sentences = [escape(study.title.rstrip(".")), *key, *map(escape, study.footnotes)]
    lines += [
        rf"\caption[{escape(study.title or 'Case study')}]{{{' '.join(f'{s}.' for s in sentences if s)}}}",
        rf"\label{{fig:{drawings_name(stem).removesuffix('-drawings.pdf')}}}",
        rf"\end{{figure{'*' * wide}}}",
    ]
    text = "\n".join(lines) + "\n"
    notices = [left_out, *(drawing.notice for drawing in drawn if drawing)]
    if needs_unicode_engine(text):
        notices.append(UNICODE)
    notice = " ".join(dict.fromkeys(filter(None, notices)))
    return Fragment(text, pdf_pages(figures) if figures else b"", notice)


def _with_drawing(words: list[str], file: str, page: int, part: float) -> list[str]:
    """Includes the drawing above the words, or beside them if it takes under half of the width."""
    included = rf"\includegraphics[width={part:.3f}\linewidth,page={page}]{{{file}}}"
    if part >= 0.5 or not words:
        return [included + r"\par\smallskip", *words]
    beside = rf"\begin{{minipage}}[t]{{{0.98 - part:.3f}\linewidth}}\vspace{{0pt}}\raggedright"
    return [rf"\raisebox{{-\height}}{{{included}}}\hfill", beside, *words, r"\end{minipage}\par"]


def _definition(look: MarkStyle) -> str:
    body = LINES[look.line]
    if look.ink:
        body = rf"\textcolor[RGB]{{{_rgb(look.ink)}}}{{{body}}}"
    if look.fill:
        body = rf"\setlength{{\fboxsep}}{{0pt}}\colorbox[RGB]{{{_rgb(look.fill)}}}{{\vphantom{{(}}{body}}}"
    return rf"\leavevmode{{{body}}}"


def _rgb(colour: str) -> str:
    return ",".join(map(str, bytes.fromhex(colour[1:])))


def _runs(runs: Sequence[TextRun]) -> str:
    """The runs as LaTeX. Each word is marked separately, so that a line can break inside a mark."""

    def marked(run: TextRun) -> str:
        words = re.split(r"(\s+)", run.text)
        return "".join(rf"\vlmcd{run.kind}{{{escape(w)}}}" if w.strip() else escape(w) for w in words)

    return "".join(marked(run) if run.kind else escape(run.text) for run in runs)


def _words(section: StudySection, panels: frozenset[str]) -> Iterator[str]:
    if "texts" in panels:
        columns = r"@{}p{0.22\linewidth}@{\hspace{0.02\linewidth}}p{0.76\linewidth}@{}"
        yield rf"\begin{{tabular}}{{{columns}}}\hline"
        for passage in section.passages:
            if passage.setup:
                yield r"\multicolumn{2}{@{}p{\linewidth}@{}}" + rf"{{\textit{{{escape(passage.setup)}}}}} \\"
            remark = rf" \mbox{{\scriptsize {escape(passage.remark)}}}" * bool(passage.remark)
            yield rf"\raggedright\textbf{{{escape(passage.title)}}}{remark} & {_runs(passage.runs)} \\"
        yield r"\hline\end{tabular}\par\smallskip"
    if "verdict" in panels:
        yield from (rf"{escape(line)}\par" for line in section.verdict.splitlines())
