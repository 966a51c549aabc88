"""The manual's table of what each function takes is the declaration. Every cell of it is tried."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import xpcluster as xc
from xpcluster._cluster.methods import METHODS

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


def call(name, data):
    usual = {"labels": LABELS, "k": 2, "ks": [2], "eps": 1.0, "bootstraps": 1, "references": 2}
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
        assert call(name, data) is not None
    else:
        with pytest.raises((ValueError, TypeError), match=message):
            call(name, data)


class Recorded:
    """A table on disk that notes the most rows that were read at once."""

    chunks, shape, dtype, most = None, (6000, 3), X.dtype, 0

    def __getitem__(self, rows):
        block = np.tile(X, (100, 1))[rows]
        self.most = max(self.most, len(block))
        return block


@pytest.mark.parametrize("name", [name for name in TAKES if "Stays on disk" in TAKES[name]])
def test_data_on_disk_is_read_in_blocks(name, monkeypatch):
    monkeypatch.setitem(globals(), "LABELS", np.tile(LABELS, 100))
    with xc.config(memory="400 kB"):
        call(name, table := Recorded())
    assert 0 < table.most < table.shape[0]


@pytest.mark.parametrize("name", METHODS)
def test_the_table_of_methods_agrees(name):
    method, takes = METHODS[name], TAKES.get(name, TAKES["agnes"])
    assert method.takes_distances == ("A `Dissimilarity`" in takes)
    assert method.takes_mixed == ("Missing values" in takes)
    assert method.takes_weights == ("Row `weights`" in takes)
    assert method.streams == ("Stays on disk" in takes) == ("`comm`" in takes)
