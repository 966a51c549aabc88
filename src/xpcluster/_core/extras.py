"""Optional libraries, and what to say when one is missing."""

import importlib
from types import ModuleType


class MissingExtraError(RuntimeError):
    """An optional library is not installed."""


def import_extra(module: str, purpose: str, extra: str = "formats") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {extra!r} extra. "
            f'In the xpcluster source folder, run: pip install ".[{extra}]"'
        ) from error
