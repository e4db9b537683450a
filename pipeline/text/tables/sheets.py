"""Excel's workbooks."""

import functools
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pipeline.errors import UserError
from pipeline.text.tables.cells import Found, Rows, Unreadable, as_text
from pipeline.text.tables.headers import header_within, names_all, no_header, numbered
from pipeline.text.tables.packing import DAMAGED, Source, check_unpacked

ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def read_sheets(source: Source, wanted: Sequence[str], header: bool) -> Found:
    """The first sheet that has the columns, or with no header, that has enough of them."""
    with _opened(source) as book:
        sheets = sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
    seen: list[list[str]] = []
    for sheet in sheets:
        rows = _rows(source, sheet.title)
        if header:
            for row in itertools.islice(filter(any, rows), header_within(wanted)):
                if names_all(row, wanted):
                    return row, rows
                seen.append(row)
        elif names := numbered(max(map(len, rows), default=0)):
            if names_all(names, wanted):
                return names, _rows(source, sheet.title)
            seen.append(names)
    if seen and not header:
        return seen[0], iter([])  # the caller says which column it lacks
    raise no_header(str(source), wanted, seen)


@contextmanager
def _opened(source: Source, formulas: bool = False) -> Iterator[Any]:
    import openpyxl

    with source.seekable() as file:
        try:
            sizes = [entry.file_size for entry in zipfile.ZipFile(file).infolist()]
            check_unpacked(str(source), sum(sizes))  # zipfile reads no more than these
            with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter
                book = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size, which hides rows
            yield book
        except (*DAMAGED, KeyError, OSError, SyntaxError, ValueError):
            raise UserError(f"{source} is not a whole xlsx file. Save it again.") from None


def _rows(source: Source, title: str) -> Rows:
    """Up to the last row that holds anything: formatting alone can reach a sheet's end."""

    @functools.cache
    def formulas() -> set[str]:
        with _opened(source, formulas=True) as book:
            cells = itertools.chain.from_iterable(book[title].iter_rows())
            return {cell.coordinate for cell in cells if cell.data_type == "f"}

    blank, where = 0, f"{source}, sheet {title!r}"
    with _opened(source) as book:
        for cells in book[title].iter_rows():
            row = [_text(cell, where, formulas) for cell in cells]
            while row and not row[-1] and not isinstance(row[-1], Unreadable):
                row.pop()
            if row or any(cell.data_type == "e" for cell in cells):
                yield from ([] for _ in range(blank))
                yield row
                blank = 0
            else:
                blank += 1


def _text(cell: Any, where: str, formulas: Callable[[], set[str]]) -> str:
    if cell.data_type == "e":
        return ""
    if isinstance(cell.value, str):
        text = ESCAPE.sub(lambda found: chr(int(found[1], 16)), cell.value)
        return as_text(text.replace("\r\n", "\n").replace("\r", "\n"))
    # A formula whose stored value is the empty text has the type "str". A gap has no coordinate.
    unset = cell.value is None and cell.data_type != "str" and hasattr(cell, "coordinate")
    if unset and cell.coordinate in formulas():
        error = UserError(
            f"{where}, cell {cell.coordinate}: the formula has no stored value. Open the file in "
            "a spreadsheet and save it, or paste the values over the formulas."
        )
        return Unreadable("", error)
    return as_text(cell.value)
