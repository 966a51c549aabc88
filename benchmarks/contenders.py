"""Each job on the CPU, as xpcluster and each peer do it. Peers keep their own defaults."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import xpcluster as xc

from .harness import OURS, Contender, Job, Timed


def our_kmeans(X: Any, k: int, starts: int, **options: Any) -> Job:
    return lambda: xc.kmeans(X, k, nstart=starts, rng=1, **options).centers


def _sklearn_kmeans(X: Any, k: int, starts: int, **options: Any) -> Job:
    from sklearn.cluster import KMeans

    return lambda: KMeans(k, n_init=starts, random_state=1, **options).fit(X).cluster_centers_


def _intelex_kmeans(X: Any, k: int, starts: int) -> Job:
    from sklearnex.cluster import KMeans

    return lambda: KMeans(k, n_init=starts, random_state=1).fit(X).cluster_centers_


def _faiss_kmeans(X: Any, k: int, starts: int) -> Job:
    import faiss

    def job() -> Any:
        every_row = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
        fit = faiss.Kmeans(X.shape[1], k, nredo=starts, seed=1, **every_row)
        fit.train(X)
        return fit.centroids

    return job


def kmeans(dtype: str, *, converged: bool = False) -> list[Contender]:
    """faiss has only float32. With `converged`, scikit-learn also runs until no row moves."""
    to_the_end = partial(_sklearn_kmeans, tol=0, max_iter=10_000)
    return [
        Contender(OURS, our_kmeans),
        Contender("scikit-learn", _sklearn_kmeans),
        *[Contender("scikit-learn, tol=0", to_the_end)] * converged,
        Contender("scikit-learn-intelex", _intelex_kmeans, "sklearnex"),
        *[Contender("faiss", _faiss_kmeans, "faiss")] * (dtype == "float32"),
    ]


def our_silhouette(X: Any, k: int, **options: Any) -> Job:
    labels = xc.kmeans(X, k, nstart=1, rng=1).labels
    return lambda: xc.silhouette(X, labels, **options).mean


def _sklearn_silhouette(X: Any, k: int) -> Job:
    from sklearn.metrics import silhouette_score

    labels = xc.kmeans(X, k, nstart=1, rng=1).labels
    return lambda: silhouette_score(X, labels)


SILHOUETTE = [Contender(OURS, our_silhouette), Contender("scikit-learn", _sklearn_silhouette)]


def _our_sweep(X: Any, ks: list[int], starts: int) -> Job:
    def job() -> list[Any]:
        sweep = xc.choose_k(X, ks=ks, nstart=starts, rng=1)
        return [sweep.fit(k).centers for k in ks]

    return job


def _sklearn_sweep(X: Any, ks: list[int], starts: int) -> Job:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    def job() -> list[Any]:
        fits = [KMeans(k, n_init=starts, random_state=1).fit(X) for k in ks]
        for fit in fits[1:]:
            silhouette_score(X, fit.labels_)
        return [fit.cluster_centers_ for fit in fits]

    return job


SWEEP = [Contender(OURS, _our_sweep), Contender("scikit-learn", _sklearn_sweep)]


def our_tree(X: Any, method: str, **options: Any) -> Job:
    build = xc.diana if method == "diana" else partial(xc.agnes, method=method)
    return lambda: build(X, **options).heights


def _fastcluster(X: Any, method: str, routine: str) -> Job:
    import fastcluster

    return lambda: getattr(fastcluster, routine)(X, method)[:, 2]


def _quitefastmst(X: Any, method: str) -> Job:
    """Single linkage, whatever the method."""
    import quitefastmst

    return lambda: quitefastmst.mst_euclid(X)[0]


def _scipy(X: Any, method: str) -> Job:
    from scipy.cluster.hierarchy import linkage

    return lambda: linkage(X, method)[:, 2]


def _r_tree(X: Any, method: str) -> Job:
    call = "diana(x)" if method == "diana" else f"agnes(x, method = '{method}')"
    script = f"""library(cluster)
        x <- matrix(readBin(commandArgs(TRUE)[1], "double", {X.size}), {len(X)}, byrow = TRUE)
        seconds <- system.time(tree <- {call})[["elapsed"]]
        cat(format(c(seconds, sum(tree$height)), digits = 15))"""

    def job() -> Timed:
        with tempfile.TemporaryDirectory() as folder:
            X.astype(np.float64).tofile(rows := Path(folder, "rows"))
            printed = subprocess.check_output(["Rscript", "-e", script, rows], text=True)
        return Timed(*map(float, printed.split()))

    return job


def trees(*peers: str) -> list[Contender]:
    known = {
        "fastcluster": (partial(_fastcluster, routine="linkage"), "fastcluster"),
        "fastcluster, vector": (partial(_fastcluster, routine="linkage_vector"), "fastcluster"),
        "quitefastmst": (_quitefastmst, "quitefastmst"),
        "SciPy": (_scipy,),
        "R": (_r_tree,),
    }
    return [Contender(OURS, our_tree), *(Contender(peer, *known[peer]) for peer in peers)]
