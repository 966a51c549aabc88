"""How a new cohort differs from the study's: in each column, and in the clusters' shares."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._core.devices import HostArray
from .._core.prose import in_prose, share
from .._core.rounding import significant
from .._distance.moments import Moments
from .._prepare.variable import Variable

# A difference is named if chance does not explain it, and it is large enough to move rows.
_STANDARD_ERRORS = 4.0
_SDS, _RATIO, _SHARE = 0.5, 1.5, 0.1
_ENOUGH_FOR_AN_SD = 30
_MANY_FAR = 0.05  # five times the share of the study's own rows


def shift(variable: Variable, mean: float, sd: float, new: Moments) -> str | None:
    """In words, how a column has moved from the study's `mean` and `sd`, in prepared units."""
    if not (new.n and sd > 0):
        return None
    difference = new.mean - mean
    # Values in too large a unit are crowded near 0, where only their own SD shows the shift.
    spread = min(sd, math.hypot(sd, new.sd) / 2**0.5) if new.n >= _ENOUGH_FOR_AN_SD else sd
    if not abs(difference) * math.sqrt(new.n) > _STANDARD_ERRORS * spread:
        return None
    before, now = (value * variable.scale + variable.center for value in (mean, new.mean))
    log_ratio = now - before if variable.log else math.nan
    if (
        not (variable.log or variable.part == "clr")
        and before > sd * variable.scale / 4
        and now > 0
    ):
        log_ratio = math.log(now) - math.log(before)
    if not (abs(difference) > _SDS * sd or abs(log_ratio) > math.log(_RATIO)):
        return None
    direction = "higher" if difference > 0 else "lower"
    facts = [f"{significant(abs(difference) / sd, 2)} SDs {direction}"]
    if abs(log_ratio) < 700:
        kind = "geometric mean" if variable.log else "mean share" if variable.part else "mean"
        facts.append(f"{significant(math.exp(log_ratio), 3)} times the {kind}")
    return f"{variable.name!r} ({'; '.join(facts)})"


def drift_cautions(
    shifts: Sequence[str], far: int, sizes: HostArray, study_sizes: Sequence[int] | None
) -> Iterator[str]:
    placed = int(sizes.sum())
    check = "Check that the units and the laboratory methods are the same."
    if many_far := far > max(1, _MANY_FAR * placed):
        yield (
            f"{share(far, placed)} of the rows are far from every cluster, against about 1% in the "
            f"study. {check}"
        )
    if shifts:
        yield f"Unlike the study's rows: {in_prose(shifts, 12)}." + f" {check}" * (not many_far)
    now = in_prose(share(size, placed) for size in sizes.tolist())
    if study_sizes is None:
        if shifts:
            yield f"The clusters' shares are {now} here. Compare them with the study's."
        return
    expected = np.array(study_sizes) / sum(study_sizes)
    change = np.abs(sizes / placed - expected)
    by_chance = _STANDARD_ERRORS * np.sqrt(expected * (1 - expected) / placed)
    if shifts or (change > np.maximum(by_chance, _SHARE)).any():
        before = in_prose(share(size, sum(study_sizes)) for size in study_sizes)
        yield f"The clusters' shares were {before} in the study, and are {now} here."
