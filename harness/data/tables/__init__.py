"""Reading a user's table, from CSV, TSV or xlsx. Every cell is text: `007` and `NA` stay so."""

from harness.data.tables.reading import read_table
from harness.data.tables.table import Row, Table

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
OTHER_TABLE_SUFFIXES = (".txt", ".xls")
"""Taken for a table only where the user names the file. Excel saves Unicode text as .txt."""

__all__ = ["OTHER_TABLE_SUFFIXES", "TABLE_SUFFIXES", "Row", "Table", "read_table"]
