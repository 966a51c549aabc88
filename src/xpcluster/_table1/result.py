"""The result of `table1`, and its exports."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from .display import Grid, as_html, as_markdown, as_page, as_text
from .latex import as_latex
from .spreadsheet import write_csv
from .word import write_docx

File: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Table1:
    """Descriptive statistics by cluster. It prints in a terminal and shows in a notebook.

    Each text export returns its text, and also writes it if given a path.

    Attributes
    ----------
    numbers : pandas.DataFrame
        The unrounded values, one a row, under variable, level, cluster, statistic and value.
    sizes : pandas.Series
        The number of rows under each heading.
    comparisons : pandas.DataFrame
        By variable, whichever of smd, test and p were asked for.
    shares : pandas.DataFrame
        By cluster, its ``share`` of the rows in clusters, or of their weight, and that share's
        standard error, ``se``. That is design-based with `strata` or `psu`, binomial without
        weights, and NaN with weights alone.
    """

    numbers: pd.DataFrame
    sizes: pd.Series
    comparisons: pd.DataFrame
    shares: pd.DataFrame
    grid: Grid

    @property
    def notes(self) -> tuple[str, ...]:
        """The footnotes."""
        return self.grid.notes

    def to_frame(self) -> pd.DataFrame:
        """Return the formatted cells, indexed by variable and statistic ("" on a heading row)."""
        keys: list[tuple[str, str]] = []
        for row in self.grid.rows:
            keys.append((row.label, "") if row.heading else (keys[-1][0], row.label))
        return pd.DataFrame(
            [row.cells for row in self.grid.rows],
            index=pd.MultiIndex.from_tuples(keys, names=["variable", "statistic"]),
            columns=[title for title, _ in self.grid.columns],
        )

    def to_html(self, path: File | None = None, *, style: bool = True) -> str:
        """Return a ``<div class="xpcluster-table1">`` to embed; a file gets a whole page.

        Its CSS touches nothing outside that div, and ``style=False`` leaves it out.
        """
        _written(as_page(self.grid), path)
        return as_html(self.grid, style=style)

    def to_markdown(self, path: File | None = None) -> str:
        """Return a pipe table, as GitHub, Quarto and Pandoc read it."""
        return _written(as_markdown(self.grid), path)

    def to_latex(self, path: File | None = None, *, standalone: bool = False) -> str:
        """Return LaTeX whose first line names its packages or, if `standalone`, a document."""
        return _written(as_latex(self.grid, standalone=standalone), path)

    def to_csv(self, path: File | None = None) -> str:
        """Return the formatted cells and the footnotes as CSV."""
        rows = [[row.label, *row.cells] for row in self.grid.rows]
        rows += [[note, *[""] * len(self.grid.columns)] for note in self.notes]
        return write_csv(pd.DataFrame(rows, columns=["Variable", *self.grid.titles]), path)

    def to_docx(self, path: File) -> None:
        """Write a Word document. This needs the ``formats`` extra."""
        write_docx(self.grid, path)

    def __repr__(self) -> str:
        return as_text(self.grid)

    def _repr_html_(self) -> str:
        # These classes keep a notebook's MathJax from setting a name such as $a_b$ as maths.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}</div>'


def _written(text: str, path: File | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
