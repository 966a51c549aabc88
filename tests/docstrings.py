"""Lint of the public docstrings and types: ``python -m tests.docstrings``."""

import inspect
import sys
from typing import Any

from numpydoc.docscrape import NumpyDocString

import xpcluster as xc

METHODS = "kmeans", "agnes", "diana", "pam", "mixture", "fuzzy", "dbscan"
CITED = {*METHODS, "silhouette", "choose_k", "stability", "compare", "pca", "dist"}


def untyped(thing):
    """The public parameters, results and fields of a function or class that are typed `Any`."""
    for owner in thing.__mro__ if inspect.isclass(thing) else [inspect.unwrap(thing)]:
        members = [getattr(m, "fget", m) for n, m in vars(owner).items() if not n.startswith("_")]
        for each in owner, *members:
            for name, kind in getattr(each, "__annotations__", {}).items():
                if kind in (Any, "Any") and name != "options" and not name.startswith("_"):
                    yield f"{name} of {each.__name__} is Any"


def faults(function, *, cited):
    sections = NumpyDocString(inspect.getdoc(function))
    needed = ["Returns", "Examples", *["References"] * cited]
    yield from (f"no {section}" for section in needed if not sections[section])
    described = {
        name.strip(" *") for entry in sections["Parameters"] for name in entry.name.split(",")
    }
    if differing := described ^ set(inspect.signature(function).parameters):
        yield f"Parameters and the signature differ in {sorted(differing)}"


if __name__ == "__main__":
    found = [
        f"{home.__name__}.{name}: {fault}"
        for home in (xc, xc.plot, xc.datasets)
        for name in home.__all__
        if inspect.isfunction(function := getattr(home, name))
        for fault in faults(function, cited=home is xc and name in CITED)
    ]
    public = (getattr(home, name) for home in (xc, xc.plot) for name in home.__all__)
    found += [fault for thing in public if callable(thing) for fault in untyped(thing)]
    sys.exit("\n".join(found) or None)
