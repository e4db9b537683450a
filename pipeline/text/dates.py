"""A column of dates as people write them, as numbers in the order of time."""

import datetime
import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from dateutil import parser

from pipeline.errors import UserError

NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
YEAR_FIRST = re.compile(
    r"(?<![\d:./+-])(\d{4})[-./ 年년] ?(\d\d?)[-./ 月월] ?(\d\d?)(?![\d:])[.日일]?"
)
YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)[-./ ] ?(\d\d?)[-./ ] ?(\d{4}|\d\d)(?![\d:])")
RESPELLINGS = [
    (re.compile(pattern), spelling)
    for pattern, spelling in [
        (r"^((?:19|20)\d\d)([01]\d)([0-3]\d)(?=$|[T ]|\d{6}$)", r"\1-\2-\3 "),
        (r"^([0-3]\d)([0-3]\d)((?:19|20)\d\d)$", r"\1/\2/\3"),
        (r"^([12]\d{3})$", r"\1-01-01"),
        (r"^(\d{4})[-/](\d\d?)$", r"\1-\2-01"),
        (r"^(\d\d?)[-./](\d{4})$", r"\2-\1-01"),
        (r"(?:GMT|UTC)([-+][\d:]+)(?: \(.*\))?$", r"\1"),  # dateutil would turn the sign around
    ]
]
# Numbers that are dates, and some of them out of order as numbers: 20240103, 03012024, 12.2023.
DATE_IN_DIGITS = (
    r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?|([0-3]\d[0-3]\d|(0?[1-9]|1[0-2])\.)(19|20)\d\d"
)
ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
NO_YEAR = datetime.datetime(4, 1, 1)  # dateutil fills gaps from this, or else from today
OPTIONS = "--day-first or --month-first (dataset.day_first: true or false in params.yaml)"

Place = Callable[[str], str]  # where a value first stands, for a message


def read_times(cells: Sequence[str], day_first: bool | None, where: str) -> np.ndarray:
    """Seconds since 1970 in UTC, which a time with no zone is taken to be in.

    A column of plain numbers, such as years, Unix times or Excel's serials, stays as it is.
    """
    codes, distinct = pd.factorize(pd.Series(cells, dtype="str").str.strip())
    values = pd.Series(distinct)

    def place(value: str) -> str:
        row = np.argmax(codes == distinct.get_loc(value)) + 1
        return f"{where}, data row {row}: {value[:60]!r}"

    if (values == "").any():
        raise UserError(f"{place('')} is empty. Give the row a date, or remove it.")
    numbers = values.str.fullmatch(NUMBER)
    if numbers.all() and not values.str.fullmatch(DATE_IN_DIGITS).all():
        return values.to_numpy(dtype=np.float64)[codes]

    seconds = _iso(values)
    left = np.flatnonzero(np.isnan(seconds))
    spelt = {value: _respelt(value) for value in values.iloc[left].tolist()}
    day_first = _order(spelt, day_first, place)
    texts = [_year_first(text, day_first) for text in spelt.values()]
    seconds[left] = _iso(pd.Series(texts, dtype="str"))
    for index, value, text in zip(left, spelt, texts, strict=True):
        if np.isnan(seconds[index]):
            try:
                seconds[index] = _in_words(text)
            except (ValueError, ArithmeticError):
                raise UserError(
                    f"{place(value)} cannot be read as a date. Write it as 2024-01-31, or as "
                    "2024-01-31 17:00+01:00."
                ) from None
    return seconds[codes]


def _iso(values: pd.Series) -> np.ndarray:
    """NaN for any other spelling: left to itself, pandas also reads "now" and "today"."""
    times = pd.to_datetime(
        values.where(values.str.fullmatch(ISO)), format="ISO8601", utc=True, errors="coerce"
    )
    moments = times.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _respelt(value: str) -> str:
    value = " ".join(value.split()).replace(" - ", " ")
    for pattern, spelling in RESPELLINGS:
        if pattern.search(value):
            return pattern.sub(spelling, value)
    return value


def _year_last(text: str) -> re.Match[str] | None:
    return None if YEAR_FIRST.search(text) else YEAR_LAST.search(text)


def _order(spelt: dict[str, str], day_first: bool | None, place: Place) -> bool:
    """Whether days come first, going by the dates that can be read only one way."""
    shows: dict[bool | None, str] = {}  # the first value that shows each order, or neither
    for value, text in spelt.items():
        if found := _year_last(text):
            first, second = int(found[1]), int(found[2])
            if first != second and 1 <= min(first, second) <= 12 and max(first, second) <= 31:
                shows.setdefault(first > 12 if max(first, second) > 12 else None, value)
    if True in shows and False in shows:
        raise UserError(
            f"{place(shows[True])} has the day first, but {place(shows[False])} has the month "
            "first. Write all dates one way, such as 2024-01-31."
        )
    if day_first is None:
        if list(shows) == [None]:
            raise UserError(
                f"{place(shows[None])} could have the day or the month first. Say which with "
                f"{OPTIONS}."
            )
        return True in shows
    if (not day_first) in shows:
        raise UserError(
            f"{place(shows[not day_first])} cannot have the {'day' if day_first else 'month'} "
            f"first. Correct the date, or the choice of {OPTIONS}."
        )
    return day_first


def _year_first(text: str, day_first: bool) -> str:
    """With a date in digits moved to the front as ISO. It is empty if there is no such day."""
    if found := YEAR_FIRST.search(text):
        year, month, day = map(int, found.groups())
    elif found := YEAR_LAST.search(text):
        month, day, year = map(int, found.groups())
        month, day = (day, month) if day_first else (month, day)
        year = _Calendar.convertyear(year)
    else:  # without a month's name, dateutil would guess at the order
        return text if any(map(CALENDAR.month, re.findall("[A-Za-z]+", text))) else ""
    try:
        date = datetime.date(year, month, day)
    except ValueError:
        return ""
    return f"{date} {text[: found.start()]}{text[found.end() :].strip()}".strip()


class _Calendar(parser.parserinfo):
    @staticmethod
    def convertyear(year: int, century_specified: bool = False) -> int:
        """Two digits mean 1969 to 2068, as in POSIX. dateutil's own rule moves with the years."""
        return year if year > 99 else year + (1900 if year >= 69 else 2000)


CALENDAR = _Calendar()


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in ZONES:
        raise ValueError(name)
    return ZONES.get(name or "", 0) * 3600 if offset is None else offset


def _in_words(text: str) -> float:
    moment = parser.parse(text, CALENDAR, default=NO_YEAR, tzinfos=_zone)
    if moment.year == NO_YEAR.year:
        raise ValueError(text)
    return moment.timestamp()
