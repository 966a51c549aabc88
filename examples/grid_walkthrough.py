# %% [markdown]
# # From a grid of PM2.5 species to a map
#
# A model or a satellite product gives several species for each time, latitude and longitude. Each
# cell at each time is then one row, and a cluster is a kind of air. This needs the `grids` extra.
# The grid is simulated.

# %%
import shutil
import sys
import tempfile
from pathlib import Path

import xarray as xr

import xpcluster as xc

folder, work = Path(sys.argv[1] if len(sys.argv) > 1 else "figures"), Path(tempfile.mkdtemp())
folder.mkdir(parents=True, exist_ok=True)


def save(name: str) -> None:
    shutil.copy(work / f"results/figures/{name.removeprefix('grid-')}.png", folder / f"{name}.png")


# %% [markdown]
# ## The files
#
# There are two years of monthly means, a file for each year. The sea has no values.

# %%
grid = xc.datasets.simulate_grid(months=24, lats=40, lons=60, rng=1)
for year, months in grid.groupby("time.year"):
    months.to_netcdf(work / f"pm25_{year}.nc")
print(dict(grid.sizes), list(grid.data_vars))

# %% [markdown]
# ## The study
#
# One command reads the files as one series, leaves out the sea, clusters the logs and writes the
# report. Cells are smaller towards the pole, so their `area` weights the tables and the shares.
#
# ```sh
# xpcluster analyze 'pm25_*.nc' --log --k 3 --weights area --out results \
#     --cluster-names 'background,summer haze,winter inversion'
# ```
#
# Without `--k` it would choose. For files larger than memory the command is the same, and on a
# cluster it is `mpiexec xpcluster analyze --mpi`. From Python, here without resampling:

# %%
names = ["background", "summer haze", "winter inversion"]
options = {"log": True, "k": 3, "weights": "area", "cluster_names": names, "bootstraps": 0}
study = xc.analyze(work / "pm25_*.nc", **options, out=work / "results")
print(study.excluded_rows.to_dict())

means = study.exposures.numbers.query("statistic == 'mean'")
print(means.pivot(index="variable", columns="cluster", values="value")[names].round(1))

# %% [markdown]
# ## Where and when
#
# The report's map has the cluster that each place is in most often.

# %%
save("grid-map")

# %% [markdown]
# A map of the usual cluster hides the seasons, so the report also has each cluster's share of the
# land in each month. The numbers are in `tables/shares-over-time.csv`.

# %%
save("grid-shares-over-time")

# %% [markdown]
# ## The labels
#
# `labels.nc` has a variable `cluster` on the same grid, missing over the sea, and so has
# `study.labels`. To give an address its exposure, select the nearest cell.

# %%
cluster = xr.load_dataset(work / "results/labels.nc")["cluster"]
home = cluster.sel(lat=44.0, lon=-94.3, method="nearest").sel(time="2021")
print(cluster.attrs["flag_meanings"], home.values, sep="\n")

# %% [markdown]
# ## Step by step
#
# A Dataset goes wherever a frame does, and what has a value for each row comes back on its grid.
# `prepare` leaves out the masked cells, which get the label -1.

# %%
prepared = xc.prepare(grid, log=True)
fit = xc.kmeans(prepared, 3, weights=grid["area"], rng=1)
print(fit.labels.dims, f"{xc.compare(fit, study).adjusted_rand:.2f}")
shutil.rmtree(work)
