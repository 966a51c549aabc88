"""A table in LaTeX, with booktabs and, past one page, longtable."""

import re
import unicodedata
from collections.abc import Iterable

from .display import Grid, one_line

_PAGE_ROWS = 42
# Characters across a page.
_PORTRAIT, _LANDSCAPE = 105, 155

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,longtable,pdflscape}
\begin{document}
"""
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
_MATH = {
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('mbd', 'md')}"): rf"\{name}"
        for name in f"{_GREEK} upsilon phi chi psi omega".split()
    },
    **{
        unicodedata.lookup(f"GREEK CAPITAL LETTER {name}"): rf"\{name}"
        for name in ("Gamma", "Delta", "Theta", "Pi", "Sigma", "Phi", "Psi", "Omega")
    },
    **{mark: f"_{{{digit}}}" for mark, digit in zip("₀₁₂₃₄₅₆₇₈₉₊₋ₓ", "0123456789+-x", strict=True)},
    **{mark: f"^{{{digit}}}" for mark, digit in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)},
    "\N{MICRO SIGN}": r"\mu",
    "\N{N-ARY SUMMATION}": r"\Sigma",
    "\N{MINUS SIGN}": "-",
    "\N{PRIME}": "'",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "√": r"\surd",
}
_ESCAPES = str.maketrans(
    {
        **{mark: rf"\{mark}" for mark in "&%$#_{}"},
        **{mark: rf"\ensuremath{{{code}}}" for mark, code in _MATH.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "\N{NARROW NO-BREAK SPACE}": r"\,",
    }
)


def _escape(text: str) -> str:
    text = unicodedata.normalize("NFC", one_line(text)).translate(_ESCAPES)
    return re.sub(r"([-,'])(?=\1)", r"\1{}", text)  # doubled, these would form ligatures


def _line(label: str, cells: Iterable[str], end: str = r"\\") -> str:
    # A hyphen before a number is a minus sign.
    signed = (re.sub(r"(?<![\w-])-(?=\d)", "$-$", _escape(cell)) for cell in cells)
    return f"{' & '.join([label, *signed])} {end}"


def as_latex(grid: Grid, *, standalone: bool) -> str:
    packages = "booktabs,longtable"
    if grid.fits(_PORTRAIT):
        tables = _panel(grid, r"\small", long=len(grid.rows) > _PAGE_ROWS)
    else:
        packages += ",pdflscape"
        panels = (_panel(panel, r"\footnotesize", long=True) for panel in grid.panels(_LANDSCAPE))
        tables = f"\\begin{{landscape}}\n{''.join(panels)}\\end{{landscape}}\n"
    if standalone:
        return f"{_PREAMBLE}{tables}\\end{{document}}\n"
    return f"% Needs \\usepackage{{{packages}}}\n{tables}"


def _panel(grid: Grid, size: str, *, long: bool) -> str:
    spec = ("l" if grid.widths[0] <= 30 else "p{14em}") + "c" * len(grid.columns)
    head = [r"\toprule", *(_line("", row) for row in zip(*grid.columns, strict=True)), r"\midrule"]
    body = []
    for row, following in zip(grid.rows, [*grid.rows[1:], None], strict=True):
        label = _escape(row.label)
        label = rf"\textbf{{{label}}}" if row.heading else rf"\quad {label}"
        # Pages break between variables only.
        end = r"\\*" if long and following and not following.heading else r"\\"
        body.append(_line(label, row.cells, end))
    title = re.sub(r"^Table \d+[.:] ", "", grid.caption or "")  # LaTeX numbers tables itself
    caption = [rf"\caption{{{_escape(title)}}}"] if title else []
    notes = [rf"\par\noindent {_escape(note)}" for note in grid.notes]
    if long:
        lines = [rf"\begingroup{size}", rf"\begin{{longtable}}{{{spec}}}"]
        lines += [*(line + r"\\" for line in caption), *head, r"\endfirsthead", *head, r"\endhead"]
        lines += [r"\bottomrule", r"\endfoot", *body, r"\end{longtable}", *notes, r"\par\endgroup"]
        if not caption:  # longtable takes a number even so
            lines.append(r"\addtocounter{table}{-1}")
    else:
        lines = [r"\begin{table}[htbp]", rf"\centering{size}", *caption, r"\smallskip"]
        lines += [rf"\begin{{tabular}}{{{spec}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
        lines += [r"\smallskip", *notes, r"\end{table}"]
    return "\n".join(lines) + "\n"
