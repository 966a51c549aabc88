"""What this installation has to work with."""

import importlib.metadata
import platform
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  (loads each BLAS, so that it can be listed)
from threadpoolctl import threadpool_info

from .. import __version__
from .._core import gpu, memory, threads
from .._core.devices import HOST

_CORE = ("numpy", "scipy", "numba", "pandas", "matplotlib")
_OPTIONAL = (
    "pyarrow",
    "pyreadstat",
    "python-docx",
    "xarray",
    "netCDF4",
    "zarr",
    "scikit-learn",
    "mpi4py",
)


def lines() -> Iterator[str]:
    yield f"xpcluster   {__version__}"
    yield f"Python      {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield f"Libraries   {', '.join(map(_version, _CORE))}"
    yield f"Optional    {', '.join(map(_version, _OPTIONAL))}"
    yield f"Threads     {threads.count()}"
    yield f"Memory      {memory.in_words(memory.budget(HOST))} free"
    found = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    blas = dict.fromkeys(
        f"{p['internal_api']} {p['version']} ({p['num_threads']} threads)" for p in found
    )
    yield f"BLAS        {', '.join(blas) or 'that of the system'}"
    if (problem := gpu.problem()) is not None:
        yield f"GPU         none can be used. {problem}"
    else:
        yield from (f"GPU         {card}" for card in gpu.describe())


def _version(package: str) -> str:
    try:
        return f"{package} {importlib.metadata.version(package)}"
    except importlib.metadata.PackageNotFoundError:
        return f"{package} (not installed)"
