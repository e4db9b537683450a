"""Dates, as people write them."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from pipeline.errors import UserError
from pipeline.text.dates import read_times, written

SPELLINGS = {
    (2024, 1, 3): [
        *("2024-01-03", " 2024/1/3 ", "20240103", "3 Jan 2024", "January 3rd, 2024", "3-Jan-24"),
        *("2024. 1. 3.", "2024年1月3日", "Wednesday, 3 January 2024"),
    ],
    (2024, 1, 3, 17): [
        *("2024-01-03T18:00:00+01:00", "2024-01-03 17:00", "2024-01-03T17:00:00.000Z"),
        *("Wed Jan 03 17:00:00 +0000 2024", "Jan 3, 2024 5pm", "2024-01-03 17:00:00 UTC"),
        *("Wed, 03 Jan 2024 12:00:00 EST", "2024-01-03 09:00:00 -0800", "20240103T170000Z"),
        *("Wed Jan 03 2024 18:00:00 GMT+0100 (Central European Time)", "20240103170000"),
        *("5:00 PM - 3 Jan 2024", "2024/01/03 5:00 PM", "Jan 3 24 17:00", "1704301200000"),
        *("January 3, 2024 at 5:00 p.m.", "1704301200", "1704301200000000000"),
    ],
    (2024, 12, 31): ["31.12.2024", "12/31/24", "31-12-2024", "31122024"],
    (2024, 12, 31, 9, 5): ["31/12/2024 9:05", "31.12.2024, 09:05", "09:05 31/12/2024"],
    (2024, 1, 1): ["2024-01", "01/2024", "Jan 2024", "2024.01"],
    (1969, 1, 3): ["3 Jan 69"],
    (2068, 1, 3): ["3 Jan 68"],
    (9999, 12, 31): ["9999-12-31"],
}
DATES = [
    *(
        mark.join(fields)
        for mark in ("-", ".", "/", " ", "")
        for year in ("%Y", "%y")
        for fields in ((year, "%m", "%d"), ("%d", "%m", year), ("%m", "%d", year), (year, "%m"))
    ),
    *("%-d/%-m/%y", "%-m/%-d/%Y", "%Y.%-m", "%y.%-m", "%-m.%Y", "%m%Y", "%m/%y", "%m.%y", "%Y.%-j"),
    *("%d-%b-%y", "%y-%b-%d", "%B %-d, %Y", "%a %d %b %Y", "%b %y", "%b-%Y", "%Y.%-W", "%Y-W%W"),
]
CLOCKS = ["", "", " %H:%M", "T%H:%M:%S", " %-I:%M %p"]


def at(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def read(*cells, time_format=None, day_first=None):
    return read_times(cells, lambda n: f"row {n + 1}", time_format, day_first).tolist()


@pytest.mark.parametrize("moment", SPELLINGS)
def test_spellings(moment):
    cells = SPELLINGS[moment]
    assert {cell: read(cell)[0] for cell in cells} == dict.fromkeys(cells, at(*moment))


def test_a_random_column_is_read_in_its_true_order_or_refused():
    rng, accepted = random.Random(0), 0
    for date in DATES * 2:
        start = datetime(2001, 1, 1) + timedelta(days=rng.uniform(0, 9000))
        span, clock = rng.choice([20, 200, 500, 3000]), rng.choice(CLOCKS) if "d" in date else ""
        times = sorted(start + timedelta(days=rng.uniform(0, span)) for _ in range(40))
        cells = [time.strftime(date + clock) for time in times]
        if cells[0].isdecimal() and rng.random() < 0.5:  # a spreadsheet drops a leading zero
            cells = [cell.lstrip("0") for cell in cells]
        try:
            steps = np.diff(read(*cells))
        except UserError as error:
            assert "--time-format" in str(error)
            continue
        accepted += 1
        changes = [before != after for before, after in itertools.pairwise(cells)]
        assert np.sign(steps).tolist() == changes, (date + clock, cells)
    assert accepted > len(DATES)


def test_one_clear_date_or_an_option_settles_the_column():
    assert read("1/2/24", "12/31/24", "1/2/24")[::2] == [at(2024, 1, 2)] * 2
    assert read("1/2/24", "31/12/24")[0] == at(2024, 2, 1)
    assert read("2/2/24") == [at(2024, 2, 2)]
    assert read("24.01.15", day_first=True) == [at(2015, 1, 24)]
    assert read("1/2/24", day_first=False) == [at(2024, 1, 2)]
    assert read("24.01.15", time_format="%y.%m.%d") == [at(2024, 1, 15)]
    assert read("2024.75", "2024.8", time_format="number") == [2024.75, 2024.8]
    assert read("31.12.2024 09:05", "1.1.2025") == [at(2024, 12, 31, 9, 5), at(2025, 1, 1)]


def test_numbers_keep_their_order():
    assert read("2024", "1999") == [2024, 1999]
    assert read("45294.5", "45295") == [45294.5, 45295]
    assert read("31122023", "1022024") == [at(2023, 12, 31), at(2024, 2, 1)]
    assert read("2024.9", "2024.10", time_format="%Y.%m") == [at(2024, 9, 1), at(2024, 10, 1)]
    assert read("9152023", "1152024") == [at(2023, 9, 15), at(2024, 1, 15)]
    assert written([at(2024, 1, 3), at(2024, 1, 3, 17)]) == ["2024-01-03", "2024-01-03 17:00:00"]
    assert written([1999, 2024]) == ["1999", "2024"]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["01/02/2024"], {}, "row 1: '01/02/2024' could be '%d/%m/%Y' or '%m/%d/%Y'.*--day-first"),
        (["24.01.15"], {}, "could be '%d.%m.%y' or '%y.%m.%d'"),
        (["2024.09", "2024.1", "2024.11"], {}, "could be '%Y.%m' or 'number'"),
        (["1223", "0124"], {}, "row 2: '0124' does not fit"),
        (["13/1/24", "14/1/24", "1/13/24"], {}, "row 3: '1/13/24' does not fit"),
        (["2024-01-01", "2024-01-05", "01/02/2024"], {}, "row 3: '01/02/2024' does not fit"),
        (["1704301200000", "1704301300"], {}, "row 2: '1704301300' does not fit"),
        (["31122023", "01022024", "99999999"], {}, "row 3"),
        (["1/13/24"], {"day_first": True}, "row 1: '1/13/24' does not fit"),
        (["2024", "today"], {"time_format": "%Y"}, "row 2: 'today' does not fit %Y"),
        (["2024"], {"time_format": "%Q"}, "is no time format"),
        (["2024", "2024", " "], {}, "row 3: '' is empty"),
    ],
)
def test_faults_are_named(cells, options, message):
    with pytest.raises(UserError, match=message):
        read(*cells, **options)


@pytest.mark.parametrize(
    "cell",
    [
        *("now", "today", "Monday", "17:00", "3 Jan", "1/2", "NaT", "nan", "45294", "2024-13-01"),
        *("2024-02-30", "31/02/2024", "2024-01-03 25:00", "2024-01-03 17:00 XYT"),
    ],
)
def test_nothing_is_guessed(cell):
    with pytest.raises(UserError, match=f"row 3: '{cell}' does not fit"):
        read("2024-01-03", "2024-01-04", cell)
