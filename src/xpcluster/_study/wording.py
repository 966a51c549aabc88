"""Option names, and messages that name them as flags. Nothing heavy is imported here."""

import re
from collections.abc import Iterable
from typing import Any

# The options that a study hands on to read_table, prepare and table1.
READING = (
    "na",
    "nondetects",
    "text",
    "sep",
    "decimal",
    "encoding",
    "sheet",
    "header",
    "skip",
    "pad",
)
PREPARING = (
    *("na", "real", "exclude", "categorical", "limits", "flags", "substitute", "min_detected"),
    *("divide_by", "missing"),
)
DESCRIBING = ("names", "cluster_names", "continuous", "stats", "smd", "tests", "weights", "digits")

_OWN = ("columns", "covariates", "id", "method", "metric", "criteria", "micro_clusters", "device")
_OTHERS = (
    "overwrite",
    "nstart",
    "max_iter",
    "eps",
    "min_samples",
    "bootstraps",
    "threads",
    "memory",
)
_OPTION = "|".join((*READING, *PREPARING, *DESCRIBING, *_OWN, *_OTHERS))
_REWRITES: list[tuple[str, Any]] = [
    (r"out of `log` \(--log\)", "out of the log, by naming the others in --log-columns"),
    (r"(?:`\w+`|\b\w+=\S*|\b(?:columns|log|rng)) \((--[^)]+)\)", r"\1"),
    (r", or --na\)", ")"),
    (r"\blimits=\{'(.*?)': \.\.\.\}", r"--limits '\1=LIMIT'"),
    (r"config\(memory=\)", "--memory"),
    (rf"`({_OPTION})`", lambda found: flag(found[1])),
    (rf"^({_OPTION})(?=:| must | is )", lambda found: flag(found[1])),
    (r"standardize with xc\.scale", "leave out --no-scale"),
    (rf"(?<![\w'`-])({_OPTION})=(?:True\b|(?=[\s.,)]|$))", lambda found: flag(found[1])),
    (rf"(?<![\w'`-])({_OPTION})=", lambda found: flag(found[1]) + "="),
    (r"the row with index (\d+)", lambda found: f"data row {int(found[1]) + 1}"),
]


def flag(option: str) -> str:
    return "--" + option.replace("_", "-")


def with_flags(message: str) -> str:
    """A message of the library, as someone at the command line can act on it."""
    for pattern, replacement in _REWRITES:
        message = re.sub(pattern, replacement, message)
    return message


def in_prose(items: Iterable[Any], most: int | None = None) -> str:
    """'a, b and c', or past `most` of them 'a, b and 7 others'."""
    words = [str(item) for item in items]
    if most is not None and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} others"]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def share(part: float, whole: float) -> str:
    """A percentage that says 100% only of everything, and 0% only of nothing."""
    text = f"{100 * part / whole:.1f}%"
    if part in (0, whole):
        return text.replace(".0", "")
    return {"100.0%": "over 99.9%", "0.0%": "under 0.1%"}.get(text, text)
