"""One value from the repeated measurements of an id, such as the hours of a day."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.options import spell
from .._core.prose import listed

RULES = ("mean", "median", "min", "max", "first", "last")
# Air quality rules ask for three quarters of a day's hours.
_COMPLETE = 0.75
_FEWEST_IN_A_SERIES = 4
_PLACE = ["row", "column"]


@dataclass(frozen=True)
class Repeats:
    """Each list names the variables to which it happened."""

    combined: Sequence[str] = ()
    substituted: Sequence[str] = ()  # a non-detect entered a value as a substitute
    too_few: Sequence[str] = ()  # a value was left missing
    incomplete: Sequence[str] = ()  # one was kept, from fewer measurements than are `enough`
    enough: int = 0

    @property
    def cautions(self) -> list[str]:
        return [
            f"Some values of {listed(self.incomplete)} came from under three quarters of the usual "
            "number of repeats, and may not stand for the whole period. To leave such values "
            f"missing, give {spell('min_repeats', self.enough)}."
        ] * bool(self.incomplete)


def combine(
    cells: pd.DataFrame, species: Sequence[str], rule: str, fewest: int | None, substitute: float
) -> tuple[pd.DataFrame, Repeats]:
    """A cell that is `below` holds its limit, and counts as that times `substitute`.

    `fewest` spares a variable that seldom repeats, such as a daily filter among hourly gases.
    """
    cells = cells.reset_index(drop=True)
    counts, is_first = cells.groupby(_PLACE)["below"].transform("size"), ~cells.duplicated(_PLACE)
    usual = counts.where(is_first).groupby(cells["column"]).transform("median")
    too_few = (counts < (fewest or 0)) & (usual > 1)
    incomplete = (counts < _COMPLETE * usual) & (usual >= _FEWEST_IN_A_SERIES) & (not fewest)

    def variables(rows: pd.Series) -> list[str]:
        return [species[at] for at in sorted({*cells["column"][rows.index[rows]]})]

    kept = cells[~too_few]
    kept = kept.assign(amount=kept["value"].where(~kept["below"], kept["value"] * substitute))
    entered = kept["below"] & False
    if rule in ("mean", "median"):
        share = kept.groupby(_PLACE)["below"].transform("mean")
        stays_below = share == 1 if rule == "mean" else share > 0.5
        entered = kept["below"] & ~stays_below
        if unknown := variables(entered & kept["value"].isna()):
            raise ValueError(
                f"The {rule} of repeats needs the limits of the non-detects in {listed(unknown)}. "
                f"Write them as '<0.05', or name a long table's column in {spell('limits')}."
            )
        limits = kept["value"].where(kept["below"])
        kept = kept.assign(value=limits.where(stays_below, kept["amount"]), below=stays_below)
        result = kept.groupby(_PLACE, as_index=False).agg({"value": rule, "below": "all"})
    else:
        if rule in ("min", "max"):
            kept = kept.sort_values("amount", na_position="first", kind="stable")
        result = kept.drop_duplicates(_PLACE, keep="first" if rule in ("min", "first") else "last")
    return result, Repeats(
        combined=variables((counts > 1) & ~too_few),
        substituted=variables(entered),
        too_few=variables(too_few),
        incomplete=variables(incomplete),
        enough=int(np.ceil(_COMPLETE * usual[incomplete].to_numpy().max(initial=0))),
    )
