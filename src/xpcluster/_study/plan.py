"""What the user asked of a study, checked before any data is read."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._cluster.methods import METHODS, Method, method_named
from .._core import devices
from .._core.arguments import one_of, whole_number, yes_or_no
from .._core.options import OptionError, OptionTypeError, spell
from .._distance.metrics import METRICS, ON_AMOUNTS
from .._inputs.columns import as_list
from .._inputs.kinds import column_kinds, parsed_kinds
from .._inputs.levels import by_cluster
from .._prepare.prepare import prepare
from .._prepare.variable import SUBSTITUTES
from .._read.conditions import Condition, parse_conditions
from .._read.long_tables import Long, parse_long
from .._read.read_table import read_table
from ..plot._groups import MOST_CLUSTERS
from .labels import NOISE_NAME

# The options that a study hands on to read_table, prepare and table1.
READING = tuple(n for n in read_table.__kwdefaults__ or () if n != "dates")
PREPARING = tuple(
    n for n in prepare.__kwdefaults__ or () if n not in ("columns", "log", "scale", "weights")
)
DESIGN = ("weights", "strata", "psu")
DESCRIBING = (
    *("names", "value_labels", "families", "cluster_names", "stats", "smd", "tests"),
    *(*DESIGN, "min_cell", "digits"),
)
MIN_CELL = 5
_SWITCHES = ("weighted_clustering", "sensitivity", "save_rows")


@dataclass(frozen=True, kw_only=True)
class Plan:
    columns: Any
    covariates: Any
    id: Any
    where: list[Condition]
    long: Long | None
    date: str | bool | None  # False for none, and None for one that is named like it
    date_format: str | None
    weighted_clustering: bool
    sensitivity: bool
    save_rows: bool
    log: Any
    scale: Any
    method: Method
    metric: str
    power: float | None
    k: int | None  # if it was given
    ks: list[int] | None  # if a range was given
    criteria: Any
    micro_clusters: int | None
    bootstraps: int
    seed: int
    device: str | None
    reading: dict[str, Any]
    preparing: dict[str, Any]
    describing: dict[str, Any]
    fitting: dict[str, Any]
    options: dict[str, Any]  # all of them, as they were given

    @property
    def mixed(self) -> bool:
        """Whether categories and missing values are clustered as they are."""
        return self.method.takes_mixed or self.metric == "gower"

    @property
    def reads_more(self) -> bool:
        """Whether the tables need columns that are not clustered."""
        return self.covariates is not None or "weights" in self.describing

    @property
    def where_columns(self) -> list[str]:
        return list(dict.fromkeys(name for condition in self.where for name in condition.columns))

    @property
    def has_design(self) -> bool:
        return "strata" in self.describing or "psu" in self.describing

    @property
    def min_cell(self) -> int:
        return whole_number(self.describing.get("min_cell", MIN_CELL), "min_cell")

    def cluster_names(self, k: int) -> tuple[str, ...] | None:
        """The user's names, in the order of the clusters' numbers."""
        if (given := self.describing.get("cluster_names")) is None:
            return None
        numbers = range(1, k + 1)
        if hasattr(given, "items"):
            names = tuple(map(str, by_cluster(given, numbers, numbers, "cluster_names")))
        else:
            names = tuple(
                filter(None, map(str.strip, ",".join(map(str, as_list(given))).split(",")))
            )
        if not len(names) == len(set(names)) == k or NOISE_NAME in names:
            raise OptionError(
                "cluster_names",
                f": there are {k} clusters, so give {k} different names, in the order of "
                f"their numbers, and none {NOISE_NAME!r}.",
            )
        return names

    @property
    def named_kinds(self) -> Mapping[str, str]:
        kinds = parsed_kinds(self.fitting.get("kinds", {}))
        if not isinstance(kinds, Mapping):
            raise OptionTypeError("kinds", "must name its columns here, as {'visits': 'count'}.")
        return kinds

    def kinds(self, names: list[str]) -> list[str | None]:
        """What the method is told that each of these columns holds."""
        return column_kinds(self.named_kinds, names)

    @property
    def substitute(self) -> float:
        rule = self.preparing.get("substitute", "sqrt2")
        return SUBSTITUTES[one_of(rule, "substitute", SUBSTITUTES)]

    @property
    def missing(self) -> str:
        return self.preparing.get("missing", "keep" if self.mixed else "drop")


def make_plan(options: Mapping[str, Any], **given: Any) -> Plan:
    """Sort `options` among the steps that take them, and refuse what cannot go together."""
    options = {name: value for name, value in options.items() if value is not None}
    as_given = given | options
    of_methods = {name for method in METHODS.values() for name in method.options}
    known = [*READING, *PREPARING, *DESCRIBING, *of_methods]
    for name in options.keys() - set(known):
        close = ["rng"] if name == "seed" else difflib.get_close_matches(name, [*known, *given], 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise TypeError(f"analyze has no option {name!r}.{hint}")
    reading, preparing, describing, fitting = (
        {name: value for name, value in options.items() if name in step}
        for step in (READING, PREPARING, DESCRIBING, of_methods)
    )
    method = method_named(given["method"], fitting)
    metric = one_of(given["metric"], "metric", METRICS)
    k, ks = _clusters(given["k"], method)
    checked: dict[str, Any] = {
        "method": method,
        "k": k,
        "where": parse_conditions(given["where"]),
        "long": parse_long(
            given["long"], given.pop("repeats"), given.pop("min_repeats"), preparing
        ),
        **{name: yes_or_no(given[name], name) for name in _SWITCHES},
        "scale": metric not in ON_AMOUNTS and _all_or_some(given["scale"]),
        "log": _all_or_some(given["log"]),
        "seed": whole_number(given.pop("rng"), "rng", least=0),
        "bootstraps": whole_number(given["bootstraps"], "bootstraps", least=0),
    }
    plan = Plan(
        **given | checked,
        ks=ks,
        reading=reading,
        preparing=preparing,
        describing=describing,
        fitting=fitting,
        options=as_given,
    )
    _require_consistent(plan)
    devices.choose(plan.device, devices.HOST, 0)  # a missing GPU is reported before the long work
    return plan


def _all_or_some(setting: Any) -> Any:
    return bool(setting) if isinstance(setting, int | np.bool_) else as_list(setting)


def _clusters(k: Any, method: Method) -> tuple[int | None, list[int] | None]:
    if k is None:
        return None, None
    if not method.takes_k:
        raise OptionError("k", f": {method.name} finds its own number of clusters. Leave it out.")
    several = isinstance(k, range | list | tuple)
    ks = [whole_number(each, "k") for each in (k[: MOST_CLUSTERS + 1] if several else [k])]
    if not 2 <= max(ks, default=0) <= MOST_CLUSTERS:
        raise OptionError("k", f": a study takes from 2 to {MOST_CLUSTERS} clusters.")
    return (None, ks) if len(set(ks)) > 1 else (ks[0], None)


def _require_consistent(plan: Plan) -> None:
    method = plan.method
    if plan.metric != "euclidean" and not method.takes_distances:
        others = ", ".join(name for name, each in METHODS.items() if each.takes_distances)
        raise ValueError(
            f"{method.name} cannot use {plan.metric} distances. Choose a {spell('method')} "
            f"that can: {others}."
        )
    if plan.power is not None and plan.metric != "minkowski":
        raise OptionError("power", f"goes with {spell('metric', 'minkowski')}.")
    if plan.missing == "keep" and not (plan.mixed or method.takes_distances):
        raise ValueError(
            f"{method.name} needs complete rows: use {spell('missing', 'drop')} or "
            f"{spell('missing', 'regression')}."
        )
    if plan.micro_clusters is not None and (method.name, plan.metric) != ("ward", "euclidean"):
        raise OptionError(
            "micro_clusters", f"goes with {spell('method', 'ward')} and Euclidean distances."
        )
    if plan.describing.get("tests") and plan.covariates is None:
        raise OptionError(
            "tests",
            ": only covariates are tested, and none was named. Name them in "
            f"{spell('covariates')}.",
        )
    for name in ("names", "value_labels"):
        if not isinstance(plan.describing.get(name, {}), Mapping):
            raise OptionTypeError(name, "must have an entry for each column that it is for.")
    needing: list[str] = [name for name in ("strata", "psu") if name in plan.describing]
    needing += ["weighted_clustering"] * plan.weighted_clustering
    if needing and "weights" not in plan.describing:
        raise OptionError(needing[0], f"needs {spell('weights')} too.")
    if plan.weighted_clustering and not method.takes_weights:
        others = ", ".join(name for name, each in METHODS.items() if each.takes_weights)
        raise OptionError(
            "weighted_clustering", f": {method.name} cannot weigh its rows. Use {others}."
        )
    if plan.criteria is not None and (plan.k is not None or not method.takes_k):
        raise OptionError("criteria", "chooses among several k, and here there is no k to choose.")
