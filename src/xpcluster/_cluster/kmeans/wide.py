"""k-means of a wide table: search in as many columns as it has rows, and finish in its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..._core.devices import Array, all_to_host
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
    data = weighted.data

    def means(start: Start) -> Array:
        centers = data.device.asarray(start.assigned_to)
        labels = narrow.kernels.nearest(narrow.data.values, centers, SQEUCLIDEAN)[0]
        labeller = partial(
            _same_labels, data.device.xp.astype(labels, data.device.xp.int32)[None, :]
        )
        return weighted.means(weighted.totals(labeller, (1, start.k)))

    widened = [
        Start.at(start.number, own[0].astype(data.dtype), max(1, start.steps_left))
        for start, own in zip(starts, all_to_host(*map(means, starts)), strict=True)
    ]
    # One that has no step left gets one, to be measured, and is still not converged.
    spent = {(start.k, start.number) for start in starts if not start.steps_left}
    ended = converge(weighted, widened, advance, hartigan=True)
    return [replace(s, steps_left=0) if (s.k, s.number) in spent else s for s in ended]


def _same_labels(labels: Array, _: Part) -> Array:
    return labels
