"""One value from the repeated measurements of an id, such as the hours of a day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.options import spell
from .._core.prose import counted

RULES = ("mean", "median", "min", "max", "first", "last")
# Air quality rules ask for three quarters of a day's hours.
_COMPLETE = 0.75
_FEWEST_IN_A_SERIES = 4


@dataclass(frozen=True)
class Repeats:
    combined: int = 0  # the values that were made of several
    outranked: int = 0  # non-detects that gave way to a detected repeat
    too_few: int = 0  # values that were left missing
    incomplete: int = 0  # values that were kept, from fewer measurements than would be `enough`
    enough: int = 0

    @property
    def cautions(self) -> list[str]:
        return [
            f"{counted(self.incomplete, 'value')} came from under three quarters of the usual "
            "number of repeats, and may not stand for the whole period. To leave such values "
            f"missing, give {spell('min_repeats', self.enough)}."
        ] * bool(self.incomplete)


def combine(cells: pd.DataFrame, rule: str, fewest: int | None) -> tuple[pd.DataFrame, Repeats]:
    """`fewest` spares a variable that never repeats, such as a daily filter among hourly gases."""
    place = ["row", "column"]
    counts = cells.groupby(place)["below"].transform("size")
    series, is_first = counts.groupby(cells["column"]), ~cells.duplicated(place)
    too_few = (counts < (fewest or 0)) & (series.transform("max") > 1)
    usual = counts.where(is_first).groupby(cells["column"]).transform("median")
    incomplete = is_first & (counts < _COMPLETE * usual) & (usual >= _FEWEST_IN_A_SERIES)
    gives_way = cells["below"] & ~cells.groupby(place)["below"].transform("all") & ~too_few
    record = Repeats(
        combined=int((is_first & (counts > 1) & ~too_few).sum()),
        outranked=int(gives_way.sum()),
        too_few=int((is_first & too_few).sum()),
        incomplete=0 if fewest else int(incomplete.sum()),
        enough=int(np.ceil(_COMPLETE * usual[incomplete].to_numpy().max(initial=0))),
    )
    kept = cells[~gives_way & ~too_few].groupby(place, as_index=False)
    return kept.agg({"value": rule, "below": "all"}), record
