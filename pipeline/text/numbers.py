"""A column of numbers as people write them: 1,234.5 or 1.234,5, with a currency or a % sign."""

import math
import unicodedata
from collections.abc import Callable, Sequence

import regex

from pipeline.errors import UserError

Place = Callable[[int], str]  # where the cell of that index stands, for a message
_UNIT = regex.compile(r"(?:[A-Z]{1,2})?\p{Sc}|%|\b(?:USD|EUR|GBP|CHF|JPY|KRW|CNY|INR)\b")
_SPELLINGS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_FORM = (
    r"[-+]?(?=[{decimal}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:([{thousands} '])\d{{3}}(?:\1\d{{3}})*"
    r"|(?:,\d\d)+(?<![{decimal}]\d\d),\d{{3}}))(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"
)
_FORMS = {
    ".": regex.compile(_FORM.format(decimal=".", thousands=",")),
    ",": regex.compile(_FORM.format(decimal=",", thousands=".")),
}


def is_number(cell: str) -> bool:
    digits = _parts(cell)[0]
    return any(_value(digits, mark) is not None for mark in _FORMS)


def read_numbers(cells: Sequence[str], place: Place, decimal_mark: str | None) -> list[float]:
    """One decimal mark must fit all the cells. If both do, they must give the same numbers."""
    parts = {cell: _parts(cell) for cell in dict.fromkeys(cells)}

    def at(cell: str) -> str:
        return f"{place(cells.index(cell))}: {cell.strip()[:40]!r}"

    readings = [
        {cell: _value(digits, mark) for cell, (digits, _) in parts.items()}
        for mark in decimal_mark or _FORMS
    ]
    misfits = [[cell for cell, value in found.items() if value is None] for found in readings]
    if all(misfits):
        cell = min(misfits, key=len)[0]
        fault = "has another decimal mark than the column" if is_number(cell) else "is no number"
        raise UserError(f"{at(cell)} {fault}. Correct the cell, or leave it empty.")
    fitting = [found for found, unread in zip(readings, misfits, strict=True) if not unread]
    first, last = fitting[0], fitting[-1]
    if differing := [cell for cell in parts if first[cell] != last[cell]]:
        cell = differing[0]
        raise UserError(
            f"{at(cell)} could be {first[cell]:.15g} or {last[cell]:.15g}. Give "
            "--decimal-mark . or , (dataset.decimal_mark), or write that number with four decimals."
        )
    units = {unit: cell for cell, (_, unit) in reversed(parts.items()) if first[cell]}
    if len(units.keys() - {""}) > 1 or {"", "%"} <= units.keys():
        one, other = (units[unit] for unit in sorted(units)[-2:])
        raise UserError(f"{at(one)} and {other.strip()[:40]!r} differ in unit. Use one unit.")
    return [first[cell] or 0.0 for cell in cells]


def _parts(cell: str) -> tuple[str, str]:
    """The number, and its currency or percent sign."""
    text = unicodedata.normalize("NFKC", cell).translate(_SPELLINGS).strip()
    unit = _UNIT.search(text)
    if not unit or (text[: unit.start()].strip("+- ") and text[unit.end() :]):
        return text, ""
    return text[: unit.start()].strip() + text[unit.end() :].strip(), unit[0]


def _value(digits: str, decimal_mark: str) -> float | None:
    if not _FORMS[decimal_mark].fullmatch(digits):
        return None
    marks = dict.fromkeys(map(ord, ".,' "), "") | {ord(decimal_mark): "."}
    number = float(digits.translate(marks))
    return number if math.isfinite(number) else None
