"""Tables of any kind, read as named columns: CSV and its kin, JSON Lines and JSON arrays."""

from spa_core.logs.tables.columns import Column, Table, read_columns, table_rows
from spa_core.logs.tables.rows import Rows, column_key, find_column, listed

__all__ = [
    "Column",
    "Rows",
    "Table",
    "column_key",
    "find_column",
    "listed",
    "read_columns",
    "table_rows",
]
