"""Values of any type, as text."""

import datetime
import json
from collections.abc import Callable, Iterator
from typing import Any, Self

from pipeline.errors import UserError
from pipeline.text.decoding import well_formed

Rows = Iterator[list[str]]
Found = tuple[list[str], Rows]  # a header, and the rows under it
EMPTY_LINE: list[str] = []  # known by its identity: it has a row's number, but it is no row


class Unreadable(str):
    """Stands in for a cell that could not be read. It is an error only in a wanted column."""

    error: UserError

    def __new__(cls, stand_in: str, error: UserError) -> Self:
        cell = super().__new__(cls, stand_in)
        cell.error = error
        return cell


def as_text(value: Any, decode: Callable[[bytes], str] = bytes.hex) -> str:
    if isinstance(value, str):
        return well_formed(value)
    if value is None or value != value:  # NaN is how pandas saves an empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return decode(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")  # a sheet's dates are all midnights
    if isinstance(value, list | dict):
        text = json.dumps(value, ensure_ascii=False, default=lambda item: as_text(item, decode))
        return well_formed(text)
    return str(value)
