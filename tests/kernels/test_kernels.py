"""Each backend's primitives against float64 brute force, at sizes that leave ragged edges."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.backends import assert_close, assert_same, host
from xpcluster import _kernels
from xpcluster._kernels.layout import SEED_BLOCK, condensed_start
from xpcluster._kernels.metric import SQEUCLIDEAN, Formula, Metric

EUCLIDEAN, MANHATTAN = Metric(Formula.EUCLIDEAN), Metric(Formula.MANHATTAN)
NAMES = {EUCLIDEAN: "euclidean", MANHATTAN: "cityblock"}
# One for each CUDA scanner, and on both sides of the CPU's 8 x 8 transposition.
WIDTHS = [1, 8, 13, 32, 37]
every_metric = pytest.mark.parametrize("metric", NAMES, ids=NAMES.values())


class Case:
    """Small whole numbers: their distances are exact in either precision, and often tie."""

    def __init__(self, backend, dtype, p):
        self.on, self.kernels, self.dtype = backend, _kernels.at(backend.device), dtype
        self.rtol = 2e-6 if dtype == np.float32 else 1e-13
        self.random = np.random.default_rng(p)
        self.p = p

    def rows(self, *shape):
        return self.random.integers(-3, 4, (*shape, self.p)).astype(self.dtype)


@pytest.fixture(params=WIDTHS)
def p(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def case(request, backend, p):
    return Case(backend, request.param, p)


@every_metric
def test_distances(case, metric):
    points = case.rows(139)
    expected = cdist(points[:45], points, NAMES[metric])
    arguments = case.on(points[:45]), case.on(points), metric
    assert_close(case.kernels.distances(*arguments), expected, case.rtol)
    upper = expected[np.triu_indices(45, 1, 139)]
    assert_close(case.kernels.distances(*arguments, upper=True), upper, case.rtol)


def test_nearest_takes_the_first_of_equals(case):
    queries, points = case.rows(70), case.rows(600)
    positions, least = case.kernels.nearest(case.on(queries), case.on(points), SQEUCLIDEAN)
    expected = cdist(queries, points, "sqeuclidean")
    assert_same(positions, expected.argmin(axis=1))
    assert_same(least, expected.min(axis=1))


@every_metric
@pytest.mark.parametrize("weighted", [False, True])
def test_cluster_sums_score_several_labellings(case, metric, weighted):
    queries, points = case.rows(70), case.rows(300)
    weights = (case.random.integers(4, size=300) / 3).astype(points.dtype) if weighted else None
    ends = np.r_[np.sort(case.random.choice(np.arange(1, 300), 39, replace=False)), 300]
    targets = case.random.integers([0, 3], [3, 8], (40, 2)).astype(np.int32)
    sums = case.kernels.cluster_sums(
        case.on(queries),
        case.on(points),
        metric,
        case.on(ends),
        case.on(targets),
        9,
        case.on(weights) if weighted else None,
    )
    of_point = np.repeat(targets, np.diff(ends, prepend=0), axis=0)
    members = (of_point == np.arange(9)[:, None, None]).any(axis=2)
    members = members * weights if weighted else members
    assert_close(sums, members @ cdist(points, queries, NAMES[metric]), case.rtol)


@every_metric
def test_within_cluster_stats(case, metric):
    points, bounds = case.rows(290), np.array([0, 1, 3, 150, 151, 290])
    begins, ends = (np.repeat(side, np.diff(bounds))[2:200] for side in (bounds[:-1], bounds[1:]))
    found = case.kernels.within_cluster_stats(
        case.on(points[2:200]), case.on(points), metric, case.on(begins), case.on(ends)
    )
    inside = (begins[:, None] <= np.arange(290)) & (np.arange(290) < ends[:, None])
    own = cdist(points[2:200], points, NAMES[metric]) * inside
    assert_close(found, [own.sum(axis=1), (own**2).sum(axis=1), own.max(axis=1)], case.rtol)


def brute_totals(rows, weights, anchor, labels, k):
    terms = np.column_stack([weights[:, None] * (rows - anchor), weights, weights > 0])
    return (labels[:, None, :] == np.arange(k)[:, None]) @ terms


@pytest.mark.parametrize("weighted", [False, True])
def test_assignment_follows_moving_centres(case, weighted):
    rows, anchor = case.rows(700), np.arange(case.p, dtype=float)
    weights = case.random.integers(3, size=700) / 2 if weighted else np.ones(700)
    inputs = case.on(rows), case.on(weights) if weighted else None
    assignment = case.kernels.assignment(inputs[0], case.on(anchor), 3)
    centers, labels = case.rows(3, 5), np.full((3, 700), -1)
    totals = case.on.device.full((3, 5, case.p + 2), 0.0, case.on.device.xp.float64)
    # Shifts both smaller and larger than the rows' margins, with starts that pause.
    for ks, shift in [([5, 2, 1], 0), ([5, 0, 1], 1 / 32), ([0, 2, 1], 1 / 8), ([5, 2, 0], 1)]:
        centers = centers + case.rows(3, 5) * case.dtype(shift)
        assignment.step(*inputs, case.on(centers), case.on(ks, np.int32), totals)
        for s in np.flatnonzero(ks):
            labels[s] = cdist(rows, centers[s, : ks[s]], "sqeuclidean").argmin(axis=1)
        assert_same(assignment.labels, labels)
        assert_same(totals, brute_totals(rows, weights, anchor, labels, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_skipping_rows_changes_no_label(backend, dtype, monkeypatch):
    """Centres creep, so that few rows fall due, in chunks that are longer than a CUDA segment."""
    if backend.device.is_cuda:
        monkeypatch.setattr("xpcluster._kernels.cuda.means.chunk_rows", lambda *_, **__: 4096)
        monkeypatch.setattr("xpcluster._kernels.cuda.means._is_fused", lambda *_: True)
    random, kernels = np.random.default_rng(0), _kernels.at(backend.device)
    # Eighths and their squares are exact in either precision, and often tie.
    rows = (random.integers(-80, 80, (5000, 3)) / 8 + 100).astype(dtype)
    centers, ks = rows[None, :6].copy(), backend(np.int32([6]))
    assignment = kernels.assignment(backend(rows), backend(np.zeros(3)), 1)
    totals = backend.device.full((1, 6, 5), 0.0, backend.device.xp.float64)
    for _ in range(8):
        centers = centers + (random.integers(-1, 2, centers.shape) / 8).astype(dtype)
        assignment.step(backend(rows), None, backend(centers), ks, totals)
        labels = cdist(rows, centers[0], "sqeuclidean").argmin(axis=1)[None]
        assert_same(assignment.labels, labels)
        assert_same(totals, brute_totals(rows, np.ones(5000), np.zeros(3), labels, 6))


@pytest.mark.parametrize("k", [5, 20], ids=["fused on CUDA", "in two kernels"])
def test_iterate_is_a_step_and_then_new_centres(backend, k):
    case = Case(backend, np.float32, 6)
    rows, centers, anchor = case.rows(2700), case.rows(3, k), np.ones(6)
    given = centers, centers, np.int32([[k, 0, 3], [0] * 3]), np.full(3, 9)
    state = _kernels.LloydState(*(backend.device.xp.asarray(backend(a), copy=True) for a in given))
    totals = backend.device.full((3, k, 8), 0.0, backend.device.xp.float64)
    assignment = case.kernels.assignment(backend(rows), backend(anchor), 3)
    for _ in range(2):
        assignment.iterate(backend(rows), None, state, totals, None, 0.0)
        labels = np.full((3, 2700), -1)
        for s, own in ((0, k), (2, 3)):
            labels[s] = cdist(rows, centers[s, :own], "sqeuclidean").argmin(axis=1)
            means = [rows[labels[s] == c].mean(axis=0, dtype=float) for c in range(own)]
            centers[s, :own] = means
        assert_same(assignment.labels, labels)
        assert_same(totals, brute_totals(rows, np.ones(2700), anchor, labels, k))
        assert_close(state.centers, centers, 1e-6, 1e-7)


def test_recenter(case):
    # Starts: moving, resting, at its means, out of steps, shifting little, back where it was.
    means, anchor = case.rows(6, 40), np.ones(case.p)
    centers = means + np.array([9, 9, 0, 9, 1 / 64, 9], case.dtype)[:, None, None]
    totals = np.concatenate([(means - anchor) * 4, np.full((6, 40, 2), 4.0)], axis=2)
    totals[:, 3], means[:, 3] = 0, centers[:, 3]  # an empty cluster
    earlier = means + np.array([1, 1, 1, 1, 1, 0], case.dtype)[:, None, None]
    status = np.int32([[40, 0, 40, 40, 40, 40], [0] * 6])
    given = centers, 0 * centers, status, np.array([5, 5, 5, 1, 5, 5])
    state = _kernels.LloydState(
        *(case.on.device.xp.asarray(case.on(each), copy=True) for each in given)
    )
    case.kernels.recenter(state, *map(case.on, (totals, anchor, earlier)), 1.0)
    moved = np.array([1, 0, 0, 1, 1, 0])
    assert_same(state.centers, np.where(moved[:, None, None], means, centers))
    assert_same(state.assigned_to, centers * (status[0] > 0)[:, None, None])
    assert_same(state.status, [[40, 0, 0, 0, 0, 0], [1, 0, 1, 0, 1, 1]])
    assert_same(state.steps_left, given[3] - moved)


def test_totals_and_squares(case):
    rows, weights, anchor = case.rows(700), case.random.integers(3, size=700) / 2, np.ones(case.p)
    labels = case.random.integers(-1, 4, (3, 700)).astype(np.int32)
    means = case.random.normal(size=(3, 4, case.p))
    inputs = case.on(rows), case.on(weights)
    totals = case.kernels.totals(*inputs, case.on(anchor), case.on(labels), 4)
    assert_same(totals, brute_totals(rows, weights, anchor, labels, 4))
    expected = [
        [
            (weights * ((rows - means[s, c]) ** 2).sum(axis=1))[labels[s] == c].sum()
            for c in range(4)
        ]
        for s in range(3)
    ]
    assert_close(case.kernels.squares(*inputs, case.on(labels), case.on(means)), expected, 1e-13)


@pytest.mark.parametrize("lenience", [1.0, 1.5])
def test_transfer_candidates_is_hartigans_test(case, lenience):
    rows, weights = case.rows(300), case.random.random(300)
    centers = case.random.normal(size=(3, 4, case.p)).astype(case.dtype)
    squared = np.array([cdist(rows, own, "sqeuclidean") for own in centers])
    labels, sizes = squared.argmin(axis=2).astype(np.int32), 2 + case.random.random((3, 4))
    found = case.kernels.transfer_candidates(
        *map(case.on, (rows, weights, labels, centers, np.int32([4, 0, 4]), 1 / sizes)), lenience
    )
    share, own = weights[:, None] / sizes[:, None, :], labels[..., None] == np.arange(4)
    saved = (squared / (1 - lenience * share))[own].reshape(3, 300)
    costs = np.where(own, np.inf, squared / (1 + share))
    expected = np.where(saved > costs.min(axis=2), costs.argmin(axis=2), -1)
    expected[1] = -1
    assert 0 < (expected >= 0).sum() < 600
    assert_same(found, expected)


def test_potentials(case):
    rows, weights, candidates = (
        case.rows(600),
        case.random.integers(3, size=600) / 2,
        case.rows(2, 3),
    )
    before = case.random.integers(8 * case.p, size=(2, 600)).astype(case.dtype)
    closest = case.on.device.xp.asarray(case.on(before), copy=True)
    squared = np.array([cdist(own, rows, "sqeuclidean") for own in candidates])
    lowered = np.minimum(squared, before[:, None, :])
    expected = np.add.reduceat(lowered * weights, range(0, 600, SEED_BLOCK), axis=2)
    inputs = case.on(rows), case.on(weights), closest
    assert_same(case.kernels.potentials(*inputs, case.on(candidates), keep=False), expected)
    assert_same(closest, before)
    kept = case.kernels.potentials(*inputs, case.on(candidates), keep=True)
    running = np.minimum.accumulate(lowered, axis=1) * weights
    assert_same(kept, np.add.reduceat(running, range(0, 600, SEED_BLOCK), axis=2))
    assert_same(closest, lowered.min(axis=1))


def test_where_each_row_begins_in_a_condensed_matrix():
    rows, _ = np.triu_indices(9, 1)
    assert_same([condensed_start(row, 9) for row in range(10)], np.searchsorted(rows, range(10)))


@pytest.mark.parametrize("n", [46_342, 65_537])
def test_stored_distances_past_32_bits(n, tmp_path):
    # A sparse file: only the pages that are touched exist.
    table = np.memmap(tmp_path / "table", np.float32, "w+", shape=sum(range(n)))
    table[-3:] = [7, 8, 9]
    rows = np.arange(n - 3, n, dtype=np.float32)[:, None]
    metric = Metric(Formula.STORED, table=np.asarray(table), size=n)
    from xpcluster._kernels import cpu, portable

    for kernels in (cpu, portable):
        assert_same(kernels.distances(rows, rows, metric), [[0, 7, 8], [7, 0, 9], [8, 9, 0]])


def test_locate(case):
    closest = case.random.integers(3, size=(2, 700)).astype(case.dtype)
    weights = case.random.integers(3, size=700) / 2
    closest[0, :300] = closest[1, 500:] = 0
    mass = np.pad(closest * weights, [(0, 0), (0, 68)])
    running = mass.cumsum(axis=1)
    ahead = running[:, -1:] * np.r_[0, case.random.random(50), 1, 1.001]
    blocks = mass.reshape(2, 1, 3, 256).sum(axis=3)
    found = case.kernels.locate(*map(case.on, (weights, closest, blocks, ahead)))
    expected = [
        np.minimum(np.searchsorted(running[s], ahead[s], "right"), np.flatnonzero(mass[s])[-1])
        for s in range(2)
    ]
    assert_same(found, expected)


def test_locate_never_lands_on_a_row_with_no_mass(backend):
    random, n = np.random.default_rng(0), 40 * SEED_BLOCK
    closest = random.lognormal(0, 8, (1, n)) * (random.random(n) < 0.05)
    blocks, running = closest.reshape(1, 1, -1, SEED_BLOCK).sum(axis=3), closest.cumsum()
    # At and around the edges between rows, where a sum in another order would differ.
    ahead = running[closest[0] > 0][::4, None] * [1 - 2e-16, 1, 1 + 2e-16]
    arguments = map(backend, (closest, blocks, ahead.reshape(1, -1)))
    assert closest[0, host(_kernels.at(backend.device).locate(None, *arguments))].all()


def test_uniforms_are_numpys(backend):
    bits, expected = (np.random.PCG64(7).advance(2**40) for _ in range(2))
    for n in (2500, 3):
        found = _kernels.at(backend.device).uniforms(bits, backend(np.zeros((n, 1))))
        assert_same(found, np.random.Generator(expected).random(n))
