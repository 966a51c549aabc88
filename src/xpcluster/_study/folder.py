"""The files of a folder of results."""

import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .._cluster.trees.agnes import LINKAGES
from .._core import processes
from .._core.progress import track
from .._table1.result import Table1
from .._table1.spreadsheet import write_csv
from .figures import FIGURE_FILES, Picture, figure_jobs, write_captions
from .findings import Findings
from .labels import write_labels
from .plan import Plan
from .report import render
from .rows import analysed_rows
from .settings import SETTINGS_FILE, write_settings
from .sources import Source
from .stages import announce

_TYPESET = ("exposures", "covariates", "seasons", "excluded")
_FORMS = (".csv", ".html", ".md", ".tex", ".docx", "-unrounded.csv")
_PLAIN = (
    "flow",
    "shares",
    "choice-of-k",
    "stability",
    "ranking",
    "shares-over-time",
    "sensitivity",
)
_SLOWEST = ("tables", "boxplots", "correlations", "choice-of-k")
FILES = (
    *("labels.csv", "labels.nc", "rows.csv", "model.json", "report.html", SETTINGS_FILE),
    *(f"tables/{name}{form}" for name in _TYPESET for form in _FORMS),
    *(f"tables/{name}.csv" for name in _PLAIN),
    *(f"figures/{name}" for name in FIGURE_FILES),
)


def planned_files(plan: Plan, source: Source | None) -> list[str]:
    """The files that the study may write, as far as that is known before the work."""
    written = {
        "covariates": plan.covariates is not None,
        "choice-of-k": plan.method.takes_k,
        "stability": plan.bootstraps > 0,
        "k-distance": "eps" in plan.method.options,
        "dendrogram": plan.method.name in (*LINKAGES, "diana"),
        "sensitivity": plan.sensitivity,
        "rows.": plan.save_rows,
        "labels.": False,
        # Not known until the columns are.
        **dict.fromkeys(("ranking", "map", "shares-over-time", "excluded"), False),
        **dict.fromkeys(("seasons", "calendar"), isinstance(plan.date, str)),
    }
    unwritten = tuple(stem for stem, is_written in written.items() if not is_written)
    names = [name for name in FILES if not Path(name).name.startswith(unwritten)]
    names += [] if source is None else [source.labels_file]
    return [n for n in names if not n.endswith(".docx") or importlib.util.find_spec("docx")]


def write_folder(
    folder: Path, findings: Findings, *, cautions: Sequence[str], command: str
) -> None:
    announce(findings.source, "writing the tables, figures and report")
    pictures = _write_tables_and_figures(folder, findings)
    page = render(findings, pictures, cautions=cautions, command=command)
    # A file's name may hold bytes that are no text in any encoding.
    (folder / "report.html").write_bytes(page.encode(errors="replace"))
    findings.model.save(folder / "model.json")
    write_settings(folder / SETTINGS_FILE, findings.plan.options, findings.source.file_names)
    # Last, so that a run that is killed is unlikely to leave any row behind.
    if findings.plan.save_rows:
        write_csv(analysed_rows(findings), folder / "rows.csv", ids=findings.source.id_columns)
    write_each_label(folder, findings)


def write_each_label(folder: Path, findings: Findings) -> None:
    source, k = findings.source, findings.found.k
    names = findings.plan.cluster_names(k)
    write_labels(folder / source.labels_file, source, findings.every_label, k, names)


def _write_tables_and_figures(folder: Path, findings: Findings) -> dict[str, Picture]:
    # A study in blocks has a budget of memory, and a second more is nothing to it.
    count, done = 1 if findings.source.in_blocks else processes.count(), dict[str, Any]()
    with figure_jobs(folder / "figures", findings) as figures:
        tables = partial(_write_tables, folder / "tables", findings)
        jobs: dict[str, Callable[[], object]] = {"tables": tables, **figures}
        names = sorted(jobs, key=lambda name: name not in _SLOWEST)
        with track("tables and figures", len(jobs), "parts") as advance:
            for name, result in processes.as_completed(lambda name: jobs[name](), names, count):
                done[name] = result
                advance(1)
    pictures = {name: done[name] for name in figures}
    write_captions(folder / "figures", pictures)
    return pictures


def _write_tables(folder: Path, findings: Findings) -> None:
    folder.mkdir(exist_ok=True)  # a worker may have begun, and failed
    tables = findings.tables
    wholes = tables.exposures, tables.covariates, findings.seasons, findings.excluded
    for name, whole in zip(_TYPESET, wholes, strict=True):
        if isinstance(whole, Table1):
            # A reader may get an excerpt, but the CSV files are always complete.
            typeset = findings.typeset_exposures if whole is tables.exposures else whole
            whole.to_csv(folder / f"{name}.csv")
            write_csv(whole.numbers, folder / f"{name}-unrounded.csv")
            typeset.to_html(folder / f"{name}.html")
            typeset.to_markdown(folder / f"{name}.md")
            typeset.to_latex(folder / f"{name}.tex")
            if importlib.util.find_spec("docx"):
                typeset.to_docx(folder / f"{name}.docx")

    plain = {"flow": pd.DataFrame(findings.flow), "shares": tables.exposures.shares.reset_index()}
    for name, result in (
        ("choice-of-k", findings.shown_sweep),
        ("stability", findings.found.stability),
    ):
        if result is not None:
            plain[name] = pd.DataFrame(result.table).reset_index()
    if (featured := findings.featured) is not None and featured.shares is not None:
        ranking = featured.shares.rename_axis("variable")
        plain["ranking"] = ranking.reset_index(name="share_between_clusters")
    if (shares := findings.shares) is not None:
        by_time = shares.rename(columns=findings.names).add_prefix("cluster_")
        plain["shares-over-time"] = by_time.reset_index()
    if findings.sensitivity is not None:
        plain["sensitivity"] = findings.sensitivity.table
    for name, table in plain.items():
        write_csv(table, folder / f"{name}.csv")
