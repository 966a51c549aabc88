"""EM for a batch of starts, which share every pass over the rows.

A row's features are its sufficient statistics: each cluster's log density is linear in them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import memory
from ..._core.devices import Array, HostArray, to_host
from ..._core.lazy import cached_property
from ..._core.rows import Part, Rows
from .model import MixtureModel, Parameters

# Far smaller probabilities would be subnormal, and slow.
_LEAST_LOG = -300.0


class Run(NamedTuple):
    """Where a batch of starts ended."""

    parameters: Parameters
    scores: HostArray  # the log-likelihood in standard units, less any penalty for selection
    evidence: HostArray  # (starts, columns); infinite without selection
    totals: HostArray  # the features, summed over all the rows
    history: list[float]  # the first start's score at every step
    converged: bool


@dataclass(frozen=True, eq=False)
class EM:
    model: MixtureModel
    rows: Rows
    advance: Callable[[int], object] = lambda _: None
    penalty: float | None = None  # for each free parameter, if columns are selected

    def run(self, parameters: Parameters, tol: float, max_iter: int, *, select: bool = True) -> Run:
        model, (starts, k) = self.model, parameters.proportions.shape
        parameters = Parameters(*(field.copy() for field in parameters))
        free, penalty = model.free_parameters, self.penalty if select else None
        penalties = (k - 1) * free * (penalty or 0.0)
        scores, evidence = np.full(starts, -np.inf), np.full((starts, len(free)), np.inf)
        moving, history = np.arange(starts), []
        for step in range(max_iter + 1):
            before = parameters.of_starts(moving)
            likelihood, sums = self.expect(before)
            totals = sums[0].sum(axis=0)
            found = likelihood - (penalties * (evidence[moving] > 0)).sum(axis=1)
            gains = np.abs(found - scores[moving])
            going = self.rows.from_first_rank(gains > tol * self.rows.total)
            scores[moving], moving = found, moving[going]
            history.append(float(scores[0]))
            self.advance(1)
            if step == max_iter or not len(moving):
                break
            sums, before = sums[going], before.of_starts(going)
            if penalty is None:
                after = model.maximize(sums, before)
            else:
                after, evidence[moving] = model.select(sums, before, penalties)
            for field, values in zip(parameters, after, strict=True):
                field[moving] = values
        return Run(parameters, scores, evidence, totals, history, not len(moving))

    def expect(self, parameters: Parameters) -> tuple[HostArray, HostArray]:
        """The E-step: each start's log-likelihood, and each cluster's summed features."""
        (starts, k), width = parameters.proportions.shape, self.model.width
        xp, posterior = self.rows.device.xp, self._posterior(parameters)

        def sums(block: Part) -> Array:
            features, responsibilities, densities = posterior(block)
            summed = features @ xp.reshape(responsibilities, (starts * k, -1)).T
            return xp.concat([xp.sum(densities, axis=1), xp.reshape(summed, (-1,))])

        total = self._total(sums, starts * k, (starts + width * starts * k,))
        return total[:starts], total[starts:].reshape(width, starts, k).transpose(1, 2, 0)

    def posteriors(self, parameters: Parameters) -> Iterator[tuple[Part, Array, Array]]:
        """For one start: blocks of rows, their memberships, (k, rows), and their log densities."""
        posterior, k = self._posterior(parameters), parameters.proportions.shape[1]

        def of(block: Part) -> tuple[Part, Array, Array]:
            _, responsibilities, densities = posterior(block)
            return block, responsibilities[0, ...], densities[0, ...]

        return self.rows.map(of, self.model.width + k)

    def sums_by_label(self, labels: HostArray, k: int) -> HostArray:
        """Summed features under each labelling, (labellings, k, width). -1 is left out."""
        device, xp, width = self.rows.device, self.rows.device.xp, self.model.width

        def sums(block: Part) -> Array:
            own = device.asarray(np.ascontiguousarray(labels[:, None, block.span]))
            member = xp.astype(own == device.arange(k)[:, None], xp.float64)
            return xp.reshape(member, (-1, block.rows.shape[0])) @ self._features(block).T

        return self._total(sums, len(labels) * k, (len(labels) * k, width)).reshape(-1, k, width)

    def from_labels(self, labels: HostArray, k: int, blend: float = 1e-14) -> Parameters:
        sums = self.sums_by_label(labels, k)
        return self.model.maximize(sums + blend * sums.mean(axis=1, keepdims=True), None)

    def _total(
        self, sums: Callable[[Part], Array], clusters: int, shape: tuple[int, ...]
    ) -> HostArray:
        return to_host(self.rows.sum(self.rows.map(sums, self.model.width + clusters), shape))

    def _posterior(self, parameters: Parameters) -> Callable[[Part], tuple[Array, ...]]:
        device, shape = self.rows.device, (*parameters.proportions.shape, -1)
        xp = device.xp
        weights = device.asarray(self.model.weights(parameters).reshape(-1, self.model.width))

        def posterior(block: Part) -> tuple[Array, ...]:
            features = self._features(block)
            logs = xp.reshape(weights @ features, shape)
            peak = xp.max(logs, axis=1, keepdims=True)
            logs -= peak
            responsibilities = xp.exp(xp.maximum(logs, _LEAST_LOG))
            total = xp.sum(responsibilities, axis=1, keepdims=True)
            responsibilities /= total
            return features, responsibilities, (peak + xp.log(total))[:, 0, :]

        return posterior

    def _features(self, block: Part) -> Array:
        if self._kept is not None:
            return self._kept[:, block.span]
        return self.model.features(block.rows)

    @cached_property
    def _kept(self) -> Array | None:
        """The features of a small table, which then need not be made again at every step."""
        numbers = self.rows.n * self.model.width
        device = self.rows.device
        small = 4 * numbers <= memory.block_bytes(device) and memory.fits(32 * numbers, device)
        held = small and numbers and self.rows.resident
        return self.model.features(self.rows.values) if held else None
