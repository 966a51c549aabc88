"""The saved form of a recipe. Every version once written must stay readable.

A version writes every field, so a later change of default cannot change an old file's meaning,
and refuses unknown fields, so a step from a later version is never skipped in silence.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import UNSET, Meta, UnsetType, structs

from .._core.schema import Number, Positive, Saved, check, check_version, parse
from .._inputs.columns import require_distinct
from .._read.codes import Codes
from .variable import Variable

VERSION = 2
MissingRule: TypeAlias = Literal["drop", "median", "mean", "keep"]


class _Categorical(Saved, tag_field="kind", tag="categorical"):
    name: str


class _Numeric(Saved, tag_field="kind", tag="numeric", kw_only=True):
    name: str
    flag: str | None
    prefilled: bool | UnsetType = UNSET  # since version 2
    limit: Positive | str | None
    substitute: Annotated[float, Meta(gt=0, le=1)]
    divide_by: str | None
    log: bool
    fill: Number | None
    center: Number
    scale: Positive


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
        return {"name": variable.name, "kind": form.__struct_config__.tag} | fields

    columns = list(map(column, variables))
    declared = deepcopy({"na": codes.na, "real": codes.real})
    return {"version": VERSION, "missing": missing, **declared, "columns": columns}


def load(stored: Any) -> tuple[tuple[Variable, ...], str, Codes]:
    check_version(stored, VERSION, "recipe")
    try:
        saved = parse(stored, _SavedRecipe)
        variables = tuple(_variable(column, saved) for column in saved.columns)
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
    check((column.prefilled is UNSET) == (saved.version == 1), f"prefilled {where}", "in version 2")
    return Variable(**structs.asdict(structs.replace(column, prefilled=column.prefilled is True)))
