"""The whole study as one call, and its result."""

import importlib.util
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from .._cluster.trees.agnes import LINKAGES
from .._core.devices import HostArray
from .._core.notebook import as_html
from .._core.progress import LOGGER
from .._core.prose import counted
from .._core.ranks import joined, together
from .._core.types import Communicator, Mirrored, Names, Table
from .._inputs.columns import read_iterators_once
from .._inputs.files import names_files
from .._table1.result import Table1
from .._table1.spreadsheet import write_csv
from .._validation.choose_k import ChooseKResult
from .._validation.silhouette import SilhouetteResult
from .._validation.stability import StabilityResult
from .assignment import by_reason
from .cautions import cautions
from .clustering import Clustering, cluster
from .cohort import Cohort, gather
from .columns_in_use import columns_in_use
from .featured import correlations_on_disk, find_featured
from .figures import FIGURE_FILES, write_figures
from .findings import Findings
from .labels import NOISE, as_categories, named, numbered, require_writer, write_labels
from .large import gather_large, require_method_for_blocks, with_sample_of_each_cluster
from .maps import find_map, find_shares
from .model import Model
from .model_fit import fit_model
from .narrative import methods_paragraph
from .opening import Request, open_source, shown_names
from .output import File, require_room, scratch_beside, staged_folder
from .overview import profile_in_words, summary_lines
from .patterns import find_patterns
from .plan import Plan, make_plan
from .profiles import find_profiles
from .report import render
from .sources import Source
from .tables import TABLE_FILES, begin_tables, display_names, finish_tables, write_tables
from .verdict import verdict

FILES = (
    *("labels.csv", "labels.nc", "model.json", "report.html"),
    *(f"tables/{name}" for name in TABLE_FILES),
    *(f"figures/{name}" for name in FIGURE_FILES),
)
_ANNOUNCED_CELLS = 250_000  # a smaller study ends before anyone wonders


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """What `analyze` found. Clusters are numbered from 1, low to high, as in its files.

    Attributes
    ----------
    labels, named_labels
        For each input row, under its index: the cluster's number or its name, which are NaN if the
        row was excluded. The names are categories from low to high. So are DBSCAN's numbers, with
        -1 for noise last, so that a regression always takes the lowest cluster as its reference.
        A grid's are DataArrays on that grid. With `comm` they are of this rank's rows.
    k, sizes, wss
        The number of clusters, the rows in each, and the within-cluster sum of squares.
    columns, excluded_columns, excluded_rows
        What was clustered; why each other column was not; and how many rows were not, by reason.
    sweep, silhouette, stability
        The results of `choose_k`, `silhouette` and `stability`, or None where they did not run.
        The sweep's own labels are the method's, from 0, and of a random million rows at most.
    exposures, covariates
        The two tables, as `table1` gives them. The second is None without covariates.
    cautions, methods
        What to look at before trusting the clusters, and the methods paragraph.
    model
        What places a new cohort in these clusters.
    """

    exposures: Table1
    covariates: Table1 | None
    cautions: tuple[str, ...]
    methods: str
    model: Model
    command: str
    _findings: Findings

    @property
    def labels(self) -> Mirrored:
        every, source = self._every_row(), self._findings.source
        if self._findings.plan.method.takes_k or source.grid is not None:
            return numbered(every, source)
        return source.per_row(as_categories(every, range(1, self.k + 1), NOISE), "cluster")

    @property
    def named_labels(self) -> Mirrored:
        findings = self._findings
        return named(self._every_row(), findings.source, list(findings.names.values()))

    @property
    def k(self) -> int:
        return self._findings.found.k

    @property
    def sizes(self) -> pd.Series:
        return self._findings.found.sizes.copy()

    @property
    def wss(self) -> float:
        return self._findings.found.wss

    @property
    def columns(self) -> list[str]:
        return self._findings.cohort.recipe.columns

    @property
    def excluded_columns(self) -> pd.Series:
        left_out = self._findings.cohort.record.left_out
        return pd.Series({name: str(why) for name, why in left_out.items()}, dtype=object)

    @property
    def excluded_rows(self) -> pd.Series:
        return by_reason(self._findings.cohort.record.excluded_rows)

    @property
    def sweep(self) -> ChooseKResult | None:
        return self._findings.found.sweep

    @property
    def silhouette(self) -> SilhouetteResult | None:
        return self._findings.found.silhouette

    @property
    def stability(self) -> StabilityResult | None:
        return self._findings.found.stability

    def save(self, out: File, *, overwrite: bool = False) -> None:
        """Write labels.csv, report.html, model.json, tables/ and figures/ in the folder `out`.

        An earlier result there is an error, unless `overwrite`. Other files, and those edited
        since, are never replaced: one that is in the way is an error. A grid's labels are in
        labels.nc. A study that had `comm` is saved by all its ranks together.
        """
        source = self._findings.source
        with joined(source.ranks):
            if source.ranks.rank:
                self._write_labels(Path(out))
                return
            with staged_folder(out, FILES, overwrite=overwrite, keep=source.files) as folder:
                self._write(folder)

    def _write(self, folder: Path) -> None:
        findings = self._findings
        _announce(findings.source, "writing the tables, figures and report")
        typeset = findings.typeset_exposures
        write_tables(folder / "tables", findings.tables, typeset, findings.featured, findings.found)
        if (shares := findings.shares) is not None:
            table = shares.rename(columns=findings.names).add_prefix("cluster_").reset_index()
            write_csv(table, folder / "tables" / "shares-over-time.csv")
        pictures = write_figures(folder / "figures", findings)
        page = render(
            findings, pictures, cautions=self.cautions, methods=self.methods, command=self.command
        )
        # A file's name may hold bytes that are no text in any encoding.
        (folder / "report.html").write_bytes(page.encode(errors="replace"))
        self.model.save(folder / "model.json")
        # Last, so that a run that is killed is unlikely to leave any row behind.
        self._write_labels(folder)

    def _write_labels(self, folder: Path) -> None:
        source, names = self._findings.source, self._findings.plan.cluster_names(self.k)
        write_labels(folder / source.labels_file, source, self._every_row(), self.k, names)

    def _every_row(self) -> HostArray:
        return _every_row(self._findings.cohort, self._findings.found)

    def __repr__(self) -> str:
        advice = (f"Caution     {each}" for each in self.cautions)
        return "\n".join([*summary_lines(self._findings), *advice])

    def _repr_html_(self) -> str:
        findings = self._findings
        rows = {
            name: (self.sizes[n], profile_in_words(findings, n))
            for n, name in findings.names.items()
        }
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="cluster"), ["size", "profile"])
        facts = (
            findings.plan.method.title,
            f"{findings.cohort.n:,} of {findings.source.total:,} rows",
        )
        return as_html("Study", facts, table, [verdict(findings), *self.cautions])


def analyze(
    data: File | Sequence[File] | Table,
    *,
    out: File | None = None,
    overwrite: bool = False,
    columns: Names | None = None,
    covariates: Names | None = None,
    id: str | None = None,
    log: bool | Names = False,
    scale: bool | Names = True,
    method: str = "kmeans",
    metric: str = "euclidean",
    power: float | None = None,
    k: int | Sequence[int] | None = None,
    criteria: Names | None = None,
    micro_clusters: int | None = None,
    bootstraps: int = 100,
    rng: int = 1,
    device: str | None = None,
    comm: Communicator | None = None,
    **options: Any,
) -> Study:
    """Go from a table to its exposure profiles, as ``xpcluster analyze`` does.

    Parameters
    ----------
    data
        A frame, a file that `read_table` reads, or any large source: a ``.npy``, NetCDF or Zarr
        file; a folder, glob or list of Parquet or NetCDF files; an xarray Dataset; or a lazy frame
        or array. What is too large for ``config(memory=)`` is read in blocks.
    out, overwrite
        A folder for the results, as in `Study.save`. Without one, nothing is written.
    columns, covariates
        What to cluster, and what only to describe: names or globs, as a list or with commas. By
        default every measurement is clustered, but no identifier, row counter or date.
    id
        The column that names the rows. By default it is a column named like an identifier, if its
        values are distinct, and otherwise the rows are numbered.
    log, scale
        As in `prepare`. Bray-Curtis and Jaccard distances are never scaled.
    method, metric, power
        As in `choose_k`; `power` is Minkowski's.
    k, criteria
        The number of clusters, or a range in which `choose_k` picks one; by default 1 to 10.
    micro_clusters
        For an approximate Ward tree, as in `agnes`.
    bootstraps
        Resamples for `stability`; 0 leaves it out.
    rng
        The seed, a whole number, which the report records.
    device
        As in `kmeans`.
    comm
        An mpi4py communicator. Files are shared out among its ranks, and any other table is this
        rank's own rows. The ranks of a machine take its GPUs in turn. Rank 0 writes the results.
    **options
        Those of `read_table`, `prepare`, `table1` and the method, such as ``na=-200``,
        ``limits={"lead": 0.05}``, ``cluster_names=["low", "high"]`` or ``nstart=500``. Here
        `min_cell` is 5 by default, and also keeps a smaller cluster out of the figures and model.

    Returns
    -------
    Study
        The labels, tables, cautions, methods paragraph and model.

    Examples
    --------
    >>> import xpcluster as xc
    >>> cohort = xc.datasets.simulate_exposures(300, 8, 2, separation=3, cohort=True, rng=1)
    >>> study = xc.analyze(cohort, columns="lead,cadmium,pcb*", covariates="age,sex", log=True)
    >>> study.k, len(study.labels)
    (2, 300)
    """
    options |= {"columns": columns, "covariates": covariates, "id": id, "log": log, "scale": scale}
    options |= {"method": method, "metric": metric, "power": power, "k": k, "criteria": criteria}
    options |= {"micro_clusters": micro_clusters, "bootstraps": bootstraps, "rng": rng}
    study = conduct(data, options | {"device": device}, out, overwrite=overwrite, comm=comm)
    if out is not None:
        study.save(out, overwrite=overwrite)
    return study


DEFAULTS = {
    k: v for k, v in (analyze.__kwdefaults__ or {}).items() if k not in ("out", "overwrite", "comm")
}


def conduct(
    data: Any, options: dict[str, Any], out: File | None, *, overwrite: bool, comm: Any = None
) -> Study:
    """Do a study that is to be saved in `out`, whose disk also holds any scratch file."""
    with together(comm) as ranks:
        read_iterators_once(asked := SimpleNamespace(**DEFAULTS | options))
        options = vars(asked)
        given = {name: options.pop(name) for name in DEFAULTS}
        names = shown_names(data) if names_files(data) else None
        shared = {
            name: repr(value) for name, value in (given | options).items() if name != "device"
        }
        ranks.agree(data=repr(names), options=repr(sorted(options)), **shared)
        plan = make_plan(options, **given | {"device": ranks.own_device(given["device"])})

        def require_out(source: Source | None) -> None:
            if out is not None and not ranks.rank:
                planned, inputs = _planned_files(plan, source), source.files if source else ()
                require_room(out, FILES, planned, overwrite=overwrite, keep=inputs)

        require_out(None)
        ranks.gather(None)  # so that all ranks hear of a refusal before they read
        with scratch_beside(out):
            request = Request(plan.reading, plan.columns, partial(columns_in_use, plan), ranks)
            require_out(source := open_source(data, request, plan.id))
            if out is not None:
                require_writer(source.labels_file, source)
            with source.naming_rows():
                findings = _find(source, plan)
    return Study(
        exposures=findings.tables.exposures,
        covariates=findings.tables.covariates,
        cautions=cautions(findings),
        methods=methods_paragraph(findings),
        model=findings.model,
        command=_call(data, given | options),
        _findings=findings,
    )


def _find(source: Source, plan: Plan) -> Findings:
    if source.in_blocks:
        require_method_for_blocks(source, plan)
    size = f"{source.total:,} rows and {len(source.columns):,} columns"
    _announce(source, f"preparing a table of {size}")
    display = display_names(source.columns, plan)
    cohort, rows = gather_large(source, plan) if source.in_blocks else gather(source, plan)
    begun = begin_tables(cohort, plan, display)
    _announce(source, f"clustering {cohort.n:,} rows")
    found = cluster(rows, cohort, plan)
    _announce(source, f"describing {counted(found.k, 'cluster')}")
    if source.in_blocks:
        cohort = with_sample_of_each_cluster(source, cohort, rows, found.labels, plan)
    tables = finish_tables(begun, source, cohort, found, plan)
    profiles = find_profiles(rows, cohort, found, tables.measured, plan.min_cell)
    featured, every = find_featured(profiles), _every_row(cohort, found)
    return Findings(
        source=source,
        plan=plan,
        cohort=cohort,
        found=found,
        profiles=profiles,
        featured=featured,
        correlations=correlations_on_disk(rows, cohort, featured),
        patterns=find_patterns(cohort, cohort.of_shown(found.labels)),
        map=find_map(source, every, found.k),
        shares=find_shares(source, every, found.k, plan),
        tables=tables,
        model=fit_model(rows, cohort, found, profiles, plan, source.id),
        display=display,
    )


def _every_row(cohort: Cohort, found: Clustering) -> HostArray:
    labels = np.zeros(len(cohort.kept), np.int8)
    labels[cohort.kept] = found.labels
    return labels


def _planned_files(plan: Plan, source: Source | None) -> list[str]:
    """The files that the study may write, as far as that is known before the work."""
    written = {
        "covariates": plan.covariates is not None,
        "choice-of-k": plan.k is None and plan.method.takes_k,
        "stability": plan.bootstraps > 0,
        "k-distance": "eps" in plan.method.options,
        "dendrogram": plan.method.name in (*LINKAGES, "diana"),
        "labels.": False,
        # Not known until the columns are.
        **dict.fromkeys(("ranking", "map", "shares-over-time"), False),
    }
    unwritten = tuple(stem for stem, is_written in written.items() if not is_written)
    names = [name for name in FILES if not Path(name).name.startswith(unwritten)]
    names += [] if source is None else [source.labels_file]
    return [n for n in names if not n.endswith(".docx") or importlib.util.find_spec("docx")]


def _announce(source: Source, stage: str) -> None:
    large = source.total * len(source.columns) >= _ANNOUNCED_CELLS
    LOGGER.log(logging.INFO if large else logging.DEBUG, stage)


def _call(data: Any, options: dict[str, Any]) -> str:
    """The call as the report shows it: without the defaults, or the folders of this computer."""
    stated = (f"{k}={v!r}" for k, v in options.items() if repr(v) != repr(DEFAULTS.get(k)))
    names = shown_names(data) if names_files(data) else []
    table = repr(names if len(names) > 1 else names[0]) if names else "table"
    return f"xc.analyze({', '.join([table, *stated])})"
