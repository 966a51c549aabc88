"""The flags of each command. A flag that is not given is left to the library's default."""

import argparse
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from .. import __version__
from . import values
from .syntax import flag

_EXAMPLE = r"""example:
  xpcluster analyze cohort.csv --columns 'pcb*,lead' --covariates age,sex --log --out results

NAMES are column names or globs, separated by commas. Quote a glob.
In NAME=VALUE and in WORDS, write a comma of the text's own as \,: --na 'lost\, no tube'."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments") and ": -" not in message:
            message += ". Separate names with commas, and put quotes around a glob or a space"
        self.exit(2, f"xpcluster: error: {message}. See {self.prog} --help.\n")


def parse(argv: list[str]) -> tuple[str, dict[str, Any]]:
    """The command's name, and its options under the library's names."""
    parser = _Parser(
        prog="xpcluster",
        description="Find exposure profiles by cluster analysis. Start with: xpcluster demo",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"xpcluster {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, purpose, add_flags in (
        ("demo", "run a whole study on a simulated cohort", _demo),
        ("analyze", "go from a file to labels, tables, figures and a report", _analyze),
        ("assign", "put a new cohort into the clusters of a study", _assign),
        ("info", "show versions, threads, and whether a GPU works", None),
    ):
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            argument_default=argparse.SUPPRESS,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if add_flags and name in argv[:1]:  # the table of methods takes a moment to load
            add_flags(command)

    options = vars(parser.parse_args(_attach_negatives(argv) or ["--help"]))
    for name in options.keys() & values.GATHERED.keys():
        try:
            options[name] = values.GATHERED[name](options[name])
        except argparse.ArgumentTypeError as error:
            parser.error(f"argument {flag(name)}: {error}")
    return options.pop("command"), options


def _attach_negatives(argv: list[str]) -> list[str]:
    """Join ``--na -200,-999``, whose value argparse would take for a flag."""
    joined: list[str] = []
    for word in argv:
        if joined and joined[-1] in ("--na", "--real") and re.match(r"-(?!-[a-z])", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _demo(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", help="folder (default xpcluster-demo); if used, DIR-2 and so on")
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")
    _resources(parser)


def _assign(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a study's model.json, or its folder")
    add("data", metavar="FILE", nargs="+", help="the new cohort; columns are matched by name")
    add(
        "--out",
        required=True,
        metavar="FILE",
        help="CSV of the id, cluster and far; for a grid, .nc too",
    )
    add("--overwrite", action="store_true", help="replace that file if it exists")
    add("--id", metavar="NAMES", help="columns that name the rows (default: the study's)")
    _long(add)
    limits = "this cohort's detection limits (default: the study's)"
    add("--limits", action="extend", type=values.pairs, metavar="[NAME=]LIMIT", help=limits)
    add("--flags", action="extend", type=values.pairs, metavar="FLAG", help="a long table's flag")
    _reading(parser)
    _resources(parser, mpi=True)


def _analyze(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.epilog = "xpcluster analyze FILE --out DIR [options]", _EXAMPLE
    add = parser.add_argument
    formats = "CSV, text, Excel, SAS, Stata, SPSS, R, zip or .npy; or Parquet, NetCDF or Zarr"
    add(
        "data",
        metavar="FILE",
        nargs="+",
        help=f"{formats}. Several are joined on --id, unless they are parts of one table",
    )
    add("--out", required=True, metavar="DIR", help="folder for the results")
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")

    add("--settings", metavar="FILE", help="TOML file of options, which these flags overrule")
    add("--save-rows", action="store_true", help="also write rows.csv, with each row's own values")

    add = parser.add_argument_group("rows").add_argument
    add("--id", metavar="NAMES", help="column that names the rows, or several such as site,date")
    add("--where", action="append", metavar="CONDITION", help="rows to study, such as 'age >= 20'")
    _long(add)
    add("--date", metavar="NAME", help="dates, for seasons (default: a column named like date)")
    add("--no-date", dest="date", action="store_false", help="use no dates")
    add("--date-format", metavar="FORMAT", help="for ambiguous dates, such as %%d/%%m/%%Y")

    add = parser.add_argument_group("columns").add_argument
    names = partial(add, action="append", metavar="NAMES")
    names("--columns", help="what to cluster (default: every measurement)")
    names("--covariates", help="what only to describe by cluster")
    names("--exclude", help="what to leave out")
    names("--categorical", help="numeric codes that are categories")
    names("--continuous", help="small whole numbers that are amounts, not categories")
    _preparing(parser)
    _clustering(parser)
    _survey(parser)
    _describing(parser)
    _reading(parser)
    _resources(parser, mpi=True)


def _long(add: Callable[..., object]) -> None:
    add("--long", metavar="NAME=VALUE", help="a long table's two columns, such as species=value")
    rules = "mean, median, min, max, first or last"
    add("--repeats", metavar="HOW", help=f"for measurements that share an id: {rules}")
    add("--min-repeats", type=int, metavar="N", help="with fewer of them, a value is missing")


def _survey(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("surveys").add_argument
    add("--weights", metavar="NAME", help="survey weights or cell areas, for the tables")
    add("--weighted-clustering", action="store_true", help="use them in the clustering too")
    add("--strata", metavar="NAME", help="strata, for standard errors and tests")
    add("--psu", metavar="NAME", help="primary sampling units, likewise")


def _preparing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("preparation")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    by_column = partial(add, action="extend", type=values.pairs)
    either("--log", action="store_true", help="take natural logs")
    either("--log-columns", dest="log", action="append", metavar="NAMES", help="log these only")
    add("--no-scale", dest="scale", action="store_false", help="do not standardize")
    add("--scaling", metavar="HOW", help="sd (default), or robust: by the median and IQR")
    add("--missing", metavar="HOW", help="drop (such rows), regression, median, mean or keep")
    add("--zeros", metavar="HOW", help="half-minimum: half the least positive value, before a log")
    add("--negatives", metavar="HOW", help="zero: set negative readings to 0, likewise")
    add("--composition", metavar="HOW", help="cluster shares, or clr for centered log-ratios")
    add("--parts", action="append", metavar="NAMES", help="the composition's (default: all)")
    by_column("--limits", metavar="[NAME=]LIMIT", help="detection limits, or columns of them")
    by_column("--flags", metavar="NAME=FLAG", help="columns that are 1 below detection")
    add("--substitute", metavar="HOW", help="for non-detects: sqrt2 (default), half or limit")
    add("--min-detected", type=float, metavar="SHARE", help="drop a column detected less often")
    by_column("--divide-by", metavar="[NAME=]DIVISOR", help="creatinine, lipids or mass")


def _clustering(parser: argparse.ArgumentParser) -> None:
    from .._cluster.methods import METHODS
    from .._distance.metrics import METRICS
    from .._validation.criteria import CRITERIA

    add = parser.add_argument_group("clustering").add_argument
    add("--method", metavar="NAME", help=f"{', '.join(METHODS)} (default kmeans)")
    add("--metric", metavar="NAME", help=f"{', '.join(METRICS)} (default euclidean)")
    add("--power", type=float, metavar="P", help="Minkowski's power (default 2)")
    add("--k", type=values.clusters, help="clusters, or a range to choose in (default 1-10)")
    add("--criteria", type=values.words, metavar="LIST", help=f"for k: {', '.join(CRITERIA)}")
    add("--micro-clusters", type=int, metavar="N", help="leaves of an approximate Ward tree")
    add("--bootstraps", type=int, metavar="N", help="resamples for stability (default 100)")
    add("--sensitivity", action="store_true", help="repeat the study under other choices")
    add("--seed", dest="rng", type=int, metavar="N", help="random seed (default 1)")

    add = parser.add_argument_group("options of the methods").add_argument
    for name in dict.fromkeys(name for method in METHODS.values() for name in method.options):
        users: dict[str, list[str]] = {}
        for method in (each for each in METHODS.values() if name in each.options):
            kind, meaning, _ = method.options[name]
            users.setdefault(meaning, []).append(method.name)
        how: dict[str, Any] = (
            {"action": argparse.BooleanOptionalAction} if kind is bool else {"type": kind}
        )
        text = "; ".join(f"{meaning} ({', '.join(who)})" for meaning, who in users.items())
        add(flag(name), **how, help=text.replace("%", "%%"))


def _describing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tables").add_argument
    add("--names", action="extend", type=values.label, metavar="NAME=TEXT", help="a display name")
    add(
        "--cluster-names",
        metavar="LIST",
        help="from low to high, such as low,high; of a composition, by falling size",
    )
    stats = "of mean_sd, median_range (the default two), median_iqr, geometric, detected"
    lists = partial(add, action="extend", type=partial(values.pairs, runs_on=True))
    lists("--stats", metavar="[NAME=]LIST", help=stats)
    lists("--value-labels", metavar="NAME=CODE:TEXT", help="such as sex=1:male,2:female")
    lists("--families", metavar="FAMILY=NAMES", help="groups of exposures, such as 'PCBs=pcb*'")
    add("--digits", type=int, metavar="N", help="significant digits (default 3)")
    add("--smd", action="store_true", help="add standardized differences")
    add("--tests", action="store_true", help="add p-values for the covariates")
    add("--min-cell", type=int, metavar="N", help="fewest rows that are described (default 5)")


def _reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading").add_argument
    pairs = partial(values.pairs, runs_on=True)
    codes = partial(add, action="extend", type=pairs, metavar="[NAME=]VALUE")
    listing = partial(add, action="extend", type=values.words)
    rows = partial(add, action="extend", type=values.rows, metavar="ROWS")
    codes("--na", help="values that mean missing, such as -200,lost or lead=77,99")
    codes("--real", help="values that only look like such codes")
    listing("--nondetects", metavar="WORDS", help="words that mean below detection, such as ND")
    add("--text", action="append", metavar="NAMES", help="columns to keep as text")
    add("--sep", type=values.separator, metavar="CHAR", help="separator: a character, tab or space")
    add("--decimal", metavar="MARK", help="decimal mark: . or ,")
    add("--encoding", metavar="NAME", help="text encoding, such as cp1250")
    add("--sheet", type=values.sheet, metavar="NAME", help="sheet's name, or its position from 1")
    add("--header", type=int, metavar="ROW", help="row of column names, from 1")
    rows("--skip", help="rows to leave out")
    rows("--keep", help="rows that are no summary")
    add("--transpose", action=argparse.BooleanOptionalAction, help="each column is an observation")
    add("--pad", action="store_true", help="accept rows that end early")


def _resources(parser: argparse.ArgumentParser, *, mpi: bool = False) -> None:
    add = parser.add_argument_group("resources").add_argument
    add("--device", metavar="NAME", help="cpu (default), cuda, cuda:N or auto")
    add("--threads", type=int, metavar="N", help="CPU threads (default: every core)")
    add("--memory", metavar="SIZE", help="working memory, such as 2GB (default: what is free)")
    add("--scratch", metavar="DIR", help="folder for scratch files (default: beside the results)")
    add("--max-hours", type=float, metavar="H", help="refuse a step that is longer (default 24)")
    if mpi:
        add("--mpi", action=argparse.BooleanOptionalAction, help="share the job among MPI ranks")
