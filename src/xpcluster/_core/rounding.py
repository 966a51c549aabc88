"""Numbers as a journal prints them: halves round up, away from zero."""

import math
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

NO_VALUE = "\N{EN DASH}"


def _decimal(value: float) -> Decimal:
    # The float nearest 1.005 is just under it; 14 digits recover the number that was meant.
    return Decimal(f"{value:.13e}")


def significant(value: float, digits: int) -> str:
    """Round to significant digits, keeping trailing zeros: 1.00, 0.0120, 28000."""
    if not math.isfinite(value):
        return NO_VALUE
    if value == 0:
        return "0"
    rounded = Context(prec=digits, rounding=ROUND_HALF_UP).plus(_decimal(value))
    size = rounded.adjusted()
    return f"{rounded:.{max(digits - 1 - size, 0)}f}" if -7 <= size < 12 else f"{rounded:e}"


def fixed(value: float, places: int) -> str:
    if not math.isfinite(value):
        return NO_VALUE
    step = Decimal(f"1e-{places}")
    return f"{Context(prec=400, rounding=ROUND_HALF_UP).quantize(_decimal(value), step):zf}"


def fixed_beside(value: float, places: int, thresholds: Iterable[float]) -> str:
    """With more places, if rounding would carry the value up to a threshold."""
    above = [threshold for threshold in thresholds if value < threshold]
    while places < 6 and above and float(fixed(value, places)) >= min(above):
        places += 1
    return fixed(value, places)


def percent(value: float) -> str:
    return f"{fixed(value, 1)}%" if math.isfinite(value) else NO_VALUE


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else fixed(value, 3)
