"""The whole study as one call."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from .._core.options import spell
from .._core.prose import counted
from .._core.ranks import together
from .._core.types import Communicator, Names, Table
from .._inputs.columns import matching, read_iterators_once
from .._inputs.files import names_files
from .._read.long_tables import require_wide
from .assembly import explaining_dropped
from .cautions import cautions
from .clustering import cluster
from .cohort import gather
from .columns_in_use import columns_in_use
from .featured import correlations_on_disk, find_featured
from .findings import Findings
from .flow import compare_excluded
from .folder import FILES, planned_files
from .labels import require_writer
from .large import (
    gather_large,
    require_method_for_blocks,
    require_options_for_blocks,
    with_sample_of_each_cluster,
)
from .maps import find_map, find_shares
from .model_fit import fit_model
from .naming import display_names, find_families
from .narrative import write_methods
from .opening import open_source, shown_names
from .output import File, require_room, scratch_beside
from .patterns import find_patterns
from .plan import Plan, make_plan
from .profiles import find_profiles
from .result import Study
from .row_selection import select_rows
from .sensitivity import find_sensitivity
from .settings import reads_settings, with_settings
from .sources import Request, Source
from .stages import announce
from .tables import begin_tables, finish_tables, seasons_table
from .timing import find_dates


@reads_settings
def analyze(
    data: File | Sequence[File] | Table,
    *,
    out: File | None = None,
    overwrite: bool = False,
    settings: File | None = None,
    columns: Names | None = None,
    covariates: Names | None = None,
    id: Names | None = None,
    where: str | Sequence[str] | None = None,
    long: str | Mapping[str, str] | None = None,
    repeats: str | None = None,
    min_repeats: int | None = None,
    date: str | bool | None = None,
    date_format: str | None = None,
    log: bool | Names = False,
    scale: bool | Names = True,
    method: str = "kmeans",
    metric: str = "euclidean",
    power: float | None = None,
    k: int | Sequence[int] | None = None,
    criteria: Names | None = None,
    micro_clusters: int | None = None,
    weighted_clustering: bool = False,
    bootstraps: int = 100,
    sensitivity: bool = False,
    save_rows: bool = False,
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
        or array. What is too large for ``config(memory=)`` is read in blocks. A list of files that
        have different columns is joined on `id`.
    out, overwrite
        A folder for the results, as in `Study.save`. Without one, nothing is written.
    settings
        A TOML file of these keywords, such as the one that a study saves. A keyword that is given
        here replaces the file's.
    columns, covariates
        What to cluster, and what only to describe: names or globs, as a list or with commas. By
        default every measurement is clustered, but no identifier, row counter or date.
    id
        The column or columns that name the rows. By default it is a column named like an
        identifier, if its values are distinct, and otherwise the rows are numbered.
    where
        A condition that rows must meet, such as ``"age >= 20"``. It is parsed, and never run. The
        other rows get no cluster, and stay in a survey's design.
    long
        For a table with a row for each measurement, ``"species=value"`` names the column that says
        what was measured, and that of the values.
    repeats, min_repeats
        What makes one value of the measurements that share an `id`, such as a day's hours: "mean",
        "median", "min", "max", "first" or "last". With fewer than `min_repeats`, it is missing.
    date, date_format
        The column of dates, for seasons, weekdays and a calendar: by default one named like
        "date", and False for none. The format, such as ``"%d/%m/%Y"``, settles ambiguous ones.
    log, scale
        As in `prepare`. Bray-Curtis and Jaccard distances are never scaled.
    method, metric, power
        As in `choose_k`; `power` is Minkowski's.
    k, criteria
        The number of clusters, or a range in which `choose_k` picks one; by default 1 to 10.
    micro_clusters
        For an approximate Ward tree, as in `agnes`.
    weighted_clustering
        Use `weights` to prepare, cluster and validate too, and not only in the tables.
    bootstraps
        Resamples for `stability`; 0 leaves it out.
    sensitivity
        Repeat the study under other choices, one at a time, and count who changes cluster.
    save_rows
        Also write `Study.rows` as rows.csv, which holds each row's own values.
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
        `weights`, `strata` and `psu` name columns, and ``families={"PCBs": "pcb*"}`` groups the
        exposures in their table and in the profiles.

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
    options |= {"where": where, "long": long, "repeats": repeats, "min_repeats": min_repeats}
    options |= {"date": date, "date_format": date_format, "save_rows": save_rows}
    options |= {"weighted_clustering": weighted_clustering, "sensitivity": sensitivity}
    study = conduct(data, options | {"device": device}, out, overwrite=overwrite, comm=comm)
    if out is not None:
        study.save(out, overwrite=overwrite)
    return study


DEFAULTS = {
    name: default
    for name, default in inspect.unwrap(analyze).__kwdefaults__.items()
    if name not in ("out", "overwrite", "settings", "comm")
}


def conduct(
    data: Any, options: dict[str, Any], out: File | None, *, overwrite: bool, comm: Any = None
) -> Study:
    """Do a study that is to be saved in `out`, whose disk also holds any scratch file."""
    with together(comm) as ranks:
        read_iterators_once(asked := SimpleNamespace(**DEFAULTS | with_settings(options)))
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
                planned, inputs = planned_files(plan, source), source.files if source else ()
                require_room(out, FILES, planned, overwrite=overwrite, keep=inputs)

        require_out(None)
        ranks.gather(None)  # so that all ranks hear of a refusal before they read
        with scratch_beside(out):
            real, excluded = plan.preparing.get("real"), plan.preparing.get("exclude")
            choose = partial(columns_in_use, plan)
            long = plan.long and replace(plan.long, substitute=plan.substitute)
            assembling = long, real, excluded, plan.date_format
            request = Request(plan.reading, plan.columns, choose, ranks, *assembling)
            require_out(source := open_source(data, request, plan.id))
            if out is not None:
                require_writer(source.labels_file, source)
            with source.naming_rows(), explaining_dropped(source):
                findings = _find(source, plan)
    methods = write_methods(findings)
    return Study(
        exposures=findings.tables.exposures,
        covariates=findings.tables.covariates,
        cautions=cautions(findings),
        methods=" ".join(methods.paragraphs),
        references=methods.references,
        model=findings.model,
        command=_call(data, given | options),
        _findings=findings,
    )


def _find(source: Source, plan: Plan) -> Findings:
    if source.in_blocks:
        require_method_for_blocks(source, plan)
        require_options_for_blocks(source, plan)
    names = [*source.columns, *source.unread]
    if not source.widenings and source.grid is None and not matching(plan.columns, names):
        require_wide(names, f"name the exposures in {spell('columns')}")
    size = f"{source.total:,} rows and {len(source.columns):,} columns"
    announce(source, f"preparing a table of {size}")
    source, display = select_rows(source, plan), display_names(source, plan)
    dates, date_cautions = find_dates(source, plan)
    cohort, rows = gather_large(source, plan) if source.in_blocks else gather(source, plan)
    families = find_families(source.columns, cohort.recipe.columns, plan)
    begun = begin_tables(source, cohort, plan, display)
    announce(source, f"clustering {cohort.n:,} rows")
    found = cluster(rows, cohort, plan)
    announce(source, f"describing {counted(found.k, 'cluster')}")
    if source.in_blocks:
        cohort = with_sample_of_each_cluster(source, cohort, rows, found.labels, plan)
    tables = finish_tables(begun, source, cohort, found, display, plan)
    profiles = find_profiles(rows, cohort, found, tables.measured, plan.min_cell)
    featured, every = find_featured(profiles), cohort.of_every_row(found.labels)
    if plan.sensitivity:
        announce(source, "repeating the study under other choices")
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
        model=fit_model(rows, cohort, found, profiles, plan, source),
        display=display,
        families=families,
        dates=dates,
        date_cautions=date_cautions,
        seasons=None if dates is None else seasons_table(dates, source, cohort, found, plan),
        excluded=compare_excluded(source, every, tables, dates, display, plan),
        sensitivity=find_sensitivity(source, cohort, found, plan) if plan.sensitivity else None,
    )


def _call(data: Any, options: dict[str, Any]) -> str:
    """The call as the report shows it: without the defaults, or the folders of this computer."""
    stated = (f"{k}={v!r}" for k, v in options.items() if repr(v) != repr(DEFAULTS.get(k)))
    names = shown_names(data) if names_files(data) else []
    table = repr(names if len(names) > 1 else names[0]) if names else "table"
    return f"xc.analyze({', '.join([table, *stated])})"
