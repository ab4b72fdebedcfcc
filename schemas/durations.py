"""Durations as people write them: `250ms`, `90s`, `1h30m`, `6d`."""

import re

from schemas.errors import PrequentError

_UNIT_MS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_PART = r"(\d{1,15}(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*"
LONGEST_MS = 36_500 * _UNIT_MS["d"]


def duration_ms(value: object, setting: str) -> int:
    """The milliseconds in `value`, which was given for `setting`."""
    text = str(value).strip()
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise PrequentError(
            f'{setting}: {value!r} is not a duration. Write it with a unit, as in "30s", "15m" or "1d".'
        )
    total = round(sum(float(number) * _UNIT_MS[unit] for number, unit in re.findall(_PART, text)))
    if total > LONGEST_MS:
        raise PrequentError(f"{setting}: {value!r} is over the limit of 100 years.")
    return total


def rows_or_duration(value: object, setting: str) -> tuple[int | None, int | None]:
    """A setting that takes either, as (rows, None) or (None, milliseconds)."""
    text = str(value).strip()
    return (int(text), None) if re.fullmatch(r"\d{1,12}", text) else (None, duration_ms(value, setting))


def rough_duration(span_ms: float) -> str:
    """For people to read, in one unit and to two or three digits."""
    units = ((86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1000, "s"))
    size, name = next((unit for unit in units if span_ms >= unit[0]), (1, "ms"))
    return f"{span_ms / size:.{2 if span_ms < 100 * size else 3}g} {name}"
