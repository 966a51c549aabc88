"""From a model to its likeliest parameters, for each of several k."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.arguments import child_streams
from ..common import Tally
from .em import EM, Run
from .starts import Search, is_degenerate


class Fitter(NamedTuple):
    seed: int
    nstart: int
    tol: float
    max_iter: int
    split_merge: bool

    def runs(self, em: EM, ks: Sequence[int]) -> Iterator[tuple[Run, Tally]]:
        """For rising `ks`. Each is what a fit of that k alone gives, unless that is less likely
        than one with fewer clusters."""
        fewer = None
        for k in ks:
            run, tally = self._run(em, k, fewer)
            # With selection the score is penalized, and may rightly fall.
            if self.split_merge and em.penalty is None and not _is_degenerate(em, run):
                fewer = run
            yield run, tally

    def _run(self, em: EM, k: int, fewer: Run | None) -> tuple[Run, Tally]:
        tol, max_iter = self.tol, self.max_iter
        if k == 1:
            everyone = em.from_labels(np.broadcast_to(np.int64(0), (1, em.rows.n)), 1)
            return em.run(everyone, tol, max_iter), Tally()
        own, *streams = child_streams(self.seed, 1 + self.nstart)
        search = Search(em, k, own, max_iter)
        search.seed(streams)
        if self.split_merge:
            search.split_and_merge()
        run = em.run(search.best(), tol, max_iter)
        if fewer is None or not run.converged or run.scores[0] >= fewer.scores[0]:
            return run, search.tally
        search.grow(fewer.parameters)
        grown = em.run(search.best(), tol, max_iter)
        if grown.scores[0] < fewer.scores[0]:
            grown = em.run(fewer.parameters.padded(k), tol, max_iter)
        return grown, Tally(search.tally.n_offspring, 0, False)


def _is_degenerate(em: EM, run: Run) -> bool:
    return bool(is_degenerate(run.parameters, em.model, em.rows.total)[0])
