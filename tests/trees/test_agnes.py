import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

import xpcluster as xc
from tests import oracles
from tests.backends import assert_close, assert_same, host
from tests.distance.test_dissimilarity import amounts, power
from tests.distance.test_gower import KINDS
from tests.memory import traced
from tests.r import ANSWERS
from xpcluster._cluster.trees import matrix, single, ward
from xpcluster._cluster.trees.agnes import LINKAGES
from xpcluster._distance.metrics import METRICS

every_linkage = pytest.mark.parametrize("method", LINKAGES)


def r_case(backend, metric):
    if metric == "gower":
        mixed = ANSWERS["mixed"]
        return xc.dist(backend(mixed["x"]), "gower", kinds=KINDS), mixed["trees"]
    if metric == "precomputed":
        flat = backend(pdist(ANSWERS["x"]))
        return xc.Dissimilarity.from_condensed(flat), ANSWERS["trees"]["euclidean"]
    return xc.dist(backend(ANSWERS["x"]), metric), ANSWERS["trees"][metric]


@every_linkage
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower", "precomputed"])
def test_equals_r(backend, method, metric):
    d, trees = r_case(backend, metric)
    tree, expected = xc.agnes(d, method), trees[method]
    assert_close(tree.heights, expected["heights"])
    assert_close(tree.coefficient, expected["coefficient"])
    assert_close(tree.cophenetic_correlation(d), expected["cophenetic"])
    assert_same(tree.order + 1, expected["order"])
    assert_same(host(tree.cut(range(2, 7))) + 1, expected["cuts"])
    scored = xc.silhouette(d, expected["cuts"][:, 1])
    assert_close(scored.widths, expected["widths"])
    assert_same(scored.neighbors, expected["neighbors"])


def test_the_seven_points(backend):
    points = backend(xc.datasets.seven_points())
    trees = [xc.agnes(points, method) for method in ("single", "complete", "average", "ward")]
    assert [round(t.coefficient, 7) for t in trees] == [0.5761809, 0.6963881, 0.6513288, 0.7426257]
    assert_same(host(trees[0].cut(5)) + 1, [1, 2, 3, 3, 4, 3, 5])
    assert_same(host(trees[2].cut(5)) + 1, [1, 1, 2, 3, 4, 3, 5])
    assert_same(trees[2].cut(h=2), [0, 0, 1, 1, 1, 1, 2])


def test_wards_heights(backend):
    assert_close(xc.agnes(backend([0, 2, 10]), "ward").heights, [2, 10.392305], 1e-7)


def small_table(seed):
    """Lattices, duplicates or ordinary rows."""
    random = np.random.default_rng(seed)
    shape = random.integers(2, 15), random.integers(1, 4)
    return random.integers(3, size=shape) * 1.0 if seed % 2 else random.normal(size=shape)


@every_linkage
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from([("euclidean",) * 2, ("manhattan", "cityblock")]))
def test_every_merge_joins_a_closest_pair(method, seed, metric):
    X = small_table(seed)
    tree = xc.agnes(xc.dist(X, metric[0]), method)
    oracles.check_agglomeration(cdist(X, X, metric[1]), tree.linkage, method)
    assert hierarchy.is_valid_linkage(tree.linkage)


@pytest.mark.parametrize("method", LINKAGES[1:])
@pytest.mark.parametrize(("rounds", "few"), [(0, 0), (1, 0), (1000, 0), (1000, 6)])
def test_rounds_and_the_neighbour_chain_in_any_mix(monkeypatch, method, rounds, few):
    for module in (ward, matrix):
        monkeypatch.setattr(module, "_FEW", few)
    for clusters in (ward.Centroids, matrix.Matrix):
        monkeypatch.setattr(clusters, "poor_rounds", rounds)
        monkeypatch.setattr(clusters, "poor_share", 1)
    for X in map(small_table, range(20)):
        for source in (X, xc.Dissimilarity.from_condensed(pdist(X))):
            oracles.check_agglomeration(cdist(X, X), xc.agnes(source, method).linkage, method)
    X, _ = xc.datasets.simulate_exposures(1200, rng=0)
    assert_close(xc.agnes(X, method).heights, hierarchy.linkage(X, method)[:, 2])


@every_linkage
def test_ties_are_settled_alike_on_every_backend(backend, method, monkeypatch, pruning):
    """And alike by the rounds of many clusters, and by those of a few."""
    X = np.random.default_rng(0).integers(4, size=(150, 3))
    expected = xc.agnes(X, method).linkage
    assert_same(xc.agnes(backend(X), method).linkage, expected)
    for module in (ward, matrix, single):
        monkeypatch.setattr(module, "_FEW", 20)
    assert_close(xc.agnes(backend(X), method).linkage, expected, 1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("few", [0, 40])
def test_single_linkage_on_any_metric(backend, metric, few, monkeypatch):
    monkeypatch.setattr(single, "_FEW", few)
    d = xc.dist(backend(amounts(40, missing=True)), metric, **power(metric))
    assert_close(xc.agnes(d, "single").heights, hierarchy.single(host(d.condensed()))[:, 2])


@every_linkage
@pytest.mark.parametrize(("dtype", "offset", "rtol"), [("f8", 1e9, 1e-9), ("f4", 1e3, 1e-5)])
def test_equals_scipy_far_from_the_origin(monkeypatch, method, dtype, offset, rtol):
    X = (xc.datasets.simulate_exposures(1500, 6, rng=0)[0] + offset).astype(dtype)
    monkeypatch.setattr(ward, "_FEW", 100)  # or so few rows would skip the search
    assert_close(xc.agnes(X, method).heights, hierarchy.linkage(X, method)[:, 2], rtol)


@every_linkage
def test_tied_heights_give_exactly_k(backend, method):
    cuts = host(xc.agnes(backend(range(6)), method).cut([2, 3, 4, 5]))
    assert [len(set(column)) for column in cuts.T] == [2, 3, 4, 5]


AWKWARD = {
    "duplicates": np.r_[np.zeros(20_000), np.arange(1, 21) ** 1.5],
    "lattice": np.indices((70, 70)).reshape(2, -1).T,
    "line": np.arange(5000),
    "chain": np.arange(1500) ** 2,
}


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("X", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data_needs_few_searches(monkeypatch, method, X):
    monkeypatch.setattr(ward, "_FEW", 100)  # the searches among so few are not counted
    searches = []
    with xc.config(progress=lambda task, done, total: searches.append(done)):
        tree = xc.agnes(X, method)
    assert searches[-1] <= 5 * len(X)
    assert len(set(tree.cut(21))) == 21
    if method == "ward":
        assert_close(np.sum(tree.heights**2) / 2, oracles.wss(X, np.zeros(len(X))))


@pytest.mark.parametrize(("method", "metric"), [("ward", "euclidean"), ("single", "manhattan")])
def test_no_matrix_is_stored(method, metric):
    X, _ = xc.datasets.simulate_exposures(6000, rng=0)
    xc.agnes(X, method, metric=metric)  # compiles
    with traced() as used:
        xc.agnes(X, method, metric=metric)
    assert used.peak < 8 * X.nbytes


def test_only_ward_on_other_distances_needs_its_matrix(backend):
    with pytest.raises(MemoryError, match=r"15,999,992,000,000 bytes.*Euclidean"):
        xc.agnes(backend(np.arange(2_000_000.0)), "ward", metric="manhattan")
    with (
        xc.config(memory="1 MB"),
        pytest.raises(MemoryError, match=r"config\(memory=\) allows 1 MB"),
    ):
        xc.agnes(backend(np.arange(1000.0)), "ward", metric="manhattan")


def test_bad_arguments():
    with pytest.raises(ValueError, match="method must be one of single"):
        xc.agnes([1, 2], "ward.D")
    with pytest.raises(ValueError, match="2 or more rows"):
        xc.agnes([[1, 2]])
