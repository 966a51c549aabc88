"""A method and its data, bound together so that what is clustered is also what is scored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from .._backend.arguments import Seed
from .._backend.labels import Labelling, admit_labels
from .._backend.origin import Origin
from .._backend.places import Array, HostArray
from .._backend.ranks import ALONE, Ranks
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
        """Rows on all ranks."""
        return self.space.source.total

    def distinct_rows(self, enough: int) -> int:
        return distinct_rows(self.space.source, enough)

    def fits(self, ks: Sequence[int], rng: Seed) -> Sequence[Any]:
        X = Dissimilarity(self.space) if self.method.takes_distances else self.space.data
        return self.method.fit(X, ks, rng=rng, **self.options)

    def labelling(self, fit: Any) -> Labelling:
        return admit_labels(fit.labels, ranks=self.space.source.ranks)

    def labellings(self, ks: Sequence[int], rng: Seed) -> list[Labelling]:
        return [self.labelling(fit) for fit in self.fits(ks, rng)]

    def subset(self, positions: HostArray) -> "Subject":
        """The rows at sorted, distinct `positions`, in memory on every rank."""
        return self.with_rows(self.space.source.take_anywhere(positions))

    def with_rows(self, rows: Array) -> "Subject":
        space = self.space.with_rows(self.space.place.put(rows, self.space.source.real))
        return replace(self, space=replace(space, origin=Origin()))

    @contextmanager
    def on(self, device: str | None, pairs: float) -> Iterator["Subject"]:
        with self.space.on(device, pairs, stream=self.method.streams) as space:
            yield replace(self, space=space)


def admit_subject(
    X: Any, method: str, metric: str | None, options: dict[str, Any], ranks: Ranks = ALONE
) -> Subject:
    chosen = method_named(method, options)
    if not chosen.takes_distances and (
        isinstance(X, Dissimilarity) or metric not in (None, "euclidean")
    ):
        raise ValueError(
            f"{method} works on rows of data, with Euclidean distances, and must be scored there "
            "too. For another metric or a Dissimilarity, choose a method such as ward or average."
        )
    if ranks is not ALONE and not chosen.streams:
        raise ValueError(f"{method} needs all the rows in one process, so it cannot take comm")
    return Subject(admit_space(X, metric, stream=chosen.streams, ranks=ranks), chosen, options)
