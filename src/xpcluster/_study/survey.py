"""A survey's design, in which the rows that are not clustered stay."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._read.cells import blank_codes
from .._table1.design import Design, PSUs, find_psus
from .._table1.tabulate import Tabulation
from .cohort import declared_codes, design_columns
from .plan import Plan
from .sources import Source


def design_in(rows: pd.DataFrame, columns: list[str], plan: Plan) -> dict[str, pd.Series]:
    """Whichever of the weights, strata and PSUs were named. `columns` are all of the source's."""
    codes = declared_codes(columns, plan)
    return {
        option: blank_codes(rows[name], codes.of_design(name))
        for option, name in design_columns(columns, plan).items()
    }


def complete_design(tables: list[Tabulation], source: Source, kept: HostArray, plan: Plan) -> None:
    """Give the tables the PSUs of the rows that are not `kept`, and check the whole design."""
    whole = Design()
    for psus in _psus(source, kept, plan):
        whole.add(psus)
    for psus in _psus(source, ~kept, plan):
        whole.add(psus)
        for table in tables:
            table.add_to_design(psus)
    whole.require_two_psus()


def _psus(source: Source, wanted: HostArray, plan: Plan) -> Iterator[PSUs]:
    names = list(dict.fromkeys(design_columns(source.columns, plan).values()))
    for span, block in source.whole_or_blocks(names):
        design = design_in(block, source.columns, plan)
        units = {option: design[option] for option in ("strata", "psu") if option in design}
        rows = wanted[span].copy()
        if source.join is not None:  # an id that the survey's own file lacks is not of the survey
            whole = np.logical_and.reduce(list(source.join.present.values()))
            rows &= whole[span] | pd.DataFrame(units).notna().any(axis=1).to_numpy()
        if rows.any():
            strata, psu = (units[o][rows] if o in units else None for o in ("strata", "psu"))
            yield find_psus(block[rows], strata, psu)
