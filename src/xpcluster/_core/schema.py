"""Saved JSON is read strictly: every field is required, and an unknown one is an error."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta

from .devices import HostArray

Number: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Distinct: TypeAlias = list[str | bool | int | Number]

parse = msgspec.convert  # which raises a kind of ValueError


class Saved(msgspec.Struct, forbid_unknown_fields=True):
    pass


def check(holds: Any, what: str, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{what} must be {wanted}")


def check_version(saved: Any, latest: int, what: str) -> None:
    version = saved.get("version") if isinstance(saved, dict) else None
    if type(version) is int and latest < version < 2**31:
        raise ValueError(
            f"The {what} has format version {version}, and this xpcluster reads up to version "
            f"{latest}. Upgrade xpcluster."
        )


def check_distinct(labels: Distinct | None, count: int, what: str) -> None:
    distinct = labels is None or 0 < count == len(labels) == len(set(labels))
    check(distinct, what, f"{count} different labels")


def shaped(saved: list[Any], shape: tuple[int, ...], what: str) -> HostArray:
    values = np.array(saved, object)
    fits = values.shape == shape or (values.size == 0 and 0 in shape)
    check(
        fits and not any(isinstance(each, list) for each in values.flat), what, f"of shape {shape}"
    )
    return values.astype(float).reshape(shape)


def save_names(names: Sequence[Any] | None) -> list[Any] | None:
    return None if names is None else np.array(list(names), object).tolist()
