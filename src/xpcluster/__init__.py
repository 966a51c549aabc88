"""Exposure profiles by cluster analysis: R's answers at any size, on CPU or GPU."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets as datasets
    from ._backend.settings import config as config

__version__ = "0.1.0"

# Names load on first use, so that importing the package costs next to nothing.
_HOMES = {
    "._backend.settings": ["config"],
    "._backend.sources": ["LazyArray"],
    "._distance.dissimilarity": ["Dissimilarity", "cdist", "dist"],
    "._distance.scale": ["scale"],
    "._hierarchy.agnes": ["agnes"],
    "._hierarchy.diana": ["diana"],
    "._hierarchy.tree": ["Tree"],
    "._partition.density.dbscan": ["DBSCANResult", "dbscan"],
    "._partition.fuzzy": ["FuzzyResult", "fuzzy"],
    "._partition.kmeans": ["ConvergenceWarning", "KMeansResult", "kmeans"],
    "._partition.mixture.fit": ["mixture"],
    "._partition.mixture.result": ["MixtureResult"],
    "._partition.pam": ["PAMResult", "pam"],
    "._study.assignment": ["Assignment"],
    "._study.model": ["Model"],
    "._study.study": ["Study", "analyze"],
    "._tables": ["Prepared", "Recipe", "Table1", "prepare", "read_table", "table1"],
    "._validation.agreement": ["Comparison", "compare", "order_clusters"],
    "._validation.choose_k": ["ChooseKResult", "choose_k"],
    "._validation.pca": ["PCAResult", "pca"],
    "._validation.stability": ["StabilityResult", "stability"],
    "._validation.silhouette": ["SilhouetteResult", "silhouette"],
    "._validation.squares": ["wss"],
}
_MODULES = ["datasets", "plot", "sklearn"]
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

# A star import must not need the optional scikit-learn.
__all__ = sorted({*_HOME_OF, *_MODULES} - {"sklearn"})


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_HOME_OF[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
