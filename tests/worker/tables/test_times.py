import math

import pytest

from schemas.errors import PrequentError

MIDNIGHT = 1_706_659_200_000  # 2024-01-31, UTC
AFTERNOON = MIDNIGHT + 13 * 3_600_000 + 5 * 60_000
DAY = 86_400_000


def times(read, *cells, **layout):
    return read("t,label\n" + "".join(f'"{cell}",1\n' for cell in cells), time="t", **layout).times_ms


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", MIDNIGHT),
        ("2024-01-31T13:05:00.250Z", AFTERNOON + 250),
        ("2024-01-31 15:05+02:00", AFTERNOON),
        ("2024-01-31 13:05:00 UTC", AFTERNOON),
        ("2024/1/31 13:05", AFTERNOON),
        ("31.01.2024", MIDNIGHT),
        ("01.02.2024", MIDNIGHT + DAY),
        ("1/31/2024 1:05 PM", AFTERNOON),
        ("1/31/2024 12:00 AM", MIDNIGHT),
        ("31-Jan-2024", MIDNIGHT),
        ("January 31, 2024", MIDNIGHT),
        ("Wed, 31 Jan 2024 14:05:00 +0100", AFTERNOON),
        ("1.001", 1001),
        (AFTERNOON // 1000, AFTERNOON),
        (AFTERNOON + 1, AFTERNOON + 1),
        ((AFTERNOON + 1) * 10**3, AFTERNOON + 1),
        ((AFTERNOON + 1) * 10**6, AFTERNOON + 1),
    ],
)
def test_spellings(read, cell, expected):
    assert times(read, cell) == [expected]


def test_one_date_settles_the_order_of_the_others(read):
    assert times(read, "01/02/2024", "31/01/2024") == [MIDNIGHT + DAY, MIDNIGHT]
    assert times(read, "02/01/2024", "01/31/2024") == [MIDNIGHT + DAY, MIDNIGHT]


def test_date_format(read):
    assert times(read, "01/02/24", date_format="%d/%m/%y") == [MIDNIGHT + DAY]
    assert times(read, "01022024", date_format="%d%m%Y") == [MIDNIGHT + DAY]
    assert times(read, "20240131", date_format="%s") == [20_240_131_000]
    with pytest.raises(PrequentError, match="does not match --date-format"):
        times(read, "31/01/2024", date_format="%m/%d/%Y")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 3, column 't': '01/02/2024' .* --date-format"),
        (["31/01/2024", "01/31/2024"], "row 3, .* --date-format"),
        (["20240131"], "'20240131' .* --date-format"),
        (["45322", "45322.5"], "row 2, column 't': '45322' .* --date-format spreadsheet"),
        (["2024-01-31", "45323"], "row 3, column 't': '45323' .* --date-format spreadsheet"),
        (["31/01/24"], "--date-format"),
        (["2024-02-30"], "--date-format"),
        (["2024-01-31 13:05 CET"], "--date-format"),
        (["1e30"], "--date-format"),
        (["1", ""], "row 3, column 't': an empty value .* --time"),
    ],
)
def test_doubtful_times_stop(read, cells, message):
    with pytest.raises(PrequentError, match=message):
        times(read, *cells)


def test_day_numbers_of_a_spreadsheet(read):
    cells = ("45322", "45322,5451388889", "2024-02-01")
    assert times(read, *cells, date_format="spreadsheet") == [MIDNIGHT, AFTERNOON, MIDNIGHT + DAY]
    assert times(read, "45322", date_format="%s") == [45_322_000]
    assert times(read, "0", "45322") == [0, 45_322_000]
    with pytest.raises(PrequentError, match=r"column 'at': '45323' .* spreadsheet"):
        read("t,at,label\n2024-01-31,45323,1\n", time="t", label_time="at")


def test_a_label_time_may_be_empty(read):
    first, second = read("x,at,label\n1,2024-01-31,1\n2,,\n", label_time="at").label_times_ms
    assert first == MIDNIGHT
    assert math.isnan(second)
