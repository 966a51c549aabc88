"""Table 1: each variable, by cluster and overall."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._core.types import Frame, Labels, MissingCodes, Names, Table, Values
from .._inputs.columns import as_frame
from .._prepare.recipe import Prepared
from .characteristics import frame_of
from .groups import find_groups
from .options import TableOptions
from .result import Table1
from .tabulate import Tabulation, require_detected_to_show


def table1(
    frame: Table,
    labels: Labels,
    *,
    columns: Names | None = None,
    categorical: Names | None = None,
    continuous: Names | None = None,
    names: Mapping[str, str] | None = None,
    cluster_names: Mapping[Any, str] | Sequence[str] | None = None,
    value_labels: Mapping[str, Mapping[Any, str]] | None = None,
    stats: Names | Mapping[str, Names] = ("mean_sd", "median_range"),
    smd: bool = False,
    tests: bool | str | Mapping[str, str] = False,
    clustered: Frame | Names | None = None,
    weights: Values | None = None,
    strata: Values | None = None,
    psu: Values | None = None,
    na: MissingCodes | None = None,
    real: MissingCodes | None = None,
    min_cell: int = 1,
    digits: int = 3,
    caption: str | None = None,
) -> Table1:
    """Describe each variable by cluster and overall, as a paper's first table does.

    Parameters
    ----------
    frame : data frame or Prepared
        The variables. The result of `prepare` gives its columns in their original units.
    labels : Series, array, list or str
        Each row's cluster, or the name of that column. A Series is aligned by its index. A row
        whose label is -1, missing or absent is in no cluster, and is left out of Overall too.
    columns : str or list of str, optional
        Names or globs, in order. Identifiers, dates and flags are shown only by exact name.
    categorical, continuous : str or list of str, optional
        Settle a numeric column's kind. Otherwise 0/1, and up to seven small whole numbers that
        repeat, are categories.
    names, cluster_names : dict, optional
        Display names, by column and by label. `cluster_names` may be a list, in order.
    value_labels : dict by column, optional
        A label for each code, as in ``{"sex": {1: "Male", 2: "Female"}}``, in the order to show.
        Codes that share a label become one category.
    stats : str, list of str or dict by column, default ("mean_sd", "median_range")
        Also "median_iqr", "geometric" and "detected".
    smd : bool, default False
        Add the absolute standardized difference, averaged over pairs of clusters.
    tests : bool, str or dict by column, default False
        Add p-values, each with its test's name. True is Welch's test for numbers, and for
        categories chi-squared, or Fisher's where counts are small. Or choose from "welch",
        "anova", "kruskal", "chi2" and "fisher".
    clustered : Prepared, data frame, or list of str, optional
        What the clusters were made from; ``[]`` if nothing in this table. Required with `tests`:
        clusters differ in those variables by construction, so they get no p-value.
    weights : Series, array, list or str, optional
        Survey weights. With them, `tests` needs `strata` or `psu`.
    strata, psu : Series, array, list or str, optional
        Each row's stratum, and its primary sampling unit within that stratum. Without `strata`
        there is one, and without `psu` each row is its own. The standard errors of `shares` are
        then design-based, and so are the tests: Wald's for means, and Rao and Scott's for
        categories. Rows in no cluster or with a missing value stay in the design, as do any rows
        that these Series have beyond the table's.
    na, real : optional
        As in `prepare`.
    min_cell : int, default 1
        A cluster with fewer rows shows only its count, and is not in Overall. Nor are statistics
        of fewer values shown.
    digits : int, default 3
        Significant digits.
    caption : str, optional

    Returns
    -------
    Table1
        With the unrounded `numbers` and `shares`, and ``to_html``, ``to_markdown``, ``to_latex``,
        ``to_csv`` and ``to_docx``.

    References
    ----------
    Rao, J. N. K. and Scott, A. J. (1984). Annals of Statistics, 12, 46-60.

    Lumley, T. (2004). Analysis of complex survey samples. Journal of Statistical Software, 9(8).

    Examples
    --------
    >>> import xpcluster as xc
    >>> cohort = xc.datasets.simulate_exposures(200, 4, cohort=True, rng=0)
    >>> table = xc.table1(cohort, cohort["profile"], columns=["age", "sex"])
    >>> int(table.sizes["Overall"])
    200
    """
    options = TableOptions(
        columns=columns,
        categorical=categorical,
        continuous=continuous,
        names=names,
        value_labels=value_labels,
        stats=stats,
        smd=smd,
        tests=tests,
        clustered=clustered,
        na=na,
        real=real,
        min_cell=min_cell,
        digits=digits,
        caption=caption,
    )
    rows = frame if isinstance(frame, Prepared) else as_frame(frame)
    groups = find_groups(frame_of(rows), labels, weights, strata, psu)
    reserved = [name for name in (labels, weights, strata, psu) if isinstance(name, str)]
    tabulation = Tabulation(
        rows,
        options,
        weighted=weights is not None,
        design=groups.psus is not None,
        reserved=reserved,
    )
    require_detected_to_show(options.stats, [tabulation])
    tabulation.add(rows, groups)
    return tabulation.table(rows, groups, cluster_names)
