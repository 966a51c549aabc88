"""Recognising a variable that was made from others: in other units, logged, cut or summed."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from .._inputs.columns import is_number
from .._prepare.checks import Floats, Mask

_ROWS = 2_000
_ROWS_PER_LEVEL = 5
_SAME_ORDER = 0.995
_SAME_SUM = 0.9999  # the share of variance explained, which leaves room for rounding alone
_FEWEST_STEPS = 10
_LEAST_ORDERS = 1e5  # so that two short or nearly constant columns do not agree by chance


def spread_of(column: pd.Series) -> Floats | None:
    """Evenly spaced rows of a column as numbers, if its values have an order."""
    some = column.iloc[:: len(column) // _ROWS + 1]
    if isinstance(some.dtype, pd.CategoricalDtype):
        return some.cat.codes.where(some.notna()).to_numpy(dtype=float, na_value=np.nan)
    if is_number(some) or some.dtype.kind == "b":
        return some.to_numpy(dtype=float, na_value=np.nan)
    return None


def grouping_of(column: pd.Series, others: Sequence[Floats]) -> bool:
    """Whether categories, in whatever order they are named, are ranges of any of the others."""
    codes, levels = pd.factorize(column.iloc[:: len(column) // _ROWS + 1])
    if np.count_nonzero(codes >= 0) < _ROWS_PER_LEVEL * len(levels):
        return False
    for other in others:
        both = (codes >= 0) & ~np.isnan(other)
        own, values = codes[both], other[both]
        if same_order(np.bincount(own, values)[own] / np.bincount(own)[own], values):
            return True
    return False


def same_order(a: Floats, b: Floats) -> bool:
    """Whether the ranks agree, or are reversed, as fully as the ties of rounding let them."""
    both = ~np.isnan(a) & ~np.isnan(b)
    (x, x_ties), (y, y_ties) = _centred_ranks(a[both]), _centred_ranks(b[both])
    if min(_log_orders(x_ties), _log_orders(y_ties)) < math.log(_LEAST_ORDERS):
        return False
    y = y if x @ y > 0 else -y
    return bool(x @ y > _SAME_ORDER * (np.sort(x) @ np.sort(y)))


def may_have_same_order(a: pd.DataFrame, b: pd.DataFrame) -> Mask:
    """For each column of `a` with each of `b`: False where `same_order` is sure to be."""
    x, y = (each.rank().to_numpy() - (len(each) + 1) / 2 for each in (a, b))
    # A missing value gives NaN here, which rules nothing out.
    return ~(np.abs(x.T @ y) < _SAME_ORDER * (np.sort(x, axis=0).T @ np.sort(y, axis=0)))


def _centred_ranks(values: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Mid-ranks less their mean, and how many values share each."""
    _, which, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties + len(values)) / 2)[which], ties


def _log_orders(ties: NDArray[np.intp]) -> float:
    """The log of the number of different orders in which values so tied could stand."""
    return float(gammaln(ties.sum() + 1) - gammaln(ties[ties > 1] + 1).sum())


def weighted_sum_of(total: Floats, parts: Sequence[Floats]) -> bool:
    """Whether a column is a sum of others, as total PCBs and toxic equivalents are.

    It may also be the log of such a sum, or a sum of their logs.
    """
    with np.errstate(all="ignore"):
        logs = [np.log(part) for part in parts if np.nanmin(part, initial=1) > 0]
        unlogged = [base ** (total - np.nanmax(total, initial=0)) for base in (math.e, 10, 2)]
    forms = [(total, parts), (total, logs), *((each, parts) for each in unlogged)]
    return any(_is_linear(*form) for form in forms if form[1])


def _is_linear(total: Floats, parts: Sequence[Floats]) -> bool:
    table = np.column_stack([total, *parts])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 2 * len(parts) + 20 or not np.ptp(table[:, 0]):
        return False
    ranges = np.ptp(table, axis=0)
    table = (table - table.mean(axis=0)) / np.where(ranges > 0, ranges, 1)
    target, terms = table[:, 0], table[:, 1:]
    fitted = terms @ np.linalg.lstsq(terms, target)[0]
    # Rounding to a step adds a twelfth of its square, and as much again is allowed.
    steps = np.diff(np.unique(target))
    rounding = len(target) * steps.min() ** 2 / 6 if len(steps) >= _FEWEST_STEPS else 0
    explained = fitted @ fitted + rounding > _SAME_SUM * (target @ target)
    # One far row would explain nearly all the variance alone, so the order must agree as well.
    return bool(explained) and same_order(target, fitted)
