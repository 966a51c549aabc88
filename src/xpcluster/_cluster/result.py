"""What the result of every method has."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.devices import Array, HostArray, to_host
from .._core.notebook import as_html
from .._core.notes import Note
from .._inputs import frames
from .._inputs.labels import count_labels
from .._inputs.output_format import OutputFormat


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    labels: Any  # from 0, and -1 for a row in no cluster
    sizes: Any
    device: str
    notes: tuple[Note, ...] = ()
    converged: bool = True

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
