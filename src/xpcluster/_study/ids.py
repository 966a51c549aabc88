"""Whether a column can name the rows, judged from all of it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.options import spell
from .._core.prose import counted
from .._core.ranks import Ranks
from .._inputs.columns import is_text
from .._table1.spreadsheet import runnable


@dataclass(frozen=True)
class IdRecord:
    """How many rows have an id that is..."""

    empty: int = 0
    repeated: int = 0
    escaped: int = 0  # written with an apostrophe, since a spreadsheet could run it


def survey_ids(blocks: Iterable[pd.DataFrame], n: int, ranks: Ranks) -> IdRecord:
    """It holds eight bytes a row."""
    hashes, filled, escaped = np.empty(n, np.uint64), 0, 0
    for block in blocks:
        # Whole numbers come as objects from a block that has empty cells.
        ids = block.dropna().infer_objects()
        hashes[filled : filled + len(ids)] = pd.util.hash_pandas_object(
            ids, index=False, categorize=False
        )
        filled += len(ids)
        escaped += int(
            np.any([runnable(c) for _, c in ids.items() if c.dtype.kind == "O"], 0).sum()
        )
    hashes = hashes[:filled]
    if ranks.size > 1:  # equal ids meet on one rank
        homes = hashes % ranks.size
        hashes = np.concatenate(
            ranks.exchange([hashes[homes == rank] for rank in range(ranks.size)])
        )
    hashes.sort()
    same = hashes[1:] == hashes[:-1]
    repeated = np.count_nonzero(np.r_[same, False] | np.r_[False, same])
    return IdRecord(*ranks.sum(np.array([n - filled, repeated, escaped])).tolist())


def id_cautions(name: str | None, ids: IdRecord) -> list[str]:
    found = []
    if ambiguous := ids.empty + ids.repeated:
        found.append(
            f"The id {name!r} is repeated or empty in {counted(ambiguous, 'row')}. Each row was "
            "treated by itself, so join the labels to the table by position."
            + f" To make one row of each id, see {spell('repeats')} and {spell('long')}."
            * bool(ids.repeated)
        )
    if ids.escaped:
        found.append(
            f"A spreadsheet could run the id {name!r} as a formula in {counted(ids.escaped, 'row')}"
            ". In the file of labels such an id has an apostrophe in front: remove it before "
            "joining, or join by position."
        )
    return found


def as_numbers(ids: pd.Series) -> pd.Series:
    """Ids are read as text, to keep their form. Plain whole numbers lose nothing as numbers."""
    plain = is_text(ids) and ids.dropna().astype(str).str.fullmatch(r"0|[1-9]\d{0,14}").all()
    return pd.to_numeric(ids) if plain else ids
