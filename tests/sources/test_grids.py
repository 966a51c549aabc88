"""A Dataset is the frame of its cells, and results go back on its grid."""

import pickle
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import xpcluster as xc
from tests.study.cohorts import report_of
from xpcluster._core.ranks import Ranks
from xpcluster._inputs.grid import Grid
from xpcluster._inputs.gridded import gridded
from xpcluster._read.grid_files import open_grid
from xpcluster._study.figures import _planned

xr = pytest.importorskip("xarray")
netCDF4 = pytest.importorskip("netCDF4")
SPECIES, SMALL = ["sulfate", "nitrate", "ammonium", "organic", "black_carbon", "dust"], "500 kB"


@pytest.fixture(scope="module")
def grid():
    return xc.datasets.simulate_grid(12, 15, 20, rng=0)


@pytest.fixture(scope="module")
def land(grid):
    return grid.isel(lon=slice(8, None)).dropna("lat")


def quick(data, **options):
    return xc.analyze(data, **{"log": True, "k": 3, "bootstraps": 0, "nstart": 2} | options)


@pytest.fixture(scope="module")
def expected(grid):
    labels = quick(grid[SPECIES].to_dataframe()[SPECIES]).labels
    return labels.to_numpy().reshape(grid["dust"].shape)


@pytest.mark.parametrize("memory", [None, "100 kB"])
@pytest.mark.parametrize("lazy", [False, True])
def test_results_come_back_on_the_grid(land, memory, lazy):
    frame = xc.scale(land.to_dataframe()[SPECIES])
    want = xc.kmeans(frame, 3, nstart=2, rng=0)
    data = land.assign(dust=land["dust"].transpose("lon", "time", "lat"))
    with xc.config(memory=memory):
        Z = xc.scale(data.chunk(time=5) if lazy and pytest.importorskip("dask") else data)
        fit = xc.kmeans(Z, 3, nstart=2, rng=0)
        widths, scores = xc.silhouette(Z, fit.labels.T).widths, xc.pca(Z).scores
    scores = scores if memory is None else scores.load()
    assert isinstance(Z, xr.Dataset if memory is None else xc.LazyArray)
    for found, flat in (
        (fit.labels, want.labels),
        (widths, xc.silhouette(frame, want).widths),
        (scores["PC1"], xc.pca(frame).scores["PC1"]),
    ):
        assert found.coords.equals(land.coords)
        np.testing.assert_allclose(found.to_series(), flat, atol=1e-4)
    assert list(fit.centers) == SPECIES
    assert pickle.loads(pickle.dumps(fit)).labels.identical(fit.labels)


def test_a_weight_may_lack_dimensions(land):
    area = np.cos(np.radians(land["lat"]))[::-1]
    flat = (
        area.sortby("lat").broadcast_like(land["dust"]).transpose(*land["dust"].dims).values.ravel()
    )
    options = {"k": 2, "nstart": 1, "rng": 0}
    want = xc.kmeans(land.to_dataframe()[SPECIES], weights=flat, **options)
    assert xc.kmeans(land, weights=area, **options).tot_withinss == want.tot_withinss
    with pytest.raises(ValueError, match="'lat' of weights does not match"):
        xc.kmeans(land, 2, weights=area[1:])


def test_prepare_leaves_out_masked_cells_and_keeps_the_grid(grid):
    with pytest.raises(ValueError, match=r"missing value .* row \(2020-01-01 00:00:00, .*prepare"):
        xc.kmeans(grid, 3)
    prepared = xc.prepare(small := grid.isel(time=[0, 6]), log=True)
    fit, soft = xc.kmeans(prepared, 3, rng=0), xc.fuzzy(prepared, 3, nstart=1, rng=0)
    assert (fit.labels == -1).equals(small["dust"].isnull())
    assert soft.memberships.dims == (*small["dust"].dims, "column")
    assert xc.agnes(prepared, "ward").cut(3).dims == fit.labels.dims
    assert xc.table1(prepared, fit).sizes.iloc[:3].tolist() == fit.sizes.tolist()
    assert xc.compare(fit, fit.labels.T).adjusted_rand == 1
    for draw in (xc.plot.clusters, xc.plot.biplot, xc.plot.profiles):
        draw(prepared, fit, ax=Figure().add_subplot())
    xc.plot.silhouette(xc.silhouette(prepared, fit), ax=Figure().add_subplot())


@pytest.mark.parametrize("call", [lambda X: xc.kmeans(X, 2), xc.prepare, xc.analyze])
def test_an_array_of_three_dimensions_is_shown_to_dataset(land, call):
    with pytest.raises(ValueError, match=r"to_dataset\(dim="):
        call(land.to_dataarray("species"))


def by_time_series(grid, home):
    encoding = {
        name: {"zlib": True, "chunksizes": (12, 4, 4), "_FillValue": -9999} for name in SPECIES
    }
    grid.to_netcdf(home / "a.nc", encoding=encoding)
    return home / "a.nc"


def never_written(grid, home):
    grid.fillna(9.969209968386869e36).to_netcdf(
        home / "a.nc",
        format="NETCDF3_64BIT",
        encoding={name: {"_FillValue": None} for name in SPECIES},
    )
    return home / "a.nc"


def cdf5(grid, home):
    grid.to_netcdf(home / "a.nc", engine="netcdf4", format="NETCDF3_64BIT_DATA")
    return home / "a.nc"


def zarr(grid, home):
    pytest.importorskip("zarr")
    grid.to_zarr(home / "a.zarr", consolidated=False, encoding={"dust": {"chunks": (5, 15, 7)}})
    return home / "a.zarr"


def series(grid, home):
    for name, times in ("z", slice(5)), ("a", slice(5, 6)), ("m", slice(6, 12)):
        grid.isel(time=times).to_netcdf(home / f"{name}.nc")
    return f"{home}/*.nc"


def a_file_each(grid, home):
    (home / "months").mkdir()
    for at in range(12):
        grid.isel(time=at).to_netcdf(home / f"months/{at}.nc")
    return home / "months"


@pytest.mark.parametrize("save", [by_time_series, never_written, zarr, series, a_file_each])
@pytest.mark.parametrize("memory", [None, SMALL])
def test_a_study_of_files(grid, expected, tmp_path, save, memory):
    data = save(grid, tmp_path)
    with xc.config(memory=memory):
        study = quick(data)
        study.model.assign(data).save(tmp_path / "assigned.netcdf")
    assert study.columns == (sorted(SPECIES) if save is zarr else SPECIES)
    assert ("random sample" in study.methods) == (memory is not None)
    assert not [each for each in study.cautions if "missing" in each]
    np.testing.assert_array_equal(study.labels, expected)
    assert "labels.nc has each cell's cluster" in report_of(study, tmp_path)
    for name in "report/labels.nc", "assigned.netcdf":
        written = xr.load_dataset(tmp_path / name, engine="netcdf4")
        assert written["cluster"].coords.equals(grid.coords)
        np.testing.assert_array_equal(written["cluster"], expected)
    assert written["far"].isnull().equals(grid["dust"].isnull())


def test_each_file_has_its_own_packing(grid, tmp_path):
    for at, step in enumerate((0.01, 0.002)):
        packing = {"dtype": "int16", "scale_factor": step, "_FillValue": -1}
        grid.isel(time=slice(6 * at, 6 * at + 6)).to_netcdf(
            tmp_path / f"{at}.nc", encoding={"dust": packing}
        )
    numbers = quick(tmp_path, log=False).exposures.numbers
    mean = numbers.query("variable == 'dust' and cluster == 'Overall' and statistic == 'mean'")
    assert mean["value"].item() == pytest.approx(float(grid["dust"].mean()), abs=1e-3)


def test_the_map_and_the_shares(grid, expected):
    study = quick(grid, weights="area", covariates="lat")
    labels, figures = study.labels, {name: rest for name, *rest in _planned(study._findings)}
    np.testing.assert_array_equal(labels, expected)
    each = xr.concat([labels == number for number in (1, 2, 3)], "cluster")
    usual = (each.sum("time").argmax("cluster") + 1).where(each.any(["time", "cluster"]))
    (mesh,) = figures["map"][-1](Figure()).collections
    np.testing.assert_array_equal(mesh.get_array().astype(float).filled(np.nan), usual)

    areas = (each * grid["area"]).sum(["lat", "lon"])
    np.testing.assert_allclose(study._findings.shares.T, areas / areas.sum("cluster"))
    assert "weighted by area" in figures["shares-over-time"][0]


def test_a_large_map_is_thinned_and_says_so(grid):
    with mock.patch("xpcluster._study.maps._MOST_PIXELS", 8):
        study = quick(grid.isel(time=0))
    np.testing.assert_array_equal(study._findings.map.usual, study.labels.fillna(0)[::2, ::3])
    assert ["One cell in 2 by 3 is drawn."] in [each[2] for each in _planned(study._findings)]


def test_what_is_no_exposure_is_left_out_and_listed(grid, expected, tmp_path):
    crs = xr.DataArray(0, attrs={"grid_mapping_name": "latitude_longitude"})
    more = grid.assign(height=grid["dust"][0].drop_vars("time") + 5, crs=crs)
    more["time_bnds"] = ("time", "nv"), np.stack([grid["time"]] * 2, axis=1)
    more["time"].attrs["bounds"] = "time_bnds"
    study = quick(more)
    np.testing.assert_array_equal(study.labels, expected)
    assert "constant along a dimension" in study.excluded_columns["height"]
    assert "height" in quick(more, columns="dust,height").columns
    report_of(study, tmp_path)
    assert xr.load_dataset(tmp_path / "report/labels.nc")["cluster"].attrs["grid_mapping"] == "crs"

    two = grid.assign(wind=(("time", "level"), np.ones((12, 2))))
    with pytest.raises(ValueError, match=r"not on one grid.*'wind'"):
        quick(two)
    np.testing.assert_array_equal(quick(two, columns=SPECIES).labels, expected)


def test_a_message_names_the_cell(grid):
    zero = grid.copy(deep=True)
    zero["dust"][3, 7, 15] = 0
    for memory in None, SMALL:
        cell = f"time 2020-04-01 00:00:00, lat {float(grid['lat'][7])}, lon"
        with xc.config(memory=memory), pytest.raises(ValueError, match=cell):
            quick(zero)


def moved_north(part):
    return part.assign_coords(lat=part["lat"].copy(data=part["lat"].values + 0.1))


def in_other_units(part):
    return part.assign(dust=part["dust"].assign_attrs(units="kg m-3"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (moved_north, "different grids: 'lat'"),
        (lambda part: part.isel(lon=slice(1, None)), "different grids: 'lon'"),
        (lambda part: part.drop_vars("dust"), r"only one of a\.nc and b\.nc has 'dust'"),
        (in_other_units, "'dust' differs.*kg m-3"),
        (lambda part: part.assign_coords(time=part["time"] - pd.Timedelta(days=60)), "overlap"),
    ],
)
def test_files_that_are_not_one_series(grid, tmp_path, change, message):
    grid.isel(time=slice(6)).to_netcdf(tmp_path / "a.nc")
    change(grid.isel(time=slice(6, None))).to_netcdf(tmp_path / "b.nc")
    with pytest.raises(ValueError, match=message):
        quick(tmp_path)


@pytest.mark.parametrize("save", [by_time_series, never_written, cdf5])
@pytest.mark.parametrize("lost", [4, 20_000])
def test_a_truncated_file(grid, tmp_path, save, lost):
    path = save(grid, tmp_path)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(ValueError, match=r"Cannot read a\.nc"):
        quick(path)


def test_a_lone_hdf5_or_zarr_matrix_is_a_table(land, tmp_path):
    X = land.to_dataframe()[SPECIES].to_numpy()
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("cohort/X", data=X, compression="gzip")
    pytest.importorskip("zarr").create_array(tmp_path / "a.zarr", data=X)
    assert quick(tmp_path / "a.h5", sheet="cohort").labels.equals(quick(X).labels)
    assert quick(tmp_path / "a.zarr").labels.equals(quick(X).labels)
    with pytest.raises(ValueError, match="in a group, name that with `sheet`"):
        quick(tmp_path / "a.h5")


def test_cell_areas_add_up_to_the_sphere(grid):
    lat, lon = np.linspace(90, -90, 15), (np.arange(20) * 18.0 + 180) % 360
    table = gridded(grid.drop_vars("area").assign_coords(lat=lat, lon=lon).isel(time=0))
    areas = table.stored(["cell_area"]).load()["cell_area"]
    assert areas.sum() == pytest.approx(4 * np.pi * 6371**2)
    assert quick(grid, weights="cell_area")._findings.shares.to_numpy() == pytest.approx(
        quick(grid, weights="area")._findings.shares.to_numpy()
    )


def test_a_file_for_each_date_is_not_loaded_and_its_area_is_no_exposure(grid, expected, tmp_path):
    area = grid["area"].broadcast_like(grid["dust"][0]).reset_coords(drop=True)
    folder = a_file_each(grid.drop_vars("area").assign(area=area), tmp_path)
    study = quick(folder)
    assert study.columns == SPECIES
    np.testing.assert_array_equal(study.labels, expected)
    with ExitStack() as stack:
        table = open_grid(sorted(folder.iterdir()), None, None, stack)
        assert not any(part["dust"].variable._in_memory for part in table._parts.values())


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4", "u4"])
def test_cells_that_netcdf_never_wrote_are_missing(tmp_path, dtype):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(name, size).name for name, size in (("t", 3), ("x", 50))]
        for seed, name in enumerate("ab"):
            file.createVariable(name, dtype, dims)[:2] = np.random.default_rng(seed).integers(
                10, 50, (2, 50)
            )
    assert quick(tmp_path / "a.nc").labels.isnull().sum("x").values.tolist() == [0, 0, 50]


def test_tiles_keep_the_direction_of_their_coordinate(grid, expected, tmp_path):
    falling = grid.isel(lat=slice(None, None, -1))
    for name, lats in ("b", slice(6)), ("a", slice(6, None)):
        falling.isel(lat=lats).to_netcdf(tmp_path / f"{name}.nc")
    labels = quick(tmp_path).labels
    assert labels["lat"].equals(falling["lat"])
    np.testing.assert_array_equal(labels[:, ::-1], expected)


def test_dates_that_are_no_index_order_a_series(grid, expected, tmp_path):
    dated = grid.rename(time="step").reset_index("step").rename_vars(step="date")
    for name, steps in ("b", slice(6)), ("a", slice(6, None)):
        dated.isel(step=steps).to_netcdf(tmp_path / f"{name}.nc")
    np.testing.assert_array_equal(quick(tmp_path).labels, expected)
    dated.isel(step=slice(5, None)).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(ValueError, match="overlap in 'step'"):
        quick(tmp_path)


@pytest.mark.parametrize("units", ["months since 2020-01-01", "days since the start"])
def test_a_time_with_no_calendar_stays_a_number(grid, tmp_path, units):
    grid.assign_coords(time=("time", np.arange(12), {"units": units})).to_netcdf(tmp_path / "a.nc")
    assert quick(tmp_path / "a.nc").labels["time"].values.tolist() == list(range(12))


def test_a_fit_of_a_frame_places_a_grid(land):
    fit = xc.kmeans(land.to_dataframe()[SPECIES[::-1]], 3, nstart=1, rng=0)
    assert fit.predict(land).to_series().equals(fit.labels)


def test_the_ranks_shares_make_up_the_grid(grid):
    bare = gridded(grid.isel(time=slice(3)).drop_vars("time"))
    for size in 2, 3, 4:
        comms = (
            SimpleNamespace(Get_rank=lambda r=r: r, Get_size=lambda s=size: s) for r in range(size)
        )
        shares = [bare.stored([], Ranks(comm)).grid for comm in comms]
        assert Grid.of_ranks(shares).sizes == bare.grid.sizes
    steps = [gridded(grid.isel(time=[at]).drop_vars("time")).grid for at in range(3)]
    assert Grid.of_ranks(steps).sizes == bare.grid.sizes
    with pytest.raises(ValueError, match="overlap in 'time'"):
        Grid.of_ranks([gridded(grid.isel(time=each)).grid for each in ([0, 1], [1, 2])])


@pytest.mark.parametrize(("west", "least"), [(-20, 0), (160, -180)])
def test_a_region_across_the_seam_is_in_one_piece(grid, west, least):
    whole = grid[SPECIES].reset_coords(drop=True).assign_coords(lon=west + 2.0 * np.arange(20))
    stored = whole.assign_coords(lon=(whole["lon"] - least) % 360 + least).sortby("lon")
    ours, theirs = (quick(each, weights="cell_area")._findings for each in (stored, whole))
    order = ours.map.x.argsort()
    assert ours.map.x[order].tolist() == whole["lon"].values.tolist()
    np.testing.assert_array_equal(ours.map.usual[:, order], theirs.map.usual)
    np.testing.assert_allclose(ours.shares, theirs.shares)


@pytest.mark.parametrize("model", ["WRF", "CMAQ"])
def test_a_models_own_times_order_its_files(grid, expected, tmp_path, model):
    times, bare = grid.indexes["time"], grid[SPECIES].drop_vars("time")
    if model == "WRF":
        bare["Times"] = "time", times.strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S19")
    else:
        flags = [[[int(f"{time:%Y%j}"), 0]] * 6 for time in times]
        bare["TFLAG"] = ("time", "VAR", "DATE-TIME"), np.array(flags, np.int32)
    bare.isel(time=slice(5, None)).to_netcdf(tmp_path / "a.nc")
    bare.isel(time=slice(5)).to_netcdf(tmp_path / "b.nc")
    labels = quick(tmp_path).labels
    np.testing.assert_array_equal(labels, expected)
    assert labels.indexes["time"].tolist() == times.tolist()


def test_stations_whose_positions_are_plain_variables_get_a_map(land):
    stations = land[SPECIES].stack(station=["lat", "lon"]).reset_index("station").reset_coords()
    study = quick(stations[[*SPECIES, "lat", "lon"]])
    assert study.columns == SPECIES
    np.testing.assert_array_equal(study._findings.map.x, stations["lon"])
    np.testing.assert_array_equal(study.labels["lat"], stations["lat"])


def test_a_fill_value_that_is_not_declared(grid):
    filled = grid[SPECIES].fillna(1e20)
    with pytest.raises(ValueError, match=r"holds 1e\+20 in .* a code for missing"):
        quick(filled)
    assert quick(filled, na=1e20).labels.equals(quick(grid[SPECIES]).labels)
