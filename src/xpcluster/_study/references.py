"""The works that a methods section cites, by the key that its text gives them."""

_KAUFMAN = "Kaufman and Rousseeuw, 1990"
WORKS = {
    "Bezdek, 1981": "Bezdek JC. Pattern Recognition with Fuzzy Objective Function Algorithms. "
    "Plenum; 1981.",
    "Ester and others, 1996": "Ester M, Kriegel HP, Sander J, Xu X. A density-based algorithm for "
    "discovering clusters in large spatial databases with noise. Proceedings of KDD-96:226-231.",
    "Fraley and Raftery, 2002": "Fraley C, Raftery AE. Model-based clustering, discriminant "
    "analysis, and density estimation. Journal of the American Statistical Association "
    "2002;97:611-631.",
    "Gower, 1971": "Gower JC. A general coefficient of similarity and some of its properties. "
    "Biometrics 1971;27:857-871.",
    "Gribel and Vidal, 2019": "Gribel D, Vidal T. HG-means: a scalable hybrid genetic algorithm "
    "for minimum sum-of-squares clustering. Pattern Recognition 2019;88:569-583.",
    "Hartigan and Wong, 1979": "Hartigan JA, Wong MA. Algorithm AS 136: a k-means clustering "
    "algorithm. Applied Statistics 1979;28:100-108.",
    "Hennig, 2007": "Hennig C. Cluster-wise assessment of cluster stability. Computational "
    "Statistics & Data Analysis 2007;52:258-271.",
    "Hubert and Arabie, 1985": "Hubert L, Arabie P. Comparing partitions. Journal of "
    "Classification 1985;2:193-218.",
    _KAUFMAN: "Kaufman L, Rousseeuw PJ. Finding Groups in Data. Wiley; 1990.",
    "Lloyd, 1982": "Lloyd SP. Least squares quantization in PCM. IEEE Transactions on Information "
    "Theory 1982;28:129-137.",
    "Lumley, 2004": "Lumley T. Analysis of complex survey samples. Journal of Statistical Software "
    "2004;9(8).",
    "Rao and Scott, 1984": "Rao JNK, Scott AJ. On chi-squared tests for multiway contingency "
    "tables with cell proportions estimated from survey data. Annals of Statistics 1984;12:46-60.",
    "Rousseeuw, 1987": "Rousseeuw PJ. Silhouettes: a graphical aid to the interpretation and "
    "validation of cluster analysis. Journal of Computational and Applied Mathematics "
    "1987;20:53-65.",
    "Tibshirani and others, 2001": "Tibshirani R, Walther G, Hastie T. Estimating the number of "
    "clusters in a data set via the gap statistic. Journal of the Royal Statistical Society B "
    "2001;63:411-423.",
    "Ueda and others, 2000": "Ueda N, Nakano R, Ghahramani Z, Hinton GE. SMEM algorithm for "
    "mixture models. Neural Computation 2000;12:2109-2128.",
}
_OF_METHODS = {
    "kmeans": "Lloyd, 1982",
    "mixture": "Fraley and Raftery, 2002",
    "fuzzy": "Bezdek, 1981",
    "dbscan": "Ester and others, 1996",
}


class Citations:
    """Those that a text has made so far."""

    def __init__(self) -> None:
        self._keys: set[str] = set()

    def __call__(self, key: str) -> str:
        self._keys.add(key)
        return key

    def of_method(self, name: str) -> str:
        return self(_OF_METHODS.get(name, _KAUFMAN))

    @property
    def references(self) -> tuple[str, ...]:
        return tuple(WORKS[key] for key in sorted(self._keys))
