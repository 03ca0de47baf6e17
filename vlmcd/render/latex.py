"""Escapes any text for LaTeX."""

import re
import unicodedata

COMMANDS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # after \\ they would be its arguments
    **{"“": "``", "”": "''", "‘": "`", "’": "'", "–": "--", "—": "---", "…": r"\dots{}"},
    **{"α": r"$\alpha$", "β": r"$\beta$", "∞": r"$\infty$", "−": "$-$", "×": r"$\times$", "±": r"$\pm$"},
    **{"·": r"$\cdot$", "→": r"$\to$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "Δ": r"$\Delta$"},
    **{"✓": r"$\surd$", "✗": r"$\times$", "↵": r"$\hookleftarrow$", "␣": r"\textvisiblespace{}"},
}


def escape(text: str) -> str:
    """The text as LaTeX on one line, so that it fits in any argument or cell."""
    printable = "".join(" " if unicodedata.category(each) == "Cc" else each for each in text)
    apart = re.sub(r"-(?=-)|'(?=')", lambda found: found[0] + "\0", re.sub(r"\s+", " ", printable))
    return apart.translate(str.maketrans(COMMANDS | {"\0": "{}"}))  # "--" and "''" would be ligatures


def needs_unicode_engine(latex: str) -> bool:
    """Whether it has characters beyond the Latin-1 that pdfLaTeX reads."""
    return max(latex, default="") > "ÿ"
