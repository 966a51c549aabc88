"""What every rank runs under mpiexec: ``python -m mpi4py -m tests.hpc.ranks DEVICE FOLDER``."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI

if sys.argv[1] == "standin":
    from tests.gpuless import standin

    standin.install()

import xpcluster as xc
from tests.backends import assert_close, assert_same
from tests.hpc import soft
from xpcluster._cluster import fuzzy
from xpcluster._cluster.kmeans import halving
from xpcluster._cluster.mixture import starts, value_counts

# So that up to four clusters of these few rows go through successive halving.
halving.SAMPLE_SIZES, halving.ROWS_PER_CLUSTER = (80, 200), 20
# And so that soft methods take samples, and keep only some of a column's values.
fuzzy._TRIAL_ROWS, starts.TRIAL_ROWS, starts._ROWS_PER_MEAN = 300, 300, 1
value_counts.MOST_VALUES, value_counts._DRAWS = 100, 300
COMM = MPI.COMM_WORLD
LAST = COMM.rank == COMM.size - 1
ON = {"comm": COMM, "device": "cpu" if sys.argv[1] == "cpu" else "cuda"}
X, PROFILE = xc.datasets.simulate_exposures(900, 4, 3, rng=0)
X = X + 1e3
# Uneven shares, and with three ranks an empty one, first or in the middle.
SPLITS = {1: [[0, 900]], 2: [[0, 1, 900], [0, 611, 900]], 3: [[0, 0, 300, 900], [0, 517, 517, 900]]}


def same_as_one_process(own):
    assert_close(xc.scale(X[own], **ON), xc.scale(X)[own], 1e-10, 1e-12)

    weights = np.arange(900) % 4
    for options in ({}, {"init": "random"}, {"init": np.zeros((5, 4))}, {"weights": weights}):
        expected = xc.kmeans(X, 5, nstart=3, rng=1, **options)
        if "weights" in options:
            options = {"weights": weights[own]}
        fit = xc.kmeans(X[own], 5, nstart=3, rng=1 + COMM.rank, **options, **ON)
        assert_same(fit.labels, expected.labels[own])
        assert_same(fit.sizes, expected.sizes)
        assert_close(fit.start_withinss, expected.start_withinss, 1e-10)
        assert_close(fit.totss, expected.totss, 1e-10)
        assert len(set(COMM.allgather(fit.centers.tobytes()))) == 1

    found, expected = xc.pca(X[own], **ON), xc.pca(X)
    assert_close(found.scores, expected.scores[own], 1e-9, 1e-10)
    assert_close(found.sdev, expected.sdev, 1e-10)

    # Sorted labels, so that most ranks lack some cluster.
    labels = np.array(["a", "b", "c", None])[np.sort(PROFILE + (np.arange(900) % 90 == 0))]
    for metric in ("euclidean", "cosine"):
        found, expected = (
            xc.silhouette(X[own], labels[own], metric=metric, **ON),
            xc.silhouette(X, labels, metric=metric),
        )
        assert_close(found.widths, expected.widths[own], 1e-9, 1e-12)
        assert_same(found.neighbors, expected.neighbors[own])
        assert_close([found.mean, found.n_excluded], [expected.mean, expected.n_excluded])
    found, expected = (
        xc.silhouette(X[own], PROFILE[own], sample=99, rng=0, **ON),
        xc.silhouette(X, PROFILE, sample=99, rng=0),
    )
    assert_close([found.mean, found.standard_error], [expected.mean, expected.standard_error])

    criteria = ["wss", "silhouette", "gap", "calinski_harabasz", "davies_bouldin"]
    options = {"ks": [1, 2, 3], "criteria": criteria, "references": 2, "nstart": 1, "rng": 0}
    found, expected = xc.choose_k(X[own], **options, **ON), xc.choose_k(X, **options)
    assert_close(found.table, expected.table)
    assert_same(found.labels(3), expected.labels(3)[own])


def weighted_as_one_process(own):
    weights = np.arange(900) % 4 * np.arange(900)
    shared = {"weights": weights[own], **ON}
    assert_close(xc.scale(X[own], **shared), xc.scale(X, weights=weights)[own], 1e-10, 1e-12)
    assert_close(xc.pca(X[own], **shared).sdev, xc.pca(X, weights=weights).sdev)
    found = xc.silhouette(X[own], PROFILE[own], metric="cosine", **shared)
    expected = xc.silhouette(X, PROFILE, metric="cosine", weights=weights)
    assert_close(found.widths, expected.widths[own], 1e-9, 1e-12)

    criteria = ["wss", "silhouette", "gap", "calinski_harabasz", "davies_bouldin"]
    options = {"ks": [2], "criteria": criteria, "references": 2, "nstart": 1, "sample": 99}
    found = xc.choose_k(X[own], **options, rng=0, **shared)
    assert_close(found.table, xc.choose_k(X, **options, rng=0, weights=weights).table)


def assert_own_share(fit, expected, own):
    assert_same(fit.labels, np.asarray(expected.labels)[own])
    assert_close(soft.shares(fit), np.asarray(soft.shares(expected))[own], 1e-8, 1e-10)
    for found, wanted in zip(soft.shared(fit), soft.shared(expected), strict=True):
        assert_close(found, wanted, 1e-9, 1e-11)
    assert fit.notes == expected.notes
    assert len(set(COMM.allgather(np.asarray(fit.centers).tobytes()))) == 1


def soft_methods(own):
    brief, given = {"nstart": 2, "tol": 1e-3}, np.arange(900) // 300
    for method, rows, options in (
        (xc.fuzzy, X, {}),
        (xc.fuzzy, X, {"init": X[:3]}),
        (xc.mixture, soft.awkward(900), {"kinds": soft.KINDS, "select": True}),
        (xc.mixture, soft.awkward(900), {"kinds": soft.KINDS, "init": given}),
        (xc.mixture, soft.awkward(900, False), {"kinds": soft.KINDS, "covariance": "auto"}),
    ):
        expected = method(rows, 3, rng=1, **brief, **options)
        options |= {"init": given[own]} if options.get("init") is given else {}
        fit = method(rows[own], 3, rng=1 + COMM.rank, **brief, **options, **ON)
        assert_own_share(fit, expected, own)

    for method in ("fuzzy", "mixture"):
        criteria = ["wss", "silhouette", "gap", *["bic"] * (method == "mixture")]
        options = {"ks": [1, 3], "criteria": criteria, "references": 2, "rng": 0, **brief}
        found, expected = (
            xc.choose_k(X[own], method, **options, **ON),
            xc.choose_k(X, method, **options),
        )
        assert_close(found.table, expected.table)
        assert_own_share(found.fit(3), expected.fit(3), own)


def a_mixture_of_text(own):
    """Most ranks lack some level, and the first has no value at all in one column."""
    thirds = np.arange(900) // 300
    frame = pd.DataFrame(X[:, :2], columns=list("ab"), index=range(100, 1000)).assign(
        site=np.array(["west", "north", "east"])[thirds],
        dose=pd.Categorical.from_codes(2 - thirds, ["low", "mid", "high"]),
        late=np.where(np.arange(900) < 700, None, PROFILE > 0),
    )
    expected = xc.mixture(frame, 2, nstart=2, rng=0)
    for nothing in ([], frame[:0], pd.DataFrame()):
        share = frame[own] if own.start < own.stop else nothing
        fit = xc.mixture(share, 2, nstart=2, rng=0, **ON)
        assert_own_share(fit, expected, own)
        assert list(fit.categories["site"].columns) == ["east", "north", "west"]
        assert list(fit.categories["dose"].columns) == ["low", "mid", "high"]
        assert nothing is share or fit.probabilities.index.equals(share.index)


def frames_and_empty_lists():
    frame = pd.DataFrame(X, columns=list("abcd"), index=range(100, 1000))
    fit = xc.kmeans(frame if LAST else [], 2, **ON)
    assert len(fit.labels) == 900 * LAST
    assert not LAST or fit.labels.index.equals(frame.index)


def streaming_with_unequal_budgets(own):
    many, own = np.repeat(X, 8, axis=0), slice(8 * own.start, 8 * own.stop)
    many += np.random.default_rng(0).normal(0, 0.1, many.shape)
    path = Path(sys.argv[2], f"{COMM.rank}.npy")
    np.save(path, many[own])
    with xc.config(memory=140_000 * (1 + 100 * COMM.rank)):
        scaled = xc.scale(np.load(path, mmap_mode="r") if len(many[own]) else many[own], **ON)
        fit = xc.kmeans(scaled, 3, nstart=2, init="random", rng=0, **ON)
        mean = xc.silhouette(scaled, fit.labels, sample=50, rng=0, **ON).mean
    expected = xc.kmeans(xc.scale(many), 3, nstart=2, init="random", rng=0)
    assert_same(fit.labels, expected.labels[own])
    assert_close(mean, xc.silhouette(xc.scale(many), expected.labels, sample=50, rng=0).mean)

    for method, rows, options in (
        (xc.fuzzy, many, {}),
        (xc.mixture, soft.awkward(7200), {"kinds": soft.KINDS}),
    ):
        options |= {"nstart": 2, "tol": 1e-2, "rng": 0}
        np.save(path := path.with_stem(f"{method.__name__}{COMM.rank}"), rows[own])
        with xc.config(memory=140_000 * (1 + 100 * COMM.rank)):
            share = np.load(path, mmap_mode="r") if len(rows[own]) else rows[own]
            fit = method(share, 3, **options, **ON)
        assert_own_share(fit, method(rows, 3, **options), own)


def one_ranks_fault_raises_on_all():
    spoiled, share = X.copy(), PROFILE
    spoiled[7, 2] = np.nan if LAST else 0

    def stop(task, done, total):
        if LAST and task in ("k-means", "fuzzy c-means", "mixture") and done > 2:
            raise KeyboardInterrupt

    faults = [
        (lambda: xc.kmeans(spoiled, 2, **ON), ValueError, f"rank {COMM.size - 1}, row 7, column 2"),
        (lambda: xc.pca([["a"]] if LAST else X, **ON), TypeError, "real numbers"),
        (lambda: xc.kmeans(X, 0 if LAST else 2, **ON), ValueError, "k must be at least 1"),
        (
            lambda: xc.silhouette(X, share[1:] if LAST else share, **ON),
            ValueError,
            "one label for each",
        ),
        (
            lambda: xc.scale(X, comm=COMM, device="tpu" if LAST else None),
            ValueError,
            "device must be",
        ),
        (lambda: xc.scale([], **ON), ValueError, "empty on every rank"),
        (lambda: xc.choose_k(X, "ward", **ON), ValueError, "cannot take comm"),
        (lambda: xc.fuzzy(spoiled, 2, **ON), ValueError, f"rank {COMM.size - 1}, row 7, column 2"),
        (lambda: xc.fuzzy(X, 2, m=1 if LAST else 2, **ON), ValueError, "m must be"),
        (
            lambda: xc.mixture(spoiled, 2, covariance="full", **ON),
            ValueError,
            f"rank {COMM.size - 1}, row 7, column 2, and full covariance",
        ),
        (
            lambda: xc.mixture(share - LAST, 2, kinds=["count"], **ON),
            ValueError,
            r"-1\.0 in row \d+, column 0 is not a count",
        ),
        (
            lambda: xc.mixture(X, 3, init=share[1:] if LAST else share, **ON),
            ValueError,
            "one label for each",
        ),
        (lambda: xc.choose_k(spoiled, "mixture", **ON), ValueError, "Gower's .* cannot take comm"),
        (
            lambda: xc.choose_k(pd.DataFrame({"a": list("xy") if LAST else []}), "mixture", **ON),
            ValueError,
            "Gower's .* cannot take comm",
        ),
    ]
    if COMM.size > 1:
        faults += [
            (lambda: xc.kmeans(X, 2 + LAST, **ON), ValueError, "k must be the same"),
            (lambda: xc.kmeans(X, 2, weights=share if LAST else None, **ON), ValueError, "weights"),
            (lambda: xc.scale(X[:, LAST:], **ON), ValueError, "same columns"),
            (lambda: xc.pca(X.astype("f4" if LAST else "f8"), **ON), ValueError, "precision"),
            (lambda: xc.fuzzy(X, 2, init=X[LAST : LAST + 2], **ON), ValueError, "init must be the"),
            (lambda: xc.mixture(X, 3, init=share if LAST else None, **ON), ValueError, "init is"),
            (lambda: xc.mixture(X, 2, select=LAST, **ON), ValueError, "select must be the same"),
            (
                lambda: xc.mixture(pd.DataFrame({"a": ["x", "y"] if LAST else [3, 4]}), 2, **ON),
                ValueError,
                "column 'a' is not among",
            ),
        ]
    for call, kind, message in faults:
        with pytest.raises(kind, match=message):
            call()
    for method in (xc.kmeans, xc.fuzzy, xc.mixture):
        with xc.config(progress=stop), pytest.raises(KeyboardInterrupt):
            method(X, 5, **ON)


if __name__ == "__main__":
    one_ranks_fault_raises_on_all()  # first, to show that the communicator is still usable
    for bounds in SPLITS[COMM.size]:
        for check in (
            same_as_one_process,
            weighted_as_one_process,
            soft_methods,
            a_mixture_of_text,
            streaming_with_unequal_budgets,
        ):
            check(slice(*bounds[COMM.rank : COMM.rank + 2]))
    frames_and_empty_lists()
    print(f"rank {COMM.rank} passed")
