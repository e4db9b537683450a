"""Writing a table a row at a time, in the format that its name asks for."""

import csv
import itertools
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pipeline.errors import UserError
from pipeline.files import atomic
from pipeline.text.decoding import well_formed

Cell = str | float | None
Row = Sequence[Cell]
SHEET_ROWS, SHEET_CELL = 1_048_576, 32_767
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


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
        writers[suffix](partial, _encodable(header), map(_encodable, rows))


def _encodable(row: Row) -> Row:
    return [well_formed(cell) if isinstance(cell, str) else cell for cell in row]


def _inert(cell: Cell) -> Cell:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Numbers need none."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if re.fullmatch(r"\s*[-+]?[\d.,]*([eE][-+]?\d+)?\s*", cell) else f"'{cell}"
    return cell


def _csv(path: Path, header: Row, rows: Iterator[Row], separator: str = ",") -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerows(map(_inert, row) for row in itertools.chain([header], rows))


def _tsv(path: Path, header: Row, rows: Iterator[Row]) -> None:
    _csv(path, header, rows, "\t")


def _keys(header: Row) -> list[str]:
    """Formats with named fields cannot hold a name twice."""
    return [f"{name}_{n + 1}" if name in header[:n] else str(name) for n, name in enumerate(header)]


def _json_lines(path: Path, header: Row, rows: Iterator[Row]) -> None:
    keys = _keys(header)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False) + "\n" for row in rows
        )


def _parquet(path: Path, header: Row, rows: Iterator[Row]) -> None:
    """Blocks wait on the disk, since a column's first value, and so its type, may come last."""
    import pyarrow
    from pyarrow import ipc, parquet

    keys, blocks = _keys(header), 0
    schema = pyarrow.schema([(key, pyarrow.null()) for key in keys])
    with tempfile.TemporaryFile(dir=path.parent) as waiting:
        while columns := list(zip(*itertools.islice(rows, 4096), strict=True)):
            block = pyarrow.table(columns, names=keys)
            schema = pyarrow.unify_schemas([schema, block.schema], promote_options="permissive")
            with ipc.new_stream(waiting, block.schema) as stream:
                stream.write_table(block)
            blocks += 1
        schema = pyarrow.schema(
            field.with_type(pyarrow.string()) if field.type == pyarrow.null() else field
            for field in schema
        )
        waiting.seek(0)
        with parquet.ParquetWriter(path, schema) as writer:
            for _ in range(blocks):
                writer.write_table(ipc.open_stream(waiting).read_all().cast(schema))


def _xlsx(path: Path, header: Row, rows: Iterator[Row]) -> None:
    import openpyxl
    from openpyxl.cell.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_text(value: str) -> object:
        value = LIKE_AN_ESCAPE.sub("_x005F_", NOT_XML.sub(" ", value))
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
