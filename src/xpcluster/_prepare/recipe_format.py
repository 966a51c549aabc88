"""The saved form of a recipe. Every version once written must stay readable.

A version writes every field, so a later change of default cannot change an old file's meaning,
and refuses unknown fields, so a step from a later version is never skipped in silence.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import UNSET, Meta, UnsetType, structs

from .._core.schema import Number, Positive, Saved, check, check_version, parse
from .._inputs.columns import require_distinct
from .._read.codes import Codes
from .imputation import Normal, correlation_matrix
from .rules import Composition, MissingRule, ScaledBy
from .variable import Variable

VERSION = 2
_SINCE_2 = ("prefilled", "negative_to_zero", "zero", "normal", "part", "scaled_by")


class _SavedNormal(Saved):
    mean: Number
    sd: Positive
    correlations: tuple[Annotated[float, Meta(ge=-1, le=1)], ...]


class _Categorical(Saved, tag_field="kind", tag="categorical"):
    name: str


class _Numeric(Saved, tag_field="kind", tag="numeric", kw_only=True):
    name: str
    flag: str | None
    prefilled: bool | UnsetType = UNSET
    limit: Positive | str | None
    substitute: Annotated[float, Meta(gt=0, le=1)]
    divide_by: str | None
    negative_to_zero: bool | UnsetType = UNSET
    zero: Positive | UnsetType | None = UNSET
    log: bool
    normal: _SavedNormal | UnsetType | None = UNSET
    part: Composition | UnsetType | None = UNSET
    fill: Number | None
    center: Number
    scale: Positive
    scaled_by: ScaledBy | UnsetType = UNSET


class _SavedRecipe(Saved):
    version: Literal[1, 2]
    missing: MissingRule
    na: dict[str, list[Number | str]]
    real: dict[str, list[Number]]
    columns: Annotated[list[_Numeric | _Categorical], Meta(min_length=1)]


def dump(variables: Iterable[Variable], missing: str, codes: Codes) -> dict[str, Any]:
    def column(variable: Variable) -> dict[str, Any]:
        form = _Categorical if variable.categorical else _Numeric
        fields = {name: getattr(variable, name) for name in form.__struct_fields__}
        if normal := variable.normal:
            fields["normal"] = vars(normal) | {"correlations": list(normal.correlations)}
        return {"name": variable.name, "kind": form.__struct_config__.tag} | fields

    columns = list(map(column, variables))
    declared = deepcopy({"na": codes.na, "real": codes.real})
    return {"version": VERSION, "missing": missing, **declared, "columns": columns}


def load(stored: Any) -> tuple[tuple[Variable, ...], str, Codes]:
    check_version(stored, VERSION, "recipe")
    try:
        saved = parse(stored, _SavedRecipe)
        variables = tuple(_variable(column, saved) for column in saved.columns)
        _check_together([variable for variable in variables if not variable.categorical])
    except ValueError as error:
        raise ValueError(
            f"The saved recipe is not valid: {error}. Restore the file or save it anew."
        ) from None
    require_distinct([variable.name for variable in variables])
    na = dict(saved.na)
    if saved.version == 1:  # its 99.0 was not the category "99", and neither is the text "99.0"
        na |= {v.name: [*map(str, na[v.name])] for v in variables if v.categorical and v.name in na}
    return variables, saved.missing, Codes(na, saved.real)


def _variable(column: _Numeric | _Categorical, saved: _SavedRecipe) -> Variable:
    if isinstance(column, _Categorical):
        return Variable(name=column.name, categorical=True)
    imputed, where = saved.missing in ("median", "mean"), f"of {column.name!r}"
    check((column.fill is not None) == imputed, f"fill {where}", "given only for imputing")
    fields = {key: each for key, each in structs.asdict(column).items() if each is not UNSET}
    for key in _SINCE_2:
        check((key in fields) == (saved.version > 1), f"{key} {where}", "in version 2")
    if normal := fields.get("normal"):
        fields["normal"] = Normal(**structs.asdict(normal))
    regression = saved.missing == "regression"
    check(bool(normal) == regression, f"normal {where}", "given only for regression")
    check(not (column.log and fields.get("part")), f"log {where}", "false in a part")
    return Variable(**fields)


def _check_together(numeric: list[Variable]) -> None:
    parts = [v.part for v in numeric if v.part]
    check(len(parts) != 1 and len(set(parts)) < 2, "part", "the same in two or more columns")
    if normals := [v.normal for v in numeric if v.normal]:
        lengths = [len(normal.correlations) for normal in normals]
        check(lengths == [*range(len(normals))], "correlations", "one for each earlier column")
        least = np.linalg.eigvalsh(correlation_matrix(normals))[0]
        check(least > 1e-12, "correlations", "positive definite")
