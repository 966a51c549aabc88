"""The saved clusters of a study: its recipe, and a rule that places new rows."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from .. import __version__
from .._cluster.result import Rule
from .._core.devices import HostArray, to_host
from .._core.options import OptionError, spell
from .._core.progress import track
from .._core.prose import counted, in_prose, listed, share
from .._core.ranks import together
from .._core.types import Communicator, Names, Table
from .._distance.moments import Moments
from .._inputs.columns import as_list, matching, per_column, read_iterators_once
from .._inputs.files import names_files
from .._prepare.recipe import Recipe
from .._prepare.selection import checked_limit
from .._read.cells import code_words
from .._read.long_tables import parse_long, require_wide
from . import model_format
from .assignment import Assignment, by_reason
from .centers import NearestCenter
from .drift import drift_cautions, shift
from .ids import id_cautions
from .large import inputs_of
from .opening import files_of, is_read_table, open_source
from .output import File, staged_file
from .plan import READING
from .sources import Request, Source

_FAITHFUL = 0.95


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """What puts a new cohort into a study's clusters. It holds no row of the study's data.

    Attributes
    ----------
    method, recipe
        The study's method, and its frozen preparation.
    numbers
        The study's number, from 1, for each of the rule's clusters. A cluster under the study's
        `min_cell` is not among them.
    sizes, names
        The rows in each of the study's clusters, and their names if they were given any.
    means, sds
        Of the study's rows in each numeric column, as prepared. Like `sizes`, they are None in a
        model of format version 1.
    rule
        What places a prepared row, or None if the method cannot place new rows.
    far
        A row whose score under the rule is higher than this is far from every cluster. It is the
        99th percentile of the study's own rows.
    agreement
        The share of the study's own rows that the rule returns to their cluster.
    conditions
        Those of the study's `where`, but for any on its ids. None in a model of version 1.

    Examples
    --------
    >>> import xpcluster as xc
    >>> model = xc.Model.load("results/model.json")  # doctest: +SKIP
    >>> model.assign("new-cohort.csv").labels  # doctest: +SKIP
    """

    method: str
    recipe: Recipe
    numbers: tuple[int, ...]
    sizes: tuple[int, ...] | None
    names: tuple[str, ...] | None
    means: tuple[float, ...] | None
    sds: tuple[float, ...] | None
    rule: Rule | NearestCenter | None
    far: float | None
    agreement: float | None
    id: str | None
    nondetects: tuple[str, ...]
    conditions: tuple[str, ...] | None
    software: str = __version__

    def assign(
        self,
        data: File | Sequence[File] | Table,
        *,
        id: Names | None = None,
        device: str | None = None,
        comm: Communicator | None = None,
        **options: Any,
    ) -> Assignment:
        """Put new rows into the saved clusters. Nothing is estimated from them.

        Parameters
        ----------
        data
            Anything that `analyze` takes. Columns are matched by name.
        id
            The column that names the rows; by default the study's own, if the table has it.
        device, comm
            As in `analyze`.
        **options
            Those of `read_table`; `real`, `long`, `repeats`, `min_repeats` and a long table's
            `flags`, as in `analyze`; and `limits` for this cohort's own detection limits. The
            study's codes and limits apply unasked, unless the limits were a column of a long table.
        """
        if self.rule is None and not self.numbers:
            raise ValueError(
                "Every cluster of this study is too small to be saved. Run it again with a lower "
                f"{spell('min_cell')}."
            )
        if self.rule is None:
            raise ValueError(
                f"The clusters of {self.method} cannot take new rows. Analyze both cohorts "
                "together, or use a method such as kmeans."
            )
        read_iterators_once(asked := SimpleNamespace(**options))
        options = {name: value for name, value in vars(asked).items() if value is not None}
        arranging = "long", "repeats", "min_repeats"
        if unknown := options.keys() - {*READING, "real", "limits", "flags", *arranging}:
            raise TypeError(f"assign has no option {listed(sorted(unknown))}.")
        codes = {"na": options.get("na"), "real": options.pop("real", None)}
        layout, rule, fewest = (options.pop(name, None) for name in arranging)
        long = parse_long(layout, rule, fewest, options)
        if "flags" in options:
            raise OptionError("flags", f"takes one column of a table that is {spell('long')}.")
        recipe = _with_limits(self.recipe, options.pop("limits", None))
        with together(comm) as ranks:
            reading = self._reading(options, data) if names_files(data) else options
            needed = partial(_needed, recipe, codes)
            substitute = next((v.substitute for v in recipe.variables if not v.categorical), 1.0)
            long = long and replace(long, substitute=substitute)
            request = Request(reading, recipe.columns, needed, ranks, long, codes["real"])
            request = replace(request, codes=recipe.codes, only_chosen=True)
            source = open_source(data, request, id, self.id)
            _require_inputs(recipe, source.columns)
            with source.naming_rows():
                return self._assign(source, recipe, codes, ranks.own_device(device))

    def _assign(
        self, source: Source, recipe: Recipe, codes: dict[str, Any], device: str | None
    ) -> Assignment:
        labels, far = np.zeros(source.n, np.int8), np.zeros(source.n, bool)
        excluded, missing = Counter[str](), Counter[str]()
        numeric = [v.name for v in recipe.variables if not v.categorical]
        measured, filled = (dict.fromkeys(numeric, Moments()) for _ in range(2))
        # A table in memory is checked whole, since a code stands apart from its whole column.
        whole = source.frame is not None and source.n
        blocks: Any = [(slice(0, source.n), source.frame)] if whole else source.blocks()
        # A score that overflows is infinite, and so its row is far.
        with track("assigning", source.n) as advance, np.errstate(over="ignore", invalid="ignore"):
            for span, block in blocks:
                prepared = recipe.replay(block, **codes)
                at = span.start + np.flatnonzero(prepared.kept)
                for part, rows in Source.of(prepared.data, recipe.columns).blocks():
                    labels[at[part]], scores = self._place(rows, device)
                    far[at[part]] = ~(scores <= self.far)
                record = prepared._record
                excluded += record.excluded_rows
                missing.update({name: column.missing for name, column in record.columns.items()})
                for name in numeric:
                    values = prepared.data[name].to_numpy()
                    measured[name] += Moments.of(values[prepared.original[name].notna().to_numpy()])
                    filled[name] += Moments.of(values)
                advance(len(block))
        ranks, k = source.ranks, len(self.sizes or self.numbers)
        sizes = ranks.sum(np.array([np.count_nonzero(labels == at + 1) for at in range(k)]))
        excluded, missing, n_far = (
            ranks.add(excluded),
            ranks.add(missing),
            ranks.add(int(far.sum())),
        )
        for moments in measured, filled:
            everyones = ranks.gather(dict(moments))
            moments |= {name: sum((own[name] for own in everyones), Moments()) for name in numeric}
        if not sizes.any():
            raise ValueError(
                f"No row of {source.name} can be assigned, since all lack values: most have "
                f"{excluded.most_common(1)[0][0]}. Fill them, or analyze without that column."
            )
        shifts = list(self._shifts(measured, filled))
        cautions = (
            *drift_cautions(shifts, n_far, sizes, self.sizes),
            *_on_missing(+missing, int(sizes.sum()), recipe.missing),
            *id_cautions(source.id, source.id_record),
            *(caution for each in source.widenings for caution in each.cautions),
            *self._own_cautions(),
        )
        return Assignment(
            excluded=by_reason(excluded),
            cautions=cautions,
            _source=source,
            _labels=labels,
            _far=far,
            _n_far=n_far,
            _sizes=sizes,
            _names=self.names,
        )

    def _shifts(
        self, measured: Mapping[str, Moments], filled: Mapping[str, Moments]
    ) -> Iterator[str]:
        """Imputing moves a mean, here or in the study, so a shift must show with it and without."""
        numeric = [v for v in self.recipe.variables if not v.categorical]
        # In version 1 only standardizing tells what the study's values were.
        means = self.means or [0.0] * len(numeric)
        sds = self.sds or [float((v.center, v.scale) != (0, 1)) for v in numeric]
        columns = zip(numeric, means, sds, strict=True)
        # The most changed come first: a part in a wrong unit moves all the others a little.
        for variable, mean, sd in sorted(
            columns, key=lambda each: -abs(filled[each[0].name].mean - each[1]) / (each[2] or 1)
        ):
            words = shift(variable, mean, sd, measured[variable.name])
            if words and shift(variable, mean, sd, filled[variable.name]):
                yield words

    def _own_cautions(self) -> Iterator[str]:
        if self.conditions:
            each = (f'"{condition}"' for condition in self.conditions)
            yield (
                f"The study was of rows that met {in_prose(each)}. No condition was applied here, "
                "and the clusters may not suit other rows."
            )
        if closed := [at + 1 for at in range(len(self.sizes or ())) if at + 1 not in self.numbers]:
            yield (
                f"No row can join cluster {in_prose(closed)}: the model leaves out a cluster that "
                "is too small to describe without showing its rows."
            )
        if self.agreement is not None and self.agreement < _FAITHFUL:
            yield (
                f"The model's rule returns only {share(self.agreement, 1)} of the study's own rows "
                "to their cluster."
            )

    def _place(self, rows: pd.DataFrame, device: str | None) -> tuple[HostArray, HostArray]:
        assert self.rule is not None
        own, scores = map(to_host, self.rule.assign(rows, device=device))
        if own.max() >= len(self.numbers):
            raise model_format.damaged("its rule has more clusters than model.numbers")
        return np.array(self.numbers)[own], scores

    def _reading(self, options: dict[str, Any], data: Any) -> dict[str, Any]:
        """Add the words for missing and non-detects, without which a file may not even read."""
        words = code_words({code for codes in self.recipe.codes.na.values() for code in codes})
        na = options.get("na")
        given = {"*": [], **(na if isinstance(na, Mapping) else {"*": na})}
        by_column = {name: [*as_list(codes), *words] for name, codes in given.items()}
        for variable in self.recipe.variables:  # its codes may be the numbers behind value labels
            if variable.categorical and (codes := self.recipe.codes.na.get(variable.name)):
                by_column[variable.name] = [*by_column.get(variable.name, by_column["*"]), *codes]
        reading = options | {"na": by_column}
        if self.nondetects and is_read_table(files_of(data)):
            reading["nondetects"] = [*as_list(options.get("nondetects")), *self.nondetects]
        return reading

    def to_dict(self) -> dict[str, Any]:
        """Return the model as plain JSON values, in the latest format."""
        return model_format.dump(vars(self))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Model":
        """Rebuild a model from `to_dict`. Anything malformed is a ValueError naming the field."""
        return cls(**model_format.load(saved))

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
        clusters = counted(len(self.sizes or self.numbers), "cluster")
        return f"Model({self.method}, {clusters}, of {listed(self.recipe.columns)})"


def _on_missing(counts: Counter[str], rows: int, rule: str) -> Iterator[str]:
    if each := [f"{name!r} in {share(count, rows)}" for name, count in counts.most_common()]:
        done = f"They were given the study's {rule}, which may draw a row to a middle cluster"
        if rule == "regression":
            done = "They were predicted from each row's other values, as in the study"
        if rule == "keep":
            done = "Those rows were placed by their other values"
        yield f"Values are missing for {in_prose(each, 12)} of the rows assigned. {done}."


def _with_limits(recipe: Recipe, limits: Any) -> Recipe:
    own = per_column(limits, recipe.columns, "limits")
    variables = (
        replace(v, limit=checked_limit(v.name, own.get(v.name, v.limit))) for v in recipe.variables
    )
    return replace(recipe, variables=tuple(variables))


def _require_inputs(recipe: Recipe, names: list[str]) -> None:
    if absent := [name for name in recipe.inputs if name not in names]:
        require_wide(names, f"add the columns {listed(absent)}")
    recipe._require_inputs(names)


def _needed(recipe: Recipe, codes: Mapping[str, Any], names: list[str], _: Any) -> list[str]:
    """The columns to read of a large source."""
    _require_inputs(recipe, names)
    named = [name for setting in codes.values() if isinstance(setting, Mapping) for name in setting]
    return [
        *inputs_of(recipe, names),
        *(hit for name in named for hit in matching(name, names)[:1]),
    ]
