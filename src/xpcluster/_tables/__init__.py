"""Reading tables, preparing them for clustering, and describing the clusters."""

from .columns import match as match_columns
from .describe import table1
from .preparation import prepare
from .read import read_table
from .recipe import Excluded, Note, Prepared, Recipe
from .spreadsheet import write_csv
from .table import Table1

__all__ = [
    "Excluded",
    "Note",
    "Prepared",
    "Recipe",
    "Table1",
    "match_columns",
    "prepare",
    "read_table",
    "table1",
    "write_csv",
]
