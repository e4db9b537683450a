"""Writing a table a row at a time, in the format that its name asks for."""

import csv
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pipeline.errors import UserError
from pipeline.files import atomic

Row = Sequence[str | float]
SHEET_ROWS, SHEET_CELL = 1_048_576, 32_767


def write_table(path: Path, header: Sequence[str], rows: Iterable[Row]) -> None:
    suffix = path.suffix.lower()
    writers = {
        ".csv": _csv,
        ".tsv": _tsv,
        ".txt": _tsv,
        ".jsonl": _json_lines,
        ".parquet": _parquet,
        ".xlsx": _xlsx,
    }
    if suffix not in writers:
        raise UserError(f"{path}: end the output's name in one of {', '.join(writers)}.")
    with atomic(path) as partial:
        writers[suffix](partial, header, iter(rows))


def _inert(cell: str | float) -> str | float:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if re.fullmatch(r"\s*[-+]?[\d.,]*([eE][-+]?\d+)?\s*", cell) else f"'{cell}"
    return cell


def _csv(path: Path, header: Row, rows: Iterator[Row], separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(map(_inert, row) for row in itertools.chain([header], rows))


def _tsv(path: Path, header: Row, rows: Iterator[Row]) -> None:
    _csv(path, header, rows, "\t")


def _keys(header: Row) -> list[str]:
    """Formats with named fields cannot hold a name twice."""
    return [f"{name}_{n + 1}" if name in header[:n] else str(name) for n, name in enumerate(header)]


def _json_lines(path: Path, header: Row, rows: Iterator[Row]) -> None:
    keys = _keys(header)
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(
            json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False) + "\n" for row in rows
        )


def _parquet(path: Path, header: Row, rows: Iterator[Row]) -> None:
    import pyarrow
    from pyarrow import parquet

    def next_block() -> pyarrow.Table:
        columns = list(zip(*itertools.islice(rows, 4096), strict=True))
        return pyarrow.table(columns or [()] * len(header), names=_keys(header))

    block = next_block()
    with parquet.ParquetWriter(path, block.schema) as writer:
        while block.num_rows:
            writer.write_table(block)
            block = next_block()


def _xlsx(path: Path, header: Row, rows: Iterator[Row]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_text(value: str) -> object:
        value = ILLEGAL_CHARACTERS_RE.sub(" ", value)
        if not value.startswith(("=", "#")):  # only these are taken for a formula or an error
            return value
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"
        return cell

    for number, row in enumerate(itertools.chain([header], rows), 1):
        if number > SHEET_ROWS or any(len(str(value)) > SHEET_CELL for value in row):
            sheet.close()
            raise UserError(
                f"row {number:,} is past the size that a spreadsheet holds. Write a .csv file."
            )
        sheet.append([as_text(value) if isinstance(value, str) else value for value in row])
    book.save(path)
