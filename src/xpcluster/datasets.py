"""Data to try things on. Nothing here is downloaded."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ._core.arguments import Seed, generator, one_of, whole_number
from ._core.devices import HostArray
from ._core.extras import import_extra

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["seven_points", "simulate_exposures", "simulate_grid"]

# Four to a family, since columns are correlated in blocks of four: (name, geometric mean, GSD).
_EXPOSURES = (
    *(("lead", 0.9, 1.9), ("cadmium", 0.3, 2.2), ("mercury", 0.8, 2.6), ("arsenic", 6.5, 2.4)),
    *(("pcb118", 6.0, 2.2), ("pcb138", 15.0, 2.3), ("pcb153", 20.0, 2.4), ("pcb180", 14.0, 2.5)),
    *(("pfoa", 1.5, 1.8), ("pfos", 4.5, 2.2), ("pfhxs", 1.1, 2.3), ("pfna", 0.5, 2.0)),
    *(("mep", 30.0, 3.2), ("mbp", 10.0, 2.4), ("mbzp", 4.0, 2.8), ("mehp", 1.2, 2.3)),
)
# In ug/m3: in background air, a winter inversion, and summer haze.
_SPECIES = {
    "sulfate": (0.8, 1.5, 3.6),
    "nitrate": (0.5, 4.0, 0.6),
    "ammonium": (0.3, 1.6, 1.2),
    "organic": (1.5, 4.2, 3.0),
    "black_carbon": (0.25, 1.0, 0.45),
    "dust": (0.5, 0.4, 1.3),
}
_BLOCK_ROWS = 1 << 16


def simulate_exposures(
    n: int = 1000,
    p: int = 16,
    k: int = 6,
    *,
    separation: float = 0.8,
    cohort: bool = False,
    dtype: DTypeLike = np.float64,
    rng: Seed = None,
) -> Any:
    """Simulated exposures with `k` overlapping profiles of unequal size.

    Within a profile, columns have variance 1 and are correlated at 0.5 in blocks of four.

    Parameters
    ----------
    n, p, k
        The numbers of rows, exposures and profiles.
    separation
        The standard deviation of the profiles' means in each column.
    cohort
        Whether to dress the data as a study.
    dtype, rng
        The precision of the exposures, and a seed or a NumPy generator.

    Returns
    -------
    (X, profile), or a frame
        Standardized exposures, and each row's true profile. With `cohort`, one frame: ``id``,
        log-normal exposures with chemicals' names, ``age``, ``sex``, ``smoker``, ``bmi``, the
        outcome ``systolic_bp``, and ``profile``. The levels are made up.

    Examples
    --------
    >>> import xpcluster as xc
    >>> X, profile = xc.datasets.simulate_exposures(100, 4, rng=0)
    >>> X.shape, profile.shape
    ((100, 4), (100,))
    """
    n, p, k = whole_number(n, "n", least=2), whole_number(p, "p"), whole_number(k, "k")
    one_of(np.dtype(dtype).name, "dtype", ("float32", "float64"))
    random = generator(rng)
    profile = random.choice(k, n, p=random.dirichlet(np.full(k, 5.0)))
    means, family = random.normal(0, separation, (k, p)), np.arange(p) // 4

    X = np.empty((n, p), dtype)
    total, squares = np.zeros(p), np.zeros(p)
    for first in range(0, n, _BLOCK_ROWS):
        own = profile[first : first + _BLOCK_ROWS]
        common = random.normal(size=(len(own), family[-1] + 1))[:, family]
        block = means[own] + np.sqrt(0.5) * (common + random.normal(size=(len(own), p)))
        X[first : first + len(own)] = block
        total, squares = total + block.sum(axis=0), squares + (block * block).sum(axis=0)
    X -= total / n
    X /= np.sqrt((squares - total * total / n) / (n - 1))
    return _cohort(X, profile, random) if cohort else (X, profile)


def simulate_grid(months: int = 24, lats: int = 60, lons: int = 90, *, rng: Seed = None) -> Any:
    """Simulated monthly PM2.5 species on a (time, lat, lon) grid, with the sea masked.

    A cell has background air, a winter inversion or summer haze, by its place and the season. The
    levels and the coast are made up. It needs the ``grids`` extra.

    Parameters
    ----------
    months, lats, lons
        The size of the grid.
    rng
        A seed or a NumPy generator.

    Returns
    -------
    xarray.Dataset
        Six float32 species, and each cell's ``area`` in square kilometres as a coordinate.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.datasets.simulate_grid(3, 10, 20, rng=0)["sulfate"].shape
    (3, 10, 20)
    """
    xarray = import_extra("xarray", "A simulated grid", "grids")
    sizes = {"months": months, "lats": lats, "lons": lons}
    shape, random = tuple(whole_number(n, name) for name, n in sizes.items()), generator(rng)
    north, east = (np.arange(lats)[:, None] + 0.5) / lats, (np.arange(lons) + 0.5) / lons
    basin = np.exp(-((north - 0.7) ** 2 + (east - 0.45) ** 2) / 0.07)
    plain = np.exp(-((north - 0.25) ** 2 + (east - 0.8) ** 2) / 0.12)
    sea = east < 0.2 + 0.1 * np.sin(7 * north) + 0.05 * np.sin(17 * north)
    logs, values = np.log([*_SPECIES.values()], dtype=np.float32), np.empty((6, *shape), "f4")
    for month in range(months):
        winter = np.cos(np.pi * month / 6)
        odds = [0 * basin + 0.55, basin * (1 + 0.7 * winter), plain * (1 - 0.7 * winter)]
        regime = (np.array(odds) + random.normal(0, 0.07, (3, lats, lons))).argmax(axis=0)
        noise = 0.2 * random.standard_normal((7, lats, lons), np.float32)
        values[:, month] = np.where(sea, np.nan, np.exp(logs[:, regime] + noise[1:] + noise[0]))
    lat, lon = 30 + 20 * north[:, 0], -110 + 35 * east
    area = 111.2**2 * (20 / lats) * (35 / lons) * np.cos(np.radians(lat))
    dims = "time", "lat", "lon"
    return xarray.Dataset(
        {
            name: (dims, own, {"units": "ug m-3"})
            for name, own in zip(_SPECIES, values, strict=True)
        },
        {
            "time": (np.datetime64("2020-01") + np.arange(months)).astype("M8[ns]"),
            "lat": ("lat", lat, {"long_name": "Latitude", "units": "degrees_north"}),
            "lon": ("lon", lon, {"long_name": "Longitude", "units": "degrees_east"}),
            "area": ("lat", area, {"units": "km2"}),
        },
    )


def seven_points() -> "pd.DataFrame":
    """Seven points in the plane, A to G, on which trees can be checked by hand.

    Returns
    -------
    pandas.DataFrame
        A row for each point.

    Examples
    --------
    >>> import xpcluster as xc
    >>> xc.datasets.seven_points().shape
    (7, 2)
    """
    import pandas as pd

    points = {"x": [1.0, 1.5, 3.1, 3.5, 4.5, 3.5, 5.0], "y": [6.0, 5.5, 4.0, 5.0, 5.0, 4.5, 7.0]}
    return pd.DataFrame(points, index=pd.Index(list("ABCDEFG"), name="id"))


def _cohort(X: HostArray, profile: HostArray, random: np.random.Generator) -> Any:
    import pandas as pd

    n, p = X.shape
    named = [*_EXPOSURES, *((f"exposure{j + 1}", 1.0, 2.0) for j in range(len(_EXPOSURES), p))]
    exposures = {name: level * gsd ** X[:, j] for j, (name, level, gsd) in enumerate(named[:p])}
    burden = X.mean(axis=1)
    age = np.clip(48 + 12 * burden + random.normal(0, 13, n), 18, 90).round().astype(np.int64)
    smokes = random.random(n) < 1 / (1 + np.exp(1.4 - 0.6 * X[:, min(1, p - 1)]))
    pressure = 100 + 0.45 * age + 4 * burden + 3 * smokes + random.normal(0, 12, n)
    covariates = {
        "age": age,
        "sex": pd.Categorical.from_codes(random.integers(2, size=n), ["female", "male"]),
        "smoker": pd.Categorical.from_codes(smokes.astype(np.int8), ["no", "yes"]),
        "bmi": (27 * np.exp(random.normal(0, 0.17, n))).round(1),
        "systolic_bp": pressure.round(),
    }
    return pd.DataFrame({"id": np.arange(1, n + 1), **exposures, **covariates, "profile": profile})
