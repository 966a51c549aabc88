"""A study's options as a TOML file, whose keys are the keywords of `analyze`."""

import json
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from .._core.options import OptionError
from .output import File

SETTINGS_FILE = "settings.toml"
# These are of one run on one computer. A file from someone else must not choose what is replaced.
_NOT_SETTINGS = ("data", "out", "overwrite", "settings", "comm", "device")

Given = ParamSpec("Given")
Result = TypeVar("Result")


def with_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the file that they name, each replaced by any that is given beside it."""
    path, own = options.get("settings"), {k: v for k, v in options.items() if k != "settings"}
    return own if path is None else _read(path) | own


def reads_settings(function: Callable[Given, Result]) -> Callable[Given, Result]:
    """Within a function, a keyword that was given cannot be told from its default."""
    call: Callable[..., Result] = function

    @wraps(function)
    def with_file(*arguments: Given.args, **options: Given.kwargs) -> Result:
        return call(*arguments, **with_settings(options))

    return with_file


def _read(path: File) -> dict[str, Any]:
    if not (file := Path(path).expanduser()).is_file():
        raise OptionError("settings", f": there is no file {str(path)!r}.")
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise OptionError("settings", f": {file.name} is not TOML in UTF-8. {error}.") from None
    if barred := [key for key in settings if key in _NOT_SETTINGS]:
        raise OptionError("settings", f": {file.name} cannot set {barred[0]}. Give it beside it.")
    return settings


def write_settings(path: Path, options: Mapping[str, Any], files: Sequence[str]) -> None:
    import tomli_w

    settings = _plain({key: value for key, value in options.items() if key not in _NOT_SETTINGS})
    heading = f"# The study of {', '.join(map(json.dumps, files))}\n" * bool(files)
    path.write_bytes((heading + tomli_w.dumps(settings)).encode(errors="replace"))


def _plain(value: Any) -> Any:
    by_label = isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex)
    if by_label or isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return value if isinstance(value, bool | int | float) else str(value)
