"""report.html: one page, with no scripts and nothing to fetch."""

import base64
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from .. import __version__
from .._tables.display import STYLE
from .._tables.rounding import fixed, significant
from ..plot import palette
from .assignment import fewer_reasons
from .cautions import DOUBTFUL, STABLE, verdict
from .figures import Picture
from .narrative import assignment_paragraph, distance_name
from .wording import in_prose, share, with_flags

if TYPE_CHECKING:
    from .study import Study

_CRITERIA = {
    "wss": "WSS",
    "silhouette": "Silhouette",
    "silhouette_se": "SE",
    "gap": "Gap",
    "gap_se": "SE",
    "calinski_harabasz": "Calinski\N{EN DASH}Harabasz",
    "davies_bouldin": "Davies\N{EN DASH}Bouldin",
    "bic": "BIC",
    "icl": "ICL",
    "smallest": "Smallest cluster",
}
_NOTABLE = 0.5  # standard deviations from the overall mean


def render(study: "Study", pictures: dict[str, Picture]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "count": "{:,}".format,
        "two": lambda value: fixed(value, 2),
        "measure": _measure,
        "share": share,
        "base64": lambda data: base64.b64encode(data).decode(),
        "advice": with_flags if study._from_shell else str,
        "criterion": lambda name: _CRITERIA.get(name, name),
    }
    cohort, found, plan = study._cohort, study._found, study._plan
    unused, remarks = cohort.excluded_columns, getattr(found.stability, "notes", ())
    return pages.get_template("report.html").render(
        study=study,
        source=study._source,
        cohort=cohort,
        found=found,
        plan=plan,
        version=__version__,
        table_style=STYLE,
        pictures=pictures,
        verdict=verdict(found),
        clusters=_clusters(study),
        columns=[study._display.get(name, name) for name in cohort.recipe.columns],
        steps=_steps(study),
        excluded_rows=fewer_reasons(cohort.excluded_rows, 6),
        excluded_columns={
            why: in_prose(names.index, 40) for why, names in unused.groupby(unused, sort=False)
        },
        distances=distance_name(found, plan),
        assignment=assignment_paragraph(study.model, found, plan),
        # The table itself has the means.
        remarks=[*(note for note in remarks if not note.startswith("The mean")), *found.notes],
        stable=STABLE,
        doubtful=DOUBTFUL,
    )


def _measure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else significant(value, 3)


def _steps(study: "Study") -> str:
    variables = study._cohort.recipe.variables
    logged = [v.log for v in variables if not v.categorical]
    steps = {
        "non-detects substituted": study._cohort.shown.nondetects.to_numpy().any(),
        **{f"divided by {v.divide_by}": True for v in variables if v.divide_by},
        "natural log" if all(logged) else "natural log of some": any(logged),
        f"gaps set to the {study._plan.missing}": study._plan.missing in ("median", "mean"),
        "standardized" if study._plan.scale else "not standardized": bool(logged),
    }
    return ", ".join(step for step, taken in steps.items() if taken)


def _clusters(study: "Study") -> list[dict[str, Any]]:
    found, colors = study._found, palette(list(study._names))
    rows = study._cohort.shown.data[found.means.columns]
    shifts = ((found.means - rows.mean()) / rows.std()).rename(columns=study._display)
    steadiness = pd.DataFrame() if found.stability is None else found.stability.table
    widths = None if found.silhouette is None else pd.Series(found.silhouette.cluster_means).array
    return [
        {
            "name": name if name != str(number) else f"Cluster {number}",
            "number": number,
            "color": colors[number],
            "size": found.sizes[number],
            "profile": _profile(shifts.loc[number]),
            "silhouette": None if widths is None else widths[number - 1],
            **(steadiness.loc[number].drop("size").to_dict() if len(steadiness) else {}),
        }
        for number, name in study._names.items()
    ]


def _profile(shifts: pd.Series) -> str:
    """A cluster in words: where its mean stands out, the most marked first."""
    parts = []
    for word, side in (("high", shifts), ("low", -shifts)):
        names = side[side >= _NOTABLE].sort_values(ascending=False, kind="stable").index
        if len(names):
            every = len(names) == len(shifts) > 2
            parts.append(f"{word} in {'every exposure' if every else in_prose(names, 4)}")
    text = "; ".join(parts) or ("near the overall mean" if len(shifts) else "")
    return text[:1].upper() + text[1:]
