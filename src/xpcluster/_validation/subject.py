"""A method and its data, bound together so that what is clustered is also what is scored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from .._backend.arguments import Seed
from .._backend.gate import admit
from .._backend.labels import Labelling, admit_labels
from .._backend.origin import Origin
from .._backend.places import Array, HostArray
from .._distance.dissimilarity import Dissimilarity, admit_space
from .._distance.space import Space
from .._partition.problem import distinct_rows
from .methods import Method, method_named


@dataclass(frozen=True, eq=False)
class Subject:
    space: Space
    method: Method
    options: dict[str, Any]

    @property
    def n(self) -> int:
        return self.space.n

    def distinct_rows(self, enough: int) -> int:
        return distinct_rows(self.space.rows, enough)

    def fits(self, ks: Sequence[int], rng: Seed) -> Sequence[Any]:
        space = self.space
        if self.method.takes_distances:
            X: Any = Dissimilarity(space)
        else:
            X = replace(admit(space.rows, maybe_distances=False), origin=space.origin)
        return self.method.fit(X, ks, rng=rng, **self.options)

    def labellings(self, ks: Sequence[int], rng: Seed) -> list[Labelling]:
        return [admit_labels(fit.labels) for fit in self.fits(ks, rng)]

    def subset(self, positions: HostArray) -> "Subject":
        """The rows at sorted, distinct `positions`."""
        return self.with_rows(self.space.take(positions))

    def with_rows(self, rows: Array) -> "Subject":
        rows = self.space.place.put(rows, self.space.rows.dtype)
        return replace(self, space=replace(self.space, rows=rows, origin=Origin()))

    @contextmanager
    def on(self, device: str | None, pairs: float) -> Iterator["Subject"]:
        with self.space.on(device, pairs) as space:
            yield replace(self, space=space)


def admit_subject(X: Any, method: str, metric: str | None, options: dict[str, Any]) -> Subject:
    chosen = method_named(method, options)
    if not chosen.takes_distances and (
        isinstance(X, Dissimilarity) or metric not in (None, "euclidean")
    ):
        raise ValueError(
            f"{method} works on rows of data, with Euclidean distances, and must be scored there "
            "too. For another metric or a Dissimilarity, choose a method such as ward or average."
        )
    return Subject(admit_space(X, metric), chosen, options)
