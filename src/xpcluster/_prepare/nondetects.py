"""What flagged cells hold, and whether the options for non-detects can act on them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from .._core.notes import Note
from .._core.options import OptionError, spell
from .._core.prose import listed
from .._inputs.names import named_by_nhanes, nhanes_flag
from .._read.codes import Codes
from .adjusted import Adjusted
from .checks import measurements
from .record import Detection
from .selection import Steps
from .variable import SUBSTITUTES, Variable, marked

# A substitute is at most the limit over the square root of 2, less some rounding.
_LEAST_RATIO = 1.3
_LEAST_NEIGHBORS = 5


def flags_mark_substitutes(variable: Variable, frame: pd.DataFrame, codes: Codes) -> bool:
    """Whether the flagged cells hold substitutes already, rather than their limits.

    NHANES's do. Under other names the values show it: measurements begin just above a limit,
    but leave an empty stretch above a substitute.
    """
    if variable.flag is None:
        return False
    if named_by_nhanes(variable.flag) or named_by_nhanes(variable.name):
        return True
    values, flagged = measurements(frame, variable.name, codes), marked(frame, variable.flag, codes)
    held, detected = values[flagged & (values > 0)], values[~flagged & (values > 0)]
    if not len(held) or len(levels := np.unique(detected)) < 2:
        return False
    fill, first = held.min(), levels[0]
    # As wide a stretch just above is well filled, and rounding alone would not leave this one.
    neighbors = np.count_nonzero(detected <= first * (first / fill))
    if first < _LEAST_RATIO * fill or neighbors < _LEAST_NEIGHBORS:
        return False
    beyond_rounding = first - fill > 1.5 * np.diff(levels[: 2 * _LEAST_NEIGHBORS]).min()
    if not beyond_rounding and variable.limit is None:
        raise ValueError(
            f"The flagged cells of {variable.name!r} hold {fill:g}, and its measurements begin at "
            f"{first:g}. At this rounding, {fill:g} may be the detection limit or a substitute for "
            f"it. Give the limit with {spell('limits', {variable.name: ...})}."
        )
    return bool(beyond_rounding)


def on_contradicted_limits(
    variables: Sequence[Variable], frame: pd.DataFrame, codes: Codes
) -> Iterator[Note]:
    """NHANES fills in the limit over the square root of 2, so its files show their limits."""
    for v in variables:
        if not isinstance(v.limit, float):
            continue
        held = measurements(frame, v.name, codes)[marked(frame, nhanes_flag(v.name), codes)]
        implied = held[held > 0] / SUBSTITUTES["sqrt2"]
        if (
            len(implied)
            and not implied.min() / _LEAST_RATIO < v.limit < _LEAST_RATIO * implied.max()
        ):
            message = (
                f"The limit given for {v.name!r} is {v.limit:g}, but the values that the file "
                f"filled in imply about {np.median(implied):.2g}. Check {spell('limits')} and its "
                "unit."
            )
            yield Note("limit", message, [v.name])


def require_detection_options_to_act(
    adjusted: Adjusted, chosen: Sequence[Variable], remaining: Sequence[Variable], steps: Steps
) -> None:
    known = any(v.knows_detection(adjusted.available) for v in chosen)
    if steps.min_detected and not known:
        raise _without_effect("min_detected")
    if steps.substitute == "sqrt2":
        return
    if not known and not any(
        v.divisor.knows_detection(adjusted.available) for v in chosen if v.divisor
    ):
        raise _without_effect("substitute")
    names = [v.name for v in remaining if (adjusted.detection[v.name] == Detection.PREFILLED).any()]
    if names:
        raise OptionError(
            "substitute",
            f": the non-detects of {listed(names)} hold substitutes already, so their limits are "
            f"not in the table. Give them with {spell('limits', dict.fromkeys(names, ...))}; "
            "NHANES lists them in each file's documentation.",
        )


def _without_effect(option: str) -> OptionError:
    return OptionError(
        option,
        ": no column that is clustered has a detection limit or a flag, so the option would do "
        f"nothing. Give {spell('limits')} or {spell('flags')}, or write non-detects as '<0.05'.",
    )
