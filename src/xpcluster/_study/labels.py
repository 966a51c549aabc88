"""Each input row's cluster, and the file of them that studies and assignments write."""

import codecs
import re
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._core.devices import HostArray
from .._core.extras import import_extra
from .._core.progress import track
from .._inputs.files import NETCDF
from .._inputs.grid import Grid
from .._inputs.gridded import is_projection
from .._table1.spreadsheet import write_csv
from .sources import Source

# In an array of labels, clusters count from 1.
EXCLUDED, NOISE = 0, -1
NOISE_NAME = "noise"


def numbered(labels: HostArray, source: Source) -> Any:
    """In NumPy's own types, since statsmodels takes no others. Excluded rows are NaN."""
    if labels.all():
        return source.per_row(labels.astype(np.int64), "cluster")
    values = labels.astype(np.float64 if source.grid is None else np.float32)
    values[labels == EXCLUDED] = np.nan
    return source.per_row(values, "cluster")


def as_categories(labels: HostArray, levels: Sequence[object], noise: object) -> pd.Categorical:
    """From low to high and then noise, so that a model takes the lowest cluster as reference."""
    codes = np.where(labels == NOISE, len(levels), labels - 1)
    return pd.Categorical.from_codes(codes, [*levels, *[noise] * bool((labels == NOISE).any())])


def named(labels: HostArray, source: Source, names: Sequence[str]) -> Any:
    """Without empty categories, since a model might take one as its reference."""
    categories = as_categories(labels, names, NOISE_NAME).remove_unused_categories()
    return source.per_row(categories, "cluster_name")


def require_writer(name: str, source: Source) -> bool:
    """Whether a file of this name is to be NetCDF. If so, it can be written."""
    if Path(name).suffix.lower() not in NETCDF:
        return False
    if source.grid is None:
        raise ValueError(f"{source.name} is no grid, so its labels are CSV, and not {name}.")
    import_extra("netCDF4", "Writing a grid's labels", "grids")
    return True


def write_labels(
    path: Path,
    source: Source,
    labels: HostArray,
    k: int,
    names: Sequence[str] | None,
    far: HostArray | None = None,
) -> None:
    """All ranks call this with their own labels, and the first writes them."""
    ranks = source.ranks
    if require_writer(path.name, source) and source.grid is not None:
        columns = {"cluster": labels} | ({} if far is None else {"far": far})
        whole = {name: _on_first_rank(own, source) for name, own in columns.items()}
        if not ranks.rank:
            _write_netcdf(path, source.grid, whole, names or [f"cluster {n + 1}" for n in range(k)])
        return
    texts = ranks.in_turn(_as_csv(source, labels, names, far))
    if ranks.rank:
        deque(texts, maxlen=0)
        return
    plain = True
    with path.open("wb") as file, track("writing", source.total) as advance:
        for rows, text in texts:
            file.write(text.encode())
            plain = plain and text.isascii()
            advance(rows)
    if not plain:
        _mark_as_utf8(path)


def _as_csv(
    source: Source, labels: HostArray, names: Sequence[str] | None, far: HostArray | None
) -> Iterator[tuple[int, str]]:
    """A line for each row, a block at a time. An excluded row has empty cells."""
    first = 0
    for ids in source.ids():
        part = slice(first, first + len(ids))
        table = ids if source.id is None else ids.apply(as_typed)
        excluded = labels[part] == EXCLUDED
        table["cluster"] = pd.arrays.IntegerArray(labels[part].astype(np.int64), excluded)
        if names is not None:
            table["cluster_name"] = as_categories(labels[part], names, NOISE_NAME)
        if far is not None:
            table["far"] = pd.arrays.IntegerArray(far[part].astype(np.int64), excluded)
        yield len(ids), write_csv(table, header=source.first + first == 0, ids=source.id_columns)
        first = part.stop


def as_typed(ids: pd.Series) -> pd.Series:
    """Whole numbers without the .0 that a file of floats gives them."""
    whole = ids.dtype.kind == "f" and ((ids.dropna() % 1 == 0).all() and ids.abs().max() < 2**63)
    return ids.astype("Int64") if whole else ids


def _mark_as_utf8(path: Path) -> None:
    """Without a byte-order mark, Excel garbles all but ASCII."""
    marked = path.with_suffix(".marked")
    with path.open("rb") as old, marked.open("wb") as new:
        new.write(codecs.BOM_UTF8)
        shutil.copyfileobj(old, new)
    marked.replace(path)


def _on_first_rank(own: HostArray, source: Source) -> HostArray:
    shares = [each for each in source.ranks.in_turn([own]) if not source.ranks.rank]
    return np.concatenate(shares) if len(shares) > 1 else shares[0] if shares else own


def _write_netcdf(
    path: Path, grid: Grid, columns: dict[str, HostArray], names: Sequence[str]
) -> None:
    labels = columns["cluster"]
    flags = dict(enumerate(names, 1)) | ({NOISE: NOISE_NAME} if labels.min() == NOISE else {})
    dataset = grid.array(labels, "cluster").to_dataset().drop_encoding()
    dataset = dataset.reset_index(
        [d for d, i in dataset.indexes.items() if i.nlevels > 1 and d in grid.dims]
    )
    dataset["cluster"].attrs = {
        "long_name": "exposure profile",
        "flag_values": np.array(list(flags), np.int8),
        "flag_meanings": " ".join(re.sub(r"\s+", "_", name) for name in flags.values()),
    }
    encoding = {"cluster": {"_FillValue": EXCLUDED, "zlib": True, "complevel": 1}}
    if "far" in columns:
        far = np.where(labels == EXCLUDED, np.int8(-1), columns["far"]).reshape(grid.shape)
        dataset["far"] = grid.dims, far, {"long_name": "1 if far from every cluster"}
        encoding["far"] = encoding["cluster"] | {"_FillValue": -1}
    for name, coordinate in dataset.coords.items():
        # Its bounds are not copied, and Zarr has attributes that netCDF cannot hold.
        own = {
            key: v for key, v in coordinate.attrs.items() if key not in ("bounds", "climatology")
        }
        dataset.variables[name].attrs = {key: v for key, v in own.items() if _is_plain(v)}
        for variable in dataset.data_vars.values() if is_projection(coordinate) else ():
            variable.attrs["grid_mapping"] = name
    dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, list | tuple | np.ndarray) else [value]
    return isinstance(value, str) or all(
        isinstance(v, Real) and not isinstance(v, bool) for v in items
    )
