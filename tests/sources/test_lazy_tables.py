"""Parquet folders, and the lazy tables of other libraries, give what a frame gives."""

import pickle

import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.study.cohorts import EXPOSURES, cohort, quick, report_of

pytest.importorskip("pyarrow")
N = 3000


@pytest.fixture(scope="module")
def frame():
    return cohort(N)[["id", *EXPOSURES]].assign(year=np.repeat([2019, 2020, 2021], N // 3))


def folder(frame, home):
    frame.to_parquet(home / "parts", partition_cols=["year"], row_group_size=300, index=False)
    (home / "parts/_SUCCESS").touch()
    return home / "parts"


def arrow(frame, home):
    return pytest.importorskip("pyarrow.dataset").dataset(folder(frame, home), partitioning="hive")


def polars(frame, home):
    return pytest.importorskip("polars").scan_parquet(folder(frame, home)).drop("year")


def dask(frame, home):
    return pytest.importorskip("dask.dataframe").from_pandas(frame.drop(columns="year"), 4)


SOURCES = [folder, lambda *both: f"{folder(*both)}/*/*.parquet", arrow, polars, dask]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("memory", [None, "400 kB"])
def test_studies_and_assignments(frame, tmp_path, source, memory):
    whole, data = quick(frame, nstart=2), source(frame, tmp_path)
    with xc.config(memory=memory):
        study = quick(data, columns=None, nstart=2)
        study.model.assign(data).save(tmp_path / "assigned.csv")
    assert ("random sample" in study.methods) == (memory is not None)
    assert study.columns == EXPOSURES
    assert study.labels.equals(whole.labels)
    written = pd.read_csv(tmp_path / "assigned.csv")
    assert written["id"].tolist() == frame["id"].tolist()
    assert written["cluster"].tolist() == whole.labels.tolist()


@pytest.mark.parametrize("source", SOURCES)
def test_streaming_functions(frame, tmp_path, source):
    data, X = source(frame.drop(columns="id"), tmp_path), frame[EXPOSURES]
    expected = xc.kmeans(xc.scale(X), 2, nstart=2, rng=0)
    with xc.config(memory="200 kB"):
        fit = xc.kmeans(Z := xc.scale(data), 2, nstart=2, rng=0)
        np.testing.assert_allclose(xc.pca(data).sdev, xc.pca(X).sdev)
        np.testing.assert_array_equal(expected.predict(Z), expected.labels)
        soft = xc.mixture(data, 2, nstart=2, rng=0)
    assert soft.labels.dtype == np.int8  # as for rows that stay on disk
    np.testing.assert_array_equal(soft.labels, xc.mixture(X, 2, nstart=2, rng=0).labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(Z)), Z)
    np.testing.assert_array_equal(fit.labels, expected.labels)
    np.testing.assert_array_equal(fit.predict(xc.scale(X)[EXPOSURES[::-1]]), expected.labels)


def test_a_partitions_key_is_a_covariate_and_no_exposure(frame, tmp_path):
    path = folder(frame.rename(columns={"lead": "x"}).assign(year=np.arange(N) // 100), tmp_path)
    for key in path.glob("year=*"):
        key.rename(key.with_name(key.name.replace("year", "tile")))
    assert "key" in quick(path, columns=None, nstart=1).excluded_columns["tile"]
    study = quick(path, columns=None, covariates="tile", nstart=1)
    assert study.covariates.numbers.query("statistic == 'max'")["value"].max() == 29


def test_a_dask_array_of_unknown_chunks_is_computed_once(frame):
    array, X = pytest.importorskip("dask.array"), frame[EXPOSURES].to_numpy()
    calls, kept = [], X[:, 0] < np.quantile(X[:, 0], 0.9)

    def counted(block):
        calls.append(len(block))
        return block

    lazy = array.from_array(X, (700, 2))[array.from_array(kept, 700)]
    lazy = lazy.map_blocks(counted, meta=np.empty((0, 0)))
    with xc.config(memory="200 kB"):
        fit = xc.kmeans(lazy, 2, nstart=2, rng=0)
    assert sum(calls) == 2 * kept.sum()
    np.testing.assert_array_equal(fit.labels, xc.kmeans(X[kept], 2, nstart=2, rng=0).labels)
    assert quick(lazy, columns=None).labels.equals(quick(X[kept], columns=None).labels)


def test_parts_may_differ_in_the_order_and_width_of_their_columns(frame, tmp_path):
    frame = frame[EXPOSURES].assign(lead=np.ceil(frame["lead"] * 100))
    frame[:1000].astype({"lead": "int32"}).to_parquet(tmp_path / "a.parquet")
    frame[:0].to_parquet(tmp_path / "b.parquet")
    frame[1000:].iloc[:, ::-1].to_parquet(tmp_path / "c.parquet")
    assert quick(tmp_path, nstart=1).wss == pytest.approx(quick(frame, nstart=1).wss)


@pytest.mark.parametrize("memory", [None, "400 kB"])
def test_categories_keep_their_order_though_each_part_has_its_own(frame, tmp_path, memory):
    for at, levels in enumerate((["low", "mid"], ["mid", "high"], ["high", "extreme"])):
        part = frame[1000 * at :][:1000].assign(band=pd.Categorical(levels * 500, levels))
        part.to_parquet(tmp_path / f"{at}.parquet")
    with xc.config(memory=memory):
        table = quick(tmp_path, covariates="band", nstart=1).covariates.to_frame()
    assert table.loc["band"].index.tolist() == ["", "low", "mid", "high", "extreme"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda f, p: f.drop(columns="lead").to_parquet(p),
            r"a\.parquet and b\.parquet has 'lead'",
        ),
        (lambda f, p: f.astype({"lead": str}).to_parquet(p), "differs in type between a.*lead"),
        (lambda f, p: p.write_bytes(f.to_parquet()[:-100]), r"Cannot read b\.parquet"),
        (lambda f, p: p.with_suffix(".nc").touch(), "only if all are Parquet, or all"),
    ],
)
def test_a_bad_part_is_named(frame, tmp_path, damage, message):
    frame.to_parquet(tmp_path / "a.parquet")
    damage(frame, tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=message):
        quick(tmp_path)


def test_no_file_counts_twice_and_an_empty_folder_says_so(frame, tmp_path):
    with pytest.raises(ValueError, match="holds no Parquet files"):
        quick(tmp_path)
    frame.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(ValueError, match="named twice"):
        quick([tmp_path, tmp_path / "a.parquet"])


@pytest.mark.parametrize("source", [folder, arrow, polars])
def test_long_ids_survive_a_missing_one(frame, tmp_path, source):
    ids = pd.Series(10**17 + np.arange(N), dtype="Int64").mask(np.arange(N) == 1500)
    quick(data := source(frame.assign(id=ids), tmp_path), id="id", nstart=1).model.assign(
        data
    ).save(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv", dtype="Int64")["id"].equals(ids)


def test_a_named_index_is_no_exposure(frame, tmp_path):
    indexed = frame[EXPOSURES].set_axis(pd.Index(np.arange(N) // 3 * 7, name="monitor"))
    for name, rows in ("a", slice(1000)), ("b", slice(1000, None)):
        indexed[rows].to_parquet(tmp_path / f"{name}.parquet")
    (tmp_path / "_metadata").touch()
    for data in f"{tmp_path}/*", dask(indexed.assign(year=0), None):
        assert quick(data, columns=None, nstart=1).columns == EXPOSURES


@pytest.mark.parametrize("memory", [None, "400 kB"])
@pytest.mark.parametrize("change", [lambda f: f[::2], lambda f: f.set_index("year")])
def test_labels_have_a_dask_frames_index(frame, change, memory):
    rows = change(frame)
    lazy, expected = (
        pytest.importorskip("dask.dataframe").from_pandas(rows, 3, sort=False),
        quick(rows).labels,
    )
    with xc.config(memory=memory):
        study = quick(lazy)
        assert study.labels.equals(expected)
        assert study.model.assign(lazy).labels.equals(expected)


def test_a_folder_as_hive_leaves_it(frame, tmp_path):
    """A part with no extension, a key that is in the files too, and categories in one part."""
    frame = frame.assign(site=np.repeat(["007", "010", "7"], N // 3), sex=["f", "m"] * (N // 2))
    names = "000000_0", "part-0.parquet", "part-0.parquet"
    for name, ((year, site), part) in zip(names, frame.groupby(["year", "site"]), strict=True):
        (home := tmp_path / f"year={year}/site={site}").mkdir(parents=True)
        part = part.drop(columns="site").astype({"sex": "category"} if year == 2020 else {})
        part.to_parquet(home / name, index=False)
    (tmp_path / "README").write_text("Three sites")
    expected = quick(frame, covariates="site,sex")
    for data in tmp_path, tmp_path / "year=*/*/*":
        study = quick(data, covariates="site,sex")
        assert study.labels.equals(expected.labels)
        assert study.covariates.numbers.equals(expected.covariates.numbers)
    assert study.command.startswith("xc.analyze('year=*/*/*'")
    assert "year=2021/site=7/part-0.parquet" in report_of(study, tmp_path)
