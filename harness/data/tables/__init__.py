"""Reading a user's table, from CSV, TSV or xlsx. Every cell is text: `007` and `NA` stay so."""

from harness.data.tables.reading import read_table
from harness.data.tables.table import Row, Table

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

__all__ = ["TABLE_SUFFIXES", "Row", "Table", "read_table"]
