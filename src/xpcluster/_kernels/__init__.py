"""The hot loops, each in three versions: portable (array API), cpu (Numba) and cuda.

`Kernels` is the contract that all three keep, and this module alone chooses among them. Arrays are
C-contiguous and live together. Rows, points and centres share one dtype; sums are float64.
Results never depend on the number of threads, nor on which queries or starts are passed together.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._core import memory
from .._core.devices import HOST, Array, Device, HostArray
from .kd_tree import KDTree, Marks
from .metric import Metric

_FEW_CELLS, _BYTES_PER_CELL = 1 << 16, 128


class CenterAssignment(Protocol):
    """The nearest centre of every row, for a batch of k-means starts.

    The compiled ones keep one margin per row, after Hamerly (2010): how much farther its second
    centre is than its first. It cannot change cluster until the centres have drifted by that much,
    so until then it is not looked at.
    """

    @property
    def labels(self) -> Array:
        """int32, (starts, n); -1 before the first step."""

    def step(
        self, rows: Array, weights: Array | None, centers: Array, ks: Array, running: Array
    ) -> None:
        """Give each row to the nearest of the first ``ks[s]`` centres of each start ``s``.

        Ties go to the lowest centre, and a start with ``ks[s] == 0`` is left alone. The change in
        `Kernels.totals` is added to `running`. The rows are the same at every step, but need not be
        kept.
        """

    def iterate(
        self,
        rows: Array,
        weights: Array | None,
        state: "LloydState",
        totals: Array,
        earlier: Array | None,
        tolerance: float,
    ) -> None:
        """`step` and then `Kernels.recenter`, where these rows are all that there are."""


class LloydState(NamedTuple):
    """The state of several k-means starts."""

    centers: Array  # (starts, k, p)
    assigned_to: Array  # the centres that gave the present labels
    # int32, (2, starts): `active`, and whether a start with steps left has an empty cluster.
    status: Array
    steps_left: Array  # int64: how many more steps may move a centre

    @property
    def active(self) -> Array:
        """A start's number of clusters while it moves, and 0 once it rests."""
        return self.status[0, :]


class Kernels(Protocol):
    def slice_operations(self) -> float:
        """How many pairs times columns make about a tenth of a second's work."""

    def distances(
        self, queries: Array, points: Array, metric: Metric, *, upper: bool = False
    ) -> Array:
        """All distances, (queries, points). With `upper`, those above the diagonal, flat."""

    def nearest(self, queries: Array, points: Array, metric: Metric) -> tuple[Array, Array]:
        """Position of, and distance to, the point nearest each query. Ties go to the first."""

    def kd_tree(self, rows: Array, metric: Metric) -> KDTree:
        """For the next three, whose `queries` are rising positions in it. How it orders the rows
        changes their speed, and not their answers."""

    def neighbors(
        self, tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float
    ) -> tuple[Array, Array]:
        """Position of, and distance to, the nearest row of another group, as `Marks` weighs them
        and settles ties. With none within `radius`, they are -1 and the radius."""

    def within(
        self, tree: KDTree, metric: Metric, queries: Array, marks: Marks, radius: float, enough: int
    ) -> tuple[Array, Array]:
        """Any one row of another group within `radius`, or -1, and their count, up to `enough`."""

    def kth_distances(
        self, tree: KDTree, metric: Metric, queries: Array, marks: Marks, k: int
    ) -> Array:
        """The distance to the k-th nearest row of other groups."""

    def cluster_sums(
        self,
        queries: Array,
        points: Array,
        metric: Metric,
        ends: Array,
        targets: Array,
        k: int,
        weights: Array | None = None,
    ) -> Array:
        """Summed distance from each query to each of `k` clusters, (k, queries).

        Points come in short runs, which end at int64 `ends`. Run ``r`` belongs to all the clusters
        in int32 ``targets[r]``, one for each labelling that is being scored. A distance is
        multiplied by its point's entry in `weights`, which have the points' dtype.
        """

    def within_cluster_stats(
        self, queries: Array, points: Array, metric: Metric, begins: Array, ends: Array
    ) -> Array:
        """Sum, sum of squares and maximum of the distances from query ``i`` to
        ``points[begins[i]:ends[i]]``, (3, queries). Both int64 bounds never decrease."""

    def swap_costs(
        self,
        queries: Array,
        points: Array,
        metric: Metric,
        ends: Array,
        owners: Array,
        k: int,
        near: Array,
        second: Array,
    ) -> Array:
        """What it costs to make each query a medoid, (k + 1, queries).

        Points are `near` their own medoid and `second` from the next. They come in short runs,
        which end at int64 `ends` and belong to the medoids in int32 `owners`, which never decrease.
        The last row is the change in total distance from adding the query, the sum of
        ``min(d, near) - near``. Row ``c`` is the further change from then removing medoid ``c``,
        the sum over its points of ``min(d, second) - min(d, near)``.
        """

    def assignment(self, rows: Array, anchor: Array, starts: int) -> CenterAssignment: ...

    def recenter(
        self,
        state: LloydState,
        totals: Array,
        anchor: Array,
        earlier: Array | None,
        tolerance: float,
    ) -> None:
        """Move each active start's centres to its means, in place. Empty clusters stay.

        A start comes to rest if no centre moves, if its means are those of `earlier`, if it has
        no step left, or if its squared shifts add up to less than `tolerance`.
        """

    def totals(
        self, rows: Array, weights: Array | None, anchor: Array, labels: Array, k: int
    ) -> Array:
        """Per labelling and cluster: weighted sums of ``row - anchor``, the weight, and the number
        of rows that have any weight, (starts, k, p + 2). Rows labelled -1 are left out."""

    def squares(self, rows: Array, weights: Array | None, labels: Array, means: Array) -> Array:
        """Weighted sum of squares about float64 `means`, (starts, k)."""

    def transfer_candidates(
        self,
        rows: Array,
        weights: Array | None,
        labels: Array,
        centers: Array,
        ks: Array,
        inverse_sizes: Array,
        lenience: float,
    ) -> Array:
        """The cluster to which each row could move at least cost, if it comes near to gaining by
        that, and otherwise -1; int32, (starts, n). It is -1 throughout where ``ks[s] == 0``.

        The test is Hartigan's, ``d(own) / (1 - w / W(own)) > d(other) / (1 + w / W(other))`` in
        squared distances, made lenient by `rounding_slack` and by a factor `lenience` on the first
        w.
        """

    def potentials(
        self, rows: Array, weights: Array | None, closest: Array, candidates: Array, *, keep: bool
    ) -> Array:
        """Weighted sum of ``min(closest, squared distance to the candidate)`` over each block of
        `SEED_BLOCK` rows, (starts, candidates, blocks). With `keep`, candidates are taken in turn,
        each on top of the last, and `closest`, (starts, n), is lowered in place."""

    def locate(self, weights: Array | None, closest: Array, blocks: Array, ahead: Array) -> Array:
        """The row at which the running sum of weight times `closest` passes each value `ahead`;
        int64, (starts, draws). `blocks` are its sums from `potentials`, (starts, 1, blocks).
        Rounding can put a value past the end. It then finds the last row that added anything."""

    def uniforms(self, bits: np.random.PCG64, rows: Array) -> Array:
        """A number for each row: those that a NumPy generator would next draw from `bits`."""


class Tables(NamedTuple):
    """Small tables, one after another, and the rows that each of some k-means starts has."""

    rows: Array
    weights: Array | None
    anchor: Array
    spans: HostArray  # int64, (starts, 2): from one row up to another

    @property
    def most_rows(self) -> int:
        return int(np.diff(self.spans).max())


class Converged(NamedTuple):
    centers: Array  # (starts, k, p)
    assigned_to: Array
    steps_left: Array  # -1 for a start that was given up, whose other fields then mean nothing
    withinss: Array  # (starts, k)
    sizes: Array  # the clusters' weights, likewise
    labels: Array  # int32, (starts, the most rows)


class SmallTableKernels(Protocol):
    """One worker, a CPU thread or a CUDA block, takes a start all the way without the host.

    Both give what the steps in `Kernels` would, to rounding.
    """

    def suits(self, n: int, p: int, k: int) -> bool:
        """Whether that is the quicker way for a table of this shape."""

    def scratch_bytes(self, n: int, p: int) -> int:
        """What each CPU thread needs, beyond the state of the starts."""

    def plus_plus(self, tables: Tables, trials: HostArray, uniforms: HostArray) -> Array:
        """The rows that greedy k-means++ chooses; int64, (starts, k).

        For centre ``c`` it takes the best of ``trials[c]`` draws, each of which uses up one of a
        start's `uniforms`. The first is drawn by weight alone.
        """

    def converge(
        self,
        tables: Tables,
        centers: Array,
        ks: HostArray,
        steps: HostArray,
        tolerance: float,
        hartigan: bool,
    ) -> Converged:
        """Lloyd's steps until a start rests, as in `Kernels.recenter`. With no `tolerance`, then
        Hartigan's transfers if asked for, and means from a fresh count.

        A start is given up if a cluster empties, if it runs out of `steps`, if it takes over
        `MOST_PASSES` or `MOST_ROUNDS`, or if the fresh count moves a row.
        """


class ColumnKernels(Protocol):
    """Work down the columns. `terms` is float64, with a column for each of the rows' own."""

    def bounds(self, rows: Array) -> Array:
        """The least, the greatest, and 1 if a value is missing, (3, p). With no value, they are
        infinity and minus infinity."""

    def sums(
        self, rows: Array, terms: Array, weights: Array | None = None, *, squared: bool
    ) -> Array:
        """The count of values, and the sum of ``(x - terms[0]) / terms[1] - terms[2]`` or of its
        square, (2, p). With float64 `weights`, one for each row, both are weighted."""

    def standardized(self, rows: Array, terms: Array) -> Array:
        """That expression divided by ``terms[3]``, in the rows' dtype."""

    def triangle(self, rows: Array) -> Array:
        """R of the QR decomposition."""


class SymmetricKernels(Protocol):
    def suits(self, n: int, runs: int) -> bool:
        """Whether this is the quicker way."""

    def cluster_sums(
        self,
        points: Array,
        metric: Metric,
        ends: Array,
        targets: Array,
        k: int,
        advance: Callable[[int], object],
    ) -> Array:
        """`Kernels.cluster_sums` with the points as the queries, from half the distances."""


def at(device: Device) -> Kernels:
    if device == HOST:
        from . import cpu

        return cpu
    if device.is_cuda:
        from . import cuda

        return cuda
    from . import portable

    return portable


def for_one_pass(device: Device, cells: int) -> Kernels:
    """For work that is done once. On a small table, compiling it would never pay."""
    if device == HOST and cells <= _FEW_CELLS and memory.fits(_BYTES_PER_CELL * cells, device):
        from . import portable

        return portable
    return at(device)


def for_small_tables(device: Device) -> SmallTableKernels | None:
    """None where the array API is all there is, since it has no workers."""
    if device == HOST:
        from .cpu import small_tables as cpu

        return cpu
    if device.is_cuda:
        from .cuda import small_tables as cuda

        return cuda
    return None


def for_symmetry(device: Device) -> SymmetricKernels | None:
    """None where all the distances are measured."""
    if device != HOST:
        return None
    from .cpu import symmetric

    return symmetric


def for_columns(device: Device) -> ColumnKernels:
    """The host needs no compiled code for these, so checking an input does not load Numba."""
    if device.is_cuda:
        from .cuda import columns as cuda

        return cuda
    from .portable import columns as portable

    return portable
