"""A method and its data, bound together so that what is clustered is also what is scored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._cluster.methods import METHODS, Method, method_named
from .._cluster.mixture.columns import describe, is_mixed
from .._cluster.weighted_data import distinct_rows
from .._core.arguments import Seed
from .._core.devices import HOST, Device, HostArray, to_host
from .._core.lazy import cached_property
from .._core.notes import Note
from .._core.options import OptionError
from .._core.prose import in_prose
from .._core.ranks import ALONE, Ranks
from .._core.rows import Rows
from .._distance import wide
from .._distance.dissimilarity import Dissimilarity, check_space
from .._distance.metrics import spaces
from .._distance.space import Space
from .._inputs import frames
from .._inputs.arrays import Data, check_array, check_weights
from .._inputs.labels import Labelling, check_labels
from .._inputs.output_format import OutputFormat
from .._inputs.streamed import streamed_unless_mixed
from .._kernels.metric import ANGULAR, Formula
from .copula import Copula

# A space of these metrics holds the rows' directions, from which the columns cannot be had back.
_ON_DIRECTIONS = tuple(formula.name.lower() for formula in ANGULAR)


@dataclass(frozen=True, eq=False)
class BoundMethod:
    _space: Space
    method: Method
    options: dict[str, Any]
    # A mixed or incomplete table, for a method that takes it as it is. The space is Gower's.
    mixed: Any = None
    # The rows as they were given, if the space holds only their directions.
    given: Rows | None = None
    # Whether the rows are a small table that stays on the host until the device needs it.
    _on_host: bool = False
    # For a method that takes them. A subset or a reference has none until it is given its own.
    weights: Data | None = None

    @cached_property
    def space(self) -> Space:
        return self._space.at(self._space.device) if self._on_host else self._space

    @property
    def notes(self) -> list[Note]:
        if self.mixed is None:
            return []
        unshared = " Rows that share no column count as 1 apart." * self._space.metric.has_missing
        return [
            Note(
                "metric",
                f"The clusters of this mixed table are scored by Gower's distance.{unshared}",
            )
        ]

    @property
    def device(self) -> Device:
        return self._space.device

    @property
    def n(self) -> int:
        return self._space.source.total

    def distinct_rows(self, enough: int) -> int:
        return distinct_rows(self._space.source, enough, self.weights)

    def fits(self, ks: Sequence[int | None], rng: Seed) -> Sequence[Any]:
        if self.mixed is not None:
            device = self.space.device.name if self.space.device.is_cuda else "cpu"
            return self.method.fit(self.mixed, ks, rng=rng, device=device, **self.options)
        X = Dissimilarity(self.space) if self.method.takes_distances else self.space.data
        weights = {} if self.weights is None else {"weights": self.weights}
        return self.method.fit(X, ks, rng=rng, **weights, **self.options)

    def labelling(self, fit: Any) -> Labelling:
        source, counted = self._space.source, None
        if not source.others:  # or else its sizes include other ranks' rows
            sizes = to_host(fit.sizes).tolist()
            counted = +Counter(dict(enumerate([source.n - sum(sizes), *sizes], -1)))
        return check_labels(fit.labels, source, counted=counted)

    def labellings(self, ks: Sequence[int | None], rng: Seed) -> list[Labelling]:
        return [self.labelling(fit) for fit in self.fits(ks, rng)]

    def subset(self, positions: HostArray) -> "BoundMethod":
        """The rows at sorted `positions`, in memory."""
        source = replace(self._space.source, device=HOST) if self._on_host else self._space.source
        taken = self.with_rows(to_host(source.take_anywhere(positions)))
        if self.given is not None:
            taken = replace(taken, given=Rows.of(to_host(self.given.take(positions))))
        return (
            taken if self.mixed is None else replace(taken, mixed=_rows_of(self.mixed, positions))
        )

    @property
    def has_columns(self) -> bool:
        """Whether there is a table behind the distances, from which references can be made."""
        return self.given is not None or self._space.name not in (*_ON_DIRECTIONS, "precomputed")

    def columns(self) -> HostArray:
        """That table, of a subset."""
        return to_host((self.given or self._space.source).values)

    def copula(self, random: np.random.Generator) -> Copula:
        values = self.columns()
        # Gower's numbers run from 0 to 1, and only its nominal codes go higher.
        nominal = (self._space.metric.formula == Formula.GOWER) & (np.fmax.reduce(values) > 1)
        return Copula.of(values, nominal, random)

    def reference(self, donors: HostArray) -> "BoundMethod":
        """Of a subset: a table in which each cell has the value of its donor row."""
        values = np.take_along_axis(self.columns(), donors, axis=0)
        if self.given is not None:
            # Like the data, a reference can have no row without a direction.
            level = 0 if self._space.name == "cosine" else values[:, :1]
            data = check_array(values[(values != level).any(axis=1)], maybe_distances=False)
            directions = check_space(data, self._space.name).rows
            return replace(self.with_rows(directions), given=data)
        if self.mixed is None:
            return self.with_rows(values)
        dealt = [self.mixed.iloc[own, j].reset_index(drop=True) for j, own in enumerate(donors.T)]
        return replace(self.with_rows(values), mixed=pd.concat(dealt, axis=1))

    def narrowed(self) -> "BoundMethod":
        """Of a subset: the same distances from fewer columns, for a method that needs no more."""
        source = replace(self._space.source, device=HOST)
        if self.method.takes_mixed or not (self._space.is_euclidean and wide.is_wide(source)):
            return self
        return self.with_rows(wide.narrowed(source))

    def with_rows(self, rows: HostArray) -> "BoundMethod":
        space, improving = self._space, self.method.improving
        source = Rows(
            np.ascontiguousarray(rows, space.source.dtype), space.device, space.source.dtype
        )
        return replace(
            self,
            _space=replace(space, source=source, output=OutputFormat(space.device)),
            _on_host=True,
            weights=None,
            options=({improving: False} if improving else {}) | self.options,
        )

    def with_weights(self, weights: Any) -> "BoundMethod":
        if weights is not None and not self.method.takes_weights:
            others = in_prose(name for name, each in METHODS.items() if each.takes_weights)
            raise OptionError(
                "weights",
                f": {self.method.name} cannot weigh its rows. Leave them out, or use {others}.",
            )
        checked = check_weights(weights, self._space.source, self._space.output)
        return self if checked is self.weights else replace(self, weights=checked)

    @contextmanager
    def on(self, device: str | None, pairs: float) -> Iterator["BoundMethod"]:
        with self.space.on(device, pairs, stream=self.method.streams) as space:
            yield replace(self, _space=space, _on_host=False)


def bind_method(
    X: Any, method: str, metric: str | None, options: dict[str, Any], ranks: Ranks = ALONE
) -> BoundMethod:
    chosen = method_named(method, options)
    allowed = (None, "euclidean", "gower") if chosen.takes_mixed else (None, "euclidean")
    if not chosen.takes_distances and (isinstance(X, Dissimilarity) or metric not in allowed):
        raise ValueError(
            f"{method} works on rows of data, with Euclidean distances, and must be scored there "
            "too. For another metric or a Dissimilarity, choose a method such as ward or average."
        )
    if ranks is not ALONE and not chosen.streams:
        raise ValueError(f"{method} needs all the rows in one process, so it cannot take comm")
    kinds, X = options.get("kinds"), streamed_unless_mixed(X) if chosen.takes_mixed else X
    if chosen.takes_mixed and (
        metric == "gower"
        or kinds is not None
        or any(ranks.gather(is_mixed(X)))
        or check_array(X, allow_missing=True, stream=True, ranks=ranks).has_missing
    ):
        if ranks is not ALONE:
            raise ValueError(
                "kinds, categories or missing values are scored by Gower's distance, which cannot "
                "take comm. Call xc.mixture for each k, and compare their bic."
            )
        if metric == "euclidean":
            raise ValueError(
                "kinds, categories or missing values are scored by Gower's distance; omit metric"
            )
        return BoundMethod(_gower_space(X, kinds), chosen, options, X)
    space = check_space(X, metric, stream=chosen.streams, ranks=ranks)
    if space.name in _ON_DIRECTIONS and not isinstance(X, Dissimilarity):
        given = check_array(X, stream=True)
        return BoundMethod(space, chosen, options, given=given)
    return BoundMethod(space, chosen, options)


def _rows_of(X: Any, positions: HostArray) -> pd.DataFrame:
    """A column left with no value would be refused, so it gets one back, which splits nothing."""
    found = frames.as_frame(X)
    table = found[0] if found else pd.DataFrame(to_host(check_array(X, allow_missing=True).values))
    rows = table.iloc[positions].copy()
    for j in np.flatnonzero(rows.isna().all()).tolist():
        rows.iloc[0, j] = table.iloc[:, j].dropna().iloc[0]
    return rows


def _gower_space(X: Any, kinds: Any) -> Space:
    """With each column taken as the model takes it. Every pair has a distance."""
    data, columns = describe(X, kinds)
    with data.device.activate():
        data = data.at(data.device)
    kinds = [column.kind for column in columns]
    (space,) = spaces({"X": data}, "gower", allow_missing=True, kinds=kinds)
    metric = replace(space.metric, undefined=1.0)
    return replace(space, metric=metric, output=data.output).at(data.device)
