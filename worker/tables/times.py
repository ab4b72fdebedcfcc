"""Turns a time column into milliseconds since 1970."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from worker.tables.rows import Column

SPREADSHEET = "spreadsheet"
NUMBER_FORMATS = (None, "%s", SPREADSHEET)
"""The values of --date-format that are not patterns."""

_DAY_OF_1970, _DAY_OF_2100, _DAY_MS = 25_569, 73_051, 86_400_000
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LARGEST_NUMBER = 1e20
_SPELLED = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<date> \w+ [-/.,\ ]+ \w+ [-/.,\ ]+ [0-9]+ )
    (?: [,\ T]+ (?P<hour>[0-9]{1,2}) (?P<rest>:[0-9:.,]+) \s* (?P<half>[ap]m)? )?
    \s* (?:utc|gmt|z)? (?P<offset>[-+][0-9:]+)?""",
    re.VERBOSE | re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})[-/.] ?([0-9]{4})\b")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_MONTH_NAMES = "january february march april may june july august september october november december"
_UNREADABLE = "is not a time in a known spelling. Describe it with --date-format, such as '%d/%m/%y %H:%M'."


class TimeReader:
    """Reads one file's times, and remembers whether its dates have shown the day or the month to come first."""

    def __init__(self, date_format: str | None) -> None:
        self._format = date_format
        self._day_first: bool | None = None
        self._largest = _DAY_OF_2100 if date_format == SPREADSHEET else _LARGEST_NUMBER
        self._judged: set[str] = set()

    def milliseconds(self, column: Column) -> NDArray[np.float64]:
        """NaN where the value is empty."""
        values = column.values
        if self._format is None:
            self._refuse_dates_as_numbers(column)
        if self._format in NUMBER_FORMATS and set(map(type, values)) <= {int, float, type(None)}:
            numbers = np.array(values, np.float64)
            if not (np.abs(numbers) >= self._largest).any():
                return self._from_numbers(numbers)
        if self._day_first is None:
            orders = (_day_first(value) for value in values if isinstance(value, str))
            self._day_first = next((order for order in orders if order is not None), None)
        texts = ["" if value is None else str(value).strip() for value in values]
        times = {"": np.nan}
        for index, text in enumerate(texts):
            if text not in times:
                try:
                    times[text] = self._read(text)
                except ValueError as error:
                    raise column.error(index, values[index], str(error)) from None
        return np.array([times[text] for text in texts], np.float64)

    def _refuse_dates_as_numbers(self, column: Column) -> None:
        """Judges a column by the first block in which it has numbers."""
        if column.name in self._judged:
            return
        texts = (str(value).strip().removesuffix(".0") for value in column.values)
        numbers = [(index, text) for index, text in enumerate(texts) if _PLAIN_NUMBER.fullmatch(text)]
        if not numbers:
            return
        self._judged.add(column.name)
        if all(_COMPACT_DATE.fullmatch(text) for _, text in numbers):
            cure = "a date or a count of seconds. Pass --date-format, such as '%Y%m%d', or '%s' for seconds."
        elif all(_DAY_OF_1970 <= float(text) < _DAY_OF_2100 for _, text in numbers):
            cure = f"a spreadsheet's day number or seconds. Pass --date-format {SPREADSHEET}, or '%s' for seconds."
        else:
            return
        raise column.error(*numbers[0], f"could be {cure}")

    def _from_numbers(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.round((numbers - _DAY_OF_1970) * _DAY_MS) if self._format == SPREADSHEET else _from_counts(numbers)

    def _read(self, text: str) -> float:
        if self._format not in NUMBER_FORMATS:
            return _since_epoch(self._formatted(text))
        with suppress(ValueError):
            if abs(number := float(text)) < self._largest:
                return float(self._from_numbers(np.array(number)))
        try:
            return _since_epoch(datetime.fromisoformat(text))
        except ValueError:
            return _since_epoch(self._spelled(text))

    def _formatted(self, text: str) -> datetime:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, str(self._format))
        raise ValueError(f"does not match --date-format {self._format!r}.")

    def _spelled(self, text: str) -> datetime:
        match = _SPELLED.fullmatch(text)
        if not match:
            raise ValueError(_UNREADABLE)
        year, month, day = self._date(match["date"])
        hour = int(match["hour"] or 0)
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].lower() == "pm")
        with suppress(ValueError):
            return datetime.fromisoformat(
                f"{year}-{month:0>2}-{day:0>2}T{hour:02}{match['rest'] or ''}{match['offset'] or ''}"
            )
        raise ValueError(_UNREADABLE)

    def _date(self, text: str) -> tuple[str, str, str]:
        first, second, third = re.split(r"[-/.,\s]+", text.lower())
        if len(first) == 4 and first.isdigit():
            return first, _month(second), third
        if first.isalpha():
            return third, _month(first), second
        if not _NUMERIC_DATE.match(text):
            return third, _month(second) if second.isalpha() else "", first
        day_first = _day_first(text)
        if day_first not in (None, self._day_first):
            raise ValueError("orders day and month unlike the dates before it. Pass --date-format.")
        if self._day_first is None and int(first) != int(second):
            raise ValueError("could have the day or the month first. Pass --date-format, such as '%d/%m/%Y'.")
        return (third, second, first) if self._day_first else (third, first, second)


def _day_first(text: str) -> bool | None:
    match = _NUMERIC_DATE.search(text)
    if not match:
        return None
    if int(match[3]) > 12:
        return False
    return True if int(match[1]) > 12 or match[2] == "." else None


def _month(word: str) -> str:
    names = enumerate(_MONTH_NAMES.split(), 1)
    return next((str(number) for number, name in names if len(word) >= 3 and name.startswith(word)), word)


def _since_epoch(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def _from_counts(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """A count that would reach past the year 5000 is in the next finer unit."""
    size = np.abs(numbers)
    scale = np.select([size < 1e11, size < 1e14, size < 1e17], [1e3, 1.0, 1e-3], 1e-6)
    # The half microsecond keeps 1.001 s from becoming 1000 ms.
    return np.asarray(np.floor(numbers * scale + 5e-4))
