"""What the reader of every format hands on."""

import math
import reprlib
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from schemas.errors import PrequentError
from worker.tables.float_rows import FloatRows

BLOCK_ROWS = 16_384
BLOCK_BYTES = 2 << 20
MSGPACK_INTEGERS = range(-(2**63), 2**64)

_brief = reprlib.Repr()
_brief.maxstring = 80


class Column(NamedTuple):
    """One column of a block, with each value's place in the file for messages."""

    name: str
    values: Any
    unit: str
    positions: Sequence[int]

    def error(self, index: int, value: object, problem: str) -> PrequentError:
        shown = "an empty value" if value in (None, "") else _brief.repr(value)
        return PrequentError(f"{self.unit} {self.positions[index]}, column {self.name!r}: {shown} {problem}")


class Rows(NamedTuple):
    features: Sequence[Any]
    roles: dict[str, Column]


def zip_rows(names: list[str], columns: Sequence[Sequence[Any]], count: int) -> Sequence[Any]:
    if not names:
        return [{} for _ in range(count)]
    if all(isinstance(column, memoryview) for column in columns):
        return FloatRows(_row_type(tuple(names)), columns)
    return list(map(_row_type(tuple(names)), *columns))


@lru_cache(maxsize=8)
def _row_type(names: tuple[str, ...]) -> Callable[..., Any]:
    fields = {f"f{index}": name for index, name in enumerate(names)}
    try:
        return msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
    except ValueError:  # A struct's field names cannot hold quotes, backslashes or control characters.
        return lambda *values: dict(zip(names, values, strict=True))


def plain(value: Any) -> Any:
    """The value in types that JSON and msgpack both carry unchanged."""
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if value in MSGPACK_INTEGERS else str(value)
        case float():
            return value if math.isfinite(value) else None
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case [tuple(), *_]:  # Arrow gives a map as a list of pairs.
            return plain(dict(value))
        case list():
            return [plain(item) for item in value]
        case Decimal():
            return plain(int(value) if value.as_tuple().exponent == 0 else float(value))
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return value.hex()
    return str(value)
