"""A column of dates as numbers in the order of time. One format must fit it all, and no other."""

import datetime
import functools
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from dateutil import parser

from pipeline.errors import UserError
from pipeline.text.numbers import Place

NUMBER = "number"  # the format of a column whose numbers are in the order of time as they stand
ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
# These are tried on a date's fields, once the clock and the separators are taken out.
DAY_FIRST = ["%d %m %Y", "%d %m %y", "%d %b %y"]
MONTH_FIRST = ["%m %d %Y", "%m %d %y", "%b %d %y"]
CLEAR = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%Y %m", "%m %Y", "%b %Y", "%Y %b"]
YEAR_FIRST = ["%y %m %d", "%y %b %d"]
DIGITS = {"%Y": 4, "%y": 2, "%m": 2, "%d": 2}
CLOCK = re.compile(
    r"(?:T|\bat )?(?<!\d)"
    r"(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\b\.?)?|\d\d? ?[AaPp][Mm]\b)"
    r"((?: ?(?:Z|[A-Z]{1,3}T|UTC)\b)?(?: ?[-+]\d\d?:?(?:\d\d)?\b(?![-./]))?)(?: \(.*\))?"
)
WEEKDAY = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|[年月日년월일]", re.I
)
ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9}
EARLIEST = datetime.datetime(1700, 1, 1, tzinfo=datetime.UTC).timestamp()
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
OPTION = "--time-format (dataset.time_format)"


def read_times(
    cells: Sequence[str], place: Place, time_format: str | None, day_first: bool | None
) -> np.ndarray:
    """Seconds since 1970 in UTC, which a time with no zone is taken to be in.

    Plain numbers, such as years or Excel's serials, stay as they are.
    """
    codes, distinct = pd.factorize(pd.Series(cells, dtype="str").str.strip())
    values = pd.Series(distinct)

    def cell(index: int) -> str:
        return f"{place(int(np.argmax(codes == index)))}: {values[index][:60]!r}"

    if (empty := np.flatnonzero(values == "")).size:
        raise UserError(f"{cell(empty[0])} is empty. Give the row a date, or remove it.")
    readings = {time_format: _as(values, time_format)} if time_format else _all(values, day_first)
    fitting = {name: times for name, times in readings.items() if np.isfinite(times).all()}
    if not fitting:
        nearest = max(readings.values(), key=lambda times: np.isfinite(times).sum())
        raise UserError(
            f"{cell(np.flatnonzero(~np.isfinite(nearest))[0])} does not fit "
            f"{time_format or 'one format or unit with the other times'}. Write them all one way, "
            f"such as 2024-01-31 17:00, or give {OPTION}: a format such as '%d.%m.%Y', or "
            f"'{NUMBER}' if a greater number is always later."
        )
    (first, times), *others = fitting.items()
    for second, other in others:
        if (differing := np.flatnonzero(times != other)).size:
            mark = "".join(re.findall(r"\W", values[differing[0]])[:1])
            raise UserError(
                f"{cell(differing[0])} could be '{first.replace(' ', mark)}' or "
                f"'{second.replace(' ', mark)}'. Say which with {OPTION}, or with --day-first or "
                "--month-first (dataset.day_first)."
            )
    return times[codes]


def _as(values: pd.Series, time_format: str) -> np.ndarray:
    """NaN where the format does not fit."""
    if time_format == NUMBER:
        return np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)
    dated = values.where(values.str.contains(r"\d"))  # pandas would read "now" and "today"
    try:
        times = pd.to_datetime(dated, format=time_format, utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise UserError(f"{time_format!r} is no time format ({error}). Correct {OPTION}.") from None
    moments = times.dt.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _all(values: pd.Series, day_first: bool | None) -> dict[str, np.ndarray]:
    """The column under each format that it might have."""
    iso = _as(values.where(values.str.fullmatch(ISO), ""), "ISO8601")
    if np.isfinite(iso).all():
        return {"ISO8601": iso}
    orders = {None: DAY_FIRST + MONTH_FIRST + YEAR_FIRST, True: DAY_FIRST, False: MONTH_FIRST}
    width = max(map(len, values))
    dates, clocks = zip(*(_date_and_clock(value, width) for value in values.tolist()), strict=True)
    codes, distinct = pd.factorize(pd.Series(dates, dtype="str"))
    readings = {}
    for name in CLEAR + orders[day_first]:
        days = _as(_cut_as(pd.Series(distinct), name), name)
        readings[name] = np.where(days >= EARLIEST, days, np.nan)[codes] + clocks
    if max(np.isfinite(times).mean() for times in readings.values()) <= 0.5:
        readings[NUMBER] = _plain_numbers(values)
    elif values.str.fullmatch(r"\d{4}\.\d").any():  # a spreadsheet saves 2024.10 as 2024.1
        readings[NUMBER] = _as(values, NUMBER)
    return readings


def _date_and_clock(value: str, width: int) -> tuple[str, float]:
    """The date's fields with spaces between them, and the seconds since that date began in UTC."""
    if value.isdecimal() and width > 5:
        value = value.zfill(width + width % 2)  # as a number, 01022024 has lost its first digit
    if found := re.fullmatch(r"(\d{8})[T _]?(\d\d)(\d\d)(\d\d)?(Z?)", value):
        value = f"{found[1]} {found[2]}:{found[3]}:{found[4] or '00'}"
    seconds = 0.0
    if found := CLOCK.search(value):
        value, seconds = value.replace(found[0], " "), _clock(found[1], found[2])
    fields = re.findall(r"\d+|[^\W\d]+", WEEKDAY.sub(" ", value))
    return " ".join(x if x.isdecimal() else x[:3] for x in fields), seconds


def _cut_as(dates: pd.Series, time_format: str) -> pd.Series:
    """With a run of digits cut into the format's fields, if it has just their length."""
    widths = [DIGITS.get(field, 0) for field in time_format.split()]
    run = "".join(rf"(\d{{{width}}})" for width in widths)
    return dates.str.replace(
        f"^{run}$", " ".join(rf"\{n + 1}" for n in range(len(widths))), regex=True
    )


@functools.lru_cache(maxsize=200_000)
def _clock(clock: str, zone: str) -> float:
    zone = re.sub(r"(GMT|UTC) ?(?=[-+])", "", zone).strip()  # dateutil would turn the sign around
    if zone in ZONES:
        zone = f"{ZONES[zone]:+03d}00"
    if zone in ("", "Z", "GMT", "UTC") or zone[0] in "-+":
        with suppress(ValueError, ArithmeticError):
            return parser.parse(f"{clock} {zone}", default=EPOCH).timestamp()
    return np.nan


def _plain_numbers(values: pd.Series) -> np.ndarray:
    """NaN for one that may be a date, such as 24.10 or 0124, or that has another unit."""
    numbers = _as(values, NUMBER)
    if not np.isfinite(numbers).all():
        return numbers
    doubtful = (numbers < 10_000) & values.str.contains(r"\.\d*[1-9]|^0\d").to_numpy(bool)
    if (largest := numbers.max()) >= 1e7:
        doubtful |= numbers < largest / 10
    while numbers.max() >= 1e11:  # Unix times in milliseconds, or finer
        numbers = numbers / 1000
    return np.where(doubtful, np.nan, numbers)


def written(times: Sequence[float]) -> list[str]:
    """Times of one column, for a person to check."""
    if not 1e8 <= max(map(abs, times)) < 1e12:
        return [f"{time:.15g}" for time in times]
    moments = np.array(times).astype("datetime64[s]")
    return [str(moment).replace("T", " ").removesuffix(" 00:00:00") for moment in moments]
