"""The columns that a study needs, which are all that it reads of a large source."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._inputs.columns import match, matching, split
from .._prepare.variable import implied_flags
from .plan import DESIGN, Plan

# Options whose values are columns, and those that only say something of the columns they name.
_SUPPORTING = ("limits", "flags", "divide_by", *DESIGN)
_QUALIFYING = (
    *("exclude", "categorical", "continuous", "na", "real", "names", "value_labels", "stats"),
    *("parts", "kinds", *_SUPPORTING),
)


def columns_in_use(plan: Plan, names: list[str], unfit: Sequence[str]) -> list[str]:
    """`unfit` columns are clustered only if they are named exactly."""
    options = plan.preparing | plan.describing | {"kinds": plan.named_kinds}
    exact = split(plan.columns, names)
    asked = names if plan.columns is None else match(plan.columns, names, "columns")
    excluded = match(options.get("exclude"), names, "exclude")
    used = {name for name in asked if name not in excluded and (name in exact or name not in unfit)}
    used |= {*match(plan.covariates, names, "covariates")}
    used |= {*match(plan.where_columns, names, "where")}
    used |= {*match(plan.date, names, "date")} if isinstance(plan.date, str) else set()
    for option in _SUPPORTING:
        setting = options.get(option)
        for value in setting.values() if isinstance(setting, Mapping) else [setting]:
            used |= {*match(value, names, option)} if isinstance(value, str) else set()
    used |= {*matching([flag for name in used for flag in implied_flags(name) if flag], names)}

    # Later steps look each name up among the columns that were read.
    qualifying = {option: _patterns(option, options.get(option)) for option in _QUALIFYING}
    for option, patterns in (
        qualifying | {"columns": plan.columns, "log": plan.log, "scale": plan.scale}
    ).items():
        for pattern in () if isinstance(patterns, bool) else split(patterns, names):
            found = match(pattern, names, option)
            used |= set() if used & {*found} else {found[0]}
    return [name for name in names if name in used]


def _patterns(option: str, setting: Any) -> Any:
    if isinstance(setting, Mapping):
        return list(setting)
    return setting if option in ("exclude", "categorical", "continuous", "parts") else None
