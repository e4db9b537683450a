"""Reading a user's table, a row at a time, with every cell as text. No row is ever lost."""

import csv
import itertools
import json
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.text.decoding import read_lines

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"
HEADER_WITHIN = 50  # rows
LONGEST_CELL = 10_000_000  # characters
csv.field_size_limit(LONGEST_CELL)


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: list[int]  # where the wanted ones are
    rows: Iterator[list[str]]  # each as long as the header; blank lines are not rows


def fold(text: str) -> str:
    """Equal for texts that differ only in case, outer spaces or Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def read_table(path: Path, wanted: Sequence[str], encoding: str = "utf-8") -> Table:
    """The header is the first row that names all the `wanted` columns."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UserError(f"{path} is not a file. Correct the path.")
    if suffix in (".xls", ".ods", ".numbers", ".gz", ".zip"):
        raise UserError(f"{path}: unpack it or save it as CSV, TSV, JSON Lines, Parquet or xlsx.")
    if suffix in (".xlsx", ".xlsm"):
        candidates = _sheets(path)
    elif suffix in (".parquet", ".pq"):
        candidates = iter([_parquet(path)])
    elif suffix in (".jsonl", ".ndjson", ".json"):
        candidates = iter([_json_lines(path, encoding)])
    else:
        candidates = iter([_delimited(path, wanted, encoding)])

    seen: list[list[str]] = []
    for rows in candidates:
        for header in itertools.islice(rows, HEADER_WITHIN):
            if _names(header, wanted):
                folded = [fold(name) for name in header]
                if twice := [name for name in wanted if folded.count(fold(name)) > 1]:
                    raise UserError(f"{path} has two columns named {twice[0]!r}. Rename one.")
                return Table(header, [folded.index(fold(n)) for n in wanted], _body(header, rows))
            seen.append(header)
    raise _no_header(path, wanted, seen)


def _names(cells: Iterable[str], wanted: Sequence[str]) -> bool:
    return set(map(fold, wanted)) <= set(map(fold, cells))


def _no_header(path: Path, wanted: Sequence[str], rows: list[list[str]]) -> UserError:
    filled = [[cell.strip()[:40] for cell in row if cell.strip()] for row in rows]
    if not any(filled):
        return UserError(f"{path} is empty. It needs a header and rows.")
    asked = set(map(fold, wanted))
    likeliest = max(filled, key=lambda row: (len(asked & set(map(fold, row))), min(len(row), 2)))
    missing = [name for name in wanted if not _names(likeliest, [name])] or wanted
    return UserError(
        f"{path} has no column {' or '.join(map(repr, missing))}. Its columns are "
        f"{', '.join(map(repr, likeliest[:30]))}. Name one of those, or add a header row."
    )


def _body(header: list[str], rows: Iterator[list[str]]) -> Iterator[list[str]]:
    for row in rows:
        row = (row + [""] * len(header))[: len(header)]
        if row != header and any(map(str.strip, row)):  # joined files repeat their header
            yield row


def _cell(value: Any) -> str:
    if value is None or value != value:  # NaN is how pandas saves an empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return (
        json.dumps(value, ensure_ascii=False, default=str)
        if isinstance(value, list | dict)
        else str(value)
    )


def _delimited(path: Path, wanted: Sequence[str], encoding: str) -> Iterator[list[str]]:
    top = list(itertools.islice(read_lines(path, encoding), HEADER_WITHIN))
    readings = [
        (
            number,
            separator,
            next(csv.reader([line], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(line[:100_000] for line in top)
        for separator in SEPARATORS
        if not line.lower().startswith("sep=")
    ]
    headers = [reading for reading in readings if _names(reading[2], wanted)]
    if not headers:
        raise _no_header(path, wanted, [cells for *_, cells in readings])
    # A title can equal a lone wanted name, so a header of several columns comes first.
    skip, separator, header = next((h for h in headers if len(h[2]) > 1), headers[0])
    if len(header) == 1:
        separator = NO_SEPARATOR

    def records(quoted: bool) -> Iterator[list[str]]:
        lines = itertools.islice(read_lines(path, encoding), skip, None)
        return _records(path, lines, skip, separator, len(header), quoted)

    if separator == "\t":  # spreadsheets quote their TSV fields, and most programs do not
        try:
            for _ in records(quoted=True):
                pass
        except UserError:
            return itertools.chain([header], itertools.islice(records(quoted=False), 1, None))
    return records(quoted=True)


def _records(
    path: Path, lines: Iterator[str], number: int, separator: str, width: int, quoted: bool
) -> Iterator[list[str]]:
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(
        take(),
        delimiter=separator,
        strict=True,
        skipinitialspace=quoted and separator != "\t",
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    try:
        for row in reader:
            if separator == "\t" and len(taken) > 1:
                # Lines that are each a whole row were swallowed by a stray quote.
                whole = [line.count("\t") >= width - 1 for line in taken]
                if sum(whole) > 1 or len(row) != width:
                    raise csv.Error
            if any(map(str.strip, row[width:])):
                raise UserError(
                    f"{path}, line {number + 1}: {len(row)} fields, but the header has {width}. "
                    f"Put double quotes around any text that holds {separator!r}."
                )
            yield row
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over {LONGEST_CELL:,} characters, or a quote is not closed"
        else:
            cause = "a quote is not closed where its field ends"
        raise UserError(
            f"{path}, line {number + 1}: {cause}. Close it, and double any quote inside the text."
        ) from None


def _json_lines(path: Path, encoding: str) -> Iterator[list[str]]:
    def objects() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(read_lines(path, encoding), 1):
            try:
                value = json.loads(line) if line.strip() else {}
            except ValueError:
                value = None
            if not isinstance(value, dict):
                raise UserError(
                    f"{path}, line {number}: not a JSON object. Write one whole object a line."
                )
            yield value

    names: dict[str, str] = {}  # any row may bring a new key
    for key in itertools.chain.from_iterable(objects()):
        names.setdefault(fold(key), key)
    yield list(names.values())
    for value in objects():
        cells = {fold(key): _cell(cell) for key, cell in value.items()}
        yield [cells.get(name, "") for name in names]


def _parquet(path: Path) -> Iterator[list[str]]:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        yield list(file.schema_arrow.names)
        for batch in file.iter_batches(4096):
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield [_cell(cell) for cell in row]
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file ({error}). Save it again.") from None


def _sheets(path: Path) -> Iterator[Iterator[list[str]]]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise UserError(f"{path} is not a whole xlsx file. Save it again.") from None
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide rows
        yield ([_cell(cell) for cell in row] for row in sheet.iter_rows(values_only=True))
