"""What a mixture reports, in the user's units and from low to high."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._core.devices import HostArray
from ..._core.notes import Note
from ..._core.sources import LazyArray
from ..._core.types import Mirrored, Table
from ..._inputs.arrays import Data
from ..._inputs.output_format import OutputFormat
from ..common import empty_clusters
from ..numbering import rising_order
from ..result import Fit, cluster_sizes
from .em import EM, Run
from .identification import undetermined
from .model import MixtureModel, Parameters
from .notes import fit_notes, identification_note, selection_note
from .rule import Census, MixtureRule
from .starts import is_degenerate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixtureResult(Fit):
    """The best solution of `mixture`. Clusters are numbered from 0, by rising mean of the centre.

    Attributes
    ----------
    labels, probabilities
        Each row's likeliest cluster, and its probability of being in each, (n, k). A row with no
        value at all is labelled -1. For a table on disk the probabilities are a `LazyArray` if they
        would take more than half the memory.
    sizes, proportions
        Each cluster's number of labelled rows, and its share in the model.
    centers
        Each cluster's mean in the continuous and count columns.
    covariances
        Of the continuous columns: variances, (k, columns), or an array of matrices if full.
    categories
        For each binary or categorical column, a frame of the probability of each level by cluster.
    log_likelihood, n_parameters, bic, icl
        BIC is ``-2 log_likelihood + n_parameters log(n)``, and ICL adds twice the entropy of the
        probabilities. Lower is better.
    n_identified, identified
        How many of the parameters any amount of such data could determine, and whether that is
        all. If not, as with many classes of a few categorical columns, the classes are arbitrary.
    covariance, covariance_bic
        The model that was fitted and, if BIC chose it, a dict of the BICs that were compared. In a
        sweep they are each model's least. Otherwise None.
    selected, evidence
        With ``select=True``, the columns that separate the clusters, and for every column the
        expected log-likelihood that it gains by doing so, less its penalty. Otherwise None.
    history, n_iter, converged
        The log-likelihood at each step on all the rows, less the penalty if columns are selected;
        the number of those steps; and whether they ended before `max_iter`.
    n_offspring, n_recurred, settled
        As in `KMeansResult`, of the further starts that split-and-merge moves made. Five
        must come back, to within 0.0002 of log-likelihood for each row.
    degenerate
        Whether a cluster has too few rows to be estimated, which makes the likelihood meaningless.
    notes
        What a reader must be told, in sentences.
    """

    probabilities: Mirrored | LazyArray
    proportions: Mirrored
    centers: Mirrored
    covariances: Mirrored
    categories: dict[Any, Any]
    log_likelihood: float
    n_parameters: int
    n_identified: int
    bic: float
    icl: float
    selected: tuple[Any, ...] | None
    evidence: Mirrored | None
    history: HostArray
    n_iter: int
    degenerate: bool
    covariance: str
    covariance_bic: dict[str, float] | None
    n_offspring: int = 0
    n_recurred: int = 0
    settled: bool | None = None
    _rule: MixtureRule

    @property
    def identified(self) -> bool:
        return self.n_identified == self.n_parameters

    def predict_proba(self, X: Table, *, device: str | None = None) -> Mirrored | LazyArray:
        """Each row's probability of being in each cluster, (n, k)."""
        return self._rule.predict_proba(X, device)

    def _facts(self) -> list[str]:
        doubt = ["not settled"] * (self.settled is False)
        return [f"covariance={self.covariance!r}", f"bic={self.bic:.7g}", *doubt]


def summarize(data: Data, em: EM, run: Run, census: Census, source: Any) -> MixtureResult:
    """`source` is the `lazy_source` of the probabilities."""
    n = census.n
    model, output, k = em.model, data.output, run.parameters.proportions.shape[1]
    names = np.fromiter(range(data.p) if output.columns is None else output.columns, object)
    numeric = np.union1d(model.continuous, model.counts)
    ranked = numeric if len(numeric) else model.categorical
    fitted = run.parameters.of_clusters(rising_order(_means(model, run.parameters)[:, ranked]))
    rule = MixtureRule(tuple(model.columns), output.columns, model.full, fitted)
    labels, probabilities, entropy = rule.classify(data, source)
    sizes = data.span(cluster_sizes(labels, k))[1]

    differs, free, c = run.evidence[0] > 0, model.free_parameters, len(model.continuous)
    correlations = k * c * (c - 1) // 2 if model.full and not model.uncorrelated else 0
    count = k - 1 + int(free @ np.where(differs, k, 1)) + correlations
    shift = model.change_of_units(run.totals) - census.log_factorials
    shift += float(model.entropy_of_point_masses(run.totals))
    penalty = (k - 1) * int(free @ differs) * (em.penalty or 0.0)
    likelihood = float(run.scores[0]) + penalty + shift
    bic = -2 * likelihood + count * math.log(n)
    degenerate = bool(is_degenerate(fitted, model, n)[0])
    telling = [column for column, own in zip(model.columns, differs * free, strict=True) if own]
    identified = count
    if all(column.kind == "categorical" for column in telling):
        identified -= undetermined([len(column.levels) for column in telling], k)

    selected = None if em.penalty is None else tuple(names[differs])
    notes = [*fit_notes(model, fitted, names, degenerate), *empty_clusters(sizes)]
    if identified < count:
        notes.append(identification_note(count, identified))
    if selected is not None and k > 1:
        notes.append(selection_note(names, differs))
    if n < data.total:
        notes.append(
            Note(
                "no_values",
                f"{data.total - n:,} of the rows have no value at all, and are in no cluster.",
            )
        )
    clusters = pd.RangeIndex(k, name="cluster")
    return MixtureResult(
        labels=output.per_row(labels, "cluster"),
        probabilities=probabilities,
        sizes=output.vector(sizes, "size", clusters),
        proportions=output.vector(fitted.proportions[0].copy(), "proportion", clusters),
        centers=output.table(_means(model, fitted)[:, numeric], clusters, list(names[numeric])),
        covariances=_covariances(model, fitted, output, clusters, names),
        categories={
            names[j]: pd.DataFrame(
                fitted.shares[0][:, model.level_owner == j], clusters, list(model.columns[j].levels)
            )
            for j in model.categorical.tolist()
        },
        log_likelihood=likelihood,
        n_parameters=count,
        n_identified=identified,
        bic=bic,
        icl=bic + 2 * entropy,
        selected=selected,
        evidence=None
        if selected is None
        else output.vector(run.evidence[0], "evidence", list(names)),
        history=np.array(run.history) + shift,
        n_iter=len(run.history) - 1,
        converged=run.converged,
        degenerate=degenerate,
        covariance="full" if model.full else "diagonal",
        covariance_bic=None,
        notes=tuple(notes),
        device=data.device.name,
        _rule=rule,
    )


def _means(model: MixtureModel, parameters: Parameters) -> HostArray:
    """Of every column, (k, columns). That of a categorical one is its mean code."""
    means = model.by_column(parameters.shares[0] * model.level_code)
    means[:, model.continuous] = model.center + model.scale * parameters.means[0]
    means[:, model.counts] = parameters.rates[0]
    return means


def _covariances(
    model: MixtureModel,
    parameters: Parameters,
    output: OutputFormat,
    clusters: Any,
    names: HostArray,
) -> Any:
    if model.full:
        return output.array(parameters.variances[0] * np.outer(model.scale, model.scale))
    variances = parameters.variances[0] * model.scale**2
    return output.table(variances, clusters, list(names[model.continuous]))
