"""How the state that k-means keeps for each row and start is fitted into the memory budget."""

from dataclasses import dataclass, replace

from ..._core import memory
from ..._core.rows import Rows
from ..weighted_data import WeightedData

# Starts run side by side while their state is within so many times the data, or so many blocks.
_STATE_RATIO, _STATE_BLOCKS = 4, 8


@dataclass(frozen=True, eq=False)
class MemoryPlan:
    weighted: WeightedData  # with its parts sized to suit
    starts: int  # how many share each pass
    remembered: int  # rows whose state is kept between passes; that of the rest is worked out anew


def plan_memory(weighted: WeightedData, k: int, starts: int, scratch: int = 0) -> MemoryPlan:
    """`scratch` is further bytes for each start, however many rows there are."""
    data, device = weighted.data, weighted.data.device
    # A label, a margin and a target, and a share of the partial sums; then copies of the centres.
    per_row = 8 + data.dtype.itemsize + -(-(data.p + 2) // 6)
    per_start = 64 * k * (data.p + 2) + scratch
    room = _room(data, starts * (data.n * per_row + per_start))
    side_by_side = room // (data.n * per_row + per_start)
    in_memory = data.resident and side_by_side > 0 and not (data.on_disk and side_by_side < starts)
    if not in_memory:  # reading is the cost, so every start that can shares it
        memory.require(3 * per_start, device, "One k-means start", "Allow more memory.")
        side_by_side = max(1, room // (3 * per_start))
    starts = min(starts, *data.gather([side_by_side]))
    if in_memory:
        return MemoryPlan(replace(weighted, step=max(1, data.n)), starts, data.n)
    # A third of the room is for the above, a third for parts in passing, and the rest for state.
    step = data.part_rows(2 * starts * per_row, room // 3)
    per_row += per_start // step  # each part that is remembered has buffers of its own
    room = min(room, _room(data, starts * data.n * per_row))
    return MemoryPlan(replace(weighted, step=step), starts, room // 3 // (starts * per_row))


def _room(data: Rows, wanted: int) -> int:
    ample = max(_STATE_RATIO * data.nbytes, _STATE_BLOCKS * memory.block_bytes(data.device))
    fits = memory.fits(min(ample, wanted * 4 // 3), data.device)
    return ample if fits else memory.budget(data.device) * 3 // 4
