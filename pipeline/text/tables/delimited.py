"""CSV, TSV and their kin."""

import csv
import itertools
from collections.abc import Iterator, Sequence

from pipeline.errors import UserError
from pipeline.text.tables.cells import EMPTY_LINE, Found, Rows
from pipeline.text.tables.headers import no_header, numbered
from pipeline.text.tables.packing import Source
from pipeline.text.tables.separators import NO_SEPARATOR, Layout, by_header, by_shape

LONGEST_CELL = 10_000_000  # characters
SAMPLE = 1000  # lines
csv.field_size_limit(LONGEST_CELL)


def read_delimited(source: Source, wanted: Sequence[str], encoding: str, header: bool) -> Found:
    top = list(itertools.islice(source.lines(encoding), SAMPLE))
    if not top:
        raise no_header(str(source), wanted, [])
    if header:
        layout = by_header(str(source), top, wanted)
    else:
        least = max((int(name) for name in wanted if name.isdecimal()), default=2)
        layout = by_shape(str(source), source.suffix, top, least)

    def records(quoted: bool) -> Rows:
        lines = itertools.islice(source.lines(encoding), layout.skip, None)
        return _records(str(source), lines, layout, quoted, header)

    quoted = True
    if layout.separator == "\t" or (layout.width == 1 and source.suffix != ".csv"):
        try:  # spreadsheets quote such files' fields, and most programs do not
            for _ in records(quoted=True):
                pass
        except UserError:
            quoted = False
    rows = records(quoted)
    if not header:
        return numbered(layout.width), rows
    names = next(rows)
    return names if quoted else [name.strip('"') for name in names], rows


def _records(name: str, lines: Iterator[str], layout: Layout, quoted: bool, header: bool) -> Rows:
    number, separator, width = layout
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(
        take(),
        delimiter=separator,
        strict=True,
        skipinitialspace=quoted and separator not in ("\t", NO_SEPARATOR),
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    try:
        for row in reader:
            if separator == "\t" and len(taken) > 1:
                # Lines that are each a whole row were swallowed by a stray quote.
                whole = [line.count("\t") >= width - 1 for line in taken]
                if sum(whole) > 1 or len(row) != width:
                    raise csv.Error
            # With no header to go by, a short row may be the only sound one.
            short = not header and len(row) < width and any(map(str.strip, row))
            if short or any(map(str.strip, row[width:])):
                raise UserError(
                    f"{name}, line {number + 1}: {len(row)} fields, but "
                    f"{'the header has' if header else 'other rows have'} {width}. Put double "
                    f"quotes around any text that holds {separator!r}"
                    f"{', and remove any line that is no row' if short else ''}."
                )
            yield row if width == 1 or len(row) > 1 or taken[0].strip() else EMPTY_LINE
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over {LONGEST_CELL:,} characters, or a quote is not closed"
        else:
            cause = "a quote is not closed where its field ends"
        raise UserError(
            f"{name}, line {number + 1}: {cause}. Close it, and double any quote inside the text."
        ) from None
