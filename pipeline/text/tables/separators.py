"""Finding the separator of a text file, from its header or from the shape of its rows."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pipeline.errors import UserError
from pipeline.text.tables.headers import header_within, names_all, no_header

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"


class Layout(NamedTuple):
    skip: int  # lines above the table
    separator: str
    width: int


class Fit(NamedTuple):
    """How well a separator cuts some lines. A greater one is better."""

    even: float  # the share of rows that have the usual width
    tight: bool  # in prose, a comma or a semicolon has a space after it
    width: int


def by_header(name: str, top: list[str], wanted: Sequence[str]) -> Layout:
    start = len(list(itertools.takewhile(_is_preamble, top)))
    readings = [
        (number, separator, _split(line, separator))
        for number, line in enumerate(top[start : start + header_within(wanted)], start)
        for separator in SEPARATORS
    ]
    headers = [Layout(n, sep, len(cells)) for n, sep, cells in readings if names_all(cells, wanted)]
    if not headers:
        likeliest = max(SEPARATORS, key=lambda separator: _fit(top[start:], separator, 2))
        raise no_header(name, wanted, [cells for _, sep, cells in readings if sep == likeliest])
    # A title can equal a lone wanted name, so a header of several columns comes first. But a text
    # such as "text, please" is no header: the rows below it do not have its shape.
    for header in headers:
        fit = _fit(top[header.skip + 1 :], header.separator, header.width)
        if header.width > 1 and (header == headers[0] or (fit.even > 0.5 and fit.tight)):
            return header
    return Layout(headers[0].skip, NO_SEPARATOR, 1)


def by_shape(name: str, suffix: str, top: list[str], least: int) -> Layout:
    """The separator that cuts the rows most evenly, into `least` columns or more."""
    if stated := [s for s in SEPARATORS if top[0].rstrip("\n").lower() == f"sep={s}"]:
        return Layout(1, stated[0], _fit(top[1:], stated[0], 1).width)
    fits = {separator: _fit(top, separator, 2) for separator in SEPARATORS}
    if fits["\t"].even > 0.9 and fits["\t"].width >= least:  # prose seldom holds a tab
        return Layout(0, "\t", fits["\t"].width)
    best, second, *_ = sorted(fits, key=lambda s: (fits[s].width >= least, fits[s]), reverse=True)
    fit = fits[best]
    is_table = fit.even > 0.5 and (fit.tight or (best == "," and suffix == ".csv"))
    if not fit.even or (least == 1 and not is_table):
        return Layout(0, NO_SEPARATOR, 1)
    if fits[second][:2] == fit[:2] and fits[second].width >= least:
        raise UserError(
            f"{name}: either {best!r} or {second!r} could be the separator. Say which in a first "
            f"line, such as sep={second}"
        )
    return Layout(0, best, fit.width)


def _is_preamble(line: str) -> bool:
    return not line.strip() or line.lower().startswith("sep=")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _fit(lines: list[str], separator: str, least: int) -> Fit:
    rows = _rows(lines, separator)
    widths = Counter(len(row) for row in rows if len(row) >= least)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    spaced = sum(all(cell.startswith(" ") for cell in row[1:]) for row in rows if len(row) > 1)
    fit = Fit(count / max(len(rows), 1), separator == "\t" or spaced <= count / 2, width)
    if separator == "\t" and any('"' in line for line in lines):  # most TSV is not quoted
        return max(fit, _fit([line.replace('"', "'") for line in lines], separator, least))
    return fit


def _rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    """The rows up to the first faulty quote, which counts as a row of no width."""
    rows = []
    try:
        for row in csv.reader(lines, delimiter=separator, strict=True):
            if any(map(str.strip, row)):
                rows.append(row)
    except csv.Error as error:
        if "end of data" not in str(error):  # the sample may stop inside a cell
            rows.append([])
    return rows
