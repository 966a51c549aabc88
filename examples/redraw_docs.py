"""Redraw docs/images and rewrite the walk-through pages: `python examples/redraw_docs.py`."""

from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pages import HERE, PAGES, render
from PIL import Image

import xpcluster as xc

DOCS = HERE.parent / "docs"
NAMES = ["low", "medium", "high"]
TREE_ROWS = 20_000


def gallery(levels: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    """Every figure, of one table of concentrations."""
    X, large = xc.scale(np.log(levels)), len(levels) > TREE_ROWS
    every = ["wss", "silhouette", "gap", "calinski_harabasz", "davies_bouldin"]
    options = {"nstart": 3 if large else 20, "rng": 1}
    sweep = xc.choose_k(X, ks=range(1, 7), criteria=every, sample=1000, references=10, **options)
    labels, named = sweep.labels(3), {"cluster_names": NAMES}
    widths = xc.silhouette(X, labels, sample=2000, rng=1)
    stability = xc.stability(X, labels=labels, bootstraps=20, **options)
    tree = xc.agnes(X[:TREE_ROWS], "ward")

    yield "clusters", xc.plot.clusters(X, labels, **named)
    yield "cluster_grid", xc.plot.cluster_grid(X, sweep)
    yield "criteria", xc.plot.criteria(sweep)
    yield "dendrogram", xc.plot.dendrogram(tree, labels, **named)
    yield "silhouette", xc.plot.silhouette(widths, **named)
    yield "biplot", xc.plot.biplot(X, labels, **named)
    yield "boxplots", xc.plot.boxplots(levels, labels, log=True, top=8, **named)
    yield "profiles", xc.plot.profiles(X, labels, **named)
    yield "profile_bars", xc.plot.profile_bars(X, labels, **named)
    yield "correlations", xc.plot.correlations(X)
    yield "stability", xc.plot.stability(stability, **named)


def main() -> None:
    plt.switch_backend("agg")
    images = DOCS / "images"
    for script, page in PAGES.items():
        (DOCS / page).write_text(render(script, images), "utf-8")

    few = xc.datasets.simulate_exposures(24, 5, 3, separation=1.5, cohort=True, rng=2)
    many = xc.datasets.simulate_exposures(1_000_000, 16, 3, cohort=True, rng=2)
    few.index = [f"S{i:02}" for i in few["id"]]
    for size, levels in (
        ("small", few.loc[:, "lead":"pcb118"]),
        ("large", many.loc[:, "lead":"mehp"]),
    ):
        for name, drawn in gallery(levels):
            drawn.figure.savefig(images / f"{name}-{size}.png", dpi=110)
            plt.close()

    # A palette makes the files much smaller.
    for path in images.glob("*.png"):
        with Image.open(path) as image:
            if image.mode != "P":
                reduced = image.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT)
                reduced.save(path, optimize=True)


if __name__ == "__main__":
    main()
