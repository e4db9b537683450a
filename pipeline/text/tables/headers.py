"""Recognising a header, and saying why none was found."""

import re
from collections.abc import Iterable, Sequence

from pipeline.errors import UserError
from pipeline.text.folding import fold

HEADER_WITHIN = 50  # rows


def names_all(cells: Iterable[str], wanted: Sequence[str]) -> bool:
    return set(map(fold, wanted)) <= set(map(fold, cells))


def header_within(wanted: Sequence[str]) -> int:
    """Further down, a row that holds "1" and "2" is data, and those above it would be lost."""
    return 1 if all(name.isdecimal() for name in wanted) else HEADER_WITHIN


def numbered(width: int) -> list[str]:
    return [str(number + 1) for number in range(width)]


def no_column(
    name: str, wanted: Sequence[str], header: list[str], first_row: Sequence[str] = ()
) -> UserError:
    missing = " or ".join(repr(column) for column in wanted if not names_all(header, [column]))
    fix = "Name one of those."
    for column, cell in zip(header, first_row, strict=False):
        if key := re.match(r'\{"([^"]+)":', cell):
            fix = f"Name one of those, or reach into one with a dot, as in {column}.{key[1]}."
            break
    return UserError(f"{name} has no column {missing}. Its columns are {_listed(header)}. {fix}")


def no_header(name: str, wanted: Sequence[str], rows: list[list[str]]) -> UserError:
    """A row that names some of the columns is a header. Any other may as well be data."""
    filled = [row for row in rows if any(map(str.strip, row))]
    if not filled:
        return UserError(f"{name} is empty. It needs rows of data.")
    asked = {fold(column) for column in wanted if not column.isdecimal()}
    top = max(filled, key=lambda row: (len(asked & set(map(fold, row))), min(len(row), 2)))
    if asked & set(map(fold, top)):
        return no_column(name, wanted, top)
    return UserError(
        f"{name} has no column {' or '.join(map(repr, wanted))}. It starts with {_listed(top)}. "
        "If that is its header, name columns from it. If it has none, pass --no-header "
        "(dataset.header: false in params.yaml) and give the columns' numbers, from 1."
    )


def _listed(cells: list[str]) -> str:
    return ", ".join(repr(cell.strip()[:40]) for cell in cells[:30] if cell.strip())
