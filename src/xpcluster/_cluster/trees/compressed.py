"""An approximate Ward tree, for more rows than an exact one can take.

The rows are compressed into k-means micro-clusters, which become the leaves. Above the leaves the
tree is exact: each height is the true rise in the sum of squares of all the rows.
"""

import numpy as np

from ..._core.arguments import Seed, generator
from ..._core.devices import HostArray, to_host
from ..._core.rows import Part
from ..._distance.space import Space
from ..._inputs.arrays import Data
from ..._inputs.labels import check_labels
from ..center_rule import CenterRule
from ..kmeans import sample
from ..kmeans.kmeans import checked_options, search
from ..weighted_data import WeightedData, distinct_rows
from . import rounds
from .tree import Tree, build_tree
from .ward import Centroids

# The micro-clusters need only be compact, not optimal: a few passes over a sample place them.
_SAMPLE_PER_LEAF = 50
_PASSES = 10
_ROUGH_CLUSTERS = 20


def compressed_ward(space: Space, count: int, rng: Seed) -> Tree:
    data = space.data
    centers = _micro_centers(data, count, rng)
    labelling = check_labels(CenterRule(centers).labels(data))
    if labelling.k < 2:
        raise ValueError("micro-clusters need 2 or more distinct rows")

    # Leaves are numbered by first appearance, so that cuts are too.
    leaves, firsts = np.empty(data.n, np.int32), np.full(labelling.k, data.n)
    weighted = WeightedData(data)

    def codes(part: Part) -> HostArray:
        own = leaves[part.span] = labelling.codes_at(part.span)
        np.minimum.at(firsts, own, np.arange(part.first, part.last))
        return data.device.asarray(own[None, :])

    totals = to_host(weighted.totals(codes, (1, labelling.k)))[0]
    order = np.argsort(firsts)
    sizes, offsets = totals[order, -1], totals[order, :-2] / totals[order, -1:]
    pairs, heights = rounds.merges(Centroids(space.with_rows(offsets), sizes), labelling.k, "ward")
    leaves = np.argsort(order).astype(np.int32)[leaves]
    return build_tree(
        space, "ward", pairs, heights, leaves=leaves, floor=heights[0], approximate=True
    )


def _micro_centers(data: Data, count: int, rng: Seed) -> HostArray:
    weighted, random = WeightedData(data), generator(rng)
    if data.n > 2 * (size := _SAMPLE_PER_LEAF * count):
        weighted = sample.draw(weighted, size, min(count, _ROUGH_CLUSTERS), random).of_size(size)
    k = distinct_rows(weighted.data, count)
    options = checked_options(nstart=1, algorithm="lloyd", max_iter=_PASSES)
    return search(weighted, [k], "k-means++", options, random).finished[0].centers
