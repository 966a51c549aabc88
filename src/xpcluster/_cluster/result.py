"""What the result of every method has."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from .._core.devices import Array, HostArray, to_host
from .._core.notebook import as_html
from .._core.notes import Note
from .._core.types import Mirrored, Table
from .._inputs import frames
from .._inputs.labels import count_labels
from .._inputs.output_format import OutputFormat


class Rule(Protocol):
    """A method's own way of placing new rows."""

    def predict(self, X: Any, device: str | None) -> Any: ...

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Raises ValueError for anything that `to_dict` could not have written."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON."""

    def assign(self, frame: Any, *, device: str | None = None) -> tuple[HostArray, HostArray]:
        """Each row's cluster, numbered as in the fit, and a score that rises with its distance
        from all the clusters."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    labels: Mirrored  # from 0, and -1 for a row in no cluster
    sizes: Mirrored
    device: str
    notes: tuple[Note, ...] = ()
    converged: bool = True
    _rule: Rule | None = None

    def predict(self, X: Table, *, device: str | None = None) -> Mirrored:
        """The cluster of each new row. A frame's columns are matched by name."""
        if self._rule is None:
            raise TypeError(
                "this fit has no rule for new rows. Those of kmeans, fuzzy and mixture have, and "
                "pam's, unless its distances are Gower's or were given."
            )
        return self._rule.predict(X, device)

    def _facts(self) -> list[str]:
        """What the printed result says of this method, as in ``eps=0.5``."""
        return []

    def _all_facts(self) -> list[str]:
        sizes = np.array2string(to_host(self.sizes), separator=", ", threshold=12)
        first = f"k={self.sizes.shape[0]}", f"sizes={sizes}"
        state = ["NOT converged"] * (not self.converged)
        return [*first, *self._facts(), *state, f"device={self.device!r}"]

    def __repr__(self) -> str:
        return "\n".join([f"{type(self).__name__}({', '.join(self._all_facts())})", *self.notes])

    def _repr_html_(self) -> str:
        import pandas as pd

        table = pd.DataFrame({"size": to_host(self.sizes)})
        if (centers := getattr(self, "centers", None)) is not None:
            named = centers if frames.is_pandas(centers) else pd.DataFrame(to_host(centers))
            table = pd.concat([table, named.reset_index(drop=True)], axis=1)
        facts = self._all_facts()
        return as_html(
            type(self).__name__, [facts[0], *facts[2:]], table.rename_axis("cluster"), self.notes
        )


def cluster_sizes(labels: Array, k: int) -> HostArray:
    counts = count_labels(labels)
    return np.array([counts[label] for label in range(k)], np.int64)


def sizes_of(labels: Array, k: int, output: OutputFormat) -> Any:
    return output.vector(cluster_sizes(labels, k), "size", range(k), "cluster")
