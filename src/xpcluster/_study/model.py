"""The saved clusters of a study: its recipe, and a rule that places new rows."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._backend.places import HostArray, to_host
from .._backend.progress import track
from .._backend.schema import Check, is_list, is_number, is_object, is_text, validate
from .._tables.columns import as_list, counted, listed, per_column
from .._tables.preparation import checked_limit
from .._tables.recipe import Recipe
from .._validation.methods import METHODS
from .assignment import Assignment
from .centers import TINY, NearestCenter
from .clustering import Clustering
from .cohort import Cohort, in_blocks
from .large import inputs_of
from .output import staged_file
from .plan import Plan
from .sources import Source, open_source
from .wording import READING

FORMAT, VERSION = "xpcluster-model", 1
FAR_QUANTILE = 0.99
_QUANTILE_ROWS = 1_000_000
_NEAREST = "nearest_center"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """What puts a new cohort into a study's clusters. It holds no row of the study's data.

    Attributes
    ----------
    method, recipe
        The study's method, and its frozen preparation.
    numbers
        The study's number, from 1, for each of the rule's clusters.
    rule
        What places a prepared row, or None if the method cannot place new rows.
    far
        A row whose score under the rule is higher than this is far from every cluster. It is the
        99th percentile of the study's own rows.
    agreement
        The share of the study's own rows that the rule returns to their cluster.

    Examples
    --------
    >>> import xpcluster as xc
    >>> model = xc.Model.load("results/model.json")  # doctest: +SKIP
    >>> model.assign("new-cohort.csv").labels  # doctest: +SKIP
    """

    method: str
    recipe: Recipe
    numbers: tuple[int, ...]
    rule: Any
    far: float | None
    agreement: float | None
    id: str | None
    nondetects: tuple[str, ...]
    software: str = __version__

    def assign(
        self, data: Any, *, id: str | None = None, device: str | None = None, **options: Any
    ) -> Assignment:
        """Put new rows into the saved clusters. Nothing is estimated from them.

        Parameters
        ----------
        data
            A file, as for `analyze`, or a frame. Columns are matched by name.
        id
            The column that names the rows; by default the study's own, if the table has it.
        device
            As in `kmeans`.
        **options
            Those of `read_table`, `real`, and `limits` for this cohort's own detection limits. The
            study's codes and limits apply without being repeated.
        """
        if self.rule is None:
            raise ValueError(
                f"The clusters of {self.method} cannot take new rows. Analyze both cohorts "
                "together, or use a method such as kmeans."
            )
        options = {name: value for name, value in options.items() if value is not None}
        if unknown := options.keys() - {*READING, "real", "limits"}:
            raise TypeError(f"assign has no option {listed(sorted(unknown))}.")
        codes = {"na": options.get("na"), "real": options.pop("real", None)}
        recipe = _with_limits(self.recipe, options.pop("limits", None))
        is_file = isinstance(data, str | os.PathLike)
        source = open_source(
            data, self._reading(options, data) if is_file else options, id, self.id
        )

        labels, far = np.zeros(source.n, np.int8), np.zeros(source.n, bool)
        excluded, first = Counter[str](), 0
        sums = pd.Series(
            0.0, [v.name for v in self.recipe.variables if (v.center, v.scale) != (0, 1)]
        )
        # A table in memory is checked whole, since a code stands apart from its whole column.
        blocks = (
            [source.frame]
            if source.frame is not None
            else source.blocks(_needed(recipe, source, codes))
        )
        # A score that overflows is infinite, and so its row is far.
        with track("assigning", source.n) as advance, np.errstate(over="ignore"):
            for block in blocks:
                prepared = recipe.replay(block, **codes)
                at = first + np.flatnonzero(prepared.kept)
                for part, rows in in_blocks(prepared.data, self.recipe.columns):
                    labels[at[part]], scores = self._place(rows, device)
                    far[at[part]] = ~(scores <= self.far)
                excluded.update(prepared.excluded.rows.value_counts().to_dict())
                sums += prepared.data[sums.index].sum()
                first += len(block)
                advance(len(block))
        if not (placed := int(np.count_nonzero(labels))):
            raise ValueError(
                f"No row of {source.name} can be assigned, since all have gaps: most have "
                f"{excluded.most_common(1)[0][0]}. Fill them, or analyze without that column."
            )
        reasons = pd.Series(dict(excluded.most_common()), dtype=np.int64)
        return Assignment(
            reasons, source, labels, far, len(self.numbers), sums / placed, self.agreement
        )

    def _place(self, rows: pd.DataFrame, device: str | None) -> tuple[HostArray, HostArray]:
        own, scores = map(to_host, self.rule.assign(rows, device=device))
        if own.max() >= len(self.numbers):
            raise ValueError(_damaged("its rule has more clusters than model.numbers"))
        return np.array(self.numbers)[own], scores

    def _reading(self, options: dict[str, Any], path: Any) -> dict[str, Any]:
        """Add the words for missing and non-detects, without which a file may not even read."""
        words = {c for codes in self.recipe.codes.na.values() for c in codes if isinstance(c, str)}
        na = options.get("na")
        given = {"*": [], **(na if isinstance(na, Mapping) else {"*": na})}
        reading = options | {"na": {name: [*as_list(c), *words] for name, c in given.items()}}
        if self.nondetects and Path(path).suffix.lower() != ".npy":
            reading["nondetects"] = [*as_list(options.get("nondetects")), *self.nondetects]
        return reading

    def to_dict(self) -> dict[str, Any]:
        """Return the model as plain JSON values, in format version 1."""
        rule = self.rule and {
            "kind": _NEAREST if isinstance(self.rule, NearestCenter) else "method",
            "parameters": self.rule.to_dict(),
            "far": self.far,
            "agreement": self.agreement,
        }
        return {
            "format": FORMAT,
            "version": VERSION,
            "software": self.software,
            "method": self.method,
            "id": self.id,
            "nondetects": list(self.nondetects),
            "recipe": self.recipe.to_dict(),
            "numbers": list(self.numbers),
            "rule": rule,
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "Model":
        """Rebuild a model from `to_dict`. Anything malformed is a ValueError naming the field."""
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError("This is not an xpcluster model. Give the model.json of a study.")
        if is_number(saved.get("version")) and saved["version"] > VERSION:
            raise ValueError(
                f"The model has format version {saved['version']}, and this xpcluster reads "
                f"version {VERSION}. Upgrade xpcluster."
            )
        recipe = Recipe.from_dict(saved.get("recipe"))
        try:
            validate(saved, _MODEL, "model")
            rule = _load_rule(saved, recipe)
        except ValueError as error:
            raise ValueError(_damaged(str(error).rstrip("."))) from None
        return cls(
            method=saved["method"],
            recipe=recipe,
            numbers=tuple(saved["numbers"]),
            rule=rule,
            far=rule and saved["rule"]["far"],
            agreement=rule and saved["rule"]["agreement"],
            id=saved["id"],
            nondetects=tuple(saved["nondetects"]),
            software=saved["software"],
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model as JSON. An existing file is an error, unless `overwrite`."""
        text = json.dumps(self.to_dict(), indent=1, allow_nan=False)
        with staged_file(path, overwrite=overwrite) as staged:
            staged.write_text(text + "\n", encoding="ascii")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a model.json, or the one in a study's folder."""
        file = Path(path).expanduser()
        file = file / "model.json" if file.is_dir() else file
        if not file.is_file():
            raise ValueError(f"There is no model {str(file)!r}. Check the name and the folder.")
        try:
            saved = json.loads(file.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{file.name} is not JSON ({error}). Give the model.json of a study."
            ) from None
        return cls.from_dict(saved)

    def __repr__(self) -> str:
        clusters = counted(len(self.numbers), "cluster")
        return f"Model({self.method}, {clusters}, of {listed(self.recipe.columns)})"


def _damaged(fault: str) -> str:
    return f"The model is not valid: {fault}. Restore the file."


def _with_limits(recipe: Recipe, limits: Any) -> Recipe:
    own = per_column(limits, recipe.columns, "limits")
    variables = (
        replace(v, limit=checked_limit(v.name, own.get(v.name, v.limit))) for v in recipe.variables
    )
    return replace(recipe, variables=tuple(variables))


def _needed(recipe: Recipe, source: Source, codes: Mapping[str, Any]) -> list[str]:
    """The columns to read from disk: all, if a code or an error message may name any of them."""
    by_column = any(isinstance(setting, Mapping) for setting in codes.values())
    whole = by_column or not set(recipe.inputs) <= set(source.columns)
    return source.columns if whole else inputs_of(recipe, source.columns)


_MODEL: dict[str, Check] = {
    "format": (repr(FORMAT), lambda v: v == FORMAT),
    "version": (str(VERSION), lambda v: type(v) is int and v == VERSION),
    "software": ("text", is_text),
    "method": (f"one of {', '.join(METHODS)}", lambda v: is_text(v) and v in METHODS),
    "id": ("a column name or null", lambda v: v is None or is_text(v)),
    "nondetects": ("a list of words", lambda v: is_list(v, is_text)),
    "recipe": ("an object", is_object),
    "numbers": (
        "1 to k, in any order",
        lambda v: (
            is_list(v, lambda number: type(number) is int)
            and 0 < len(v) < 128
            and sorted(v) == list(range(1, len(v) + 1))
        ),
    ),
    "rule": ("an object or null", lambda v: v is None or is_object(v)),
}
_RULE: dict[str, Check] = {
    "kind": (f"{_NEAREST!r} or 'method'", lambda v: v in (_NEAREST, "method")),
    "parameters": ("an object", is_object),
    "far": ("a number", is_number),
    "agreement": ("a share from 0 to 1", lambda v: is_number(v) and 0 <= v <= 1),
}


def _load_rule(saved: dict[str, Any], recipe: Recipe) -> Any:
    if (stored := saved["rule"]) is None:
        return None
    validate(stored, _RULE, "rule")
    if stored["kind"] == _NEAREST:
        return NearestCenter.from_dict(stored["parameters"], recipe, len(saved["numbers"]))
    if (own := METHODS[saved["method"]].rule) is None:
        raise ValueError(f"{saved['method']} has no rule of its own")
    return own.from_dict(stored["parameters"])


def fit_model(rows: Any, cohort: Cohort, found: Clustering, plan: Plan, id: str | None) -> Model:
    """The model of a study, tried on all the study's own rows."""
    rule: Any = None
    numbers = np.arange(1, found.k + 1)
    # A method's own parameters for a tiny cluster would give away its rows.
    if plan.method.rule is not None and (found.sizes >= TINY).all():
        rule, numbers = plan.method.rule.of(found.fit), found.numbers
    elif plan.method.takes_k:
        shown = cohort.shown.data, cohort.of_shown(found.labels)
        rule = NearestCenter.of(*shown, found.means, found.sizes, found.metric, plan.power)

    far = agreement = None
    if rule is not None:
        step, scores, returned = 1 + cohort.n // _QUANTILE_ROWS, [], 0
        for part, block in in_blocks(rows, cohort.recipe.columns):
            own, score = map(to_host, rule.assign(block, device=plan.device))
            returned += int(np.count_nonzero(numbers[own] == found.labels[part]))
            scores.append(score[-part.start % step :: step].copy())
        far = float(np.quantile(np.concatenate(scores), FAR_QUANTILE, method="higher"))
        far += 1e-9 * abs(far)  # so that rounding elsewhere does not flag the row that set it
        agreement = returned / cohort.n
    return Model(
        method=plan.method.name,
        recipe=cohort.recipe,
        numbers=tuple(numbers.tolist()),
        rule=rule,
        far=far,
        agreement=agreement,
        id=id,
        nondetects=tuple(map(str, as_list(plan.reading.get("nondetects")))),
    )
