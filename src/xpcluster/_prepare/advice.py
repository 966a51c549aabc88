"""Notes on data that will cluster without error, but perhaps not as the user means."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from .._core.notes import Note
from .._core.options import spell
from .._core.prose import counted, listed
from .._distance.moments import Moments
from .adjusted import Adjusted
from .checks import Floats
from .record import LeftOut, Reason
from .variable import Variable

_STRONG_SKEW = 2.0


def advise(
    adjusted: Adjusted, variables: Sequence[Variable], left_out: Mapping[str, LeftOut]
) -> Iterator[Note]:
    """Yield a note of each kind that applies, judged from all rows, kept or not."""
    table = adjusted.values
    numeric = {v.name: table[v.name].dropna().to_numpy() for v in variables if not v.categorical}
    logged = [v.name for v in variables if v.log]
    parts = {v.name for v in variables if v.part}
    amounts = {name: values for name, values in numeric.items() if name not in parts}
    skewed = [name for name, values in amounts.items() if name not in logged and _skewed(values)]
    counts = adjusted.detection_counts().loc[list(numeric)]
    below = counts["values"] - counts["detected"]
    found = {
        "skew": (
            skewed,
            "Strongly right-skewed",
            "A few high values may decide the clusters. " + _log_advice(amounts, logged, skewed),
        ),
        "gaps": (
            [v.name for v in variables if adjusted.undivided[v.name].isna().mean() > 0.5],
            "Mostly missing",
            f"Leave such a column out with {spell('exclude')}, so that its missing values neither "
            "exclude most rows nor have to be imputed. If it must stay, "
            f"{spell('missing', 'regression')} predicts them from the other columns.",
        ),
        "nondetects": (
            list(below.index[below > counts["values"] / 2]),
            "Mostly below detection",
            f"The values are largely substitutes. Screen with {spell('min_detected', 0.5)}, or "
            f"leave such a column out with {spell('exclude')}.",
        ),
        "codes": (
            [name for name, why in left_out.items() if why.reason is Reason.CATEGORY_CODES],
            "Not clustered, since a few small whole numbers are usually codes for categories",
            f"If such a column holds amounts, name it in {spell('continuous')}.",
        ),
    }
    for kind, (names, finding, remedy) in found.items():
        if names:
            yield Note(kind, f"{finding}: {listed(names)}. {remedy}", names)
    yield from _on_total(table[[v.name for v in variables if v.part]].dropna())
    sparse = [
        name for name, cells in adjusted.divisors.items() if np.isnan(cells.values).mean() > 0.5
    ]
    if sparse:
        message = (
            f"Mostly missing: the divisor {listed(sparse)}. A row without it has no value in the "
            f"columns that it divides. Fill it in, or compare without {spell('divide_by')}."
        )
        yield Note("gaps", message, sparse)
    if count := int(below.sum()):
        names = list(below.index[below > 0])
        message = (
            f"Substitutes stand for {counted(count, 'value')} below detection in {listed(names)}."
        )
        yield Note("substituted", message, names)


def _on_total(parts: pd.DataFrame) -> Iterator[Note]:
    """Species overlap or go unmeasured, so their total is only near their sum."""
    if parts.shape[1] < 4 or len(parts) < 10:
        return
    name = parts.median().idxmax()
    own, others = parts[name], parts.drop(columns=name)
    largest, rest = (own >= others.max(axis=1)).mean(), others.sum(axis=1)
    if largest >= 0.95 and own.between(rest / 2, 2 * rest).mean() >= 0.8:
        message = (
            f"The part {name!r} is near the sum of the other parts. If it is their total, leave it "
            f"out of {spell('parts')}, or name it in {spell('exclude')}."
        )
        yield Note("total", message, [name])


def _log_advice(numeric: Mapping[str, Floats], logged: Sequence[str], skewed: Sequence[str]) -> str:
    """Advice that can be followed: only positive columns have logs."""
    positive = [name for name, values in numeric.items() if values.min() > 0]
    if len(positive) == len(numeric):
        return f"Take logs with {spell('log', True)}."
    advice = []
    if wanted := [name for name in skewed if name in positive]:
        advice.append(f"Take logs with {spell('log', [*logged, *wanted])}.")
    if zeros := [name for name in skewed if name not in positive]:
        advice.append(
            f"The zeros in {listed(zeros)} have no log: if they are non-detects, give their "
            f"detection limit with {spell('limits')}; otherwise take logs with "
            f"{spell('zeros', 'half-minimum')}."
        )
    return " ".join(advice)


def _skewed(values: Floats) -> bool:
    if values.min() < 0 or not ((values > values.min()) & (values < values.max())).any():
        return False  # a log is no remedy for signed or two-valued data
    moments = Moments.of(values)
    scores = (values - moments.mean) / moments.sd
    return bool(np.mean(scores * scores * scores) > _STRONG_SKEW)
