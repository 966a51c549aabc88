"""The saved form of a model. Every version once released must stay readable."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType, structs

from .._cluster.methods import METHODS
from .._core.schema import Number, Saved, Share, check, check_distinct, check_version, parse
from .._prepare.recipe import Recipe
from .centers import NearestCenter

FORMAT, VERSION = "xpcluster-model", 2
_NEAREST = "nearest_center"
_Counts = Annotated[tuple[Annotated[int, Meta(ge=0, lt=2**62)], ...], Meta(max_length=127)]
# Version 1 has none of these.
_SINCE_2 = ("sizes", "names", "means", "sds", "conditions")


class _SavedRule(Saved):
    kind: Literal["nearest_center", "method"]
    parameters: dict[str, Any]
    far: Number
    agreement: Share


class _SavedModel(Saved):
    format: str
    version: Literal[1, 2]
    software: str
    method: str
    id: str | None
    recipe: Any
    nondetects: tuple[str, ...]
    numbers: _Counts
    rule: _SavedRule | None
    sizes: _Counts | UnsetType | None = UNSET
    names: tuple[str, ...] | UnsetType | None = UNSET
    means: tuple[Number, ...] | UnsetType | None = UNSET
    sds: tuple[Number, ...] | UnsetType | None = UNSET
    conditions: tuple[str, ...] | UnsetType | None = UNSET


def damaged(fault: str) -> ValueError:
    return ValueError(f"The model is not valid: {fault}. Restore the file.")


def dump(fields: dict[str, Any]) -> dict[str, Any]:
    """From the fields of a `Model` to plain JSON values."""
    rule = fields["rule"]
    lists = ("nondetects", "numbers", *_SINCE_2)
    return {
        "format": FORMAT,
        "version": VERSION,
        **{key: fields[key] for key in ("software", "method", "id")},
        "recipe": fields["recipe"].to_dict(),
        **{key: None if fields[key] is None else list(fields[key]) for key in lists},
        "rule": rule
        and {
            "kind": _NEAREST if isinstance(rule, NearestCenter) else "method",
            "parameters": rule.to_dict(),
            "far": fields["far"],
            "agreement": fields["agreement"],
        },
    }


def load(stored: Any) -> dict[str, Any]:
    """The reverse of `dump`, for any version."""
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError("This is not an xpcluster model. Give the model.json of a study.")
    check_version(stored, VERSION, "model")
    recipe = Recipe.from_dict(stored.get("recipe", {}))
    try:
        saved = parse(stored, _SavedModel)
        _check_together(saved, sum(not variable.categorical for variable in recipe.variables))
        rule = _load_rule(saved, recipe)
    except ValueError as error:
        raise damaged(str(error).rstrip(".")) from None
    fields = {key: None if each is UNSET else each for key, each in structs.asdict(saved).items()}
    del fields["format"], fields["version"]
    scores = {key: getattr(saved.rule, key, None) for key in ("far", "agreement")}
    return fields | scores | {"recipe": recipe, "rule": rule}


def _check_together(saved: _SavedModel, p: int) -> None:
    for key in _SINCE_2:
        check((getattr(saved, key) is UNSET) == (saved.version == 1), key, "in version 2")
    check(saved.method in METHODS, "method", f"one of {', '.join(METHODS)}")
    check(saved.sizes in (None, UNSET) or any(saved.sizes or ()), "sizes", "counts of rows")
    k, numbers = len(saved.sizes or saved.numbers), saved.numbers
    valid = k and len({*numbers} & {*range(1, k + 1)}) == len(numbers)
    check(valid and (numbers or not saved.rule), "numbers", "different numbers from 1 to k")
    check_distinct(list(saved.names) if isinstance(saved.names, tuple) else None, k, "names")
    lengths = {len(each) if isinstance(each, tuple) else None for each in (saved.means, saved.sds)}
    check(lengths in ({p}, {None}), "means and sds", f"{p} numbers each, or both null")


def _load_rule(saved: _SavedModel, recipe: Recipe) -> Any:
    if saved.rule is None:
        return None
    if saved.rule.kind == _NEAREST:
        return NearestCenter.from_dict(saved.rule.parameters, recipe, len(saved.numbers))
    if (own := METHODS[saved.method].rule) is None:
        raise ValueError(f"{saved.method} has no rule of its own")
    return own.from_dict(saved.rule.parameters)
