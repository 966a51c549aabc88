"""k-means of many small tables at once, such as resamples. Their starts fill a GPU together."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.devices import Device, HostArray, all_to_host, short_integer, to_host
from ..._inputs.arrays import anchor_of
from ..._kernels import SmallTableKernels, Tables
from . import small_tables
from .halving import THOROUGH_ROWS
from .kmeans import checked_options, start_streams
from .seeding import seed_tables


class SmallTable(NamedTuple):
    """Tables that are fitted together have the same columns, and all have weights or none has."""

    rows: HostArray
    weights: HostArray | None
    ks: Sequence[int]
    seed: int  # the `lasting_seed` of the generator that `kmeans` would be given


def label_tables(
    tables: Sequence[SmallTable], device: Device, *, init: str = "k-means++", **options: Any
) -> list[list[HostArray] | None]:
    """For each table and k, the partition that `kmeans` would find, in any numbering.

    A table gets None if it is too large for that, or if one of its starts was given up.
    """
    nstart, hartigan, max_iter, recombine = checked_options(**options)
    n, k = max(len(table.rows) for table in tables), max(max(table.ks) for table in tables)
    p, each = tables[0].rows.shape[1], nstart * max(len(table.ks) for table in tables)
    kernels = small_tables.kernels_for(device, n, p, k)
    if kernels is None or n > THOROUGH_ROWS or init != "k-means++" or recombine:
        return [None] * len(tables)
    if not (step := small_tables.starts_at_once(kernels, device, n, p, k) // each):
        return [None] * len(tables)
    groups = (tables[first : first + step] for first in range(0, len(tables), step))
    labelled = (_label(kernels, group, device, nstart, hartigan, max_iter) for group in groups)
    return list(itertools.chain.from_iterable(labelled))


def _label(
    kernels: SmallTableKernels,
    tables: Sequence[SmallTable],
    device: Device,
    nstart: int,
    hartigan: bool,
    max_iter: int,
) -> list[list[HostArray] | None]:
    xp, joined = device.xp, _joined(tables, device)
    owners = np.repeat(np.arange(len(tables)), [len(table.ks) for table in tables])
    ks = np.concatenate([table.ks for table in tables])

    # One seeding serves every k of a table.
    streams = [stream for table in tables for stream in start_streams(table.seed, nstart)[1:]]
    by_start = joined._replace(spans=np.repeat(joined.spans, nstart, axis=0))
    seeds = seed_tables(kernels, by_start, streams, int(ks.max()))
    starts = (owners[:, None] * nstart + np.arange(nstart)).ravel()
    found = kernels.converge(
        by_start._replace(spans=by_start.spans[starts]),
        xp.take(seeds, device.asarray(starts), axis=0),
        np.repeat(ks, nstart),
        np.full(len(starts), max_iter),
        0.0,
        hartigan,
    )

    withinss, steps_left = all_to_host(found.withinss, found.steps_left)
    wss = np.reshape([math.fsum(own) for own in withinss.tolist()], (-1, nstart))
    best = device.asarray(np.arange(len(ks)) * nstart + wss.argmin(axis=1))
    labels = to_host(xp.astype(xp.take(found.labels, best, axis=0), short_integer(xp, ks.max())))
    given_up = set(owners[(steps_left.reshape(-1, nstart) < 0).any(axis=1)].tolist())
    return [
        None if t in given_up else list(labels[owners == t, : len(table.rows)])
        for t, table in enumerate(tables)
    ]


def _joined(tables: Sequence[SmallTable], device: Device) -> Tables:
    """With a span for each table."""
    rows, first = np.concatenate([table.rows for table in tables]), tables[0]
    weights = [table.weights for table in tables if table.weights is not None]
    anchor = anchor_of(first.rows.min(axis=0), first.rows.max(axis=0)).astype(np.float64)
    ends = np.cumsum([0, *(len(table.rows) for table in tables)])
    return Tables(
        device.asarray(rows),
        device.asarray(np.concatenate(weights)) if weights else None,
        device.asarray(anchor),
        np.column_stack([ends[:-1], ends[1:]]),
    )
