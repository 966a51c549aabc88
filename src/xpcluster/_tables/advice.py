"""Notes on data that will cluster without error, but perhaps not as the user means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from .checks import Floats
from .columns import counted, listed
from .recipe import Note
from .variable import Variable, mean_and_sd

_STRONG_SKEW = 2.0


def advise(
    original: pd.DataFrame, below: pd.DataFrame, variables: Sequence[Variable]
) -> Iterator[Note]:
    """Yield a note of each kind that applies. The frames hold all rows, kept or not."""
    numeric = {v.name: original[v.name].dropna().to_numpy() for v in variables if not v.categorical}
    logged = {v.name for v in variables if v.log}
    found = {
        "skew": (
            [n for n, values in numeric.items() if n not in logged and _skewed(values)],
            "Strongly right-skewed: {}. A few high values will decide the clusters. "
            "Take logs with log=True (--log).",
        ),
        "gaps": (
            [v.name for v in variables if original[v.name].isna().mean() > 0.5],
            "Mostly gaps: {}. Leave such a column out of `columns` (--columns), so that its gaps "
            "neither exclude most rows nor have to be imputed.",
        ),
        "nondetects": (
            [name for name, values in numeric.items() if below[name].sum() > len(values) / 2],
            "Mostly below detection: {}. The values are largely substitutes. Screen with "
            "min_detected=0.5, or leave such a column out of `columns` (--columns).",
        ),
    }
    for kind, (names, message) in found.items():
        if names:
            yield Note(kind, tuple(names), message.format(listed(names)))
    if (count := int(below[list(numeric)].sum().sum())) > 0:
        names = [name for name in numeric if below[name].any()]
        message = (
            f"Substitutes stand for {counted(count, 'value')} below detection in {listed(names)}."
        )
        yield Note("substituted", tuple(names), message)


def _skewed(values: Floats) -> bool:
    if values.min() < 0 or not ((values > values.min()) & (values < values.max())).any():
        return False  # a log is no remedy for signed or two-valued data
    mean, sd = mean_and_sd(values)
    scores = (values - mean) / sd
    return bool(np.mean(scores * scores * scores) > _STRONG_SKEW)
