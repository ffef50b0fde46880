"""Reading tables, in this order: `sources` finds the files, `files` and `text` give each one's `Table`,
`layouts` finds the prices in it, and `joining` puts them on one calendar.

`headers`, `dates` and `numbers` say what a cell means.
"""

from .files import read_table, side_table
from .table import Table

__all__ = ["Table", "read_table", "side_table"]
