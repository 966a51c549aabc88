"""The manual's table of what each function takes is the declaration. Every cell of it is tried."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import xpcluster as xc
from xpcluster._cluster.methods import METHODS
from xpcluster._core import memory

PAGE = (Path(__file__).parents[1] / "docs" / "index.md").read_text("utf-8")
HEAD, _, *LINES = re.search(r"(?s)\| Function \|.*?\n\n", PAGE)[0].strip().splitlines()
COLUMNS = [cell.strip() for cell in HEAD.split("|")[2:-1]]
TAKES = {
    name.strip("` "): {column for column, cell in zip(COLUMNS, cells, strict=True) if "yes" in cell}
    for name, *cells in (line.split("|")[1:-1] for line in LINES)
}
X, LABELS = xc.datasets.simulate_exposures(60, 3, 2, separation=3, rng=0)
every_function = pytest.mark.parametrize("name", TAKES)


def parameters(name):
    return inspect.signature(getattr(xc, name)).parameters


def call(name, data, labels=LABELS):
    usual = {"labels": labels, "k": 2, "ks": [2], "eps": 1.0, "bootstraps": 1, "references": 2}
    return getattr(xc, name)(data, **{key: usual[key] for key in usual.keys() & parameters(name)})


def test_the_table_has_every_function_of_rows():
    functions = [name for name in xc.__all__ if inspect.isfunction(getattr(xc, name))]
    assert set(TAKES) == {name for name in functions if "X" in parameters(name)}


@every_function
def test_options(name):
    found = {column for column in COLUMNS[:3] if column.split("`")[1] in parameters(name)}
    # The weights of `dist` are Gower's, for the columns.
    found -= {"Row `weights`"} if name == "dist" else set()
    assert found == TAKES[name] & set(COLUMNS[:3])


@every_function
@pytest.mark.parametrize(
    ("column", "data", "message"),
    [
        ("Missing values", np.where(np.arange(180).reshape(60, 3) == 4, np.nan, X), "missing"),
        ("A `Dissimilarity`", xc.dist(X), "distances|Dissimilarity"),
    ],
    ids=["missing", "distances"],
)
def test_inputs(name, column, data, message):
    if column in TAKES[name]:
        call(name, data)
    else:
        with pytest.raises((ValueError, TypeError), match=message):
            call(name, data)


@every_function
def test_a_table_on_disk_that_is_larger_than_memory(name, monkeypatch, tmp_path):
    rows, labels = xc.datasets.simulate_exposures(4000, 30, 2, separation=3, rng=0)
    np.save(path := tmp_path / "a.npy", np.asfortranarray(rows))  # so that it cannot be mapped
    monkeypatch.setattr(memory, "_SURELY_FREE", 0)
    monkeypatch.setattr(memory, "_free_on_host", lambda: rows.nbytes - 1)
    if "Stays on disk" in TAKES[name]:
        call(name, np.load(path, mmap_mode="r"), labels)
    else:
        with pytest.raises(MemoryError, match="A copy of the data"):
            call(name, np.load(path, mmap_mode="r"), labels)


@pytest.mark.parametrize("name", METHODS)
def test_the_table_of_methods_agrees(name):
    method, takes = METHODS[name], TAKES.get(name, TAKES["agnes"])
    assert method.takes_distances == ("A `Dissimilarity`" in takes)
    assert method.takes_mixed == ("Missing values" in takes)
    assert method.takes_weights == ("Row `weights`" in takes)
    assert method.streams == ("Stays on disk" in takes) == ("`comm`" in takes)
