"""The pruned search against every distance, on data that ties, repeats, and hides in rounding."""

import numpy as np
import pytest

import xpcluster as xc
from tests.backends import assert_close, assert_same, host
from xpcluster._distance.dissimilarity import check_space
from xpcluster._distance.neighbors import NeighborSearch
from xpcluster._kernels.cpu.rotation import on_principal_axes

pytestmark = pytest.mark.usefixtures("pruning")
N = 421


def table(kind, p, dtype):
    """Correlated columns of whole numbers, whose distances are exact on every backend."""
    random = np.random.default_rng(p)
    rows = random.integers(8, size=(N, 1)) + random.integers(2, size=(N, p))
    if kind == "duplicates":
        rows = rows[random.integers(4, size=N) ** 3 * (random.random(N) < 0.9)]
        rows[::17] += random.integers(3, size=rows[::17].shape)
    return (rows + (kind == "far") * 2**20 * (np.arange(N) % 3)[:, None]).astype(dtype)


CASES = [
    ("lattice", 1, "f8", "euclidean"),
    ("lattice", 3, "f4", "manhattan"),
    ("lattice", 8, "f4", "euclidean"),
    ("lattice", 37, "f8", "euclidean"),
    ("lattice", 5, "f8", "chebyshev"),
    ("lattice", 4, "f8", "braycurtis"),
    ("duplicates", 2, "f8", "euclidean"),
    ("duplicates", 13, "f4", "euclidean"),
    ("far", 6, "f4", "euclidean"),
]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, case)))
def searched(request, backend):
    """A search, its distances, the rows that ask, and groups that are compact or scattered."""
    *shape, metric = request.param
    X = table(*shape) + (metric == "braycurtis")
    D = host(xc.cdist(backend(X), backend(X), metric.replace("euclid", "sqeuclid")))
    search = NeighborSearch(check_space(backend(X), metric), lambda _: None)
    groups = np.where(np.arange(N) % 5, X[:, 0] % 4, np.arange(N) + 9).astype(np.int64)
    wanted = np.random.default_rng(0).random(N) < 0.6
    return search, np.where(groups[:, None] == groups, np.inf, D), wanted, groups, D


def test_the_nearest_of_another_group_is_the_first_of_equals(searched):
    search, D, wanted, groups, _ = searched
    rows, found, least = search.nearest(wanted, groups)
    assert_same(np.sort(rows), np.flatnonzero(wanted))
    assert_same(found, D[rows].argmin(axis=1))
    assert_same(least, D[rows].min(axis=1))


def test_wards_ties_go_to_the_least_xor(searched):
    search, _, wanted, _, D = searched
    random = np.random.default_rng(0)
    names, sizes = np.sort(random.choice(5 * N, N, False)), random.choice([1.0, 3.0, 40.0], N)
    a = sizes.astype(D.dtype)
    costs, keys = D * (a[:, None] * a / (a[:, None] + a)), names[:, None] ^ names
    costs[keys == 0] = np.inf
    rows, found, least = search.nearest(wanted, names, sizes)
    assert_same(found, np.lexsort((keys, costs))[rows, 0])
    assert_same(least, costs[rows].min(axis=1))


@pytest.mark.parametrize("enough", [1, 30])
def test_a_radius_includes_its_boundary(searched, enough):
    search, D, wanted, groups, _ = searched
    limit = np.quantile(D.min(axis=1), 0.7, method="higher")
    radius, inside = float(np.sqrt(limit) if search.squared else limit), limit >= D
    rows, found, counts = search.within(wanted, groups, radius, enough)
    assert_same(counts, np.minimum(inside[rows].sum(axis=1), enough))
    assert_same(found >= 0, counts > 0)
    assert inside[rows, found][found >= 0].all()
    rows, found, _ = search.nearest(wanted, groups, radius=radius)
    assert_same(found, np.where(inside.any(axis=1), D.argmin(axis=1), -1)[rows])


@pytest.mark.parametrize("k", [1, 70])
def test_the_kth_distance(searched, k):
    search, _, wanted, _, D = searched
    rows, found = search.kth_distances(wanted, k)
    assert_close(found, np.sort(D[rows])[:, k] ** (0.5 if search.squared else 1), 1e-6)


def test_those_tables_are_turned():
    assert on_principal_axes(table("far", 6, "f4"))[1] is not None
    assert on_principal_axes(table("lattice", 37, "f8"))[0].shape == (N, 10)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("seed", range(12))
def test_rounding_hides_no_neighbour(dtype, seed):
    """Tight knots on a slanted line, far from each other and from the origin."""
    random = np.random.default_rng(seed)
    p, tight = random.integers(4, 20), np.finfo(dtype).eps * 10 ** random.uniform(0, 4)
    knots = random.normal(size=(6, 1)) * random.normal(size=p) + 10 * random.random()
    X = (knots[random.integers(6, size=1500)] + tight * random.normal(size=(1500, p))).astype(dtype)
    D = xc.cdist(X, X, "sqeuclidean") + np.diag(np.full(1500, np.inf))
    search = NeighborSearch(check_space(X, None), lambda _: None)
    rows, found, _ = search.nearest(np.ones(1500, bool), np.arange(1500))
    assert_same(found, D[rows].argmin(axis=1))


@pytest.mark.parametrize("constant", [1e30 / 3, 1e307])
def test_a_large_constant_column_does_not_disturb_the_turn(constant, monkeypatch):
    monkeypatch.setattr("xpcluster._cluster.trees.single._FEW", 0)
    X = table("lattice", 8, "f8")
    X[:, 0] = 0
    expected, errors = xc.agnes(X, "single").linkage, on_principal_axes(X)[1]
    X[:, 0] = constant
    assert_same(xc.agnes(X, "single").linkage, expected)
    assert_same(on_principal_axes(X)[1], errors)


@pytest.mark.parametrize("p", [8, 70])
@pytest.mark.parametrize("unit", [1e-140, 1e-11, 1.0, 1e6, 1e120])
@pytest.mark.parametrize("apart", [0, 30, 3e3, 1e7])
def test_float32_screening_loses_no_neighbor(apart, unit, p):
    """Each row's candidates differ by less than float32 can tell, in groups so far `apart`."""
    random = np.random.default_rng(p)
    corners = random.integers(2, size=(N, p)) * (random.random((N, p)) < 4 / p)
    groups = apart * random.normal(size=(3, p))[np.arange(N) % 3]
    X = (corners + groups + 1e-8 * random.normal(size=(N, p))) * unit
    search = NeighborSearch(check_space(X, None), lambda _: None)
    assert bool(len(search._tree.screen)) == (1e-100 < unit < 1e100)
    D = xc.cdist(X, X, "sqeuclidean") + np.diag(np.full(N, np.inf))
    rows, _, least = search.nearest(np.ones(N, bool), np.arange(N))
    assert_same(least, D.min(axis=1)[rows])
    rows, _, counts = search.within(np.ones(N, bool), np.arange(N), 2 * unit, N)
    assert_same(counts, (np.sqrt(D) <= 2 * unit).sum(axis=1)[rows])
