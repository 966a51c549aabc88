"""The study's figures, drawn without pyplot."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import plot
from .._core.prose import in_prose
from .._prepare.statements import on_division
from ..plot._calendar import draw_calendar
from ..plot._correlations import draw_correlations
from ..plot._export import export
from ..plot._grid import draw_map, draw_shares
from ..plot._groups import ClusterStyles, dressed, left_out
from ..plot._lean_fonts import lean_fonts
from ..plot._profiles import MOST_PROFILED, draw_profiles, mark_families
from ..plot._sensitivity import draw_changes
from ..plot._text import shown, take_notes
from .findings import Findings, clusters_in_prose
from .timing import rows_are_days, usual_clusters

_NAMES = (
    *("choice-of-k", "k-distance", "profiles", "boxplots", "clusters", "dendrogram"),
    *("silhouette", "stability", "correlations", "map", "shares-over-time"),
    *("calendar", "sensitivity"),
)
_CAPTIONS = "captions.txt"
FIGURE_FILES: tuple[str, ...] = (
    _CAPTIONS,
    *(f"{name}.{kind}" for name in _NAMES for kind in ("png", "pdf")),
)
_DPI = 300

Draw = Callable[[Figure], object]


@dataclass(frozen=True)
class Picture:
    png: bytes
    inches: float  # its width
    caption: str


@contextmanager
def figure_jobs(folder: Path, findings: Findings) -> Iterator[dict[str, Callable[[], Picture]]]:
    """For each figure, a function that writes its files.

    What a figure leaves out is said in its caption, as journals ask, and not on it.
    """

    def write(name: str, caption: str, limits: list[str], draw: Draw) -> Picture:
        draw(figure := Figure(dpi=_DPI))
        whole_caption = " ".join(dict.fromkeys([caption, *limits, *take_notes(figure)]))
        export(figure, png := folder / f"{name}.png", folder / f"{name}.pdf", fonts)
        return Picture(png.read_bytes(), figure.get_figwidth(), whole_caption)

    folder.mkdir()
    with lean_fonts() as fonts:
        yield {each[0]: partial(write, *each) for each in _planned(findings)}


def write_captions(folder: Path, pictures: Mapping[str, Picture]) -> None:
    captions = (f"{name}: {picture.caption}\n" for name, picture in pictures.items())
    (folder / _CAPTIONS).write_bytes("\n".join(captions).encode(errors="replace"))


def _planned(findings: Findings) -> Iterator[tuple[str, str, list[str], Draw]]:
    """Each figure that suits this study, with its caption, and what it leaves out or changes."""
    cohort, found, profiles = findings.cohort, findings.found, findings.profiles
    labels, colors = cohort.of_shown(found.labels), plot.palette(list(findings.names))
    everyone: dict[str, Any] = {"cluster_names": findings.names, "colors": colors}
    described: dict[str, Any] = {
        k: {n: v[n] for n in profiles.clusters} for k, v in everyone.items()
    }
    featured = findings.featured
    unordered = cohort.numeric if featured is None else featured.names
    names = findings.by_family(unordered)
    every, data, original = (
        frame.rename(columns=findings.display).reset_index(drop=True)
        for frame in (
            cohort.shown.data[cohort.numeric],
            cohort.shown.data[names],
            profiles.without_sparse(cohort.shown.original[names], labels),
        )
    )
    open_rows = ~np.isin(labels, profiles.withheld.index)
    logged = [cohort.record.columns[name].logged for name in names]
    ratios = (cohort.record.columns[name].part == "clr" for name in names)
    log_axes = all(map(max, logged, ratios)) and not (original <= 0).any(axis=None)

    selection = [] if featured is None else [featured.note]
    unweighted = ["Unweighted."] * (findings.tables.weight is not None)
    weights = cohort.weights
    by_row = unweighted if weights is None else []  # weighted figures say so themselves
    sampled = [
        f"From {len(data):,} random rows of the {cohort.n:,}, stratified by cluster."
    ] * cohort.sampled
    withheld = [f"Not shown: {clusters_in_prose(profiles.withheld)}."] * (not open_rows.all())
    if profiles.sparse.any(axis=None):
        withheld.append(f"Groups of under {findings.plan.min_cell} values are not shown.")
    noise = [left_out(found.noise)] * bool(found.noise)
    variables = list(map(shown, data.columns))
    divided = list(on_division(cohort.measurements, findings.display))

    if (sweep := findings.shown_sweep) is not None:
        caption = "Each criterion against the number of clusters, with the k that it suggests."
        yield (
            "choice-of-k",
            caption,
            list(on_sweep_beside(findings)),
            lambda fig: plot.criteria(sweep, fig=fig),
        )
    if cohort.numeric and profiles.clusters:
        scale = ", on the log scale" if all(logged) else ", logs where taken" * any(logged)
        if parts := {cohort.record.columns[name].part for name in names} - {None}:
            scale += f", with parts as {'log-ratios' if 'clr' in parts else 'shares'}"
        sizes = found.sizes[profiles.clusters].to_numpy()
        groups = dressed(profiles.clusters, sizes, described["cluster_names"], described["colors"])
        # All the featured variables, as the caption says, even if many clusters make that long.
        boxes: dict[str, Any] = {"log": log_axes, "top": len(names) if featured else None}
        shifts = profiles.shifts[names].to_numpy().T
        if weights is not None:
            totals = [findings.tables.weight_totals[number] for number in profiles.clusters]
            groups, boxes["weights"] = replace(groups, weights=np.array(totals)), weights[open_rows]

        def heat_map(figure: Figure) -> object:
            ax = draw_profiles(shifts, variables, groups, MOST_PROFILED, figure.add_subplot())
            if findings.families:
                mark_families(ax, variables, [findings.families[name] for name in names])
            return ax

        yield (
            "profiles",
            f"Each cluster's mean, in standard deviations from the overall mean{scale}.",
            [*selection, *divided, *by_row, *withheld, *noise],
            heat_map,
        )
        yield (
            "boxplots",
            f"Exposures by cluster{', on log axes' * log_axes}. Boxes show the median and "
            "quartiles.",
            [*selection, *divided, *by_row, *withheld, *sampled],
            lambda fig: plot.boxplots(
                original[open_rows], labels[open_rows], **described, **boxes, fig=fig
            ),
        )
    styles = dressed(list(found.sizes.index), found.sizes.to_numpy(), findings.names, colors)
    yield from _on_grid(findings, styles)
    yield from _calendar_and_changes(findings, styles)
    space = every if found.distances is None else found.distances
    yield (
        "clusters",
        "The rows in the space that was clustered, reduced to two dimensions if it has more. "
        "Clusters that overlap here may be apart in the other dimensions.",
        [*sampled, *unweighted],
        lambda fig: plot.clusters(space, labels, **everyone, ax=fig.add_subplot()),
    )
    if "eps" in found.options:
        radius = {key: found.options[key] for key in ("eps", "min_samples") if key in found.options}
        yield (
            "k-distance",
            "The radius at which each row becomes a core row. A good eps is at the knee.",
            [],
            lambda fig: plot.k_distance(space, **radius, ax=fig.add_subplot()),
        )
    if (tree := found.tree) is not None:
        yield (
            "dendrogram",
            f"The {'approximate ' * tree.approximate}tree, coloured by cluster.",
            [],
            lambda fig: plot.dendrogram(tree, found.labels, **everyone, ax=fig.add_subplot()),
        )
    if (widths := found.silhouette) is not None:
        yield (
            "silhouette",
            "Each row's silhouette width: near 1 it is well inside its cluster, near 0 between "
            "two, and below 0 nearer to another.",
            [],
            lambda fig: plot.silhouette(widths, **everyone, ax=fig.add_subplot()),
        )
    if (resampled := found.stability) is not None:
        yield (
            "stability",
            "Each cluster's stability and separation.",
            [],
            lambda fig: plot.stability(resampled, **everyone, fig=fig),
        )
    if len(variables) > 1:
        r = findings.correlations
        if r is not None:
            order = list(map(unordered.index, names))
            r = r[np.ix_(order, order)]
        yield (
            "correlations",
            "Pearson's correlations among the exposures, as they were clustered.",
            [*selection, *unweighted],
            lambda fig: (
                plot.correlations(data, ax=fig.add_subplot())
                if r is None
                else draw_correlations(r, variables, "pearson", fig.add_subplot())
            ),
        )


def on_sweep_beside(findings: Findings) -> Iterator[str]:
    if findings.beside is not None:
        yield f"These are quicker fits, for comparison with k = {findings.plan.k}, which was given."
        if (rows := findings.beside[1]) < findings.cohort.n:
            yield f"They are of {rows:,} random rows, stratified by cluster."


def _calendar_and_changes(
    findings: Findings, groups: ClusterStyles
) -> Iterator[tuple[str, str, list[str], Draw]]:
    source = findings.source
    if (dates := findings.dates) is not None:
        fewest = 1 if rows_are_days(dates, source) else findings.plan.min_cell
        usual = usual_clusters(dates, findings.every_label, findings.observed, fewest)
        several = bool(dates.days[findings.cohort.kept].dropna().duplicated().any())
        caption = "Each day's cluster."
        if several:
            caption = (
                "The cluster that most of each day's rows are in, unweighted; at a tie, the lower."
            )
        blank = f", or has under {fewest} rows in clusters" * (fewest > 1)
        limits = ["A grey day has rows, but none in a cluster."] * bool((usual == 0).any())
        measured = " with a record of exposures" * (source.join is not None)
        limits.append(f"A blank day has no eligible observation{measured}{blank}.")
        if usual.any():
            yield (
                "calendar",
                caption,
                limits,
                lambda fig: draw_calendar(usual, groups, fig.add_subplot()),
            )
    if (sensitivity := findings.sensitivity) is not None and len(sensitivity.done):
        yield (
            "sensitivity",
            "The share of rows that change cluster under each other choice, by the cluster that "
            "they leave. It is of the rows that both analyses cluster, unweighted.",
            [],
            lambda fig: draw_changes(sensitivity.leaving, groups, fig.add_subplot()),
        )


def _on_grid(
    findings: Findings, groups: ClusterStyles
) -> Iterator[tuple[str, str, list[str], Draw]]:
    if findings.source.grid is None:
        return
    if (places := findings.map) is not None:
        caption = "Each place's cluster."
        if places.over:
            over = in_prose(map(str, places.over))
            caption = (
                f"The cluster that each place is in most often, over {over}; at a tie, the lower."
            )
        thinned = f"One cell in {' by '.join(map(str, places.steps))} is drawn."
        yield (
            "map",
            f"{caption} A place that has no cluster is blank.",
            [thinned] * places.is_thinned,
            lambda fig: draw_map(places.usual, places.x, places.y, groups, fig.add_subplot()),
        )
    if (shares := findings.shares) is not None:
        weight, title = findings.tables.weight, "Share of cells"
        how = "Each cell counts alike, whatever its area."
        if weight is not None:
            how, title = f"Cells are weighted by {findings.named([weight])}.", "Weighted share"
        yield (
            "shares-over-time",
            f"Each cluster's share of the cells that are in a cluster, at each time. {how}",
            [],
            lambda fig: draw_shares(shares, groups, title, fig.add_subplot()),
        )
