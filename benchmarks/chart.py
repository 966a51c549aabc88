"""The headline chart."""

from pathlib import Path
from statistics import median

from .harness import Record
from .records import fastest_peer, ratios

# A label, the case, and the columns. Each bar is against the fastest peer that ran.
_BARS = [
    ("k-means, 200,000 rows", "k-means", 16),
    ("silhouette, 30,000 rows", "silhouette", 16),
    ("choice of k, 30,000 rows", "choose_k", 16),
    ("Ward, 30,000 rows", "ward", 16),
    ("single, 100,000 rows", "single", 16),
    ("the same, of 5 columns", "single", 5),
    ("average, 20,000 rows", "average", 16),
    ("complete, 20,000 rows", "complete", 16),
    ("diana, 2,000 rows", "diana", 16),
]


def draw(records: list[Record], hardware: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    ax = figure.add_subplot(xscale="log", xlim=(1, 3000))
    for row, (_, case, p) in enumerate(_BARS):
        own = [record for record in records if (record["case"], record["p"]) == (case, p)]
        own = [record for record in own if record["n"] == max(each["n"] for each in own)]
        peers = dict.fromkeys(fastest_peer(record).partition(",")[0] for record in own)
        ratio = median(ratios(own))
        bar = ax.barh(row, ratio - 1, 0.65, left=1, color="#0072B2")
        text = f"{ratio:.{0 if ratio >= 10 else 1}f}x {' or '.join(peers)}"
        ax.bar_label(bar, [text], padding=4)
    ax.set_yticks(range(len(_BARS)), [bar[0] for bar in _BARS])
    ax.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
    ax.set_xlabel(f"Times as fast as the fastest peer (log scale)\n{hardware}")
    ax.invert_yaxis()
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
