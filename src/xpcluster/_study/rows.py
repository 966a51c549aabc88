"""The rows that were clustered, as a regression on their clusters needs them."""

import pandas as pd

from .._inputs.columns import is_number, per_column
from .._prepare.variable import Variable
from .._read.cells import blank_codes
from .._table1.value_labels import with_labels
from .cohort import declared_codes, design_columns
from .findings import Findings
from .ids import as_numbers
from .labels import NOISE_NAME, as_categories, as_typed


def analysed_rows(findings: Findings) -> pd.DataFrame:
    source, plan, cohort = findings.source, findings.plan, findings.cohort
    whole = source.whole_frame()
    kept, labels = cohort.kept, findings.every_label
    frame = whole[kept].reset_index(drop=True)
    ids = pd.concat(source.ids(), ignore_index=True)[kept].reset_index(drop=True)
    table = {
        name: as_numbers(as_typed(own)) if source.id_columns else own for name, own in ids.items()
    }
    table["cluster"] = pd.Series(labels[kept], dtype="int64")
    names = [name if name != str(n) else f"Cluster {n}" for n, name in findings.names.items()]
    clusters = as_categories(labels[kept], names, NOISE_NAME).remove_unused_categories()
    table["cluster_name"] = pd.Series(clusters)

    columns = dict(cohort.shown.original.reset_index(drop=True).items())
    codes = declared_codes(source.columns, plan)
    for name, categorical in findings.tables.covariate_is_categorical.items():
        variable = Variable(name=name)
        columns[name] = blank_codes(frame[name], codes.na.get(name))
        if not categorical and (variable.knows_detection(frame) or not is_number(frame[name])):
            columns[name] = pd.Series(variable.substituted(frame, codes).values)  # as in its table
    value_labels = per_column(plan.describing.get("value_labels"), source.columns, "value_labels")
    for name in columns.keys() & value_labels.keys():
        columns[name] = with_labels(columns[name], value_labels[name])
    for name in design_columns(source.columns, plan).values():
        columns.setdefault(name, frame[name])
    if (dates := findings.dates) is not None:
        # A time of day is kept as it was read.
        own, days = frame[dates.column], dates.days[kept].reset_index(drop=True)
        columns[dates.column] = own if own.astype(str).str.contains(":").any() else days
        table |= {dates.column: columns[dates.column]} if dates.column in table else {}
    for name, column in columns.items():
        taken = name in table and name not in source.id_columns
        table.setdefault(f"{name} (input)" if taken else name, column)
    return pd.DataFrame(table).set_axis(whole.index[kept])
