"""A slow source is read once, by its own chunks."""

import errno
import itertools
import os
from unittest import mock

import numpy as np
import pytest

import xpcluster as xc
from xpcluster._core.chunks import tiles
from xpcluster._core.rows import Rows
from xpcluster._study.medians import column_medians

X = xc.datasets.simulate_exposures(6000, 8, 3, separation=3, rng=0)[0]


class Chunked:
    """Counts how often each chunk would be decompressed."""

    def __init__(self, values, chunks):
        self.values, self.chunks = values, chunks
        self.shape, self.dtype = values.shape, values.dtype
        self.reads = np.zeros(-(-np.array(values.shape) // chunks), int)

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key, slice(None))
        places = (
            np.unique(np.arange(n)[k] // c)
            for n, k, c in zip(self.shape, key, self.chunks, strict=True)
        )
        self.reads[np.ix_(*places)] += 1
        return self.values[key]


@pytest.mark.parametrize("chunks", [(500, 8), (6000, 1), (700, 3)])
@pytest.mark.parametrize("memory", [None, "300 kB"])
def test_each_chunk_is_read_once(chunks, memory, tmp_path):
    source = Chunked(X, chunks)
    with xc.config(memory=memory, scratch=tmp_path):
        fit = xc.kmeans(xc.scale(source), 3, nstart=2, rng=0)
    assert (source.reads == 1).all()
    assert not list(tmp_path.iterdir())
    np.testing.assert_array_equal(fit.labels, xc.kmeans(xc.scale(X), 3, nstart=2, rng=0).labels)


def test_without_room_for_a_copy_the_source_is_read_in_each_pass():
    source = Chunked(X, (500, 8))
    with mock.patch("xpcluster._core.scratch.room", return_value=1000), xc.config(memory="300 kB"):
        fit = xc.kmeans(source, 3, nstart=1, rng=0)
    assert source.reads.min() > 1
    np.testing.assert_array_equal(fit.labels, xc.kmeans(X, 3, nstart=1, rng=0).labels)


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="room is not reserved here")
def test_a_disk_that_fills_is_named(tmp_path):
    full = mock.patch("os.posix_fallocate", side_effect=OSError(errno.ENOSPC, "No space left"))
    refusal = pytest.raises(RuntimeError, match=r"scratch file in .*No space left.*scratch=")
    with full, xc.config(memory="300 kB", scratch=tmp_path), refusal:
        xc.kmeans(Chunked(X, (500, 8)), 3)


@pytest.mark.parametrize("seed", range(20))
def test_tiles_cover_a_region_once_and_split_no_chunk(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 30, random.integers(1, 4))
    array = Chunked(np.zeros(shape), tuple(random.integers(1, 12, len(shape)).tolist()))
    region = tuple(slice(*sorted(random.choice(n + 1, 2, replace=False))) for n in shape)
    with xc.config(memory=int(random.integers(100, 100_000))):
        for tile in tiles(array, region):
            array[tile][...] += 1
    assert array.reads.max() == 1
    assert (array.values[region] == 1).all()
    assert array.values.sum() == array.values[region].size


@pytest.mark.parametrize(("n", "ties"), list(itertools.product([1, 2, 999, 1000], [False, True])))
def test_medians_in_blocks_are_exact(n, ties):
    values = np.random.default_rng(n).standard_cauchy((n, 3)) * [1, 1e-300, 1e200]
    values = values.round() if ties else values
    values[2::3, 0] = np.nan
    with xc.config(memory=20_000):
        found = column_medians(Rows.of(values), (values == values).sum(axis=0))
    np.testing.assert_array_equal(found, np.nanmedian(values, axis=0))
