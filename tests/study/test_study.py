import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import xpcluster as xc
from tests.study.cohorts import COVARIATES, EXPOSURES, cohort, quick
from xpcluster._cluster.methods import METHODS


def standardized(frame):
    logs = np.log(frame[EXPOSURES])
    return (logs - logs.mean()) / logs.std()


def cautions(study):
    return " ".join(study.cautions)


def test_a_study_gives_the_clusters_and_figures_of_an_independent_one():
    frame = cohort(k=3).set_axis([f"p{i}" for i in range(120)])
    frame.loc[["p3", "p9"], "lead"] = np.nan
    study = quick(frame, k=3, covariates="age,sex")
    Z = standardized(frame.dropna())
    peer = KMeans(3, n_init=20, tol=0, random_state=0).fit(Z)
    labels = study.labels.dropna().astype(int)

    assert list(study.labels.index[study.labels.isna()]) == ["p3", "p9"]
    assert study.excluded_rows.to_dict() == {"lead missing": 2}
    assert adjusted_rand_score(labels, peer.labels_) == 1
    assert study.wss == pytest.approx(peer.inertia_, rel=1e-9)
    assert study.silhouette.mean == pytest.approx(silhouette_score(Z, labels), rel=1e-9)
    assert Z.groupby(labels).mean().mean(axis=1).is_monotonic_increasing
    assert study.sizes.to_dict() == labels.value_counts().to_dict()
    for table, name in ((study.exposures, "lead"), (study.covariates, "age")):
        means = table.numbers.query("variable == @name and statistic == 'mean'")["value"]
        np.testing.assert_allclose(means[:3], frame[name].groupby(labels).mean())
    for fact in (
        "118 observations",
        "excluded 2 of the 120",
        "natural-log",
        "20 starts",
        "seed 1",
    ):
        assert fact in study.methods


def test_without_k_it_sweeps_and_says_why():
    study = quick(cohort(k=3), k=None, nstart=10)
    assert list(study.sweep.table.index) == list(range(1, 11))
    assert study.k == study.sweep.table["silhouette"].idxmax()
    assert f"k = {study.k}, by the highest mean silhouette width" in repr(study)


def test_the_default_seed_is_fixed():
    frame = cohort(separation=0.1)
    first, again, other = (quick(frame, k=6, nstart=1, **seed) for seed in ({}, {}, {"rng": 2}))
    assert first.labels.equals(again.labels)
    assert first.wss != other.wss


def test_one_cloud_is_not_called_distinct_groups_and_two_are():
    one, two = (quick(cohort(separation=s), bootstraps=5, nstart=3) for s in (0.0, 3.0))
    assert "divisions of a continuum" in repr(one)
    assert "are better separated" in repr(two)
    assert "5 bootstrap resamples" in two.methods


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_plain_clusters_and_saves_a_model(method):
    frame = cohort(60, separation=8.0)
    truth = xc.datasets.simulate_exposures(60, 4, 2, separation=8.0, rng=1)[1]
    options = {} if METHODS[method].takes_k else {"k": None, "eps": 1.2}
    study = quick(frame, method=method, **options)
    assert adjusted_rand_score(truth, study.labels) == 1
    assert METHODS[method].title in study.methods
    model = xc.Model.from_dict(study.model.to_dict())
    if METHODS[method].takes_k:
        assert model.assign(frame).labels.equals(study.labels)
    else:
        with pytest.raises(ValueError, match="cannot take new rows"):
            model.assign(frame)


def test_a_tree_uses_the_metric_asked_for():
    frame = cohort(separation=0.5)
    study = quick(frame, method="complete", metric="manhattan", k=4)
    peer = fcluster(linkage(standardized(frame), "complete", "cityblock"), 4, "maxclust")
    assert adjusted_rand_score(peer, study.labels) == 1
    assert "Manhattan distances" in study.methods


def test_dbscan_keeps_its_noise_and_suggests_a_radius():
    frame = cohort()
    with pytest.raises(ValueError, match=r"needs `eps`.* eps=([\d.]+) makes about half") as caught:
        quick(frame, method="dbscan", k=None, min_samples=5)
    eps = float(str(caught.value).split("eps=")[1].split()[0])
    peer = DBSCAN(eps, min_samples=5).fit(standardized(frame))
    assert len(peer.core_sample_indices_) == pytest.approx(60, abs=3)
    study = quick(frame, method="dbscan", k=None, min_samples=5, eps=eps)
    assert (study.labels == -1).tolist() == (peer.labels_ == -1).tolist()


@pytest.mark.parametrize("how", [{"method": "mixture"}, {"method": "ward", "metric": "gower"}])
def test_mixed_methods_take_categories_and_missing_values_as_they_are(how):
    frame = cohort()
    frame.loc[::7, "lead"] = np.nan
    study = quick(frame, columns=[*EXPOSURES, "smoker"], **how)
    assert "smoker" in study.columns
    assert study.labels.notna().all()
    assert "(n = 18) were not imputed" in study.methods
    returned = xc.Model.from_dict(study.model.to_dict()).assign(frame).labels == study.labels
    assert returned.mean() == study.model.agreement > 0.9


def test_bookkeeping_is_clustered_only_by_name():
    frame = cohort()[["id", *EXPOSURES]].assign(n=range(5, 125), batch=1.5)
    study = quick(frame, columns=None)
    assert study.columns == EXPOSURES
    reasons = {"id": "the id", "n": "a row counter", "batch": "constant"}
    assert study.excluded_columns.to_dict() == reasons
    assert quick(frame, columns="*").columns == EXPOSURES
    assert quick(frame, columns="lead,n,id").columns == ["lead", "n", "id"]


def test_covariates_held_as_text_are_described_as_numbers_are():
    frame = cohort().assign(born=[1, 2, 77] * 40)
    options = {"covariates": "age,born", "na": {"born": 77}}
    as_text = quick(frame.astype({"age": str, "born": str}), **options)
    assert repr(as_text.covariates) == repr(quick(frame, **options).covariates)


def test_a_comma_inside_a_name_does_not_split_it():
    frame = cohort().rename(columns={"lead": "2,4-D"})
    assert quick(frame, columns="2,4-D,cadmium").columns == ["2,4-D", "cadmium"]


def test_non_detects_are_substituted_and_counted():
    frame = cohort()
    low = frame["lead"] < 0.5
    written = quick(frame.assign(lead=frame["lead"].astype(str).mask(low, "<0.5")))
    by_hand = quick(frame.assign(lead=frame["lead"].mask(low, 0.5 / 2**0.5)))
    assert written.wss == pytest.approx(by_hand.wss, rel=1e-12)
    assert f"detection limit (n = {low.sum()})" in written.methods


def test_each_hazard_is_called_out_with_its_remedy():
    frame = cohort()
    assert quick(frame).cautions == ()
    outlier = frame.assign(lead=frame["lead"].mask(frame.index == 0, 1e5))
    found = cautions(quick(outlier, log=False, k=3))
    assert "right-skewed: 'lead'" in found
    assert "log=True" in found
    assert "Tiny cluster 3 (1 row)" in found
    sparse = frame.assign(lead=frame["lead"].where(frame.index % 3 == 0))
    assert "Mostly missing: 'lead'" in cautions(quick(sparse))
    twins = frame.assign(cadmium=frame["lead"] * 48.3)
    assert "'lead' with 'cadmium'" in cautions(quick(twins))
    assert "repeated or empty in 120 rows" in cautions(quick(frame.assign(id=7), id="id"))
    assert "most that was tried" in cautions(
        quick(cohort(p=12, k=4), columns="*", covariates=COVARIATES, k=range(2, 4))
    )


def test_a_fit_that_stopped_early_says_so_in_the_report_too():
    with pytest.warns(xc.ConvergenceWarning):
        study = quick(cohort(separation=0.1), k=6, nstart=1, max_iter=1)
    assert "before it converged" in cautions(study)
    assert "did not converge" in study.methods


def test_survey_weights_change_the_tables_and_not_the_clusters():
    frame = cohort().assign(wt=np.linspace(1.5, 9, 120))
    study = quick(frame, weights="w*", covariates="age")
    assert study.labels.equals(quick(frame).labels)
    means = study.covariates.numbers.query("statistic == 'mean'")["value"]
    assert means.iloc[-1] == pytest.approx(np.average(frame["age"], weights=frame["wt"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 3}, "Did you mean rng"),
        ({"stats": "mode"}, "stats must be"),
        ({"digits": 0}, "digits must be"),
        ({"weights": np.ones(120)}, "a column's name"),
        ({"weights": "smoker"}, "weight is (no|yes) in the row"),
        ({"cluster_names": "low,mid,high"}, "give 2 different names"),
        ({"covariates": "lead"}, "either clustered or a covariate"),
        ({"covariates": "agee"}, "Did you mean 'age'"),
        ({"columns": []}, "none was named"),
        ({"metric": "gower"}, "kmeans cannot use gower"),
        ({"method": "dbscan"}, "finds its own number"),
        ({"tests": True}, "only covariates are tested"),
        ({"tests": True, "covariates": "age", "weights": "bmi"}, "strata and PSUs"),
        ({"stats": "detected"}, "would show nothing"),
        ({"limits": {"age": 1}, "covariates": "age"}, "would do nothing"),
        ({"categorical": "age"}, "would do nothing"),
        ({"names": {"age": "Age"}}, "would do nothing"),
        ({"k": 61}, "from 2 to 60"),
    ],
)
def test_a_mistaken_option_is_refused_before_any_clustering(monkeypatch, options, message):
    monkeypatch.setattr("xpcluster._study.study.cluster", None)
    with pytest.raises((ValueError, TypeError), match=message):
        quick(cohort(), **options)


def test_resaved_forms_give_identical_labels(tmp_path):
    frame = cohort(separation=0.5)[["id", *EXPOSURES]]
    text = frame.to_csv(index=False)
    forms = {
        "plain.csv": text.encode(),
        "european.csv": text.replace(",", ";").replace(".", ",").encode("cp1252"),
        "unicode.txt": text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "titled.csv": ("Blood metals\n\n" + text.replace("\n", ",,\n") + ",,\n").encode(
            "utf-8-sig"
        ),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content)
    frame.to_stata(tmp_path / "stata.dta", write_index=False)
    np.save(tmp_path / "rows.npy", frame.to_records(index=False))
    expected = quick(frame, k=4, nstart=5)
    for path in tmp_path.iterdir():
        study = quick(path, columns=None, k=4, nstart=5)
        pd.testing.assert_series_equal(study.labels, expected.labels, obj=path.name)
        assert study.wss == expected.wss


def test_an_id_that_the_file_stores_as_a_float_is_written_whole(tmp_path):
    frame = cohort()[EXPOSURES].assign(SEQN=np.arange(93703.0, 93823))
    frame.to_stata(path := tmp_path / "survey.dta", write_index=False)
    quick(path, id="SEQN").model.assign(path).save(tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_text().splitlines()[1].startswith("93703,")


def test_a_cluster_whose_weights_are_all_zero_is_left_out_of_the_tables():
    frame = cohort()
    frame["wt"] = (quick(frame).labels == 2).to_numpy(float)
    assert list(quick(frame, weights="wt").exposures.sizes.index) == ["2", "Overall"]


def test_the_methods_paragraph_states_defaults_too():
    assert "diagonal covariance" in quick(cohort(), method="mixture", nstart=1).methods
    assert "min samples = " in quick(cohort(), method="dbscan", k=None, eps=1).methods


def test_rows_that_the_metric_cannot_tell_apart_are_not_cut_at_random():
    with pytest.raises(ValueError, match="All rows are alike in jaccard"):
        quick(cohort(), method="average", metric="jaccard", log=False)


def test_declared_counts_and_categories_are_neither_logged_nor_scaled():
    random = np.random.default_rng(0)
    frame = cohort().assign(visits=random.poisson(2, 120), site=random.integers(3, size=120))
    kinds = "visits=count,site=categorical"
    study = quick(frame, columns="lead,cadmium,visits,site", method="mixture", kinds=kinds)
    prepared = study.model.recipe.apply(frame)
    assert prepared[["visits", "site"]].astype(int).equals(frame[["visits", "site"]])
    assert prepared["lead"].std() == pytest.approx(1)
    assert "Values of lead and cadmium were standardized" in study.methods
    assert study.model.assign(frame).labels.equals(study.labels)


@pytest.mark.parametrize("method", ["kmeans", "ward", "mixture", "pam"])
def test_a_gpu_gives_the_same_study(cupy, method):
    options = {"method": method, "k": range(1, 4), "bootstraps": 2}
    options |= {} if method == "ward" else {"nstart": 2}
    there, here = (quick(cohort(60), device=device, **options) for device in ("cuda", "cpu"))
    assert there.labels.equals(here.labels)
    assert there.silhouette.mean == pytest.approx(here.silhouette.mean, rel=1e-9)
    assert there.model.assign(cohort(60), device="cuda").labels.equals(here.labels)


def test_a_generator_stands_for_its_list_in_every_step(tmp_path):
    frame = cohort().assign(age=np.resize([20, 77, 80, 41], 120))
    frame.assign(lead=frame["lead"].mask(frame.index == 0, -5)).to_csv(path := tmp_path / "a.csv")
    options = {"columns": ["lead", "cadmium"], "k": [2, 3], "na": [-5], "skip": [4]}
    study = quick(path, **{name: iter(value) for name, value in options.items()})
    assert study.command == quick(path, **options).command
    assert study.labels.isna().sum() == 1
    assert quick(frame).model.assign(path, na=iter([-5])).excluded.sum() == 1
    with pytest.raises(ValueError, match="77 was given as missing in every column"):
        xc.read_table(path, na=iter([77]))
    with pytest.raises(ValueError, match="77 was given as missing in every column"):
        xc.prepare(frame, columns="lead,age").apply(frame, na={"*": iter([77])})


@pytest.mark.parametrize(("nstart", "remedy"), [(20, "nstart=200"), (1000, "another `rng`")])
def test_advice_for_a_lone_best_start_comes_to_an_end(nstart, remedy):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)), columns=list("abcdef"))
    study = xc.analyze(rows, k=25, nstart=nstart, recombine=False, bootstraps=0, min_cell=1)
    (caution,) = (text for text in study.cautions if text.startswith("Only one of"))
    assert remedy in caution
