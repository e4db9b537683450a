"""Choosing a table's reader, and what holds for every format: its columns, and what is a row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import UserError
from pipeline.text.folding import fold
from pipeline.text.tables import parquet
from pipeline.text.tables.cells import EMPTY_LINE, Found, Rows, Unreadable
from pipeline.text.tables.delimited import read_delimited
from pipeline.text.tables.fasttext import is_fasttext, read_fasttext
from pipeline.text.tables.folders import read_folder
from pipeline.text.tables.headers import names_all, no_column, no_header, numbered
from pipeline.text.tables.json_objects import read_json
from pipeline.text.tables.nested import with_nested
from pipeline.text.tables.packing import source_of
from pipeline.text.tables.sheets import read_sheets

OTHER_FORMATS = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".yaml", ".yml", ".toml", ".xml", ".html", ".pdf"),
    *(".docx", ".arrow", ".feather", ".pkl", ".pickle", ".sqlite", ".db", ".spacy"),
)
FORMATS = "CSV, TSV, JSON Lines, Parquet or xlsx"
Numbered = Iterator[tuple[int, list[str]]]
OTHER_PACKINGS = (".gz", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".rar")


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: list[int]  # where the wanted ones are
    numbered: Numbered  # from 1 under the header; blank rows count, as in a spreadsheet

    @property
    def rows(self) -> Rows:
        """Those that are still unread. Each is as long as the header."""
        return (row for _, row in self.numbered)


def read_table(
    path: Path,
    wanted: Sequence[str],
    encoding: str = "utf-8",
    *,
    header: bool = True,
    keep_blank: bool = False,
) -> Table:
    """The header is the first row that names all the `wanted` columns.

    Without a `header`, columns are named "1", "2" and so on. Rows that are blank or repeat the
    header are left out, unless `keep_blank`, which is for results that must line up with the input.
    """
    names, rows = _read(path, wanted, encoding, header)
    if not names:
        raise no_header(str(path), wanted, [])
    # Formats that always name their columns go by those names too.
    if not header and not names_all(names, wanted):
        names = numbered(len(names))
    names, rows = with_nested(str(path), names, rows, wanted)
    if not names_all(names, wanted):
        raise no_column(str(path), wanted, names, next(rows, []))
    folded = [fold(name) for name in names]
    if twice := [name for name in wanted if folded.count(fold(name)) > 1]:
        raise UserError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    columns = [folded.index(fold(name)) for name in wanted]
    found = _whole(rows, len(names), columns)
    if not keep_blank:  # joined files repeat their header
        repeated = names if header else None
        found = ((n, row) for n, row in found if any(map(str.strip, row)) and row != repeated)
    return Table(names, columns, found)


def _read(path: Path, wanted: Sequence[str], encoding: str, header: bool) -> Found:
    if path.is_dir():
        return read_folder(path, wanted, encoding)
    if not path.is_file():
        raise UserError(f"{path} is not a file or a folder. Correct the path.")
    source = source_of(path)
    if source.suffix in OTHER_PACKINGS:
        raise UserError(f"{source}: unpack it or save it as {FORMATS}.")
    if source.suffix in OTHER_FORMATS:
        kind = source.suffix[1:].upper()
        raise UserError(f"{source}: {kind} files are not read. Save the rows as {FORMATS}.")
    if source.suffix in (".xlsx", ".xlsm"):
        return read_sheets(source, wanted, header)
    if source.suffix in parquet.SUFFIXES:
        return parquet.read_parquet({source: {}}, encoding)
    if source.suffix in (".jsonl", ".ndjson", ".json"):
        return read_json(source, encoding)
    if is_fasttext(source, wanted, encoding, header):
        return read_fasttext(source, encoding)
    return read_delimited(source, wanted, encoding, header)


def _whole(rows: Rows, width: int, columns: list[int]) -> Numbered:
    for number, row in enumerate(rows, 1):
        if row is EMPTY_LINE:
            continue
        if len(row) != width:
            row = (row + [""] * width)[:width]
        for column in columns:
            if isinstance(cell := row[column], Unreadable):
                raise cell.error
        yield number, list(map(str, row))
