"""k-means of a wide table: search in as many columns as it has rows, and finish in its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..._core.devices import Array, to_host
from ..._core.rows import Part
from ..._distance.wide import is_wide, narrowed
from ..._inputs.arrays import check_array
from ..._kernels.metric import SQEUCLIDEAN
from ..weighted_data import WeightedData
from .halving import THOROUGH_ROWS
from .starts import Start, converge


def for_search(weighted: WeightedData) -> WeightedData:
    """The same rows in fewer columns, if the table is wide."""
    data = weighted.data
    if not (weighted.only_part and data.n <= THOROUGH_ROWS and is_wide(data)):
        return weighted
    return WeightedData(check_array(narrowed(data), maybe_distances=False), weighted.weights)


def finished_in(
    weighted: WeightedData,
    narrow: WeightedData,
    starts: Sequence[Start],
    advance: Callable[[int], object],
) -> list[Start]:
    """Starts from `narrow`, at the means of the same clusters in the table's own columns."""
    data, xp, widened = weighted.data, weighted.data.device.xp, []
    for start in starts:
        centers = data.device.asarray(start.assigned_to)
        labels = narrow.kernels.nearest(narrow.data.values, centers, SQEUCLIDEAN)[0]
        stack = xp.astype(labels, xp.int32)[None, :]
        totals = weighted.totals(partial(_same_labels, stack), (1, start.k))
        means = to_host(weighted.means(totals))[0].astype(data.dtype)
        widened.append(Start.at(start.number, means, max(1, start.steps_left)))
    # One that has no step left gets one, to be measured, and is still not converged.
    spent = {(start.k, start.number) for start in starts if not start.steps_left}
    ended = converge(weighted, widened, advance, hartigan=True)
    return [replace(s, steps_left=0) if (s.k, s.number) in spent else s for s in ended]


def _same_labels(labels: Array, _: Part) -> Array:
    return labels
