"""The study's figures, drawn without pyplot."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .. import plot
from .._backend.progress import track
from .clustering import Clustering
from .cohort import Cohort

_NAMES = (
    *("choice-of-k", "k-distance", "profiles", "boxplots", "clusters", "dendrogram"),
    *("silhouette", "stability", "correlations"),
)
FIGURE_FILES = tuple(f"{name}.{kind}" for name in _NAMES for kind in ("png", "pdf"))
_DPI = 170

Draw = Callable[[Figure], object]


@dataclass(frozen=True)
class Picture:
    png: bytes
    inches: float  # its width
    caption: str


def write_figures(
    folder: Path, cohort: Cohort, found: Clustering, names: dict[int, str], display: dict[str, str]
) -> dict[str, Picture]:
    folder.mkdir()
    pictures, planned = {}, list(_planned(cohort, found, names, display))
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with (
        track("figures", len(planned), "figures") as advance,
        matplotlib.rc_context({"pdf.fonttype": 42}),
    ):
        for name, caption, draw in planned:
            figure = Figure()
            draw(figure)
            if caption.endswith(sample := _sample_note(cohort)) and sample:
                figure.suptitle(sample.strip(), fontsize=8)  # the file travels without its caption
            figure.savefig(png := folder / f"{name}.png", dpi=_DPI)
            figure.set_layout_engine(None)  # the layout is settled, and is most of the cost
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
            pictures[name] = Picture(png.read_bytes(), figure.get_figwidth(), caption)
            advance(1)
    return pictures


def _sample_note(cohort: Cohort) -> str:
    shown = len(cohort.shown.data)
    return f" From {shown:,} random rows of {cohort.n:,}." if shown < cohort.n else ""


def _planned(
    cohort: Cohort, found: Clustering, names: dict[int, str], display: dict[str, str]
) -> Iterator[tuple[str, str, Draw]]:
    """Each figure that suits this study, with its caption."""
    labels, colors = cohort.of_shown(found.labels), plot.palette(list(names))
    everyone: dict[str, Any] = {"cluster_names": names, "colors": colors}
    present = set(labels.tolist()) & names.keys()  # a sample may miss a tiny cluster
    dress: dict[str, Any] = {key: {n: by[n] for n in present} for key, by in everyone.items()}
    data, original = (
        frame[cohort.numeric].rename(columns=display).reset_index(drop=True)
        for frame in (cohort.shown.data, cohort.shown.original)
    )
    sample = _sample_note(cohort)
    logged = [v.log for v in cohort.recipe.variables if not v.categorical]

    if (sweep := found.sweep) is not None:
        caption = "Each criterion against the number of clusters, with the k that it suggests."
        yield "choice-of-k", caption, lambda fig: plot.criteria(sweep, fig=fig)
    if cohort.numeric:
        scale = ", on the log scale" if all(logged) else ", logs where taken" * any(logged)
        yield (
            "profiles",
            f"Each cluster's mean, in standard deviations from the overall mean{scale}.{sample}",
            lambda fig: plot.profiles(data, labels, **dress, ax=fig.add_subplot()),
        )
        yield (
            "boxplots",
            f"Exposures by cluster, in their original units{' on log axes' * all(logged)}. Boxes "
            f"show the median and quartiles.{sample}",
            lambda fig: plot.boxplots(original, labels, **dress, log=all(logged), fig=fig),
        )
    space = data if found.distances is None else found.distances
    yield (
        "clusters",
        "The rows in the space that was clustered, reduced to two dimensions if it has more. "
        f"Clusters that overlap here may be apart in the other dimensions.{sample}",
        lambda fig: plot.clusters(space, labels, **dress, ax=fig.add_subplot()),
    )
    if "eps" in found.options:
        radius = {key: found.options[key] for key in ("eps", "min_samples") if key in found.options}
        yield (
            "k-distance",
            "The radius at which each row becomes a core row. A good eps is at the knee.",
            lambda fig: plot.k_distance(space, **radius, ax=fig.add_subplot()),
        )
    if (tree := getattr(found.fit, "tree", None)) is not None:
        yield (
            "dendrogram",
            f"The {'approximate ' * tree.approximate}tree, coloured by cluster.",
            lambda fig: plot.dendrogram(tree, found.labels, **everyone, ax=fig.add_subplot()),
        )
    if (widths := found.silhouette) is not None:
        yield (
            "silhouette",
            "Each row's silhouette width: near 1 it is well inside its cluster, near 0 between "
            "two, and below 0 nearer to another.",
            lambda fig: plot.silhouette(widths, **everyone, ax=fig.add_subplot()),
        )
    if (steadiness := found.stability) is not None:
        yield (
            "stability",
            "Each cluster's stability and separation.",
            lambda fig: plot.stability(steadiness, **everyone, fig=fig),
        )
    if len(cohort.numeric) > 1:
        yield (
            "correlations",
            f"Pearson's correlations among the exposures, as they were clustered.{sample}",
            lambda fig: plot.correlations(data, ax=fig.add_subplot()),
        )
