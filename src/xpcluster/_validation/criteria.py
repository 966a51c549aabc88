"""The columns of a sweep's table, and how prose, tables and figures name them."""

from typing import NamedTuple


class Score(NamedTuple):
    heading: str  # over a column
    title: str  # along an axis
    rule: str | None = None  # by which it chooses k, if it is a criterion


_CALINSKI, _DAVIES = "Calinski\N{EN DASH}Harabasz", "Davies\N{EN DASH}Bouldin"
SCORES = {
    "bic": Score("BIC", "BIC", "the lowest Bayesian information criterion (BIC)"),
    "silhouette": Score("Silhouette", "Mean silhouette width", "the highest mean silhouette width"),
    "gap": Score(
        "Gap", "Gap statistic", "the first gap statistic within one standard error of the next"
    ),
    "calinski_harabasz": Score(
        _CALINSKI, f"{_CALINSKI} index", "the highest Calinski-Harabasz index"
    ),
    "davies_bouldin": Score(_DAVIES, f"{_DAVIES} index", "the lowest Davies-Bouldin index"),
    "wss": Score(
        "WSS", "Within-cluster sum of squares", "the elbow of the within-cluster sum of squares"
    ),
    "silhouette_se": Score("SE", "Standard error of the silhouette"),
    "gap_se": Score("SE", "Standard error of the gap"),
    "smallest": Score("Smallest cluster", "Rows in the smallest cluster"),
}
# In order of precedence, where several are asked for.
CRITERIA = {name: score.rule for name, score in SCORES.items() if score.rule}
