"""report.html: one page, with no scripts and nothing to fetch."""

import base64
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import jinja2

from .. import __version__
from .._core.devices import to_host
from .._core.prose import in_prose, share
from .._core.rounding import fixed, percent, significant
from .._table1.display import STYLE
from .._validation.criteria import SCORES
from .._validation.stability import STABLE
from ..plot import palette
from .cautions import DOUBTFUL, jaccard_in_print
from .data_methods import on_preparation, on_reading
from .figures import Picture, on_sweep_beside
from .findings import Findings
from .flow import flow_of
from .narrative import assignment_paragraph, write_methods
from .overview import left_out_by_reason, profile_in_words
from .row_methods import on_assembly
from .verdict import verdict


def render(
    findings: Findings,
    pictures: dict[str, Picture],
    *,
    cautions: Sequence[str],
    command: str,
) -> str:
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
        "jaccard": jaccard_in_print,
        "measure": _measure,
        "share": share,
        "points": lambda value: percent(100 * value),
        "base64": lambda data: base64.b64encode(data).decode(),
        "criterion": lambda name: SCORES[name].heading,
    }
    record, described = findings.cohort.record, findings.tables.covariate_columns
    used = [name for name in findings.cohort.recipe.inputs if name in described]
    return pages.get_template("report.html").render(
        **{field.name: getattr(findings, field.name) for field in fields(findings)},
        cautions=cautions,
        methods=write_methods(findings),
        command=command,
        version=__version__,
        table_style=STYLE,
        pictures=pictures,
        verdict=verdict(findings),
        clusters=_clusters(findings),
        columns=[findings.display.get(name, name) for name in record.columns],
        named_columns=findings.named(list(record.columns)),
        exposures=findings.typeset_exposures,
        reading=[
            *(on_assembly(findings) if findings.source.grid is None else ()),
            *on_reading(findings),
        ],
        preparation=list(on_preparation(findings)),
        flow=flow_of(findings.source, findings.cohort, findings.printed_conditions),
        sweep=findings.shown_sweep,
        about_sweep=" ".join(on_sweep_beside(findings)),
        variants=[]
        if findings.sensitivity is None
        else findings.sensitivity.table.to_dict("records"),
        excluded_columns={
            why: in_prose(names, 40) for why, names in left_out_by_reason(findings).items()
        },
        covariates_used=findings.named(used),
        distances=findings.distances,
        assignment=assignment_paragraph(findings),
        stable=STABLE,
        doubtful=DOUBTFUL,
    )


def _measure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else significant(value, 3)


def _clusters(findings: Findings) -> list[dict[str, Any]]:
    found, colors = findings.found, palette(list(findings.names))
    widths = None if found.silhouette is None else list(to_host(found.silhouette.cluster_means))
    errors = findings.tables.exposures.shares["se"].rename(str)
    return [
        {
            "name": name if name != str(number) else f"Cluster {number}",
            "number": number,
            "color": colors[number],
            "size": found.sizes[number],
            "se": errors.get(name),
            "profile": profile_in_words(findings, number),
            "silhouette": None if widths is None else widths[number - 1],
            **({} if found.stability is None else found.stability.table.loc[number].drop("size")),
        }
        for number, name in findings.names.items()
    ]
