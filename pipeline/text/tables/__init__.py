"""Reading a user's table, a row at a time, with every cell as text. No row is ever lost."""

from pipeline.text.tables.delimited import LONGEST_CELL
from pipeline.text.tables.packing import MOST_UNPACKED
from pipeline.text.tables.reading import Table, read_table

__all__ = ["LONGEST_CELL", "MOST_UNPACKED", "Table", "read_table"]
