"""A survey's strata and primary sampling units (PSUs), and the sampling error that they imply.

PSUs are taken as drawn with replacement within strata, which is how public-use files are analysed.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._core.options import OptionError
from .._core.prose import in_prose
from .._inputs.levels import levels_of
from .._prepare.checks import Floats, first_row
from .._prepare.row_values import row_values


@dataclass(frozen=True)
class PSUs:
    """Those of a table, or of one block of it."""

    # The stratum, or None without strata; and the PSU within it, or None if each row is its own.
    keys: list[tuple[Any, Any]]
    codes: NDArray[np.intp]  # each row's place in `keys`


def find_psus(frame: pd.DataFrame, strata: Any, psu: Any) -> PSUs:
    """Series may have more rows than the frame. Those belong to the design too."""
    given = {name: each for name, each in (("strata", strata), ("psu", psu)) if each is not None}
    columns = {name: row_values(frame, each, name) for name, each in given.items()}
    if all(isinstance(each, pd.Series) for each in given.values()):
        others = (each.index.difference(frame.index, sort=False) for each in given.values())
        if len(outside := reduce(pd.Index.intersection, others)):
            columns = {name: given[name].reindex(frame.index.append(outside)) for name in given}

    n = len(next(iter(columns.values())))
    found = {"strata": (np.zeros(n, np.intp), [None]), "psu": (np.arange(n), [None] * n)}
    for name, column in columns.items():
        found[name] = levels_of(column)
        if (missing := found[name][0] < 0).any():
            raise OptionError(
                name,
                f"is missing in {first_row(column.to_frame(), missing)}. Every row of a survey "
                "needs one, even if it is in no cluster.",
            )
    (outer, stratum_names), (inner, psu_names) = found.values()
    pairs, codes = np.unique(outer * n + inner, return_inverse=True)
    keys = [(stratum_names[pair // n], psu_names[pair % n]) for pair in pairs.tolist()]
    return PSUs(keys, codes[: len(frame)])


class Design:
    """Every PSU that has been met, whether or not any of its rows is described."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._strata: dict[Any, int] = {}
        self._stratum_of: list[int] = []
        self.has_psus = True  # or else each row is its own

    @property
    def psus(self) -> int:
        return len(self._stratum_of)

    @property
    def strata(self) -> int:
        return len(self._strata)

    def add(self, psus: PSUs) -> NDArray[np.intp]:
        """Return each row's PSU, in a numbering that holds for all blocks."""
        numbers = []
        for stratum, psu in psus.keys:
            self.has_psus = psu is not None
            number = (
                self._numbers.setdefault((stratum, psu), self.psus) if self.has_psus else self.psus
            )
            if number == self.psus:
                self._stratum_of.append(self._strata.setdefault(stratum, self.strata))
            numbers.append(number)
        return np.array(numbers, np.intp)[psus.codes]

    def require_two_psus(self) -> None:
        """In each stratum. Only the last block can settle that."""
        sizes = np.bincount(self._stratum_of)
        lonely = [name for name, size in zip(self._strata, sizes, strict=True) if size < 2]
        if lonely == [None]:
            raise OptionError("psu", "has only one value, and a standard error needs two PSUs.")
        if lonely:
            subject = "Stratum {} has" if len(lonely) == 1 else "Strata {} each have"
            raise ValueError(
                f"{subject.format(in_prose(lonely, 8))} only one "
                f"{'PSU' if self.has_psus else 'row'}, and a standard error needs two. If rows "
                "were removed, keep them in the table, in no cluster. Otherwise merge such a "
                "stratum with a similar one."
            )

    def deviations(self, totals: Floats) -> Floats:
        """From each PSU's totals, (PSUs, m), a matrix D such that D'D is their sums' covariance."""
        stratum = np.array(self._stratum_of)
        sizes = np.bincount(stratum)[:, None]
        means = np.column_stack([np.bincount(stratum, column) for column in totals.T]) / sizes
        return np.asarray((totals - means[stratum]) * np.sqrt(sizes / (sizes - 1))[stratum])

    def degrees_of_freedom(self, weights: Floats) -> int:
        """Of a domain with these weights, (PSUs, m): the PSUs that it reaches, less the strata."""
        reached = np.array(self._stratum_of)[weights.any(axis=1)]
        return len(reached) - len(np.unique(reached))


class PSUTotals:
    """Sums in each PSU, under any keys. Those of blocks of rows add up."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._sums: dict[Hashable, Floats] = {}

    def add(self, key: Hashable, psus: NDArray[np.intp], values: Floats) -> None:
        self._sums[key] = self._of(key) + np.bincount(psus, values, self._design.psus)

    def matrix(self, keys: Sequence[Hashable]) -> Floats:
        """(PSUs, keys)"""
        return np.column_stack([self._of(key) for key in keys])

    def _of(self, key: Hashable) -> Floats:
        sums = self._sums.get(key, np.zeros(0))
        return np.pad(sums, (0, self._design.psus - len(sums)))
