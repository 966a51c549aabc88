"""The headline chart."""

from pathlib import Path
from statistics import median

from .harness import Record
from .records import ratios

# A label, the case, its rows, the peer, and the peer's routines, of which the faster counts.
_BARS = [
    ("k-means, 200,000 rows", "k-means", 200_000, "scikit-learn", ["scikit-learn"]),
    ("", "k-means", 200_000, "intelex or faiss", ["scikit-learn-intelex", "faiss"]),
    ("silhouette, 30,000 rows", "silhouette", 30_000, "scikit-learn", ["scikit-learn"]),
    ("choice of k, 30,000 rows", "choose_k", 30_000, "scikit-learn", ["scikit-learn"]),
    ("Ward, 30,000 rows", "ward", 30_000, "fastcluster", ["fastcluster, vector"]),
    (
        "single, 20,000 rows",
        "single",
        20_000,
        "fastcluster",
        ["fastcluster", "fastcluster, vector"],
    ),
    ("average, 20,000 rows", "average", 20_000, "fastcluster", ["fastcluster"]),
    ("complete, 20,000 rows", "complete", 20_000, "fastcluster", ["fastcluster"]),
    ("diana, 2,000 rows", "diana", 2_000, "R", ["R"]),
]


def draw(records: list[Record], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    ax = figure.add_subplot(xscale="log", xlim=(1, 3000))
    for row, (_, case, n, peer, routines) in enumerate(_BARS):
        own = [record for record in records if (record["case"], record["n"]) == (case, n)]
        found = ([x for name in routines for x in ratios([record], name)] for record in own)
        if least := [min(each) for each in found if each]:
            ratio = median(least)
            bar = ax.barh(row, ratio - 1, 0.65, left=1, color="#0072B2")
            ax.bar_label(bar, [f"{ratio:.{0 if ratio >= 10 else 1}f}x {peer}"], padding=4)
    ax.set_yticks(range(len(_BARS)), [bar[0] for bar in _BARS])
    ax.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
    ax.set_xlabel("Times as fast as the peer, on the same CPU cores (log scale)")
    ax.invert_yaxis()
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
