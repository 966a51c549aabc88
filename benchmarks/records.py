"""Reading the records of a run."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from .harness import OURS, Record


def heading(record: Record) -> str:
    named = [record.get(key) for key in ("file", "case", "covariance", "dtype")]
    sizes = [
        f"{key} = {record[key]:,}" for key in ("n", "p", "k", "starts", "eps") if key in record
    ]
    return ", ".join([*filter(None, named), *sizes])


def grouped(records: Iterable[Record], key: Callable[[Record], Any]) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def beside(records: Iterable[Record], peer: str | None = None) -> list[tuple[Record, Record]]:
    """Our result and the peer's, wherever it ran. With no `peer`, the fastest one's."""
    pairs = []
    for record in records:
        ran = {name: result for name, result in record["results"].items() if "seconds" in result}
        theirs = [ran[name] for name in ran if name == peer or (not peer and name != OURS)]
        if theirs:
            pairs.append((ran[OURS], min(theirs, key=lambda result: result["seconds"])))
    return pairs


def ratios(records: Iterable[Record], peer: str | None = None) -> list[float]:
    return [theirs["seconds"] / ours["seconds"] for ours, theirs in beside(records, peer)]


def fastest_peer(record: Record) -> str:
    ((_, theirs),) = beside([record])
    return next(name for name, result in record["results"].items() if result is theirs)
