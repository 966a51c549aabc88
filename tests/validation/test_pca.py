import numpy as np
import pandas as pd
import pytest

import xpcluster as xc
from tests.backends import assert_close, host
from tests.memory import traced
from tests.r import ANSWERS

X, IN_R = ANSWERS["x"], ANSWERS["prcomp"]


def test_equals_prcomp_with_the_largest_loading_positive(backend):
    found = xc.pca(backend(X))
    signs = np.sign(IN_R["rotation"][np.abs(IN_R["rotation"]).argmax(axis=0), range(6)])
    assert_close(found.sdev, IN_R["sdev"])
    assert_close(found.rotation, IN_R["rotation"] * signs)
    assert_close(found.scores[:5, :], IN_R["scores"] * signs)
    assert_close(found.transform(backend(X[:5])), IN_R["scores"] * signs)
    two = xc.pca(backend(X), components=2)
    assert_close(two.explained, IN_R["sdev"][:2] ** 2 / np.sum(IN_R["sdev"] ** 2))


@pytest.mark.parametrize("shape", [(30_000, 4), (5, 40), (9, 1)])
def test_any_shape_equals_the_svd(backend, shape):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32) + 100
    centred = values - values.mean(axis=0, dtype=float)
    found = xc.pca(backend(values))
    assert host(found.scores).dtype == np.float32
    assert_close(found.sdev, np.linalg.svdvals(centred) / np.sqrt(shape[0] - 1), atol=1e-12)
    assert_close(host(found.scores) @ host(found.rotation).T, centred, atol=1e-5)


def test_a_tiny_component_keeps_its_digits(backend):
    a, b = np.tile([1.0, -1, 1, -1], 25), np.tile([1.0, 1, -1, -1], 25) * 2.0**-30
    sdev = host(xc.pca(backend(np.column_stack([a + b, a - b]))).sdev)
    assert_close(sdev[1] / sdev[0], 2.0**-30, 1e-6)


def test_frames():
    frame = pd.DataFrame(X, columns=list("abcdef"), index=range(100, 170))
    found = xc.pca(frame, components=2)
    assert (list(found.rotation.index), list(found.rotation.columns)) == (
        list("abcdef"),
        ["PC1", "PC2"],
    )
    pd.testing.assert_frame_equal(found.transform(frame[list("fedcba")]), found.scores)


def test_bad_input():
    with pytest.raises(ValueError, match="2 or more distinct rows"):
        xc.pca([[1, 2], [1, 2]])
    with pytest.raises(ValueError, match="at most 6"):
        xc.pca(X, components=7)


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("shape", [(1500, 150), (150, 150), (20, 3000), (10_000, 3)])
def test_it_keeps_within_the_budget_or_refuses(shape, on_disk, tmp_path):
    values = np.random.default_rng(0).normal(size=shape)
    expected, refused = xc.pca(values, components=2), []
    if on_disk:
        np.save(tmp_path / "a.npy", values)
        values = np.load(tmp_path / "a.npy", mmap_mode="r")
    for budget in 500_000, 2_000_000, 3_000_000, 9_000_000:
        try:
            with traced() as used, xc.config(memory=budget):
                found = xc.pca(values, components=2)
        except MemoryError:
            refused.append(budget)
        else:
            assert used.peak < budget + expected.scores.nbytes
            assert_close(found.scores[:], expected.scores, 1e-7, 1e-9)
    assert 9_000_000 not in refused


def test_a_refusal_comes_before_any_decomposition(backend, monkeypatch):
    monkeypatch.delattr("xpcluster._pca.WeightedData")
    with xc.config(memory="2 MB"), pytest.raises(MemoryError, match=r"PCA of 300 columns .* 2 MB"):
        xc.pca(backend(np.eye(300)))
