"""Dates, as people write them."""

from datetime import UTC, datetime

import pytest

from pipeline.errors import UserError
from pipeline.text.dates import read_times

SPELLINGS = {
    (2024, 1, 3): [
        *("2024-01-03", " 2024/1/3 ", "20240103", "3 Jan 2024", "January 3rd, 2024", "03-Jan-24"),
        *("2024. 1. 3.", "2024年1月3日", "Wednesday, 3 January 2024"),
    ],
    (2024, 1, 3, 17): [
        *("2024-01-03T18:00:00+01:00", "2024-01-03 17:00", "2024-01-03T17:00:00.000Z"),
        *("Wed Jan 03 17:00:00 +0000 2024", "Jan 3, 2024 5pm", "2024-01-03 17:00:00 UTC"),
        *("Wed, 03 Jan 2024 12:00:00 EST", "2024-01-03 09:00:00 -0800", "20240103T170000Z"),
        *("Wed Jan 03 2024 18:00:00 GMT+0100 (Central European Time)", "20240103170000"),
        *("5:00 PM - 3 Jan 2024", "2024/01/03 5:00 PM", "Jan 3 24 17:00"),
    ],
    (2024, 12, 31): ["31.12.2024", "31/12/24", "31-12-2024", "31122024"],
    (2024, 12, 31, 9, 5): ["31/12/2024 9:05", "31.12.2024, 09:05", "09:05 31/12/2024"],
    (2024, 1, 1): ["2024", "2024-01", "01/2024", "Jan 2024"],
    (1969, 1, 3): ["3 Jan 69"],
    (2068, 1, 3): ["3 Jan 68"],
    (9999, 12, 31): ["9999-12-31"],
}


def at(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


def read(*cells, day_first=None):
    return read_times(cells, day_first, "a.csv").tolist()


def test_spellings_mix():
    expected = {cell: at(*moment) for moment, cells in SPELLINGS.items() for cell in cells}
    assert dict(zip(expected, read(*expected), strict=True)) == expected


def test_one_clear_date_settles_the_column():
    assert read("1/2/24", "12/31/24", "1/2/24")[::2] == [at(2024, 1, 2)] * 2
    assert read("1/2/24", "31/12/24")[0] == at(2024, 2, 1)
    assert read("2/2/24") == [at(2024, 2, 2)]
    assert read("1/2/24", "2024-01-02", day_first=True) == [at(2024, 2, 1), at(2024, 1, 2)]
    assert read("1/2/24", day_first=False) == [at(2024, 1, 2)]


def test_numbers_keep_their_order():
    assert read("2024", "1999", "45294.5", "1.7e9") == [2024, 1999, 45294.5, 1.7e9]
    assert read("20240103") == [at(2024, 1, 3)]
    assert read("31122023", "01022024") == [at(2023, 12, 31), at(2024, 2, 1)]
    assert read("12.2023", "01.2024") == [at(2023, 12, 1), at(2024, 1, 1)]
    assert read() == []


@pytest.mark.parametrize(
    ("cells", "day_first", "message"),
    [
        (["2024-01-01", "01/02/2024"], None, "a.csv, data row 2: '01/02/2024' .*--day-first"),
        (["13/1/24", "1/13/24"], None, "row 1: '13/1/24' has the day.*row 2: '1/13/24' has"),
        (["1/13/24"], True, "row 1: '1/13/24' cannot have the day first"),
        (["2024", "2024", " "], None, "row 3: '' is empty"),
    ],
)
def test_faults_are_named(cells, day_first, message):
    with pytest.raises(UserError, match=message):
        read(*cells, day_first=day_first)


@pytest.mark.parametrize(
    "cell",
    [
        *("now", "today", "Monday", "17:00", "3 Jan", "1/2", "NaT", "nan", "45294", "2024-13-01"),
        *("2024-02-30", "31/02/2024", "2024-01-03 25:00", "3 Jan 2024 17:00 XYZ"),
    ],
)
def test_nothing_is_guessed(cell):
    with pytest.raises(UserError, match=f"row 2: '{cell}' cannot be read"):
        read("2024-01-03", cell)
